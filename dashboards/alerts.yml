# Each job is taken to be one cluster. `critical` is for consequences that cannot wait, and `warning` for a ticket.
# The age of a tombstone or a dirty ratio is never an alert by itself. A description gives the figure, the cause and
# the next command.
groups:
  # A notification needs a whole URL. Each agent serves the runbook, so the links lead to one that is up. Where people
  # cannot reach the scraped address, give the agents' targets a label `runbook` with the URL to use.
  - name: cleanpoint-links
    rules:
      - record: cleanpoint:runbook:info
        expr: |
          topk(1, group by (url) (
            label_replace(last_over_time(cleanpoint_build_info{runbook!=""}[2d]), "url", "$1", "runbook", "(.+)")
            or on () label_replace(
              cleanpoint_build_info or on () last_over_time(cleanpoint_build_info[2d]),
              "url", "http://$1/runbook", "instance", "(.+)"
            )
          ))

  - name: cleanpoint-pages
    rules:
      # These two stand until someone acknowledges them, so they need no wait.
      - alert: CleanpointKeyLost
        expr: max by (job, topic) (cleanpoint_keys_lost) > 0
        labels: { severity: critical }
        annotations:
          summary: The latest value of a key has gone, and nobody deleted it.
          description: >-
            {{ $labels.topic }} has lost {{ $value }} key(s) whose latest value the agent had read, with no tombstone to explain it.
            Run `cleanpoint check -b "$BOOTSTRAP" -t {{ $labels.topic }} --replicas all`, since a follower may still have them.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointkeylost'

      - alert: CleanpointKeyResurrected
        expr: max by (job, topic) (cleanpoint_keys_resurrected) > 0
        labels: { severity: critical }
        annotations:
          summary: A deleted key is back.
          description: >-
            {{ $value }} deleted key(s) of {{ $labels.topic }} are live again: the tombstone has gone, and an older value has not.
            Run `cleanpoint check -b "$BOOTSTRAP" -t {{ $labels.topic }} --replicas all`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointkeyresurrected'

      # The broker's own gauges have one name under Strimzi's or Confluent's JMX exporter rules, and another with no rules.
      - alert: CleanpointBrokerCleanerDead
        expr: |
          max by (job, instance) (
            kafka_log_logcleaner_deadthreadcount or kafka_log_LogCleaner_Value{name="DeadThreadCount"}
          ) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A broker's cleaner thread has died.
          description: >-
            {{ $labels.instance }} has {{ $value }} dead cleaner thread(s), most often from running out of memory.
            Compacted topics grow until the cleaner is restarted.
            Run `cleanpoint logs` on that broker's log for the exception.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointbrokercleanerdead'

      - alert: CleanpointCleanerDown
        expr: |
          sum by (job, broker) (cleanpoint_cleaner_dead_threads + cleanpoint_offline_log_dirs) > 0
          or sum by (job) (cleanpoint_findings{code="cleaner-disabled"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A log cleaner is not running.
          description: >-
            {{ with $labels.broker }}Broker {{ . }} has logged {{ $value }} dead cleaner thread(s) or offline log directories.
            {{- else }}log.cleaner.enable is false, which {{ $value }} finding(s) show.{{ end }}
            Compacted topics grow until the cleaner is back.
            Run `{{ if $labels.broker }}cleanpoint logs /var/log/kafka{{ else }}cleanpoint check -b "$BOOTSTRAP"{{ end }}`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointcleanerdown'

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
          description: >-
            The cleaner is blocked on {{ $value }} partition(s) of {{ $labels.topic }}, which
            {{ if eq $labels.topic "__consumer_offsets" }}stores consumer offsets{{ else }}will fill its disk within two days{{ end }}.
            {{- range printf "topk(1, sum by (cause) (cleanpoint_superseded_records{job=%q, topic=%q}) > 0)" $labels.job $labels.topic | query }} The main cause is {{ .Labels.cause }}.{{ end }}
            Run `cleanpoint check -b "$BOOTSTRAP" -t {{ $labels.topic }}`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointblockedpartitioncritical'

      # The age counts to the last scan rather than to now, so old figures raise no alarm. The second age runs from
      # when the agent saw the delete, and so holds where producers' timestamps lie ahead.
      - alert: CleanpointErasureDeadline
        expr: |
          max by (job, topic) (
            cleanpoint_last_scan_timestamp_seconds - cleanpoint_oldest_superseded_timestamp_seconds
            or min by (job, topic) (cleanpoint_last_scan_timestamp_seconds)
              - min by (job, topic) (cleanpoint_oldest_pending_erasure_timestamp_seconds)
          )
          > 0.9 * min by (job, topic) (cleanpoint_max_stale_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Deleted or replaced data is still readable close to its deadline.
          description: >-
            {{ $labels.topic }} still holds a value that was deleted or replaced {{ $value | humanizeDuration }} ago,
            which is over 90% of its max-stale.
            {{- range printf "topk(1, sum by (cause) (cleanpoint_superseded_records{job=%q, topic=%q}) > 0)" $labels.job $labels.topic | query }} The main cause is {{ .Labels.cause }}.{{ end }}
            Run `cleanpoint compact -b "$BOOTSTRAP" -t {{ $labels.topic }}`, which prints a plan.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointerasuredeadline'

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
          description: >-
            The cleanup.policy of {{ $labels.topic }} has gained `delete`, or lacks `compact`.
            {{- range printf "sum(cleanpoint_live_keys{job=%q, topic=%q})" $labels.job $labels.topic | query }} {{ .Value | humanize }} live key(s) are at stake.{{ end }}
            Run `cleanpoint check -b "$BOOTSTRAP" -t {{ $labels.topic }}`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointstatewillbedeleted'

  - name: cleanpoint-tickets
    rules:
      # The gauge names no partition, so the text adds the topics that the agents see stalled or damaged.
      - alert: CleanpointBrokerPartitionUncleanable
        expr: |
          sum by (job, instance) (
            kafka_log_logcleanermanager_uncleanable_partitions_count
            or kafka_log_LogCleanerManager_Value{name="uncleanable-partitions-count"}
          ) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A broker's cleaner has given up on a partition.
          description: >-
            {{ $labels.instance }} has marked {{ $value }} partition(s) uncleanable after an error, most often a damaged batch.
            {{- range query "topk(5, group by (job, topic) (cleanpoint_findings{code=~'uncleanable-partition|cleaner-stalled|corrupt-batch'}))" | sortByLabel "topic" }}
            The agent of {{ .Labels.job }} suspects {{ .Labels.topic }}.{{ end }}
            Run `cleanpoint check -b "$BOOTSTRAP" --replicas all`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointbrokerpartitionuncleanable'

      - alert: CleanpointTopicBloated
        expr: |
          sum by (job, topic) (cleanpoint_reclaimable_bytes)
          and on (job, topic) cleanpoint_findings{code="bloated", severity="warning"}
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Nearly all of a large topic is waste.
          description: >-
            A pass would free {{ $value | humanize1024 }}B of {{ $labels.topic }}, which is over 90% of it.
            {{- range printf "topk(1, sum by (cause) (cleanpoint_superseded_records{job=%q, topic=%q}) > 0)" $labels.job $labels.topic | query }} The main cause is {{ .Labels.cause }}.{{ end }}
            Run `cleanpoint compact -b "$BOOTSTRAP" -t {{ $labels.topic }}`, which prints a plan.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointtopicbloated'

      # Partitions often share a disk, so the growth of the whole topic is set against the least room that any has.
      - alert: CleanpointDiskFilling
        expr: |
          min by (job, topic) (cleanpoint_disk_free_bytes)
          / (sum by (job, topic) (deriv(cleanpoint_log_size_bytes[6h])) > 0)
          < 7 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: A compacted topic is outgrowing its disk.
          description: >-
            At its growth over the last 6 hours, {{ $labels.topic }} takes up the room on its fullest disk in {{ $value | humanizeDuration }}.
            {{- range printf "topk(1, sum by (cause) (cleanpoint_superseded_records{job=%q, topic=%q}) > 0)" $labels.job $labels.topic | query }} The main cause is {{ .Labels.cause }}.{{ end }}
            Run `cleanpoint check -b "$BOOTSTRAP" -t {{ $labels.topic }}`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointdiskfilling'

      - alert: CleanpointPartitionBlocked
        expr: sum by (job, topic, code) (cleanpoint_findings{code=~"uncleanable-partition|hung-transaction|cleaner-stalled|cleaner-no-progress"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A partition is not being cleaned.
          description: >-
            {{ $value }} partition(s) of {{ $labels.topic }} have the finding {{ $labels.code }}.
            Run `cleanpoint check -b "$BOOTSTRAP" -t {{ $labels.topic }}`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointpartitionblocked'

      - alert: CleanpointCompactionOverdue
        expr: sum by (job, topic) (cleanpoint_findings{code="stale-too-long", severity="warning"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Deleted or replaced data has outlived max.compaction.lag.ms or max-stale.
          description: >-
            By their timestamps, old values in {{ $value }} partition(s) of {{ $labels.topic }} are overdue.
            {{- range printf "topk(1, sum by (cause) (cleanpoint_superseded_records{job=%q, topic=%q}) > 0)" $labels.job $labels.topic | query }} The main cause is {{ .Labels.cause }}.{{ end }}
            Run `cleanpoint compact -b "$BOOTSTRAP" -t {{ $labels.topic }}`, which prints a plan.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointcompactionoverdue'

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
          description: >-
            {{ $labels.topic }} has {{ $value }} finding(s) of {{ $labels.code }}.
            Run `cleanpoint check -b "$BOOTSTRAP" -t {{ $labels.topic }} --deep`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointdeletemissed'

      - alert: CleanpointConsumerMayMissDeletes
        expr: max by (job, topic, group) (cleanpoint_deletes_at_risk) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A consumer group may never see some deletes.
          description: >-
            At least {{ $value }} tombstone(s) of {{ $labels.topic }} may go before {{ $labels.group }} reads them, at its present pace.
            Run `cleanpoint tombstones -b "$BOOTSTRAP" -t {{ $labels.topic }}`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointconsumermaymissdeletes'

      - alert: CleanpointLogDamaged
        expr: sum by (job, topic, code) (cleanpoint_findings{code=~"corrupt-batch|replica-diverged"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A log is corrupt, or its replicas disagree.
          description: >-
            {{ $labels.topic }} has {{ $value }} finding(s) of {{ $labels.code }}.
            Run `cleanpoint check -b "$BOOTSTRAP" -t {{ $labels.topic }} --replicas all`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointlogdamaged'

      - alert: CleanpointExpectationFailed
        expr: max by (job, topic, kind) (cleanpoint_expectation_mismatches) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A topic differs from its expected state, or still holds keys that should be absent.
          description: >-
            {{ $labels.topic }} has {{ $value }} mismatch(es) of the kind {{ $labels.kind }}.
            Run `cleanpoint verify -b "$BOOTSTRAP" -t {{ $labels.topic }}` with its --expect or --absent file.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointexpectationfailed'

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
          description: >-
            {{ $value }} agent(s) cannot read or check {{ $labels.topic }}, so its figures are old or missing.
            For the reason, run `cleanpoint check -b "$BOOTSTRAP" -t {{ $labels.topic }}`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointscanfailing'

      - alert: CleanpointStateDegraded
        expr: max by (job, instance) (cleanpoint_state_degraded) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The agent cannot save its state.
          description: >-
            {{ $labels.instance }} cannot write to its --state-dir, most often because the disk is full or read-only.
            {{- range printf "sum(cleanpoint_state_write_failures_total{job=%q, instance=%q})" $labels.job $labels.instance | query }} {{ .Value }} write(s) have failed.{{ end }}
            A restart now would lose evidence. Run `df` on that directory.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointstatedegraded'

      - alert: CleanpointScanStale
        expr: |
          time() - min by (job, instance) (cleanpoint_last_scan_timestamp_seconds and cleanpoint_scan_complete == 1)
          > max by (job, instance) (clamp_min(10 * cleanpoint_interval_seconds, 6 * 3600))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The agent is not keeping up.
          description: >-
            The oldest figures of {{ $labels.instance }} are {{ $value | humanizeDuration }} old, most often because of --rate-limit.
            Run `curl {{ $labels.instance }}/metrics`, and look at cleanpoint_partitions and cleanpoint_fetched_bytes_total.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointscanstale'

      - alert: CleanpointAgentBlind
        expr: |
          max by (job, instance) (cleanpoint_up == 0 or cleanpoint_cleaner_log_complete == 0)
          or sum by (job) (cleanpoint_topics) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The agent cannot see what it should watch.
          description: >-
            {{ with $labels.instance }}The agent {{ . }} cannot reach the cluster, or cannot read the cleaner's logs. Run `curl {{ . }}/ready`.
            {{- else }}The agents of {{ $labels.job }} find 0 topics, by their --include or their ACLs. Run `cleanpoint check -b "$BOOTSTRAP"` with their login.{{ end }}
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointagentblind'

      # The second part is for a job whose agents have all gone, so that none says how many there should be.
      - alert: CleanpointShardMissing
        expr: |
          max by (job) (cleanpoint_shards) - max by (job) (count by (job, shards) (group by (job, shard, shards) (cleanpoint_shard_info))) > 0
          or max by (job) (last_over_time(cleanpoint_shards[1d])) unless on (job) cleanpoint_shards
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An agent is missing, so some topics are not watched.
          description: >-
            {{ $labels.job }} lacks {{ $value }} of its agents, which have stopped or are not scraped.
            Run `promtool query instant {{ $externalURL }} 'up{job="{{ $labels.job }}"}'`.
          runbook_url: '{{ range query "cleanpoint:runbook:info" }}{{ .Labels.url }}{{ end }}#cleanpointshardmissing'
