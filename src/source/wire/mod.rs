//! Reads a cluster with raw Fetch requests.
