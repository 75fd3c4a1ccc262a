# The cleaner's gauges, under the names that Strimzi's and Confluent's rules give them.
lowercaseOutputName: true
includeObjectNames: ["kafka.log:type=LogCleaner,*", "kafka.log:type=LogCleanerManager,*"]
rules:
  - pattern: kafka.log<type=(\w+), name=(.+), logDirectory=(.+)><>Value
    name: kafka_log_$1_$2
    labels: { logDirectory: $3 }
    type: GAUGE
  - pattern: kafka.log<type=(\w+), name=(.+)><>Value
    name: kafka_log_$1_$2
    type: GAUGE
