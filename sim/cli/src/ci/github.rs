//! GitHub Actions: an annotation on each failure's line, and a summary of the job.

use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};

use cargo_metadata::camino::Utf8Path;
use dejasim::Outcome;

use super::Record;
use super::record::{by_cause, counts};
use crate::output::Printer;

/// GitHub drops a summary of more than 1 MiB, so each part of ours has a bound.
const MAX_CAUSES: usize = 40;
const MAX_TESTS_OF_A_CAUSE: usize = 10;
const MAX_TEXT_BYTES: usize = 1500;

/// While this lasts the runner obeys no line of the log, so what a test prints stays text.
pub struct Pause(u64);

impl Pause {
    pub fn begin(printer: &Printer) -> Self {
        let token = RandomState::new().hash_one(());
        printer.say(format_args!("::stop-commands::dejasim-{token:x}"));
        Self(token)
    }

    pub fn end(self, printer: &Printer) {
        printer.say(format_args!("::dejasim-{:x}::", self.0));
    }
}

/// `workspace` is the way from the checkout to the cargo workspace.
pub fn annotations(records: &[Record], workspace: Option<&Utf8Path>) -> Vec<String> {
    let data = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let annotate = |record: &Record| {
        let mut place = String::new();
        if let [column, line, file] = record.field("site").rsplitn(3, ':').collect::<Vec<_>>()[..]
            && let (Ok(line), Ok(column)) = (line.parse::<u32>(), column.parse::<u32>())
            && Utf8Path::new(file).is_relative()
        {
            let file = workspace.unwrap_or("".into()).join(file);
            place = format!("file={},line={line},col={column},", property(file.as_str()));
        }
        let level = match record.outcome {
            Outcome::Failed => "error",
            _ => "warning",
        };
        let (message, replay) = (cut(record.field("message")), record.field("replay"));
        let body = data(&format!("{message}\n\nreplay: {replay}"));
        format!(
            "::{level} {place}title={}::{body}",
            property(&record.title())
        )
    };
    let problems = records.iter().filter(|it| it.outcome != Outcome::Passed);
    problems.map(annotate).collect()
}

pub fn summary(records: &[Record]) -> String {
    let mut text = format!("## dejasim\n\n{}\n", counts(records));
    let causes = by_cause(records);
    for (cause, records) in causes.iter().take(MAX_CAUSES) {
        let (cause, message) = (html(cause), html(records[0].field("message")));
        _ = write!(text, "\n<h3>{cause}</h3><pre>{message}</pre><table>");
        text += "<tr><th>Test</th><th>Seed</th><th>Replay</th></tr>";
        for record in records.iter().take(MAX_TESTS_OF_A_CAUSE) {
            let (title, seed) = (html(&record.title()), html(record.field("seed")));
            let replay = html(record.field("replay"));
            _ = write!(
                text,
                "<tr><td>{title}</td><td>{seed}</td><td><code>{replay}</code></td></tr>"
            );
        }
        text += "</table>\n";
        text += &and_more(records.len(), MAX_TESTS_OF_A_CAUSE, "tests");
    }
    text + &and_more(causes.len(), MAX_CAUSES, "causes")
}

fn and_more(total: usize, shown: usize, what: &str) -> String {
    match total.saturating_sub(shown) {
        0 => String::new(),
        more => format!("\nThe log has {more} more {what}.\n"),
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

/// Markdown is not read inside a line of HTML, so text that cannot end the line stays text.
fn html(text: &str) -> String {
    let escapes = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("\n", "&#10;"),
        ("\r", ""),
    ];
    (escapes.iter()).fold(cut(text).into(), |text, (from, to)| text.replace(from, to))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn awkward() -> Vec<Record> {
        let line = serde_json::json!({
            "package": "p", "target": "t", "test": "a::b", "outcome": "failed", "seeds_run": 1,
            "kind": "panic", "site": "src/a,b.rs:7:9", "seed": "0", "replay": "again",
            "message": "100%\n\n::warning::</pre><img src=x>",
        });
        vec![serde_json::from_value(line).unwrap()]
    }

    #[test]
    fn an_annotation_is_one_line_that_points_into_the_checkout() {
        assert_eq!(
            annotations(&awkward(), Some("rust".into())),
            [
                "::error file=rust/src/a%2Cb.rs,line=7,col=9,title=p%3A%3At a%3A%3Ab\
              ::100%25%0A%0A::warning::</pre><img src=x>%0A%0Areplay: again"
            ]
        );
    }

    #[test]
    fn a_message_stays_text_in_the_summary() {
        let summary = summary(&awkward());
        let escaped = "<pre>100%&#10;&#10;::warning::&lt;/pre&gt;&lt;img src=x&gt;</pre>";
        assert!(summary.contains(escaped), "{summary}");
    }
}
