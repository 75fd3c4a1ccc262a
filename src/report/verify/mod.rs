//! The verify report.
