//! The plans of `compact` and `erase`: what to write and to set, in the findings' own actions, and what forbids it.

mod compaction;
mod erasure;

use strum::IntoStaticStr;

pub(crate) use self::compaction::{Goal, TEMPORARY_ROLL, is_temporary, of_topic as compaction};
pub(crate) use self::erasure::{Listed, plan as erasure};
use crate::Millis;
use crate::model::{Commit, Fix, KeySample, Operation, Tombstone};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Terms<'a> {
    /// Go on in spite of the guards that allow it.
    pub force: bool,
    /// How long the command will wait.
    pub patience: Millis,
    pub commits: &'a [Commit],
}

/// In the order in which they are carried out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Stage {
    WriteTombstones,
    /// A setting that holds only until the active segments are closed.
    SetToRoll,
    Nudge,
    /// A setting that holds until the pass is over.
    SetToClean,
    AwaitPass,
    /// Something that holds an id, and that the plan does not touch.
    LeaveAlone,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct TopicPlan {
    pub topic: String,
    pub steps: Vec<(Stage, Fix)>,
    pub tombstones: Vec<Tombstone>,
    /// A sample of the tombstones' keys. It is empty where keys are hidden.
    pub keys: Vec<KeySample>,
    pub goals: Vec<Goal>,
    pub warnings: Vec<String>,
    /// Why nothing at all may be done, and the next step.
    pub refusal: Option<String>,
}

impl TopicPlan {
    /// The settings of one stage, with their temporary values.
    pub fn settings(&self, stage: Stage) -> Vec<(&'static str, String)> {
        let of_stage = self.steps.iter().filter(|(own, _)| *own == stage);
        let setting = |(_, step): &(Stage, Fix)| match step.operation()? {
            Operation::SetTopicConfig { name, value } => Some((*name, value.clone())),
            _ => None,
        };
        of_stage.filter_map(setting).collect()
    }

    pub fn has(&self, stage: Stage) -> bool {
        self.steps.iter().any(|(own, _)| *own == stage)
    }

    /// Whether the plan has no warning, no refusal, and no step but those of [`Stage::LeaveAlone`].
    pub fn leaves_all_alone(&self) -> bool {
        self.steps.iter().all(|(stage, _)| *stage == Stage::LeaveAlone)
            && self.warnings.is_empty()
            && self.refusal.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.warnings.is_empty() && self.refusal.is_none()
    }
}
