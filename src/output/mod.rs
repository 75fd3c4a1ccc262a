//! One renderer a format. It knows nothing of how findings arise.

pub(crate) mod check;
pub(crate) mod findings;
pub(crate) mod github;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod progress;
pub(crate) mod shell;
pub(crate) mod staged;
pub(crate) mod style;
