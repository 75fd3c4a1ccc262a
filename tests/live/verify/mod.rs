//! Live tests: verify.
