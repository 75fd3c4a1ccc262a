//! Reads a cluster through librdkafka, for logins that the wire reader lacks.
