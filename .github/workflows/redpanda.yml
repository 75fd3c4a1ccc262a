# Runs the live tests that need nothing of Apache Kafka's against a real Redpanda.
name: Redpanda

on:
  workflow_dispatch:
  schedule:
    - cron: "23 4 * * 1"
  pull_request:
    paths: [src/diagnose/cleaner/**, src/kafka/**, src/scan/**, src/source/**, .github/workflows/redpanda.yml]

permissions:
  contents: read

jobs:
  live:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # 24.3 is the first release that can remove tombstones.
        image: [v24.3.1, latest]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            target
          key: redpanda-${{ hashFiles('Cargo.lock') }}
      - name: Start Redpanda
        env:
          IMAGE: redpandadata/redpanda:${{ matrix.image }}
        run: |
          docker run --detach --name redpanda --publish 127.0.0.1:9092:9092 "$IMAGE" \
            redpanda start --mode dev-container --smp 1 \
            --kafka-addr 0.0.0.0:9092 --advertise-kafka-addr 127.0.0.1:9092 \
            --set redpanda.log_compaction_interval_ms=500
          timeout 120 sh -c 'until docker exec redpanda rpk cluster info; do sleep 1; done'
      - name: Test
        env:
          CLEANPOINT_TEST_BOOTSTRAP: 127.0.0.1:9092
        run: cargo test --locked --features live-tests --test live -- connecting::portable
      - name: Show Redpanda's log
        if: failure()
        run: docker logs --tail 500 redpanda
