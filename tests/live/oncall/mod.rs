//! The on-call commands, on the kinds of incident that people report.

mod groups;
mod missed_deletes;
mod replicas;
