//! Live tests: connecting.
