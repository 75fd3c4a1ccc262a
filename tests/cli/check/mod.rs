//! Tests with no broker: check.
