//! Broker log text to typed events to a summary for each partition. It knows nothing of brokers.
