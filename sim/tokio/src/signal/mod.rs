//! Signals to the simulated process, sent by `dejasim_net::process::raise` or by libc's `kill`.

#[cfg(unix)]
pub mod unix;

/// Waits for `SIGINT`.
#[cfg(unix)]
pub async fn ctrl_c() -> std::io::Result<()> {
    unix::signal(unix::SignalKind::interrupt())?.recv().await;
    Ok(())
}
