//! Live tests: check.
