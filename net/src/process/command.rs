//! The parts of a `std::process::Command` that it shows only through `Debug`.

use std::os::fd::RawFd;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Redirect {
    Inherit,
    Null,
    Piped,
    To(RawFd),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Hidden {
    pub stdio: [Redirect; 3],
    pub clears_variables: bool,
    pub process_group: Option<u32>,
}

impl Hidden {
    pub fn of(command: &Command) -> Hidden {
        // Strings are escaped there, so no argument can pass for a line of its own.
        let text = format!("{command:#?}");
        let field = |name: &str| {
            let (_, rest) = text.split_once(&format!("\n    {name}: Some(\n"))?;
            Some(rest.split_once("\n    )")?.0.trim())
        };
        let number = |value: &str| {
            value
                .split(|c: char| !c.is_ascii_digit())
                .find_map(|digits| digits.parse::<u32>().ok())
        };
        let redirect = |name| match field(name) {
            Some("MakePipe,") => Redirect::Piped,
            Some("Null,") => Redirect::Null,
            value => value
                .and_then(number)
                .map_or(Redirect::Inherit, |fd| Redirect::To(fd as RawFd)),
        };
        Hidden {
            stdio: ["stdin", "stdout", "stderr"].map(redirect),
            clears_variables: text.contains("\n        clear: true,"),
            process_group: field("pgroup").and_then(number),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;

    use super::*;

    #[test]
    fn every_hidden_part_is_read_from_this_release_of_std() {
        let mut command = Command::new("x");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(std::io::stdout())
            .env_clear()
            .process_group(0);
        let stdio = [Redirect::Piped, Redirect::Null, Redirect::To(1)];
        assert_eq!(
            Hidden::of(&command),
            Hidden {
                stdio,
                clears_variables: true,
                process_group: Some(0)
            }
        );
    }

    #[test]
    fn an_argument_cannot_pass_for_a_setting() {
        let mut command = Command::new("x");
        command
            .arg("\n    stdin: Some(\nMakePipe,\n    )\n        clear: true,")
            .stdout(Stdio::inherit());
        let stdio = [Redirect::Inherit; 3];
        assert_eq!(
            Hidden::of(&command),
            Hidden {
                stdio,
                clears_variables: false,
                process_group: None
            }
        );
    }
}
