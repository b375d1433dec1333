//! Help, completions and bad arguments, none of which needs a build.

use std::sync::LazyLock;

use dejasim_tests::{Project, Run};

static PROJECT: LazyLock<Project> = LazyLock::new(|| Project::plain("usage", ""));

#[test]
fn the_help_of_every_verb_has_an_example() {
    let help = PROJECT.dejasim("--help").exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "));
    let verbs: Vec<_> = listed
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(verbs.contains(&"test"), "{help}");
    for verb in verbs.into_iter().filter(|verb| *verb != "help") {
        let help = PROJECT.dejasim(&format!("{verb} --help")).exits(0).stdout;
        let (_, examples) = help
            .split_once("Example")
            .unwrap_or_else(|| panic!("{help}"));
        assert!(
            examples.contains(&format!("cargo dejasim {verb}")),
            "{help}"
        );
    }
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        PROJECT
            .dejasim(&format!("completions {shell}"))
            .exits(0)
            .says("first-seed");
    }
}

#[test]
fn a_bad_option_is_refused_before_any_build() {
    let bad = [
        ("--seed banana", "banana"),
        ("--seed 18446744073709551616", "18446744073709551616"),
        ("--seeds 0", "--seeds"),
        ("--workers 0", "--workers"),
        ("--strategy best", "fifo"),
        ("--load soon", "soon"),
        ("--shard 5/4", "5/4"),
        ("--format yaml", "json"),
        ("--doc", "--doc"),
        ("-- --sideways", "--sideways"),
    ];
    for (arguments, cause) in bad {
        PROJECT
            .dejasim(&format!("test {arguments}"))
            .exits(2)
            .says(cause)
            .never_says("Finished");
    }
    let run = Run::of(PROJECT.command("test").env("DEJASIM_SEEDS", "many"));
    run.exits(2).says("DEJASIM_SEEDS").never_says("Finished");
}
