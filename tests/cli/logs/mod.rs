//! Tests with no broker: logs.
