//! Tests with no broker: reference.
