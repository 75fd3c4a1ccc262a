//! Every finding code that any command gives.

use crate::input::cleaner_log;
use crate::model::Rule;
use crate::{diagnose, verify};

pub(crate) fn rules() -> Vec<&'static Rule> {
    let mut rules = Vec::new();
    for rule in
        diagnose::rules().chain(verify::RULES.iter().copied()).chain(cleaner_log::RULES.iter().copied())
    {
        // A scan and a log can show the same thing.
        rules.extend((!rules.contains(&rule)).then_some(rule));
    }
    rules
}
