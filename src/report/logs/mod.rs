//! The logs report.
