//! Reads reference logs the way a client reads a broker.
