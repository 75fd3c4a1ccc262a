//! Key bytes for display.
