//! End-to-end tests: each drives `cargo dejasim` on a project of its own.

#![cfg(target_os = "linux")]

mod ci;
mod configuration;
mod demo;
mod footprint;
mod fuzz;
mod isolation;
mod margins;
mod network;
mod projects;
mod replay;
mod tokio;
mod tutorial;
mod usage;
mod verdicts;

/// One test for each outcome.
const VERDICTS: &str = include_str!("../fixtures/verdicts.rs");

/// A test that only the simulator finishes.
const SLEEPS_FOR_A_YEAR: &str = "
    #[tokio::test]
    async fn sleeps() {
        tokio::time::sleep(std::time::Duration::from_secs(365 * 86_400)).await;
    }";
