//! The steps of `cleanpoint simulate`.
