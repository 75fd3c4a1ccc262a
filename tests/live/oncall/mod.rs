//! The on-call commands, on the kinds of incident that people report.

mod explain;
mod groups;
mod missed_deletes;
mod replicas;
