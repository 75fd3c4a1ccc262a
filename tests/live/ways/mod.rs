//! The ways to get and run cleanpoint that need a broker or another program. scripts/test-wheel has the wheel.

mod chart;
mod junit;
