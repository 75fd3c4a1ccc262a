//! Live tests: oncall.
