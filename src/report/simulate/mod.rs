//! The simulate report.
