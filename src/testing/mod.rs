//! The assertions of `cleanpoint verify`, for Rust tests.
