//! Live tests: logs.
