//! Reads a broker's files.
