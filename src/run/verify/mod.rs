//! The steps of `cleanpoint verify`.
