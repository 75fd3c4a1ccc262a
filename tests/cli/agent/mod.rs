//! Tests with no broker: agent.
