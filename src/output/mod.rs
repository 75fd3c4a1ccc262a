//! One renderer a format. It knows nothing of how findings arise.

pub(crate) mod check;
pub(crate) mod findings;
mod github;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod plan;
pub(crate) mod progress;
mod report;
pub(crate) mod shell;
pub(crate) mod sink;
mod staged;
pub(crate) mod style;

pub(crate) use self::report::{Format, Report, Status, incomplete_read};
