//! The demo report.
