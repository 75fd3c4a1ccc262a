//! The report of `check`.

pub(crate) mod json;
pub(crate) mod strips;
pub(crate) mod terminal;

use serde::Serialize;

use super::Report;
use crate::diagnose::Diagnosis;

pub(crate) struct CheckReport {
    pub check: Diagnosis,
    /// Fold nothing.
    pub verbose: bool,
}

impl Report for CheckReport {
    const COMMAND: &'static str = "check";

    fn terminal(&self) -> String {
        terminal::render(&self.check, self.verbose)
    }

    fn json(&self) -> impl Serialize {
        json::diagnosis(&self.check)
    }

    fn diagnosis(&self) -> Option<&Diagnosis> {
        Some(&self.check)
    }
}
