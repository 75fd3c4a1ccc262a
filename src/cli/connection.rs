//! The flags that name a cluster or a data directory.
