# Kafka with healthy and sick topics, the JMX exporter, the agent, Prometheus and Grafana. docs/deploying.md is the guide.
#
#   docker compose up                       Grafana on :3000, the agent on :9746, Prometheus on :9090, Kafka on :9092
#   docker compose --profile redpanda up    also Redpanda on :19092, with its agent on :9747

x-kafka-image: &kafka-image apache/kafka:4.3.1

x-seed: &seed
  image: *kafka-image
  init: true
  entrypoint: [bash, -c, 'PATH=/opt/kafka/bin:$$PATH exec bash /etc/cleanpoint/seed "$$0" --keep-writing']
  volumes:
    - ./deploy/compose:/etc/cleanpoint:ro

x-agent: &agent
  build: .
  read_only: true
  cap_drop: [ALL]
  command: [agent, --config, /etc/cleanpoint/agent.toml, --listen, "0.0.0.0:9746"]

services:
  # Fetches the Java agent that serves the broker's own gauges, and ends.
  jmx-exporter:
    image: maven:3.9.11
    command:
      - mvn
      - --batch-mode
      - --quiet
      - dependency:copy
      - -Dartifact=io.prometheus.jmx:jmx_prometheus_javaagent:1.0.1
      - -DoutputDirectory=/opt/jmx-exporter
    volumes:
      - jmx-exporter:/opt/jmx-exporter

  kafka:
    image: *kafka-image
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:29092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:29092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # server.log and log-cleaner.log go here. The image gives this directory to the broker's user.
      LOG_DIR: /usr/logs
      # Kafka's scripts read this too, so run them in this container with `docker compose exec -e KAFKA_OPTS= kafka`.
      KAFKA_OPTS: -javaagent:/opt/jmx-exporter/jmx_prometheus_javaagent-1.0.1.jar=9404:/etc/cleanpoint/jmx-exporter.yml
    volumes:
      - kafka-logs:/usr/logs
      - jmx-exporter:/opt/jmx-exporter:ro
      - ./deploy/compose:/etc/cleanpoint:ro
    depends_on:
      jmx-exporter: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/29092"]
      interval: 2s
      retries: 90

  seed:
    <<: *seed
    command: ["kafka:29092"]
    depends_on:
      kafka: { condition: service_healthy }

  agent:
    <<: *agent
    ports: ["127.0.0.1:9746:9746"]
    environment:
      CLEANPOINT_BOOTSTRAP_SERVER: kafka:29092
      CLEANPOINT_CLEANER_LOG: 1=/var/log/kafka
    volumes:
      - ./deploy/compose:/etc/cleanpoint:ro
      - kafka-logs:/var/log/kafka:ro,nocopy
    depends_on:
      kafka: { condition: service_healthy }

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./dashboards:/etc/cleanpoint:ro

  grafana:
    image: grafana/grafana:12.1.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/cleanpoint/dashboards/overview.json
    volumes:
      - ./deploy/compose/grafana/datasources.yml:/etc/grafana/provisioning/datasources/cleanpoint.yml:ro
      - ./deploy/compose/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/cleanpoint.yml:ro
      - ./dashboards:/etc/cleanpoint/dashboards:ro
    depends_on: [prometheus]

  redpanda:
    profiles: [redpanda]
    image: redpandadata/redpanda:v25.3.10
    ports: ["127.0.0.1:19092:19092"]
    command:
      - redpanda
      - start
      - --mode=dev-container
      - --smp=1
      - --kafka-addr=internal://0.0.0.0:9092,host://0.0.0.0:19092
      - --advertise-kafka-addr=internal://redpanda:9092,host://127.0.0.1:19092
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9092"]
      interval: 2s
      retries: 90

  seed-redpanda:
    <<: *seed
    profiles: [redpanda]
    command: ["redpanda:9092"]
    depends_on:
      redpanda: { condition: service_healthy }

  agent-redpanda:
    <<: *agent
    profiles: [redpanda]
    ports: ["127.0.0.1:9747:9746"]
    environment:
      CLEANPOINT_BOOTSTRAP_SERVER: redpanda:9092
    volumes:
      - ./deploy/compose:/etc/cleanpoint:ro
    depends_on:
      redpanda: { condition: service_healthy }

volumes:
  jmx-exporter:
  kafka-logs:
