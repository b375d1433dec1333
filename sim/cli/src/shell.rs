//! Messages on standard error, in cargo's manner. They are coloured only where colour is wanted.

use std::fmt::Display;
use std::path::Path;

use anstyle::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const HINT: Style = AnsiColor::Cyan.on_default().bold();

/// A line like cargo's `Compiling ...`.
pub fn status(verb: &str, rest: impl Display) {
    anstream::eprintln!("{}", headed(GOOD, verb, rest));
}

/// `verb` in cargo's left column, followed by `rest`.
pub fn headed(style: Style, verb: &str, rest: impl Display) -> String {
    format!("{style}{verb:>12}{style:#} {rest}")
}

pub fn note(message: impl Display) {
    anstream::eprintln!("{HINT}note{HINT:#}: {message}");
}

pub fn warning(message: impl Display) {
    anstream::eprintln!("{DOUBTFUL}warning{DOUBTFUL:#}: {message}");
}

pub fn error(error: &anyhow::Error) {
    anstream::eprintln!("{BAD}error{BAD:#}: {error:#}");
}

/// `Auto` goes by the terminal, `NO_COLOR` and `CLICOLOR_FORCE`.
pub fn choose_colour(when: clap::ColorChoice) {
    match when {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
    console::set_colors_enabled_stderr(is_coloured());
}

pub fn is_coloured() -> bool {
    anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never
}

/// `1 test`, `2 tests`.
pub fn count<N: Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    let ending = if number == N::from(1) { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// A `cargo dejasim` command, quoted for a shell.
pub fn command(verb: &str, words: &[String]) -> String {
    let words = shlex::try_join(words.iter().map(String::as_str));
    format!(
        "cargo dejasim {verb} {}",
        words.expect("arguments hold no NUL")
    )
}

/// `path` from the working folder if it lies inside that, so that it holds in another checkout.
pub fn from_here(path: &Path) -> &Path {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path)
}
