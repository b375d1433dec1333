//! Projects that need the simulated network: web stacks, and rmcp with its own tests.

use std::fmt::Write;
use std::fs;

use anyhow::Result;

use crate::published::{copy_package, fetch};
use crate::scratch::{Project, repository};

const RMCP: &str = "=3.17.1";

/// All but `local`, which turns others off, those for TLS, and `auth`. The tests of `auth` name
/// hosts and metadata addresses that a run on real tokio must never be able to reach.
const RMCP_FEATURES: &str = "default,client,elicitation,request-state,reqwest,schemars,skill-digest,skills-fs,\
    transport-child-process,transport-io,transport-streamable-http-client,\
    transport-streamable-http-client-reqwest,transport-streamable-http-client-unix-socket,\
    transport-streamable-http-server";

/// They run npm, node, uv or sh, or want a live OAuth server.
const LEFT_OUT_FILES: [&str; 4] = [
    "test_child_process_max_line_length",
    "test_live_oauth_refresh",
    "test_with_js",
    "test_with_python",
];

/// They run sh, ps, cat or mkfifo, or post to a port on which they start no server.
const LEFT_OUT_TESTS: [&str; 4] = [
    "transport::child_process::",
    "transport::io::tests::",
    "rejects_a_substituted_fifo",
    "test_custom_headers::test_post_message_",
];

/// They start their own binary again with a test's name, which a module's prefix would break.
const SEPARATE_FILES: [&str; 2] = ["test_cancelled_response", "test_stdio_response_concurrency"];

/// rmcp's unit tests, and its test files as modules of one binary: linking is most of the cost.
pub fn rmcp_tests() -> Result<Project> {
    let package = fetch("rmcp", RMCP)?;
    let mut project = copy_package(&package)?;
    // Nothing here speaks TLS, and its C library takes longer to build than all the rest.
    let manifest = fs::read_to_string(&package.manifest_path)?.replace("\"reqwest?/rustls\",", "");
    // The build script only installs git hooks, and would make each new log cause a rebuild.
    let manifest = manifest.replace("build = \"build.rs\"", "build = false");
    project.write_manifest(&format!(
        "{manifest}\n[[test]]\nname = \"all\"\npath = \"tests/all.rs\"\n"
    ))?;

    let mut source = String::from("#![allow(warnings)]\n");
    let enabled = |feature: &String| {
        ["macros", "server", "transport-async-rw"]
            .into_iter()
            .chain(RMCP_FEATURES.split(','))
            .any(|on| on == feature)
    };
    for target in package.targets.iter().filter(|target| target.is_test()) {
        let name = target.name.as_str();
        if target.required_features.iter().all(enabled)
            && !LEFT_OUT_FILES.contains(&name)
            && !SEPARATE_FILES.contains(&name)
        {
            writeln!(source, "#[path = \"{name}.rs\"]\nmod {name};")?;
        }
    }
    project.write("tests/all.rs", source)?;
    project.test_args = ["--features", RMCP_FEATURES, "--lib", "--test", "all"]
        .map(String::from)
        .into();
    project
        .test_args
        .extend(SEPARATE_FILES.map(|name| format!("--test={name}")));
    project.skipped = &LEFT_OUT_TESTS;
    Ok(project)
}

/// axum with reqwest, a tonic pair, and rmcp over HTTP and over a child process.
pub fn web() -> Result<Project> {
    let tables = format!(
        r#"[dependencies]
axum = {{ version = "0.8", default-features = false, features = ["http1", "tokio"] }}
dejasim = {{ path = {:?} }}
dejasim-net = {{ path = {:?} }}
reqwest = {{ version = "0.13", default-features = false }}
rmcp = {{ version = "{RMCP}", features = ["client", "transport-child-process", "transport-io", "transport-streamable-http-client-reqwest", "transport-streamable-http-server"] }}
tokio = {{ version = "1", features = ["full", "test-util"] }}
tonic = "0.14"
tonic-health = "0.14"
"#,
        repository().join("sim"),
        repository().join("net"),
    );
    let project = Project::new("web", &tables)?;
    project.write("tests/web.rs", include_str!("../cases/web.rs"))?;
    Ok(project)
}
