//! The commands that need no broker because they run on the reference log.

mod demo;
mod simulate;
