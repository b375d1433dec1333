//! A run as a timeline: one HTML page, or a trace for Perfetto.
//!
//! | Module | Job |
//! |---|---|
//! | [`cast`] | the tasks and nodes in a trace |
//! | [`story`] | its rows |
//! | [`joiner`] | the arrows and bars between them |
//! | [`frames`] | JSON-RPC messages by method and id |
//! | [`data`] | what the page reads: two stories side by side |
//! | [`sources`] | the source lines that they name |
//! | [`chrome`](mod@chrome) | Chrome's trace format |
//! | `page/` | the page's markup, style and script |

mod cast;
mod chrome;
mod data;
mod frames;
mod joiner;
mod sources;
mod story;

use cargo_metadata::camino::Utf8Path;

pub use self::cast::Cast;
pub use self::chrome::chrome;
use crate::run::Verdict;

const SCRIPT: &str = concat!(
    include_str!("page/model.js"),
    include_str!("page/draw.js"),
    include_str!("page/controls.js")
);

/// The page for a replay's verdict. Source files are looked up from `root`.
pub fn page(verdict: &Verdict, root: &Utf8Path) -> String {
    let data = serde_json::to_string(&data::Page::new(verdict, root));
    // Only `<` can end a script element or open a comment in one.
    let data = data.expect("a page is plain data").replace('<', "\\u003c");
    // The data goes in last, so that nothing in it is taken for a placeholder.
    include_str!("page/page.html")
        .replace("/*STYLE*/", include_str!("page/page.css"))
        .replace("/*SCRIPT*/", SCRIPT)
        .replacen("/*DATA*/", &data, 1)
}
