//! Carries out the plans of `diagnose::cure`. Every setting is changed through [`Changes`], which puts it back.

mod changes;
mod record;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) use self::changes::Changes;
use crate::diagnose::cure::{Stage, TEMPORARY_ROLL, TopicPlan};
use crate::model::{Fix, Replica, TopicFacts};
use crate::nudge::{self, NudgeOptions};
use crate::source::{Progress, Source};
use crate::{Millis, Offset, Result, scan, text};

/// A changed setting reaches every broker's logs within about this.
const SETTLING: Millis = 300;
/// How many markers a partition may get to close its segments. One may not be enough: a follower's segment may have
/// opened later than its leader's, and the brokers' clocks may differ from ours.
const MOST_MARKERS: usize = 10;
const POLL: (Millis, Millis) = (200, 2_000);

/// What a run tells its user at once, since it may be killed before it can report.
pub(crate) enum Event<'a> {
    /// These settings are about to change. Each step has its undo.
    Changing(&'a [Fix]),
    Progress(String),
}

#[derive(Debug, Clone)]
pub(crate) struct CureOptions {
    pub wait: Millis,
    pub nudge: NudgeOptions,
    /// Where the settings are recorded before they change.
    pub state_dir: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("stopped by a signal")]
struct Stopped;

crate::error::always_of_kind!(Stopped, Refused);

#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub source: &'a dyn Source,
    pub options: &'a CureOptions,
    pub progress: &'a Progress,
    pub tell: &'a dyn Fn(Event<'_>),
    pub deadline: Millis,
}

/// A topic as it was read, and what to do with it.
pub(crate) type Task<'a> = (&'a TopicFacts, &'a TopicPlan);

impl Run<'_> {
    pub fn say(&self, line: String) {
        (self.tell)(Event::Progress(line));
    }

    /// The same run with all of `--wait` ahead of it, however long its first read took.
    pub fn restarted(self) -> Self {
        Self { deadline: self.source.now().saturating_add(self.options.wait), ..self }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.source.now() >= self.deadline
    }

    pub fn go_on(&self) -> Result<()> {
        if self.progress.is_cancelled() { Err(Stopped.into()) } else { Ok(()) }
    }

    pub fn sleep(&self, span: Millis) -> Result<()> {
        let end = self.source.now() + span;
        while let left @ 1.. = end - self.source.now() {
            self.go_on()?;
            self.source.sleep(Duration::from_millis(left.min(POLL.0) as u64));
        }
        self.go_on()
    }

    /// Asks the brokers about everything that the plan will need, and changes nothing.
    pub fn check_access(&self, plan: &TopicPlan) -> Result<()> {
        let (admin, nudge) = (self.source.admin()?, &self.options.nudge);
        let settings = [Stage::SetToRoll, Stage::SetToClean].map(|stage| plan.settings(stage)).concat();
        if !settings.is_empty() {
            let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), Some(value)));
            admin.alter_topic(&plan.topic, &Vec::from_iter(settings), true)?;
        }
        if plan.has(Stage::Nudge) {
            nudge::check_id(self.source, nudge)?;
        }
        if plan.has(Stage::Nudge) || plan.has(Stage::WriteTombstones) {
            admin.check_may_write(&plan.topic, plan.has(Stage::Nudge).then_some(&nudge.transactional_id))?;
        }
        Ok(())
    }

    /// Closes the active segments, and waits until every witness has gone or the time is up. The settings of
    /// [`Stage::SetToClean`] stay changed, for the caller to put back.
    pub fn compact(&self, tasks: &[Task<'_>], changes: &mut Changes<'_>) -> Result<()> {
        let written_by = self.source.now();
        for (facts, plan) in tasks.iter().filter(|(_, plan)| plan.has(Stage::Nudge)) {
            changes.apply(facts, plan, Stage::SetToRoll)?;
            self.roll(facts, plan, written_by)?;
            changes.put_back_early(facts.name(), &plan.settings(Stage::SetToRoll))?;
        }
        for (facts, plan) in tasks {
            changes.apply(facts, plan, Stage::SetToClean)?;
        }
        self.await_witnesses(tasks)
    }

    /// Writes markers until the active segments are seen to be closed, or the markers or the time run out. `written_by`
    /// is a time after the writing of the plan's tombstones, which may have opened a new segment.
    fn roll(&self, facts: &TopicFacts, plan: &TopicPlan, written_by: Millis) -> Result<()> {
        let (source, goals) = (self.source, || plan.goals.iter().filter(|goal| goal.needs_roll));
        let land = |partitions: BTreeSet<i32>| {
            nudge::land(source, facts, &Vec::from_iter(partitions), &self.options.nudge).map(drop)
        };
        let empty =
            BTreeSet::from_iter(goals().filter(|goal| goal.needs_filling).map(|goal| goal.replica.partition));
        let opened = goals().map(|goal| goal.opened_at).chain(plan.tombstones.first().map(|_| written_by));
        let mut opened_at = opened.max().unwrap_or(0);
        if !empty.is_empty() {
            land(empty)?;
            opened_at = source.now();
        }
        let mut open = self.last_offsets(facts, goals().map(|goal| &goal.replica))?;
        for _ in 0..MOST_MARKERS {
            self.sleep((opened_at + TEMPORARY_ROLL + 100 - source.now()).max(SETTLING))?;
            land(open.iter().map(|(replica, _)| replica.partition).collect())?;
            opened_at = source.now();
            repin(source, facts, &mut open);
            // A quick cleaner may have removed the last batch, and then the test is about the marker's segment.
            let tests =
                source.closed_segments(open.clone())().into_iter().zip(scan::still_there(source, &open));
            let mut is_closed =
                tests.map(|(test, kept)| test.is_some_and(|test| test.closed) || matches!(kept, Ok(false)));
            open.retain(|_| !is_closed.next().unwrap_or(false));
            if open.is_empty() || self.is_out_of_time() {
                break;
            }
        }
        self.say(match open.first() {
            None => format!("{}: closed the active segments", facts.name()),
            Some((replica, _)) => {
                format!("{}: partition {} was not seen to roll", facts.name(), replica.partition)
            }
        });
        Ok(())
    }

    /// For each replica, the last offset that its leader has now.
    fn last_offsets<'r>(
        &self,
        facts: &TopicFacts,
        replicas: impl Iterator<Item = &'r Replica>,
    ) -> Result<Vec<(Replica, Offset)>> {
        let (topic, replicas) = (nudge::describe(self.source, facts)?, Vec::from_iter(replicas.cloned()));
        let leaders: Vec<_> =
            topic.partitions.iter().filter_map(|partition| topic.leader(partition)).collect();
        let bounds = self.source.bounds(&leaders);
        let last = |replica: Replica| {
            let place = leaders.iter().position(|leader| leader.partition == replica.partition);
            let bounds =
                place.map_or(Err(crate::source::SourceError::Moved), |place| bounds[place].clone())?;
            Ok((replica, bounds.high_watermark - 1))
        };
        replicas.into_iter().map(last).collect()
    }

    fn await_witnesses(&self, tasks: &[Task<'_>]) -> Result<()> {
        let of_plan = |plan: &TopicPlan| {
            Vec::from_iter(plan.goals.iter().map(|goal| (goal.replica.clone(), goal.witnesses.clone())))
        };
        let mut awaited: Vec<_> = tasks.iter().map(|(_, plan)| of_plan(plan)).collect();
        let (mut pause, mut said) = (POLL.0, 0);
        loop {
            for ((facts, _), replicas) in tasks.iter().zip(&mut awaited) {
                while self.drop_gone(facts, replicas) {}
            }
            let left = awaited.iter().map(Vec::len).sum::<usize>();
            if left == 0 || self.is_out_of_time() {
                self.progress.set_activity(String::new());
                return Ok(());
            }
            let replicas = text::count(left as u64, "replica");
            if std::mem::replace(&mut said, left) == 0 {
                self.say(format!("waiting for the cleaner on {replicas}"));
            }
            let time_left = text::span((self.deadline - self.source.now()).max(1_000));
            self.progress.set_activity(format!("{replicas} to go, and --wait ends in {time_left}"));
            self.sleep(pause.min(self.deadline - self.source.now()))?;
            pause = (pause + pause / 8).min(POLL.1);
        }
    }

    /// Looks for the last witness of each replica. Gives whether any had gone.
    fn drop_gone(&self, facts: &TopicFacts, replicas: &mut Vec<(Replica, Vec<Offset>)>) -> bool {
        replicas.retain(|(_, witnesses)| !witnesses.is_empty());
        let last =
            replicas.iter().filter_map(|(replica, witnesses)| Some((replica.clone(), *witnesses.last()?)));
        let answers = scan::still_there(self.source, &Vec::from_iter(last));
        for ((_, witnesses), _) in
            replicas.iter_mut().zip(&answers).filter(|(_, kept)| matches!(kept, Ok(false)))
        {
            witnesses.pop();
        }
        if answers.iter().any(Result::is_err) {
            repin(self.source, facts, replicas);
        }
        answers.iter().any(|kept| matches!(kept, Ok(false)))
    }
}

/// Gives each replica its present leader epoch, since after an election a broker refuses the old one.
fn repin<T>(source: &dyn Source, facts: &TopicFacts, replicas: &mut [(Replica, T)]) {
    let Ok(topic) = nudge::describe(source, facts) else { return };
    for (replica, _) in replicas {
        if let Some(partition) =
            topic.partitions.iter().find(|partition| partition.index == replica.partition)
        {
            *replica = topic.replica(partition, replica.broker);
        }
    }
}
