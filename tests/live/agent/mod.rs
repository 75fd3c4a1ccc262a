//! Live tests: agent.
