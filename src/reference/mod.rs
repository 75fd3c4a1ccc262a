//! A compacting log in memory, on a virtual clock.
