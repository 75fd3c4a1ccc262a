//! The steps of `cleanpoint probe`.
