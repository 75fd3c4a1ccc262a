# shellcheck shell=bash
# What the scripts share. Source it from the repository's root.

export CLEANPOINT_CACHE=${CLEANPOINT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cleanpoint}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$CLEANPOINT_CACHE/target}
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

fail() {
  echo "$0: $*" >&2
  exit 2
}

step() {
  printf '\n== %s (at %d s)\n' "$*" "$SECONDS" >&2
}

# Installs what is missing. Each argument is COMMAND, or COMMAND:PACKAGE where Debian's name differs.
need() {
  local wanted missing=()
  for wanted; do
    command -v "${wanted%%:*}" >/dev/null || missing+=("${wanted#*:}")
  done
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_packages() {
  local root=()
  command -v apt-get >/dev/null || fail "install these first: $*"
  ((EUID == 0)) || root=(sudo)
  step "Installing $*"
  "${root[@]}" apt-get update --quiet=2
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --quiet=2 --no-install-recommends "$@"
}

need_python() {
  need python3
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
}

# The crate builds librdkafka from source and links the system's OpenSSL, and Kafka runs from its jars.
need_build_and_broker() {
  command -v cargo >/dev/null || fail "install Rust first: https://rustup.rs"
  need cc:gcc g++ make pkg-config openssl java:default-jre-headless mvn:maven kcat
  pkg-config --exists openssl || install_packages libssl-dev
}

within_five_minutes() {
  local end=$((SECONDS + 300))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < end)) || fail "waited in vain for: $*"
    sleep 1
  done
}

# Sets $cleanpoint and $tool.
# shellcheck disable=SC2034
build_for_bench() {
  if [[ -n ${BENCH_BINARIES:-} ]]; then
    cleanpoint=$BENCH_BINARIES/cleanpoint tool=$BENCH_BINARIES/bench-tool
  else
    cargo build --locked --release --bin cleanpoint --example bench-tool
    cleanpoint=$CARGO_TARGET_DIR/release/cleanpoint tool=$CARGO_TARGET_DIR/release/examples/bench-tool
  fi
}
