//! Tests with no broker: verify.
