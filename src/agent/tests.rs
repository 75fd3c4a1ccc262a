//! The watchlist on the reference log.
