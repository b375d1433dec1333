//! The shell command that runs one seed again.

use std::borrow::Cow;
use std::path::Path;

use super::Options;
use crate::replay::REPLAY_VARIABLE;

/// Quotes `word` for a POSIX shell, if it needs it.
fn quote(word: &str) -> Cow<'_, str> {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./:,+@".contains(c))
    {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// `variables` are the options that came from the environment, and `test` is libtest's name.
pub(super) fn replay_command(
    seeds: &[(&str, u64)],
    variables: &[(&str, String)],
    test: Option<&str>,
) -> String {
    let mut words = Vec::new();
    for (name, number) in seeds {
        words.push(format!("{}={number}", Options::variable(name)));
    }
    let replayed = variables
        .iter()
        .filter(|(name, _)| Options::is_replayed(name));
    words.extend(
        replayed.map(|(name, value)| format!("{}={}", Options::variable(name), quote(value))),
    );
    with_program(words, test)
}

/// The command that runs a replay file again.
pub(super) fn file_command(file: &Path, test: Option<&str>) -> String {
    let file = file.to_string_lossy();
    with_program(vec![format!("{REPLAY_VARIABLE}={}", quote(&file))], test)
}

/// Joins the variables in `words` with what starts this test.
fn with_program(mut words: Vec<String>, test: Option<&str>) -> String {
    let arguments: Vec<_> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let program = arguments.first().map_or("", String::as_str);
    let ignored = arguments
        .iter()
        .any(|word| word == "--ignored" || word == "--include-ignored");
    match (test, std::env::var("CARGO_PKG_NAME")) {
        (Some(test), package) => {
            match package {
                Ok(package) => {
                    let release = Path::new(program).iter().any(|folder| folder == "release");
                    words.push(format!(
                        "cargo test -p {}{} --",
                        quote(&package),
                        if release { " --release" } else { "" }
                    ));
                }
                Err(_) => words.push(quote(program).into()),
            }
            words.push(format!(
                "--exact {}{}",
                quote(test),
                if ignored { " --include-ignored" } else { "" }
            ));
        }
        (None, _) => words.extend(arguments.iter().map(|word| quote(word).into())),
    }
    words.join(" ")
}
