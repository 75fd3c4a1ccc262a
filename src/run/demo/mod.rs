//! The steps of `cleanpoint demo`.
