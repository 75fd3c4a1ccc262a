//! Broker families.
