//! Names the one platform boundary: `cfg(sealed)` is set where seeds can be isolated in processes.
//! It also notes the compiler's version, for replay files.

use std::env::var;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(sealed)");
    let rustc = Command::new(var("RUSTC").expect("cargo names the compiler"))
        .arg("-V")
        .output();
    let version = rustc.expect("the compiler tells its version").stdout;
    println!(
        "cargo::rustc-env=DEJASIM_RUSTC_VERSION={}",
        String::from_utf8_lossy(&version).trim()
    );
    let target = |key: &str| var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // Standing in for libc's functions needs glibc as a shared library.
    let dynamic = !target("FEATURE").contains("crt-static");
    if target("OS") == "linux"
        && target("ARCH") == "x86_64"
        && target("ENV") == "gnu"
        && dynamic
        && var("CARGO_CFG_MIRI").is_err()
    {
        println!("cargo::rustc-cfg=sealed");
    }
}
