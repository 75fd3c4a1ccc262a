//! What the agent serves: metrics, JSON and a page.

pub(crate) mod json;
pub(crate) mod metrics;
pub(crate) mod page;
