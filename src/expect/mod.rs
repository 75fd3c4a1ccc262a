//! Expected-state files, key lists and the diff. It knows nothing of brokers.
