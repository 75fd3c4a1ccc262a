//! Brokers, writers and the binary, for the tests that need them.
