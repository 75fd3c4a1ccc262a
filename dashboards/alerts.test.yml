# promtool test rules dashboards/alerts.test.yml
# Each case also has series that look alike and must not fire.
rule_files: [alerts.yml]
evaluation_interval: 1m
group_eval_order: [cleanpoint-links, cleanpoint-pages, cleanpoint-tickets, cleanpoint-self]

tests:
  - name: a dead thread until its restart, and a disabled cleaner
    interval: 1m
    input_series:
      - &agent { series: 'cleanpoint_build_info{job="a", instance="agent:9746"}', values: 1x180 }
      - { series: 'cleanpoint_cleaner_dead_threads{job="a", broker="1"}', values: 0x30 }
      - { series: 'cleanpoint_offline_log_dirs{job="a", broker="1"}', values: 0x30 }
      - { series: 'cleanpoint_cleaner_dead_threads{job="a", broker="2"}', values: 1x19 0x10 }
      - { series: 'cleanpoint_offline_log_dirs{job="a", broker="2"}', values: 0x30 }
      - { series: 'cleanpoint_findings{topic="t", code="cleaner-disabled", severity="error", job="b"}', values: 1x19 stale }
    alert_rule_test:
      - { eval_time: 4m, alertname: CleanpointCleanerDown }
      - eval_time: 10m
        alertname: CleanpointCleanerDown
        exp_alerts:
          - exp_labels: { severity: critical, job: a, broker: "2" }
            exp_annotations:
              summary: A log cleaner is not running.
              description: Broker 2 has logged 1 dead cleaner thread(s) or offline log directories. Compacted topics grow until the cleaner is back. Run `cleanpoint logs /var/log/kafka`.
              runbook_url: http://agent:9746/runbook#cleanpointcleanerdown
          - exp_labels: { severity: critical, job: b }
            exp_annotations:
              summary: A log cleaner is not running.
              description: log.cleaner.enable is false, which 1 finding(s) show. Compacted topics grow until the cleaner is back. Run `cleanpoint check -b "$BOOTSTRAP"`.
              runbook_url: http://agent:9746/runbook#cleanpointcleanerdown
      - { eval_time: 21m, alertname: CleanpointCleanerDown }

  - name: only a blocked partition with consequences pages
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_findings{job="a", topic="filling", code="uncleanable-partition", severity="error", partition="0"}', values: 1x60 }
      - { series: 'cleanpoint_log_size_bytes{job="a", topic="filling", partition="0"}', values: 0+1000000x60 }
      - { series: 'cleanpoint_disk_free_bytes{job="a", topic="filling", partition="0"}', values: 1000000000x60 }
      - { series: 'cleanpoint_findings{job="a", topic="roomy", code="uncleanable-partition", severity="error", partition="0"}', values: 1x60 }
      - { series: 'cleanpoint_log_size_bytes{job="a", topic="roomy", partition="0"}', values: 0+1000x60 }
      - { series: 'cleanpoint_disk_free_bytes{job="a", topic="roomy", partition="0"}', values: 1000000000x60 }
      - { series: 'cleanpoint_log_size_bytes{job="a", topic="cleaned", partition="0"}', values: 0+1000000x60 }
      - { series: 'cleanpoint_disk_free_bytes{job="a", topic="cleaned", partition="0"}', values: 1000000000x60 }
      - { series: 'cleanpoint_findings{job="a", topic="__consumer_offsets", code="hung-transaction", severity="error", partition="7"}', values: 1x60 }
      - { series: 'cleanpoint_scan_complete{job="a", topic="__consumer_offsets", partition="7"}', values: 1x60 }
    alert_rule_test:
      - { eval_time: 10m, alertname: CleanpointBlockedPartitionCritical }
      - eval_time: 30m
        alertname: CleanpointBlockedPartitionCritical
        exp_alerts:
          - exp_labels: { severity: critical, job: a, topic: filling }
            exp_annotations:
              summary: A partition that is not being cleaned will fill its disk, or holds consumer offsets.
              description: The cleaner is blocked on 1 partition(s) of filling, which will fill its disk within two days. Run `cleanpoint check -b "$BOOTSTRAP" -t filling`.
              runbook_url: http://agent:9746/runbook#cleanpointblockedpartitioncritical
          - exp_labels: { severity: critical, job: a, topic: __consumer_offsets }
            exp_annotations:
              summary: A partition that is not being cleaned will fill its disk, or holds consumer offsets.
              description: The cleaner is blocked on 1 partition(s) of __consumer_offsets, which stores consumer offsets. Run `cleanpoint check -b "$BOOTSTRAP" -t __consumer_offsets`.
              runbook_url: http://agent:9746/runbook#cleanpointblockedpartitioncritical

  - name: the deadline nears, and old figures do not age towards it
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_last_scan_timestamp_seconds{job="a", topic="late", partition="0"}', values: 0+60x120 }
      - { series: 'cleanpoint_oldest_superseded_timestamp_seconds{job="a", topic="late", partition="0"}', values: 0x120 }
      - { series: 'cleanpoint_max_stale_seconds{job="a", topic="late"}', values: 3600x120 }
      - { series: 'cleanpoint_superseded_records{job="a", topic="late", cause="active-segment"}', values: 9x120 }
      - { series: 'cleanpoint_superseded_records{job="a", topic="late", cause="min-lag"}', values: 1x120 }
      - { series: 'cleanpoint_last_scan_timestamp_seconds{job="a", topic="unread", partition="0"}', values: 600x120 }
      - { series: 'cleanpoint_oldest_superseded_timestamp_seconds{job="a", topic="unread", partition="0"}', values: 0x120 }
      - { series: 'cleanpoint_max_stale_seconds{job="a", topic="unread"}', values: 3600x120 }
    alert_rule_test:
      - { eval_time: 54m, alertname: CleanpointErasureDeadline }
      - eval_time: 60m
        alertname: CleanpointErasureDeadline
        exp_alerts:
          - exp_labels: { severity: critical, job: a, topic: late }
            exp_annotations:
              summary: Deleted or replaced data is still readable close to its deadline.
              description: late still holds a value that was deleted or replaced 1h 0m 0s ago, which is over 90% of its max-stale. The main cause is active-segment. Run `cleanpoint compact -b "$BOOTSTRAP" -t late`, which prints a plan.
              runbook_url: http://agent:9746/runbook#cleanpointerasuredeadline

  - name: delete is added and taken back, beside a window store that always had it
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_topic_info{job="a", topic="users", policy="compact"}', values: 1x9 stale _x9 1x9 }
      - { series: 'cleanpoint_topic_info{job="a", topic="users", policy="compact,delete"}', values: _x10 1x9 stale }
      - { series: 'cleanpoint_live_keys{job="a", topic="users"}', values: 1200x30 }
      - { series: 'cleanpoint_topic_info{job="a", topic="windows", policy="compact,delete"}', values: 1x30 }
      - { series: 'cleanpoint_findings{job="a", topic="windows", code="retention-deletes-latest", severity="info"}', values: 1x30 }
      - { series: 'cleanpoint_findings{job="a", topic="_schemas", code="policy-not-compact", severity="error"}', values: _x10 1x9 stale }
    alert_rule_test:
      - { eval_time: 9m, alertname: CleanpointStateWillBeDeleted }
      - eval_time: 15m
        alertname: CleanpointStateWillBeDeleted
        exp_alerts:
          - exp_labels: { severity: critical, job: a, topic: users }
            exp_annotations:
              summary: Retention can delete the latest values of a topic that holds state.
              description: The cleanup.policy of users has gained `delete`, or lacks `compact`. 1.2k live key(s) are at stake. Run `cleanpoint check -b "$BOOTSTRAP" -t users`.
              runbook_url: http://agent:9746/runbook#cleanpointstatewillbedeleted
          - exp_labels: { severity: critical, job: a, topic: _schemas }
            exp_annotations:
              summary: Retention can delete the latest values of a topic that holds state.
              description: The cleanup.policy of _schemas has gained `delete`, or lacks `compact`. Run `cleanpoint check -b "$BOOTSTRAP" -t _schemas`.
              runbook_url: http://agent:9746/runbook#cleanpointstatewillbedeleted
      - { eval_time: 22m, alertname: CleanpointStateWillBeDeleted }

  - name: a stall, beside waits that are by design
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_findings{job="a", topic="t", code="cleaner-stalled", severity="warning"}', values: 1x19 stale }
      - { series: 'cleanpoint_findings{job="a", topic="u", code="dirty-ratio", severity="info"}', values: 1x30 }
      - { series: 'cleanpoint_findings{job="a", topic="u", code="open-transaction", severity="info"}', values: 1x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: CleanpointPartitionBlocked }
      - eval_time: 16m
        alertname: CleanpointPartitionBlocked
        exp_alerts:
          - exp_labels: { severity: warning, job: a, topic: t, code: cleaner-stalled }
            exp_annotations:
              summary: A partition is not being cleaned.
              description: 1 partition(s) of t have the finding cleaner-stalled. Run `cleanpoint check -b "$BOOTSTRAP" -t t`.
              runbook_url: http://agent:9746/runbook#cleanpointpartitionblocked
      - { eval_time: 21m, alertname: CleanpointPartitionBlocked }

  - name: the maximum lag has passed, beside an idle topic with old tombstones
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_findings{job="a", topic="t", code="stale-too-long", severity="warning"}', values: 1x19 stale }
      - { series: 'cleanpoint_findings{job="a", topic="u", code="active-segment", severity="info"}', values: 1x30 }
      - { series: 'cleanpoint_tombstone_lag_seconds{job="a", topic="u"}', values: 9000000x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: CleanpointCompactionOverdue }
      - eval_time: 16m
        alertname: CleanpointCompactionOverdue
        exp_alerts:
          - exp_labels: { severity: warning, job: a, topic: t }
            exp_annotations:
              summary: Deleted or replaced data has outlived max.compaction.lag.ms or max-stale.
              description: By their timestamps, old values in 1 partition(s) of t are overdue. Run `cleanpoint compact -b "$BOOTSTRAP" -t t`, which prints a plan.
              runbook_url: http://agent:9746/runbook#cleanpointcompactionoverdue
      - { eval_time: 21m, alertname: CleanpointCompactionOverdue }

  - name: a misrouted delete, beside a Streams store and empty values
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_findings{job="a", topic="t", code="key-split", severity="warning"}', values: 1x19 stale }
      - { series: 'cleanpoint_findings{job="a", topic="u", code="key-split", severity="info"}', values: 1x30 }
      - { series: 'cleanpoint_findings{job="a", topic="u", code="fake-tombstone", severity="info"}', values: 1x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: CleanpointDeleteMissed }
      - eval_time: 16m
        alertname: CleanpointDeleteMissed
        exp_alerts:
          - exp_labels: { severity: warning, job: a, topic: t, code: key-split }
            exp_annotations:
              summary: A delete did not reach its value, which stays for ever.
              description: t has 1 finding(s) of key-split. Run `cleanpoint check -b "$BOOTSTRAP" -t t --deep`.
              runbook_url: http://agent:9746/runbook#cleanpointdeletemissed
      - { eval_time: 21m, alertname: CleanpointDeleteMissed }

  - name: a group that lags, beside one that does not
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_deletes_at_risk{job="a", topic="t", group="slow"}', values: 1x19 stale }
      - { series: 'cleanpoint_deletes_at_risk{job="a", topic="t", group="quick"}', values: 0x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: CleanpointConsumerMayMissDeletes }
      - eval_time: 16m
        alertname: CleanpointConsumerMayMissDeletes
        exp_alerts:
          - exp_labels: { severity: warning, job: a, topic: t, group: slow }
            exp_annotations:
              summary: A consumer group may never see some deletes.
              description: At least 1 tombstone(s) of t may go before slow reads them, at its present pace. Run `cleanpoint tombstones -b "$BOOTSTRAP" -t t`.
              runbook_url: http://agent:9746/runbook#cleanpointconsumermaymissdeletes
      - { eval_time: 21m, alertname: CleanpointConsumerMayMissDeletes }

  - name: replicas disagree
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_findings{job="a", topic="t", code="replica-diverged", severity="error"}', values: 1x19 stale }
      - { series: 'cleanpoint_findings{job="a", topic="u", code="unique-keys", severity="info"}', values: 1x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: CleanpointLogDamaged }
      - eval_time: 16m
        alertname: CleanpointLogDamaged
        exp_alerts:
          - exp_labels: { severity: warning, job: a, topic: t, code: replica-diverged }
            exp_annotations:
              summary: A log is corrupt, or its replicas disagree.
              description: t has 1 finding(s) of replica-diverged. Run `cleanpoint check -b "$BOOTSTRAP" -t t --replicas all`.
              runbook_url: http://agent:9746/runbook#cleanpointlogdamaged
      - { eval_time: 21m, alertname: CleanpointLogDamaged }

  - name: a listed key stays readable
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_expectation_mismatches{job="a", topic="t", kind="still-readable"}', values: 1x19 stale }
      - { series: 'cleanpoint_expectation_mismatches{job="a", topic="t", kind="missing-key"}', values: 0x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: CleanpointExpectationFailed }
      - eval_time: 16m
        alertname: CleanpointExpectationFailed
        exp_alerts:
          - exp_labels: { severity: warning, job: a, topic: t, kind: still-readable }
            exp_annotations:
              summary: A topic differs from its expected state, or still holds keys that should be absent.
              description: t has 1 mismatch(es) of the kind still-readable. Run `cleanpoint verify -b "$BOOTSTRAP" -t t` with its --expect or --absent file.
              runbook_url: http://agent:9746/runbook#cleanpointexpectationfailed
      - { eval_time: 21m, alertname: CleanpointExpectationFailed }

  - name: one topic fails, while an outage is one alert and not one for each topic
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_up{job="a", instance="x"}', values: 1x40 }
      - { series: 'cleanpoint_scan_failed{job="a", instance="x", topic="t"}', values: 1x40 }
      - { series: 'cleanpoint_scan_failed{job="a", instance="x", topic="restarted"}', values: 1x9 0x30 }
      - { series: 'cleanpoint_up{job="a", instance="y"}', values: 0x40 }
      - { series: 'cleanpoint_scan_failed{job="a", instance="y", topic="u"}', values: 1x40 }
    alert_rule_test:
      - { eval_time: 29m, alertname: CleanpointScanFailing }
      - eval_time: 31m
        alertname: CleanpointScanFailing
        exp_alerts:
          - exp_labels: { severity: warning, job: a, topic: t }
            exp_annotations:
              summary: A topic cannot be read or checked.
              description: 1 agent(s) cannot read or check t, so its figures are old or missing. For the reason, run `cleanpoint check -b "$BOOTSTRAP" -t t`.
              runbook_url: http://agent:9746/runbook#cleanpointscanfailing

  - name: figures that wait hours for a read
    interval: 5m
    input_series:
      - *agent
      - { series: 'cleanpoint_last_scan_timestamp_seconds{job="a", instance="behind", topic="t"}', values: 0x100 }
      - { series: 'cleanpoint_scan_complete{job="a", instance="behind", topic="t"}', values: 1x100 }
      - { series: 'cleanpoint_interval_seconds{job="a", instance="behind"}', values: 60x100 }
      - { series: 'cleanpoint_last_scan_timestamp_seconds{job="a", instance="fresh", topic="t"}', values: 0+300x100 }
      - { series: 'cleanpoint_scan_complete{job="a", instance="fresh", topic="t"}', values: 1x100 }
      - { series: 'cleanpoint_interval_seconds{job="a", instance="fresh"}', values: 60x100 }
      - { series: 'cleanpoint_last_scan_timestamp_seconds{job="a", instance="failed", topic="t"}', values: 0x100 }
      - { series: 'cleanpoint_scan_complete{job="a", instance="failed", topic="t"}', values: 0x100 }
      - { series: 'cleanpoint_interval_seconds{job="a", instance="failed"}', values: 60x100 }
    alert_rule_test:
      - { eval_time: 6h, alertname: CleanpointScanStale }
      - eval_time: 7h
        alertname: CleanpointScanStale
        exp_alerts:
          - exp_labels: { severity: warning, job: a, instance: behind }
            exp_annotations:
              summary: The agent is not keeping up.
              description: The oldest figures of behind are 7h 0m 0s old, most often because of --rate-limit. Run `curl behind/metrics`, and look at cleanpoint_partitions and cleanpoint_fetched_bytes_total.
              runbook_url: http://agent:9746/runbook#cleanpointscanstale

  - name: no cluster or no topic, beside a shard that happens to own none
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_up{job="a", instance="x"}', values: 0x19 1x9 }
      - { series: 'cleanpoint_topics{job="b", instance="x", verdict="clean"}', values: 0x19 1x9 }
      - { series: 'cleanpoint_topics{job="c", instance="x", verdict="clean"}', values: 0x30 }
      - { series: 'cleanpoint_topics{job="c", instance="y", verdict="clean"}', values: 4x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: CleanpointAgentBlind }
      - eval_time: 16m
        alertname: CleanpointAgentBlind
        exp_alerts:
          - exp_labels: { severity: warning, job: a, instance: x }
            exp_annotations:
              summary: The agent cannot see what it should watch.
              description: The agent x cannot reach the cluster, or cannot read the cleaner's logs. Run `curl x/ready`.
              runbook_url: http://agent:9746/runbook#cleanpointagentblind
          - exp_labels: { severity: warning, job: b }
            exp_annotations:
              summary: The agent cannot see what it should watch.
              description: The agents of b find 0 topics, by their --include or their ACLs. Run `cleanpoint check -b "$BOOTSTRAP"` with their login.
              runbook_url: http://agent:9746/runbook#cleanpointagentblind
      - { eval_time: 21m, alertname: CleanpointAgentBlind }

  - name: a shard goes though a twin of another runs, and an only agent goes
    external_url: http://prometheus:9090
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_shard_info{job="a", instance="x", shard="0", shards="2"}', values: 1x60 }
      - { series: 'cleanpoint_shards{job="a", instance="x"}', values: 2x60 }
      - { series: 'cleanpoint_shard_info{job="a", instance="y", shard="1", shards="2"}', values: 1x9 stale _x29 1x20 }
      - { series: 'cleanpoint_shards{job="a", instance="y"}', values: 2x9 stale _x29 2x20 }
      - { series: 'cleanpoint_shard_info{job="a", instance="twin", shard="0", shards="2"}', values: 1x60 }
      - { series: 'cleanpoint_shards{job="a", instance="twin"}', values: 2x60 }
      - { series: 'cleanpoint_shard_info{job="gone", instance="x", shard="0", shards="1"}', values: 1x9 stale _x29 1x20 }
      - { series: 'cleanpoint_shards{job="gone", instance="x"}', values: 1x9 stale _x29 1x20 }
      - { series: 'cleanpoint_shard_info{job="whole", instance="x", shard="0", shards="1"}', values: 1x60 }
      - { series: 'cleanpoint_shards{job="whole", instance="x"}', values: 1x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: CleanpointShardMissing }
      - eval_time: 30m
        alertname: CleanpointShardMissing
        exp_alerts:
          - exp_labels: { severity: warning, job: a }
            exp_annotations:
              summary: An agent is missing, so some topics are not watched.
              description: a lacks 1 of its agents, which have stopped or are not scraped. Run `promtool query instant http://prometheus:9090 'up{job="a"}'`.
              runbook_url: http://agent:9746/runbook#cleanpointshardmissing
          - exp_labels: { severity: warning, job: gone }
            exp_annotations:
              summary: An agent is missing, so some topics are not watched.
              description: gone lacks 1 of its agents, which have stopped or are not scraped. Run `promtool query instant http://prometheus:9090 'up{job="gone"}'`.
              runbook_url: http://agent:9746/runbook#cleanpointshardmissing
      - { eval_time: 41m, alertname: CleanpointShardMissing }

  - name: keys are lost and come back until acknowledged, and a label says where the runbook is
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_build_info{job="b", instance="x", runbook="https://wiki.example.com/cleanpoint"}', values: 1x30 }
      - { series: 'cleanpoint_keys_lost{job="a", topic="t"}', values: 0x4 3x9 0x9 }
      - { series: 'cleanpoint_keys_resurrected{job="a", topic="t"}', values: 0x30 }
      - { series: 'cleanpoint_keys_resurrected{job="a", topic="u"}', values: 0x4 2x9 0x9 }
    alert_rule_test:
      - { eval_time: 4m, alertname: CleanpointKeyLost }
      - eval_time: 5m
        alertname: CleanpointKeyLost
        exp_alerts:
          - exp_labels: { severity: critical, job: a, topic: t }
            exp_annotations:
              summary: The latest value of a key has gone, and nobody deleted it.
              description: t has lost 3 key(s) whose latest value the agent had read, with no tombstone to explain it. Run `cleanpoint check -b "$BOOTSTRAP" -t t --replicas all`, since a follower may still have them.
              runbook_url: https://wiki.example.com/cleanpoint#cleanpointkeylost
      - eval_time: 5m
        alertname: CleanpointKeyResurrected
        exp_alerts:
          - exp_labels: { severity: critical, job: a, topic: u }
            exp_annotations:
              summary: A deleted key is back.
              description: '2 deleted key(s) of u are live again: the tombstone has gone, and an older value has not. Run `cleanpoint check -b "$BOOTSTRAP" -t u --replicas all`.'
              runbook_url: https://wiki.example.com/cleanpoint#cleanpointkeyresurrected
      - { eval_time: 16m, alertname: CleanpointKeyLost }
      - { eval_time: 16m, alertname: CleanpointKeyResurrected }

  - name: a delete nears its deadline by the agent's clock, though its timestamp lies ahead
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_last_scan_timestamp_seconds{job="a", topic="t", partition="0"}', values: 0+60x120 }
      - { series: 'cleanpoint_oldest_superseded_timestamp_seconds{job="a", topic="t", partition="0"}', values: 90000x120 }
      - { series: 'cleanpoint_oldest_pending_erasure_timestamp_seconds{job="a", topic="t"}', values: 0x70 stale }
      - { series: 'cleanpoint_max_stale_seconds{job="a", topic="t"}', values: 3600x120 }
    alert_rule_test:
      - eval_time: 60m
        alertname: CleanpointErasureDeadline
        exp_alerts:
          - exp_labels: { severity: critical, job: a, topic: t }
            exp_annotations:
              summary: Deleted or replaced data is still readable close to its deadline.
              description: t still holds a value that was deleted or replaced 1h 0m 0s ago, which is over 90% of its max-stale. Run `cleanpoint compact -b "$BOOTSTRAP" -t t`, which prints a plan.
              runbook_url: http://agent:9746/runbook#cleanpointerasuredeadline
      - { eval_time: 72m, alertname: CleanpointErasureDeadline }

  - name: the brokers' gauges in both shapes, beside other gauges of the same beans
    interval: 1m
    input_series:
      - *agent
      - { series: 'kafka_log_logcleaner_deadthreadcount{job="k", instance="ruled"}', values: 1x19 0x9 }
      - { series: 'kafka_log_LogCleaner_Value{job="k", instance="plain", name="DeadThreadCount"}', values: 1x19 0x9 }
      - { series: 'kafka_log_LogCleaner_Value{job="k", instance="well", name="max-buffer-utilization-percent"}', values: 40x30 }
      - { series: 'kafka_log_logcleanermanager_uncleanable_partitions_count{job="k", instance="ruled", logDirectory="/a"}', values: 1x19 0x9 }
      - { series: 'kafka_log_logcleanermanager_uncleanable_partitions_count{job="k", instance="ruled", logDirectory="/b"}', values: 2x19 0x9 }
      - { series: 'kafka_log_LogCleanerManager_Value{job="k", instance="plain", name="uncleanable-partitions-count"}', values: 1x19 0x9 }
      - { series: 'kafka_log_LogCleanerManager_Value{job="k", instance="well", name="time-since-last-run-ms"}', values: 900x30 }
      - { series: 'cleanpoint_findings{job="a", topic="t", code="cleaner-stalled", severity="error"}', values: 1x30 }
    alert_rule_test:
      - { eval_time: 4m, alertname: CleanpointBrokerCleanerDead }
      - eval_time: 6m
        alertname: CleanpointBrokerCleanerDead
        exp_alerts:
          - exp_labels: { severity: critical, job: k, instance: ruled }
            exp_annotations:
              summary: A broker's cleaner thread has died.
              description: ruled has 1 dead cleaner thread(s), most often from running out of memory. Compacted topics grow until the cleaner is restarted. Run `cleanpoint logs` on that broker's log for the exception.
              runbook_url: http://agent:9746/runbook#cleanpointbrokercleanerdead
          - exp_labels: { severity: critical, job: k, instance: plain }
            exp_annotations:
              summary: A broker's cleaner thread has died.
              description: plain has 1 dead cleaner thread(s), most often from running out of memory. Compacted topics grow until the cleaner is restarted. Run `cleanpoint logs` on that broker's log for the exception.
              runbook_url: http://agent:9746/runbook#cleanpointbrokercleanerdead
      - { eval_time: 14m, alertname: CleanpointBrokerPartitionUncleanable }
      - eval_time: 16m
        alertname: CleanpointBrokerPartitionUncleanable
        exp_alerts:
          - exp_labels: { severity: warning, job: k, instance: ruled }
            exp_annotations:
              summary: A broker's cleaner has given up on a partition.
              description: ruled has marked 3 partition(s) uncleanable after an error, most often a damaged batch. The agent of a suspects t. Run `cleanpoint check -b "$BOOTSTRAP" --replicas all`.
              runbook_url: http://agent:9746/runbook#cleanpointbrokerpartitionuncleanable
          - exp_labels: { severity: warning, job: k, instance: plain }
            exp_annotations:
              summary: A broker's cleaner has given up on a partition.
              description: plain has marked 1 partition(s) uncleanable after an error, most often a damaged batch. The agent of a suspects t. Run `cleanpoint check -b "$BOOTSTRAP" --replicas all`.
              runbook_url: http://agent:9746/runbook#cleanpointbrokerpartitionuncleanable
      - { eval_time: 21m, alertname: CleanpointBrokerCleanerDead }
      - { eval_time: 21m, alertname: CleanpointBrokerPartitionUncleanable }

  - name: bloat is a ticket, and waste that has only just come is not
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_reclaimable_bytes{job="a", topic="t", partition="0"}', values: 1073741824x80 }
      - { series: 'cleanpoint_reclaimable_bytes{job="a", topic="t", partition="1"}', values: 1073741824x80 }
      - { series: 'cleanpoint_superseded_records{job="a", topic="t", cause="active-segment"}', values: 9x80 }
      - { series: 'cleanpoint_findings{job="a", topic="t", code="bloated", severity="warning"}', values: 1x69 stale }
      - { series: 'cleanpoint_reclaimable_bytes{job="a", topic="fresh", partition="0"}', values: 1073741824x80 }
      - { series: 'cleanpoint_findings{job="a", topic="fresh", code="bloated", severity="info"}', values: 1x80 }
    alert_rule_test:
      - { eval_time: 59m, alertname: CleanpointTopicBloated }
      - eval_time: 61m
        alertname: CleanpointTopicBloated
        exp_alerts:
          - exp_labels: { severity: warning, job: a, topic: t }
            exp_annotations:
              summary: Nearly all of a large topic is waste.
              description: A pass would free 2GiB of t, which is over 90% of it. The main cause is active-segment. Run `cleanpoint compact -b "$BOOTSTRAP" -t t`, which prints a plan.
              runbook_url: http://agent:9746/runbook#cleanpointtopicbloated
      - { eval_time: 71m, alertname: CleanpointTopicBloated }

  - name: two partitions fill a disk together until it is enlarged, beside a topic that shrinks
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_log_size_bytes{job="a", topic="t", partition="0"}', values: 0+60000x80 }
      - { series: 'cleanpoint_log_size_bytes{job="a", topic="t", partition="1"}', values: 0+60000x80 }
      - { series: 'cleanpoint_disk_free_bytes{job="a", topic="t", partition="0"}', values: 864001000x69 90000000000x10 }
      - { series: 'cleanpoint_log_size_bytes{job="a", topic="shrinking", partition="0"}', values: 90000000-60000x80 }
      - { series: 'cleanpoint_disk_free_bytes{job="a", topic="shrinking", partition="0"}', values: 1000x80 }
    alert_rule_test:
      - { eval_time: 59m, alertname: CleanpointDiskFilling }
      - eval_time: 65m
        alertname: CleanpointDiskFilling
        exp_alerts:
          - exp_labels: { severity: warning, job: a, topic: t }
            exp_annotations:
              summary: A compacted topic is outgrowing its disk.
              description: At its growth over the last 6 hours, t takes up the room on its fullest disk in 5d 0h 0m 0s. Run `cleanpoint check -b "$BOOTSTRAP" -t t`.
              runbook_url: http://agent:9746/runbook#cleanpointdiskfilling
      - { eval_time: 71m, alertname: CleanpointDiskFilling }

  - name: a state directory that cannot be written, beside one failure that passed
    interval: 1m
    input_series:
      - *agent
      - { series: 'cleanpoint_state_degraded{job="a", instance="x"}', values: 1x19 0x9 }
      - { series: 'cleanpoint_state_write_failures_total{job="a", instance="x"}', values: 0+1x30 }
      - { series: 'cleanpoint_state_degraded{job="a", instance="y"}', values: 1 0x29 }
    alert_rule_test:
      - { eval_time: 14m, alertname: CleanpointStateDegraded }
      - eval_time: 16m
        alertname: CleanpointStateDegraded
        exp_alerts:
          - exp_labels: { severity: warning, job: a, instance: x }
            exp_annotations:
              summary: The agent cannot save its state.
              description: x cannot write to its --state-dir, most often because the disk is full or read-only. 16 write(s) have failed. A restart now would lose evidence. Run `df` on that directory.
              runbook_url: http://agent:9746/runbook#cleanpointstatedegraded
      - { eval_time: 21m, alertname: CleanpointStateDegraded }
