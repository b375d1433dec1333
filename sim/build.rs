//! Names the one platform boundary: `cfg(sealed)` is set where seeds can be isolated in processes.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(sealed)");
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
