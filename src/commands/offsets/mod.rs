//! `offsets`: who fills `__consumer_offsets`, and when each group's commits expire.

pub(crate) mod flags;
mod report;

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::collect::groups::GroupRecords;
use crate::diagnose::{Diagnosis, TopicSnapshot, diagnose};
use crate::kafka::internal::OFFSETS_TOPIC;
use crate::model::{BrokerConfig, Dialect, Group, GroupFacts, NotChecked, Retention, Target, TopicConfig};
use crate::observe::{CheckOptions, Selection, observe, select, watch};
use crate::source::{Source, SourceError};

pub(crate) struct OffsetsReport {
    /// Of `__consumer_offsets`.
    pub check: Diagnosis,
    /// Largest first.
    pub groups: Vec<Group>,
    pub targets: BTreeMap<String, Target>,
    /// Records by their type, or under `None` where the key is too short to have one.
    pub undecoded: BTreeMap<Option<i16>, u64>,
    /// List every group and reset, and each commit.
    pub verbose: bool,
}

/// With names in `only`, the other groups are left out.
pub(crate) fn offsets(
    source: &dyn Source,
    partitions: &[i32],
    only: &[String],
    options: &CheckOptions,
) -> Result<OffsetsReport> {
    let selection = Selection { partitions: partitions.to_vec(), ..Selection::of(OFFSETS_TOPIC) };
    let (subjects, mut not_checked) = select(source, &selection, &options.assume)?.all_or_error()?;
    let (mut groups, mut undecoded, mut topics) = (Vec::new(), BTreeMap::new(), Vec::new());
    for observed in
        observe(source, subjects, options, |replica| GroupRecords::new(replica.partition, &options.budget))
    {
        let topic = &observed.facts;
        for (facts, records) in
            topic.replicas.iter().zip(observed.outputs).filter(|(facts, _)| topic.is_primary(facts))
        {
            let broker = topic.brokers.get(&facts.replica.broker);
            let retention = broker.and_then(|broker| BrokerConfig::new(&broker.settings).offsets_retention);
            groups.extend(records.by_name.into_values().map(|group| Group { retention, ..group }));
            for (kind, count) in records.undecoded {
                *undecoded.entry(kind).or_default() += count;
            }
        }
        topics.push(observed.facts);
    }
    groups.retain(|group| only.is_empty() || only.contains(&group.name));
    groups.sort_by(|a, b| (b.bytes, &a.name).cmp(&(a.bytes, &b.name)));
    for name in only.iter().filter(|name| groups.iter().all(|group| group.name != **name)) {
        not_checked.push(NotChecked::new(format!("group {name}"), "no record of it was read"));
    }
    if groups.iter().any(|group| group.retention.is_none()) {
        let reason = "offsets.retention.minutes is not known; grant DescribeConfigs on the cluster, or give --assume-config";
        not_checked.push(NotChecked::new("when commits expire", reason));
    }

    let targets = targets(source, &groups, &mut not_checked);
    watch(source, &mut topics, options);
    let facts = GroupFacts { groups, targets };
    let snapshots = topics.iter().map(|topic| TopicSnapshot { groups: Some(&facts), ..topic.into() });
    let check = diagnose(options.snapshot(source, snapshots, not_checked));
    Ok(OffsetsReport { check, groups: facts.groups, targets: facts.targets, undecoded, verbose: false })
}

fn targets(
    source: &dyn Source,
    groups: &[Group],
    not_checked: &mut Vec<NotChecked>,
) -> BTreeMap<String, Target> {
    let names = BTreeSet::from_iter(groups.iter().flat_map(|group| group.commits.topics()).cloned());
    let names = Vec::from_iter(names);
    let mut missed = |what, name: &str, error: SourceError| {
        not_checked.push(NotChecked::new(what, error.to_string()).of(name))
    };
    let (mut targets, mut leaders) = (BTreeMap::new(), Vec::new());
    for (name, (topic, settings)) in
        names.iter().zip(source.describe(&names).into_iter().zip(source.topic_settings(&names)))
    {
        let Ok(topic) = topic.map_err(|error| missed("commits", name, error)) else { continue };
        let settings = settings.map_err(|error| missed("retention", name, error)).unwrap_or_default().values;
        let config = TopicConfig::new(Dialect::Unknown, &settings);
        let retention = if config.deletes() == Some(false) { Retention::Forever } else { config.retention };
        targets.insert(name.clone(), Target { retention, log_starts: BTreeMap::new() });
        leaders.extend(topic.partitions.iter().filter_map(|partition| topic.leader(partition)));
    }
    for (leader, bounds) in leaders.iter().zip(source.bounds(&leaders)) {
        if let (Ok(bounds), Some(target)) =
            (bounds.map_err(|e| missed("log start", &leader.topic, e)), targets.get_mut(&*leader.topic))
        {
            target.log_starts.insert(leader.partition, bounds.log_start);
        }
    }
    targets
}
