# promtool test rules dashboards/alerts.test.yml
# Each case also has series that look alike and must not fire.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a dead thread until its restart, and a disabled cleaner
    interval: 1m
    input_series:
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
              description: A cleaner thread has died, a log directory is offline, or the cleaner is disabled on broker 2. Compacted topics grow until it is back.
              runbook_url: docs/alerts.md#cleanpointcleanerdown
          - exp_labels: { severity: critical, job: b }
            exp_annotations:
              summary: A log cleaner is not running.
              description: A cleaner thread has died, a log directory is offline, or the cleaner is disabled. Compacted topics grow until it is back.
              runbook_url: docs/alerts.md#cleanpointcleanerdown
      - { eval_time: 21m, alertname: CleanpointCleanerDown }

  - name: only a blocked partition with consequences pages
    interval: 1m
    input_series:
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
              description: The cleaner is blocked on filling, which either stores consumer offsets or will fill its disk within two days.
              runbook_url: docs/alerts.md#cleanpointblockedpartitioncritical
          - exp_labels: { severity: critical, job: a, topic: __consumer_offsets }
            exp_annotations:
              summary: A partition that is not being cleaned will fill its disk, or holds consumer offsets.
              description: The cleaner is blocked on __consumer_offsets, which either stores consumer offsets or will fill its disk within two days.
              runbook_url: docs/alerts.md#cleanpointblockedpartitioncritical

  - name: the deadline nears, and old figures do not age towards it
    interval: 1m
    input_series:
      - { series: 'cleanpoint_last_scan_timestamp_seconds{job="a", topic="late", partition="0"}', values: 0+60x120 }
      - { series: 'cleanpoint_oldest_superseded_timestamp_seconds{job="a", topic="late", partition="0"}', values: 0x120 }
      - { series: 'cleanpoint_max_stale_seconds{job="a", topic="late"}', values: 3600x120 }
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
              description: late still holds a value that was deleted or replaced 1h 0m 0s ago, which is over 90% of its max-stale.
              runbook_url: docs/alerts.md#cleanpointerasuredeadline

  - name: delete is added and taken back, beside a window store that always had it
    interval: 1m
    input_series:
      - { series: 'cleanpoint_topic_info{job="a", topic="users", policy="compact"}', values: 1x9 stale _x9 1x9 }
      - { series: 'cleanpoint_topic_info{job="a", topic="users", policy="compact,delete"}', values: _x10 1x9 stale }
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
              description: The cleanup.policy of users has gained `delete`, or lacks `compact`.
              runbook_url: docs/alerts.md#cleanpointstatewillbedeleted
          - exp_labels: { severity: critical, job: a, topic: _schemas }
            exp_annotations:
              summary: Retention can delete the latest values of a topic that holds state.
              description: The cleanup.policy of _schemas has gained `delete`, or lacks `compact`.
              runbook_url: docs/alerts.md#cleanpointstatewillbedeleted
      - { eval_time: 22m, alertname: CleanpointStateWillBeDeleted }

  - name: a stall, beside waits that are by design
    interval: 1m
    input_series:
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
              description: t has the finding cleaner-stalled.
              runbook_url: docs/alerts.md#cleanpointpartitionblocked
      - { eval_time: 21m, alertname: CleanpointPartitionBlocked }

  - name: the maximum lag has passed, beside an idle topic with old tombstones
    interval: 1m
    input_series:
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
              description: By its timestamps, an old value in t is overdue, most often because the topic is idle.
              runbook_url: docs/alerts.md#cleanpointcompactionoverdue
      - { eval_time: 21m, alertname: CleanpointCompactionOverdue }

  - name: a misrouted delete, beside a Streams store and empty values
    interval: 1m
    input_series:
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
              description: t has the finding key-split.
              runbook_url: docs/alerts.md#cleanpointdeletemissed
      - { eval_time: 21m, alertname: CleanpointDeleteMissed }

  - name: a group that lags, beside one that does not
    interval: 1m
    input_series:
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
              description: At least 1 tombstones of t may go before slow reads them.
              runbook_url: docs/alerts.md#cleanpointconsumermaymissdeletes
      - { eval_time: 21m, alertname: CleanpointConsumerMayMissDeletes }

  - name: replicas disagree
    interval: 1m
    input_series:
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
              description: t has the finding replica-diverged.
              runbook_url: docs/alerts.md#cleanpointlogdamaged
      - { eval_time: 21m, alertname: CleanpointLogDamaged }

  - name: a listed key stays readable
    interval: 1m
    input_series:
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
              description: t has 1 mismatches of the kind still-readable.
              runbook_url: docs/alerts.md#cleanpointexpectationfailed
      - { eval_time: 21m, alertname: CleanpointExpectationFailed }

  - name: one topic fails, while an outage is one alert and not one for each topic
    interval: 1m
    input_series:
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
              description: What the agent shows of t is old or missing. Its page gives the reason.
              runbook_url: docs/alerts.md#cleanpointscanfailing

  - name: figures that wait hours for a read
    interval: 5m
    input_series:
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
              description: The oldest figures of behind are 7h 0m 0s old.
              runbook_url: docs/alerts.md#cleanpointscanstale

  - name: no cluster or no topic, beside a shard that happens to own none
    interval: 1m
    input_series:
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
              description: An agent of a cannot reach the cluster, cannot read the cleaner's logs, or finds no topic.
              runbook_url: docs/alerts.md#cleanpointagentblind
          - exp_labels: { severity: warning, job: b }
            exp_annotations:
              summary: The agent cannot see what it should watch.
              description: An agent of b cannot reach the cluster, cannot read the cleaner's logs, or finds no topic.
              runbook_url: docs/alerts.md#cleanpointagentblind
      - { eval_time: 21m, alertname: CleanpointAgentBlind }

  - name: a shard goes though a twin of another runs, and an only agent goes
    interval: 1m
    input_series:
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
              description: a lacks 1 of its agents.
              runbook_url: docs/alerts.md#cleanpointshardmissing
          - exp_labels: { severity: warning, job: gone }
            exp_annotations:
              summary: An agent is missing, so some topics are not watched.
              description: gone lacks 1 of its agents.
              runbook_url: docs/alerts.md#cleanpointshardmissing
      - { eval_time: 41m, alertname: CleanpointShardMissing }
