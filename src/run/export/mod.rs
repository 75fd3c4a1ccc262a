//! The steps of `cleanpoint export`.
