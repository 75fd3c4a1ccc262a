//! Tests with no broker: connecting.
