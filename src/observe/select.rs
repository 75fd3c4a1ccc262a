//! From names and patterns to the topics to read, with their settings.

use std::collections::BTreeSet;

use regex::Regex;

use crate::diagnose::Role;
use crate::kafka::internal::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use crate::model::TopicSettings;
use crate::model::{
    Dialect, LeftOut, NotChecked, Origin, SelectedTopic, Settings, Topic, TopicConfig, WhyUnread,
};
use crate::source::{Source, SourceError, SourceResult};
use crate::{Error, Result, text};

const KAFKAS_OWN: [&str; 5] =
    [OFFSETS_TOPIC, TRANSACTIONS_TOPIC, "__share_group_state", "__cluster_metadata", "__remote_log_metadata"];

/// With no name and no pattern: every topic that is compacted, or by its name should be.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// Read whatever their policy.
    pub topics: Vec<String>,
    /// Narrows the topics that are found. Beside names, it adds those that match.
    pub include: Vec<Regex>,
    pub exclude: Vec<Regex>,
    /// Empty means all.
    pub partitions: Vec<i32>,
    /// Finds every topic but Kafka's own, whatever its policy.
    pub any_policy: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Selected {
    /// By name.
    pub subjects: Vec<SelectedTopic>,
    pub failed: Vec<(String, Error)>,
    pub not_checked: Vec<NotChecked>,
    pub left_out: Vec<LeftOut>,
    /// How many topics the login could see, where they were listed.
    listed: usize,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum SelectError {
    #[error("topic {name} does not exist\n{}", match nearest {
        _ if name == OFFSETS_TOPIC => "Kafka makes it for the first consumer group, so none has run here.".to_owned(),
        Some(nearest) => format!("Did you mean {nearest}?"),
        None => "Check its name, and that this is the right cluster.".to_owned(),
    })]
    UnknownTopic { name: String, nearest: Option<String> },
    #[error(
        "topic {topic} has no partition {partition}\nIt has {}; choose among those.",
        text::count(*count, "partition")
    )]
    UnknownPartition { topic: String, partition: i32, count: u64 },
    #[error(
        "this login sees no topic at all\nEither there is none, or the login lacks Describe on them. Grant Read and \
         DescribeConfigs on the topics to check."
    )]
    NothingVisible,
    #[error(
        "none of the {} that this login sees is both selected and known to be compacted\nName one with -t to read it \
         whatever its policy, or check --include, --exclude and the DescribeConfigs ACL.", text::count(*.0, "topic")
    )]
    NothingSelected(u64),
}

crate::error::always_of_kind!(SelectError, NotFound);

impl Selection {
    pub fn of(topic: &str) -> Self {
        Self { topics: vec![topic.to_owned()], ..Self::default() }
    }

    fn includes(&self, name: &str) -> bool {
        self.include.iter().any(|pattern| pattern.is_match(name))
    }

    fn finds(&self, name: &str) -> bool {
        (self.include.is_empty() || self.includes(name))
            && !self.exclude.iter().any(|pattern| pattern.is_match(name))
    }
}

/// Without the anchors that make it match whole names.
fn as_typed(pattern: &Regex) -> &str {
    let anchored = pattern.as_str();
    anchored.strip_prefix("^(?:").and_then(|rest| rest.strip_suffix(")$")).unwrap_or(anchored)
}

impl Selected {
    /// With `--all-topics`, one topic that fails must not cost the result of all the others. Gives each with its error.
    pub fn take_skippable(&mut self, selection: &Selection) -> Vec<(String, String)> {
        let may_skip = selection.any_policy && !self.subjects.is_empty();
        let skipped = self.failed.extract_if(.., |(name, _)| may_skip && !selection.topics.contains(name));
        skipped.map(|(name, error)| (name, error.to_string())).collect()
    }

    fn leave_out(&mut self, selection: &Selection, topic: &str, reason: WhyUnread) {
        if selection.includes(topic) || (selection.any_policy && selection.include.is_empty()) {
            self.left_out.push(LeftOut::Topic { topic: topic.to_owned(), reason });
        }
    }

    /// For a command that must not pass on less than it was asked.
    pub fn all_or_error(mut self) -> Result<(Vec<SelectedTopic>, Vec<NotChecked>)> {
        match self.listed {
            _ if !self.failed.is_empty() => Err(self.failed.swap_remove(0).1),
            _ if !self.subjects.is_empty() => Ok((self.subjects, self.not_checked)),
            0 => Err(SelectError::NothingVisible.into()),
            listed => Err(SelectError::NothingSelected(listed as u64).into()),
        }
    }
}

pub(crate) fn select(source: &dyn Source, selection: &Selection, assume: &Settings) -> Result<Selected> {
    select_among(source, selection, assume, |_| true)
}

/// Asks nothing about the topics that are someone else's to read.
pub(crate) fn select_among(
    source: &dyn Source,
    selection: &Selection,
    assume: &Settings,
    is_ours: impl Fn(&str) -> bool,
) -> Result<Selected> {
    let mut selected = Selected::default();
    let mut names = selection.topics.clone();
    if names.is_empty() || !selection.include.is_empty() || selection.any_policy {
        let mut listed = source.topic_names()?;
        if selection.any_policy {
            listed.retain(|name| !KAFKAS_OWN.contains(&name.as_str()));
            let reason = "Kafka's own hold no records of applications, and one without Describe for this login is not listed";
            selected.not_checked.push(NotChecked::new("other topics", reason));
        }
        selected.listed = listed.len();
        for pattern in selection.include.iter().filter(|p| !listed.iter().any(|name| p.is_match(name))) {
            let what = format!("--include {}", as_typed(pattern));
            selected.not_checked.push(NotChecked::new(what, "it matches no topic that this login sees"));
            selected.left_out.push(LeftOut::Pattern(as_typed(pattern).to_owned()));
        }
        for name in listed.into_iter().filter(|name| !selection.topics.contains(name)) {
            match selection.finds(&name) {
                true => names.push(name),
                false => selected.leave_out(selection, &name, WhyUnread::Excluded),
            }
        }
    }
    names.retain(|name| is_ours(name));
    names.sort();
    names.dedup();

    let is_files = matches!(source.cluster().origin, Origin::Directory(_));
    if is_files {
        let reason = "a data directory holds one replica, and may hold only some of a topic's partitions";
        selected.not_checked.push(NotChecked::new("other brokers and disks", reason));
    }
    let mut not_compacted = 0;
    let answers = source.describe(&names).into_iter().zip(source.topic_settings(&names));
    for (name, (topic, settings)) in names.iter().zip(answers) {
        let discovered = !selection.topics.contains(name);
        let subject = match topic.and_then(|topic| subject(topic, settings, assume, discovered)) {
            Ok(subject) => subject,
            Err(SourceError::UnknownTopic(_)) if discovered => continue,
            Err(error) => {
                selected.failed.push((name.clone(), explain(source, error)));
                continue;
            }
        };
        let compacts = TopicConfig::new(Dialect::Unknown, &subject.settings).compacts();
        match compacts {
            _ if !discovered
                || selection.any_policy
                || Role::of(name).is_some()
                || compacts.unwrap_or(is_files) =>
            {
                let is_unwanted = |index: &i32| !selection.partitions.contains(index);
                let unwanted: Vec<_> = subject.partitions.iter().copied().filter(is_unwanted).collect();
                match narrow(subject, &selection.partitions) {
                    Ok(Some(subject)) => {
                        if !selection.partitions.is_empty() && !unwanted.is_empty() {
                            selected
                                .left_out
                                .push(LeftOut::Partitions { topic: name.clone(), partitions: unwanted });
                        }
                        selected.subjects.push(subject);
                    }
                    Ok(None) => selected.leave_out(selection, name, WhyUnread::NoSuchPartition),
                    Err(error) => selected.failed.push((name.clone(), error.into())),
                }
            }
            Some(_) => {
                not_compacted += 1;
                selected.leave_out(selection, name, WhyUnread::NotCompacted);
            }
            None => {
                let reason =
                    "whether it is compacted is not known; grant DescribeConfigs on it, or name it with -t";
                selected.not_checked.push(NotChecked::new("records", reason).of(name));
                selected.leave_out(selection, name, WhyUnread::PolicyUnknown);
            }
        }
    }
    if not_compacted > 0 {
        let reason = format!("{} not compacted; -t reads one anyway", text::number(not_compacted));
        selected.not_checked.push(NotChecked::new("other topics", reason));
    }
    note_mirrors(source, &mut selected.subjects);
    Ok(selected)
}

/// MirrorMaker 2 puts the source cluster's alias before a topic's name, and keeps its checkpoints under that alias.
fn note_mirrors(source: &dyn Source, subjects: &mut [SelectedTopic]) {
    let checkpoints = |subject: &SelectedTopic| {
        subject.topic.name.split_once('.').map(|(alias, _)| format!("{alias}.checkpoints.internal"))
    };
    let names = Vec::from_iter(subjects.iter().filter_map(checkpoints).collect::<BTreeSet<_>>());
    if names.is_empty() {
        return;
    }
    let found: BTreeSet<_> = source.describe(&names).into_iter().flatten().map(|topic| topic.name).collect();
    for subject in subjects {
        subject.is_mirrored = checkpoints(subject).is_some_and(|name| found.contains(&name));
    }
}

fn subject(
    topic: Topic,
    settings: SourceResult<TopicSettings>,
    assume: &Settings,
    discovered: bool,
) -> SourceResult<SelectedTopic> {
    let (stated, not_checked) = match settings {
        Ok(settings) => (settings, None),
        Err(error @ (SourceError::Denied { .. } | SourceError::Unsupported(_))) => {
            let reason = match assume.is_empty() {
                true => format!("{error}; --assume-config can stand in"),
                false => format!("{error}; those of --assume-config stand in"),
            };
            (TopicSettings::default(), Some(NotChecked::new(SelectedTopic::SETTINGS, reason).of(&topic.name)))
        }
        Err(error) => return Err(error),
    };
    Ok(SelectedTopic {
        partitions: topic.partitions.iter().map(|partition| partition.index).collect(),
        settings: assume.clone().into_iter().chain(stated.values).collect(),
        overrides: stated.overrides,
        is_mirrored: false,
        not_checked: not_checked.into_iter().collect(),
        topic,
        discovered,
    })
}

/// A topic that was only found is left out when it has none of the partitions.
fn narrow(mut subject: SelectedTopic, wanted: &[i32]) -> Result<Option<SelectedTopic>, SelectError> {
    if wanted.is_empty() {
        return Ok(Some(subject));
    }
    let count = subject.partitions.len();
    if let Some(missing) =
        wanted.iter().find(|index| !subject.discovered && !subject.partitions.contains(index))
    {
        return Err(SelectError::UnknownPartition {
            topic: subject.topic.name,
            partition: *missing,
            count: count as u64,
        });
    }
    subject.partitions.retain(|index| wanted.contains(index));
    if subject.partitions.len() < count {
        subject
            .not_checked
            .push(NotChecked::new("other partitions", "-p leaves them out").of(&subject.topic.name));
    }
    Ok(Some(subject).filter(|subject| !subject.partitions.is_empty()))
}

fn explain(source: &dyn Source, error: SourceError) -> Error {
    let SourceError::UnknownTopic(name) = error else { return error.into() };
    let distance = |other: String| (strsim::damerau_levenshtein(&name, &other), other);
    let names = source.topic_names().unwrap_or_default();
    // MirrorMaker 2 puts the source cluster's alias before the name.
    let mirrored = names.iter().filter(|other| other.ends_with(&format!(".{name}"))).min().cloned();
    let nearest = names.into_iter().map(distance).min();
    let nearest = nearest.filter(|(edits, _)| (1..=name.len() / 4).contains(edits)).map(|(_, other)| other);
    SelectError::UnknownTopic { name, nearest: mirrored.or(nearest) }.into()
}
