//! The nudge report.
