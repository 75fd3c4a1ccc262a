//! `/metrics`. Names and labels are a contract, and docs/metrics.md lists them.

mod exposition;
mod partitions;

use std::collections::BTreeMap;

use self::exposition::{Exposition, seconds};
use crate::Millis;
use crate::agent::{CleanerHealth, LogStatus, ScanState, Series, Status, TopicStatus};
use crate::diagnose::Verdict;

pub(crate) fn render(status: &Status) -> String {
    let mut out = Exposition::default();
    agent(&mut out, status);
    topics(&mut out, status);
    assertions(&mut out, status);
    findings(&mut out, status);
    partitions::render(&mut out, status);
    status.logs.iter().for_each(|logs| cleaners(&mut out, logs));
    out.text
}

fn agent(out: &mut Exposition, status: &Status) {
    let (config, effort) = (&status.config, status.effort);
    let (shard, shards) = (config.shard.index.to_string(), config.shard.count.to_string());
    out.family("build_info", "The agent's version.").add(&[("version", env!("CARGO_PKG_VERSION"))], 1.0);
    out.family("shard_info", "Which share of the topics this agent watches, from 0.")
        .add(&[("shard", &shard), ("shards", &shards)], 1.0);
    let figures = [
        ("shards", "How many agents share the topics.", Some(config.shard.count.into())),
        ("up", "Whether the cluster answered in the last round.", Some(status.is_up().into())),
        (
            "interval_seconds",
            "The time between rounds. Scrapes are served from the last one.",
            Some(config.interval.as_secs_f64()),
        ),
        ("rounds_total", "Rounds of looking for changes.", Some(effort.rounds as f64)),
        ("last_round_timestamp_seconds", "When the last round ended.", seconds(effort.last_round_at)),
        (
            "round_duration_seconds",
            "How long the last round took, reads aside.",
            seconds(effort.last_round_took),
        ),
        (
            "fetched_bytes_total",
            "Bytes of records fetched, for reads and for probes.",
            Some(effort.fetched_bytes as f64),
        ),
        (
            "rate_limit_bytes_per_second",
            "The limit on fetching.",
            config.check.scan.bytes_per_second.map(|rate| rate as f64),
        ),
        ("partition_reads_total", "Replicas read from start to end.", Some(effort.partition_reads as f64)),
    ];
    figures.into_iter().for_each(|(name, help, value)| out.family(name, help).add(&[], value));
}

fn topics(out: &mut Exposition, status: &Status) {
    // Before the cluster has answered, none of these is known to be zero.
    if status.cluster.is_none() {
        return;
    }
    let mut family = out.family("topics", "Watched topics, by verdict.");
    let verdicts: Vec<_> = status.topics.iter().map(|topic| topic.report.verdict()).collect();
    for verdict in [Verdict::Clean, Verdict::Waiting, Verdict::Unknown, Verdict::Problem] {
        family.add(
            &[("verdict", verdict.name())],
            verdicts.iter().filter(|other| **other == verdict).count() as f64,
        );
    }
    drop(family);

    let mut family = out.family("partitions", "Watched partitions, by the state of their scan.");
    for state in ScanState::ALL {
        let all = status.topics.iter().flat_map(|topic| topic.partitions.values());
        family
            .add(&[("state", state.name())], all.filter(|partition| partition.state == state).count() as f64);
    }
    drop(family);

    let mut family =
        out.family("topic_info", "A watched topic, with its cleanup.policy and whose rules apply.");
    for report in status.topics.iter().map(|topic| &topic.report) {
        let policy = report.config.policy.as_deref().unwrap_or_default();
        family.add(&[("topic", &report.name), ("policy", policy), ("dialect", report.dialect.name())], 1.0);
    }
    drop(family);

    let mut family =
        out.family("deletes_at_risk", "At least this many tombstones may go before the group reads them.");
    for topic in &status.topics {
        for (group, count) in &topic.deletes_at_risk {
            family.add(&[("topic", &topic.report.name), ("group", group)], *count as f64);
        }
    }
    drop(family);

    of_topics(
        out,
        status,
        "scan_failed",
        "Whether the topic, or a partition of it, could not be read or checked.",
        |topic| Some((topic.failure.is_some() || topic.freshness().state == ScanState::Failed).into()),
    );
    let mut span = |name, help, of: fn(&TopicStatus) -> Option<Millis>| {
        of_topics(out, status, name, help, |topic| seconds(of(topic)))
    };
    span("delete_retention_seconds", "The topic's delete.retention.ms.", |t| {
        t.report.config.delete_retention.limit()
    });
    span("max_compaction_lag_seconds", "The topic's max.compaction.lag.ms, where it has one.", |t| {
        t.report.config.max_lag.limit()
    });
    span("max_stale_seconds", "How long a replaced or deleted value may stay, where that is given.", |t| {
        t.max_stale
    });
}

fn assertions(out: &mut Exposition, status: &Status) {
    let compared =
        || status.topics.iter().filter_map(|topic| Some((&topic.report.name, topic.comparison.as_ref()?)));
    let mut family =
        out.family("expectation_mismatches", "Keys that differ from the topic's expect or absent file.");
    for (topic, comparison) in compared() {
        for (kind, count) in &comparison.mismatches {
            family.add(&[("topic", topic), ("kind", kind)], *count as f64);
        }
    }
    drop(family);
    of_topics(
        out,
        status,
        "last_expectation_timestamp_seconds",
        "When the topic was last compared with those files.",
        |topic| seconds(topic.comparison.as_ref()?.at),
    );
    of_topics(out, status, "nudges_total", "Markers written to roll idle segments.", |topic| {
        Some(topic.nudging.as_ref()?.markers as f64)
    });
    of_topics(out, status, "nudge_failures_total", "Nudges that the cluster refused.", |topic| {
        Some(topic.nudging.as_ref()?.failures as f64)
    });
}

fn of_topics(
    out: &mut Exposition,
    status: &Status,
    name: &str,
    help: &str,
    value: impl Fn(&TopicStatus) -> Option<f64>,
) {
    let mut family = out.family(name, help);
    status.topics.iter().for_each(|topic| family.add(&[("topic", &topic.report.name)], value(topic)));
}

fn findings(out: &mut Exposition, status: &Status) {
    let mut counts = BTreeMap::<_, f64>::new();
    for finding in status.topics.iter().flat_map(|topic| &topic.report.findings).chain(&status.findings) {
        let partition = finding.partition.filter(|_| status.config.series == Series::Partition);
        let topic = finding.topic.as_deref().unwrap_or_default();
        *counts.entry((topic, partition, finding.rule.code.name(), finding.severity)).or_default() += 1.0;
    }
    let mut family = out.family("findings", "Findings that stand now. `cleanpoint rules CODE` explains one.");
    for ((topic, partition, code, severity), count) in counts {
        let partition = partition.map(|partition| partition.to_string()).unwrap_or_default();
        family.add(
            &[("topic", topic), ("partition", &partition), ("code", code), ("severity", severity.name())],
            count,
        );
    }
}

fn cleaners(out: &mut Exposition, logs: &LogStatus) {
    out.family("cleaner_log_complete", "Whether all of the cleaner's logs could be read.")
        .add(&[], f64::from(logs.is_complete));
    let mut gauge = |name, help, of: fn(&CleanerHealth) -> usize| {
        let mut family = out.family(name, help);
        logs.brokers.iter().for_each(|(broker, health)| family.add(&[("broker", broker)], of(health) as f64));
    };
    gauge("cleaner_dead_threads", "Cleaner threads that died, by the broker's log.", |health| {
        health.dead_threads
    });
    gauge(
        "cleaner_uncleanable_partitions",
        "Partitions that the cleaner gave up on, by the broker's log.",
        |health| health.uncleanable_partitions,
    );
    gauge("offline_log_dirs", "Log directories that failed, by the broker's log.", |health| {
        health.offline_dirs
    });
}
