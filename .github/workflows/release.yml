# A tag such as v0.2.0 drafts a release with archives, wheels, images and the chart. It pushes to no registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  # The archive takes its binary from the wheel, which on Linux is built against glibc 2.28.
  wheel:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      RELEASE_TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: stable
          args: --release --strip --features vendored --out wheels
          # OpenSSL's build needs more of Perl than the image has.
          before-script-linux: dnf install --assumeyes perl-core
      - run: |
          python3 -m venv installed
          installed/bin/pip install wheels/*.whl
          test "$(installed/bin/cleanpoint --version)" = "cleanpoint ${GITHUB_REF_NAME#v}"
          scripts/archive installed/bin/cleanpoint dist "$RELEASE_TARGET"
          cp wheels/*.whl dist
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/

  # Alpine's own C compiler targets musl, so librdkafka and OpenSSL need no cross toolchain.
  static:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      RELEASE_TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
      - run: |
          docker run --rm --volume "$PWD:/source" --workdir /source --env CARGO_PROFILE_RELEASE_STRIP=true \
            rust:1.95.0-alpine sh -ec '
              apk add --no-cache bash build-base linux-headers perl
              cargo build --release --locked --features vendored'
          file target/release/cleanpoint | grep -E 'static(ally|-pie) linked'
          scripts/archive target/release/cleanpoint dist "$RELEASE_TARGET"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/

  image:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, arch: amd64 }
          - { os: ubuntu-24.04-arm, arch: arm64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      IMAGE_ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v6
      - shell: bash
        run: |
          version=${GITHUB_REF_NAME#v}
          docker build --tag "cleanpoint:$version" .
          test "$(docker run --rm "cleanpoint:$version" --version)" = "cleanpoint $version"
          mkdir dist
          docker save "cleanpoint:$version" | gzip >"dist/cleanpoint-image-$IMAGE_ARCH-v$version.tar.gz"
      - uses: actions/upload-artifact@v6
        with:
          name: image-${{ matrix.arch }}
          path: dist/

  draft:
    needs: [wheel, static, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - run: helm package deploy/helm/cleanpoint --destination dist
      - working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- cleanpoint* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes -- *
