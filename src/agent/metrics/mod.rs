//! `/metrics`. Names and labels are a contract, and docs/metrics.md lists them.

mod exposition;
mod memory;
mod partitions;

use strum::VariantArray;

use self::exposition::{Exposition, seconds};
use crate::agent::{CleanerHealth, LogStatus, ScanState, Series, Status, TopicStatus};
use crate::diagnose::Verdict;

pub(crate) fn render(status: &Status) -> String {
    let mut out = Exposition::default();
    agent(&mut out, status);
    topics(&mut out, status);
    memory::render(&mut out, status);
    findings(&mut out, status);
    partitions::render(&mut out, status);
    status.logs.iter().for_each(|logs| cleaners(&mut out, logs));
    out.text
}

fn agent(out: &mut Exposition, status: &Status) {
    let (config, effort) = (&status.config, status.effort);
    out.family(("build_info", "The agent's version."), ["version"], [([env!("CARGO_PKG_VERSION")], 1.0)]);
    let shard = [config.shard.index.to_string(), config.shard.count.to_string()];
    let help = "Which share of the topics this agent watches, from 0.";
    out.family(("shard_info", help), ["shard", "shards"], [(shard, 1.0)]);
    out.unlabelled("shards", "How many agents share the topics.", f64::from(config.shard.count));
    out.unlabelled("up", "Whether the cluster answered in the last round.", f64::from(status.is_up()));
    let help = "The time between rounds. Scrapes are served from the last one.";
    out.unlabelled("interval_seconds", help, config.interval.as_secs_f64());
    out.unlabelled("rounds_total", "Rounds of looking for changes.", effort.rounds as f64);
    let help = "When the last round ended.";
    out.unlabelled("last_round_timestamp_seconds", help, seconds(effort.last_round_at));
    let help = "How long the last round took, reads aside.";
    out.unlabelled("round_duration_seconds", help, seconds(effort.last_round_took));
    let help = "Bytes of records fetched, for reads and for spot checks.";
    out.unlabelled("fetched_bytes_total", help, effort.fetched_bytes as f64);
    let rate = config.check.budget.bytes_per_second.map(|rate| rate as f64);
    out.unlabelled("rate_limit_bytes_per_second", "The limit on fetching.", rate);
    let help = "Replicas read from start to end.";
    out.unlabelled("partition_reads_total", help, effort.partition_reads as f64);
}

fn topics(out: &mut Exposition, status: &Status) {
    // Before the cluster has answered, none of these is known to be zero.
    if status.cluster.is_none() {
        return;
    }
    let reports = || status.topics.iter().map(|topic| &topic.report);
    let with_verdict = |verdict| reports().filter(|report| report.verdict() == verdict).count() as f64;
    let samples = Verdict::VARIANTS.iter().map(|verdict| ([verdict.into_str()], with_verdict(*verdict)));
    out.family(("topics", "Watched topics, by verdict."), ["verdict"], samples);

    let samples =
        ScanState::VARIANTS.iter().map(|state| ([state.into_str()], status.partitions_in(*state) as f64));
    out.family(("partitions", "Watched partitions, by the state of their scan."), ["state"], samples);

    let samples = reports().map(|report| {
        ([&report.name, report.config.policy.as_deref().unwrap_or_default(), report.dialect.into_str()], 1.0)
    });
    let help = "A watched topic, with its cleanup.policy and whose rules apply.";
    out.family(("topic_info", help), ["topic", "policy", "dialect"], samples);

    let readers = reports().flat_map(|report| &report.readers);
    let samples = readers.map(|reader| ([&reader.commit.topic, &reader.commit.group], reader.at_risk as f64));
    let help = "At least this many tombstones may go before the group reads them.";
    out.family(("deletes_at_risk", help), ["topic", "group"], samples);

    let mut of_topics = |name, help, value: fn(&TopicStatus) -> Option<f64>| {
        out.family((name, help), ["topic"], status.topics.iter().map(|one| ([&one.report.name], value(one))));
    };
    of_topics("scan_failed", "Whether the topic, or a partition of it, could not be read or checked.", |t| {
        Some((t.failure.is_some() || t.freshness().state == ScanState::Failed).into())
    });
    of_topics("delete_retention_seconds", "The topic's delete.retention.ms.", |topic| {
        seconds(topic.report.config.delete_retention.limit())
    });
    let help = "The topic's max.compaction.lag.ms, where it has one.";
    of_topics("max_compaction_lag_seconds", help, |topic| seconds(topic.report.config.max_lag.limit()));
    let help = "How long a replaced or deleted value may stay, where that is given.";
    of_topics("max_stale_seconds", help, |topic| seconds(topic.max_stale));
    let help = "When the topic was last compared with its expect or absent file.";
    of_topics("last_expectation_timestamp_seconds", help, |topic| seconds(topic.comparison.as_ref()?.at));
    of_topics("nudges_total", "Markers written to roll idle segments.", |topic| {
        Some(topic.nudging.as_ref()?.markers as f64)
    });
    of_topics("nudge_failures_total", "Nudges that the cluster refused.", |topic| {
        Some(topic.nudging.as_ref()?.failures as f64)
    });

    let samples = status.topics.iter().flat_map(|topic| {
        let mismatches = topic.comparison.iter().flat_map(|comparison| &comparison.mismatches);
        mismatches.map(|(kind, count)| ([&topic.report.name, *kind], *count as f64))
    });
    let help = "Keys that differ from the topic's expect or absent file.";
    out.family(("expectation_mismatches", help), ["topic", "kind"], samples);
}

fn findings(out: &mut Exposition, status: &Status) {
    let all = status.topics.iter().flat_map(|topic| &topic.report.findings).chain(&status.findings);
    let samples = all.map(|finding| {
        let partition = finding.partition.filter(|_| status.config.series == Series::Partition);
        let partition = partition.map(|partition| partition.to_string()).unwrap_or_default();
        let (code, severity) = (finding.code.into_str().into(), finding.severity.into_str().into());
        ([finding.topic.clone().unwrap_or_default(), partition, code, severity], 1.0)
    });
    let help = "Findings that stand now. `cleanpoint rules CODE` explains one.";
    out.family(("findings", help), ["topic", "partition", "code", "severity"], samples);
}

fn cleaners(out: &mut Exposition, logs: &LogStatus) {
    let help = "Whether all of the cleaner's logs could be read.";
    out.unlabelled("cleaner_log_complete", help, f64::from(logs.is_complete));
    let mut gauge = |name, help, of: fn(&CleanerHealth) -> usize| {
        let samples = logs.brokers.iter().map(|(broker, health)| ([broker], of(health) as f64));
        out.family((name, help), ["broker"], samples);
    };
    let help = "Cleaner threads that died, by the broker's log.";
    gauge("cleaner_dead_threads", help, |health| health.dead_threads);
    let help = "Partitions that the cleaner gave up on, by the broker's log.";
    gauge("cleaner_uncleanable_partitions", help, |health| health.uncleanable_partitions);
    let help = "Log directories that failed, by the broker's log.";
    gauge("offline_log_dirs", help, |health| health.offline_dirs);
}
