//! The tutorial's second half, followed step by step. Its Rust code also runs as doctests.

use dejasim_tests::Project;

#[test]
fn each_command_passes_or_fails_as_the_tutorial_says() {
    let (_, steps) = include_str!("../../docs/tutorial.md")
        .split_once("## With an existing tokio project")
        .unwrap();
    let (project, mut commands) = (Project::new("bank", ""), 0);
    for block in steps.split("```").skip(1).step_by(2) {
        let (language, code) = block.split_once('\n').unwrap();
        if language.starts_with("rust") {
            project.write("src/lib.rs", code);
        }
        for line in code
            .lines()
            .filter(|line| line.starts_with("cargo dejasim"))
        {
            project.shell(line).exits(line.contains("# fails") as i32);
            commands += 1;
        }
    }
    assert_eq!(commands, 5);
}
