//! Keeps record keys out of findings.

use crate::model::{Finding, Operation};

/// What becomes of the keys in findings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Keys {
    #[default]
    Shown,
    /// A step loses its command if that holds a key.
    Hidden,
    /// Such a step gets a command that prints the key, for a reader who has a login of their own.
    LookedUp,
}

impl Keys {
    pub(super) fn apply(self, finding: &mut Finding) {
        if self == Self::Shown {
            return;
        }
        finding.keys.clear();
        for step in finding.fix.iter_mut().filter(|step| step.holds_key()) {
            match (self, &mut step.action) {
                (Self::LookedUp, Some(action)) => {
                    action.operation = Operation::CheckKeys;
                    step.why += " (That command holds a key, so the one below only prints it.)";
                    step.destroys = None;
                }
                _ => step.action = None,
            }
        }
    }
}
