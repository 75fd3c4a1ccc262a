//! The steps of `cleanpoint nudge`.
