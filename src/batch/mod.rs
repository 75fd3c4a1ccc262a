//! Record batch bytes to borrowed records and back.
