# Each job is taken to be one cluster. `critical` is for consequences that cannot wait, and `warning` for a ticket.
# The age of a tombstone or a dirty ratio is never an alert by itself.
groups:
  - name: cleanpoint-pages
    rules:
      - alert: CleanpointCleanerDown
        expr: |
          sum by (job, broker) (cleanpoint_cleaner_dead_threads + cleanpoint_offline_log_dirs) > 0
          or sum by (job) (cleanpoint_findings{code="cleaner-disabled"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A log cleaner is not running.
          description: A cleaner thread has died, a log directory is offline, or the cleaner is disabled{{ with $labels.broker }} on broker {{ . }}{{ end }}. Compacted topics grow until it is back.
          runbook_url: docs/alerts.md#cleanpointcleanerdown

      - alert: CleanpointBlockedPartitionCritical
        expr: |
          count by (job, topic) (
            cleanpoint_findings{code=~"uncleanable-partition|hung-transaction|cleaner-stalled", severity="error"}
            and on (job, topic, partition) (
              cleanpoint_scan_complete{topic="__consumer_offsets"}
              or deriv(cleanpoint_log_size_bytes[6h]) * 2 * 86400 > cleanpoint_disk_free_bytes
            )
          )
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: A partition that is not being cleaned will fill its disk, or holds consumer offsets.
          description: The cleaner is blocked on {{ $labels.topic }}, which either stores consumer offsets or will fill its disk within two days.
          runbook_url: docs/alerts.md#cleanpointblockedpartitioncritical

      # The age counts to the last scan rather than to now, so old figures raise no alarm.
      - alert: CleanpointErasureDeadline
        expr: |
          max by (job, topic) (cleanpoint_last_scan_timestamp_seconds - cleanpoint_oldest_superseded_timestamp_seconds)
          > 0.9 * min by (job, topic) (cleanpoint_max_stale_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Deleted or replaced data is still readable close to its deadline.
          description: "{{ $labels.topic }} still holds a value that was deleted or replaced {{ $value | humanizeDuration }} ago, which is over 90% of its max-stale."
          runbook_url: docs/alerts.md#cleanpointerasuredeadline

      - alert: CleanpointStateWillBeDeleted
        expr: |
          count by (job, topic) (
            cleanpoint_findings{code=~"policy-not-compact|retention-deletes-latest", severity="error"}
            or cleanpoint_topic_info{policy=~".*delete.*"}
              and on (job, topic) last_over_time(cleanpoint_topic_info{policy="compact"}[6h])
          )
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Retention can delete the latest values of a topic that holds state.
          description: The cleanup.policy of {{ $labels.topic }} has gained `delete`, or lacks `compact`.
          runbook_url: docs/alerts.md#cleanpointstatewillbedeleted

  - name: cleanpoint-tickets
    rules:
      - alert: CleanpointPartitionBlocked
        expr: sum by (job, topic, code) (cleanpoint_findings{code=~"uncleanable-partition|hung-transaction|cleaner-stalled|cleaner-no-progress"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A partition is not being cleaned.
          description: "{{ $labels.topic }} has the finding {{ $labels.code }}."
          runbook_url: docs/alerts.md#cleanpointpartitionblocked

      - alert: CleanpointCompactionOverdue
        expr: sum by (job, topic) (cleanpoint_findings{code="stale-too-long", severity="warning"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Deleted or replaced data has outlived max.compaction.lag.ms or max-stale.
          description: By its timestamps, an old value in {{ $labels.topic }} is overdue, most often because the topic is idle.
          runbook_url: docs/alerts.md#cleanpointcompactionoverdue

      - alert: CleanpointDeleteMissed
        expr: |
          sum by (job, topic, code) (
            cleanpoint_findings{code=~"key-split|lookalike-key", severity=~"error|warning"}
            or cleanpoint_findings{code="fake-tombstone", severity="warning"}
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A delete did not reach its value, which stays for ever.
          description: "{{ $labels.topic }} has the finding {{ $labels.code }}."
          runbook_url: docs/alerts.md#cleanpointdeletemissed

      - alert: CleanpointConsumerMayMissDeletes
        expr: max by (job, topic, group) (cleanpoint_deletes_at_risk) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A consumer group may never see some deletes.
          description: At least {{ $value }} tombstones of {{ $labels.topic }} may go before {{ $labels.group }} reads them.
          runbook_url: docs/alerts.md#cleanpointconsumermaymissdeletes

      - alert: CleanpointLogDamaged
        expr: sum by (job, topic, code) (cleanpoint_findings{code=~"corrupt-batch|replica-diverged"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A log is corrupt, or its replicas disagree.
          description: "{{ $labels.topic }} has the finding {{ $labels.code }}."
          runbook_url: docs/alerts.md#cleanpointlogdamaged

      - alert: CleanpointExpectationFailed
        expr: max by (job, topic, kind) (cleanpoint_expectation_mismatches) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A topic differs from its expected state, or still holds keys that should be absent.
          description: "{{ $labels.topic }} has {{ $value }} mismatches of the kind {{ $labels.kind }}."
          runbook_url: docs/alerts.md#cleanpointexpectationfailed

  - name: cleanpoint-self
    rules:
      - alert: CleanpointScanFailing
        expr: |
          count by (job, topic) (
            (cleanpoint_scan_failed == 1) unless on (job, instance) cleanpoint_up == 0
          )
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A topic cannot be read or checked.
          description: What the agent shows of {{ $labels.topic }} is old or missing. Its page gives the reason.
          runbook_url: docs/alerts.md#cleanpointscanfailing

      - alert: CleanpointScanStale
        expr: |
          time() - min by (job, instance) (cleanpoint_last_scan_timestamp_seconds and cleanpoint_scan_complete == 1)
          > max by (job, instance) (clamp_min(10 * cleanpoint_interval_seconds, 6 * 3600))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The agent is not keeping up.
          description: The oldest figures of {{ $labels.instance }} are {{ $value | humanizeDuration }} old.
          runbook_url: docs/alerts.md#cleanpointscanstale

      - alert: CleanpointAgentBlind
        expr: |
          max by (job, instance) (cleanpoint_up == 0 or cleanpoint_cleaner_log_complete == 0)
          or sum by (job) (cleanpoint_topics) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The agent cannot see what it should watch.
          description: An agent of {{ $labels.job }} cannot reach the cluster, cannot read the cleaner's logs, or finds no topic.
          runbook_url: docs/alerts.md#cleanpointagentblind

      # The second part is for a job whose agents have all gone, so that none says how many there should be.
      - alert: CleanpointShardMissing
        expr: |
          max by (job) (cleanpoint_shards) - max by (job) (count by (job, shards) (group by (job, shard, shards) (cleanpoint_shard_info))) > 0
          or max by (job) (last_over_time(cleanpoint_shards[1d])) unless on (job) cleanpoint_shards
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An agent is missing, so some topics are not watched.
          description: "{{ $labels.job }} lacks {{ $value }} of its agents."
          runbook_url: docs/alerts.md#cleanpointshardmissing
