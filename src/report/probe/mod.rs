//! The probe report.
