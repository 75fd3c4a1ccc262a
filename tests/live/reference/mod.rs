//! Live tests: reference.
