# shellcheck shell=bash
# What the scripts that capture Debezium's output share. Source it after common.sh, with the broker's $address and
# PostgreSQL's port in $database.
: "${address:?}" "${database:?}"

work=$(mktemp -d)
chmod 755 "$work"
servers=()
trap 'kill "${servers[@]}" 2>/dev/null; wait; rm -rf "$work"' EXIT

start() {
  "${@:2}" >"$work/$1.out" 2>&1 &
  servers+=($!)
}

has_records() {
  (($(kcat -C -q -e -b "$address" -t "$1" -f '.\n' | wc -l) >= $2))
}

start_postgres() {
  local as=() bin
  bin=$(pg_config --bindir)
  mkdir "$work/postgres"
  # It refuses to run as root.
  ((EUID)) || { chown postgres "$work/postgres" && as=(setpriv --reuid postgres --regid postgres --clear-groups); }
  "${as[@]}" "$bin/initdb" --no-sync --auth trust --username postgres "$work/postgres" >/dev/null 2>&1
  start postgres "${as[@]}" "$bin/postgres" -D "$work/postgres" -h 127.0.0.1 -p "$database" -k '' -c wal_level=logical
  within_five_minutes sql 'select 1'
}

sql() { psql --quiet -h 127.0.0.1 -p "$database" -U postgres -c "$1"; }

# connector NAME WITH_ENVELOPE TABLES [SETTING...]
connector() {
  printf '%s\n' "name=$1" "topic.prefix=$1" "slot.name=$1" "table.include.list=$3" plugin.name=pgoutput \
    connector.class=io.debezium.connector.postgresql.PostgresConnector database.{hostname=127.0.0.1,user=postgres,dbname=postgres} \
    "database.port=$database" {key,value}".converter.schemas.enable=$2" "publication.name=$1" \
    {key,value}.converter=org.apache.kafka.connect.json.JsonConverter "${@:4}" >"$work/$1.properties"
}

# start_connect CLASS_PATH CONNECTOR...: a worker that has no offsets, so each connector begins with a snapshot.
start_connect() {
  local names=("${@:2}")
  names=("${names[@]/#/$work/}")
  rm -f "$work/offsets"
  printf '%s\n' "bootstrap.servers=$address" "offset.storage.file.filename=$work/offsets" listeners=http://127.0.0.1:0 \
    plugin.discovery=service_load {key,value}.converter=org.apache.kafka.connect.json.JsonConverter >"$work/connect.properties"
  start connect java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$1" org.apache.kafka.connect.cli.ConnectStandalone \
    "$work/connect.properties" "${names[@]/%/.properties}"
}

# keep_logs DIR
keep_logs() {
  mkdir -p "$1"
  (cd "$work/kafka/data" && find . -name '*.log' -size +0 ! -path './__*' -exec cp --parents {} "$1" \;)
}
