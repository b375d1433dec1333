//! Deterministic simulation testing for async Rust.
