//! The source lines that a trace names.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use cargo_metadata::camino::Utf8Path;
use dejasim::short_site;

/// How many lines are kept on each side of one that is named.
pub const CONTEXT: usize = 8;

/// By file, as the page names it, and by line number.
pub type Excerpts = BTreeMap<String, BTreeMap<usize, String>>;

pub struct Sources<'a> {
    root: &'a Utf8Path,
    /// Each file's lines. A file that cannot be read has none.
    files: HashMap<String, Vec<String>>,
    pub excerpts: Excerpts,
}

impl<'a> Sources<'a> {
    pub fn new(root: &'a Utf8Path) -> Self {
        Self {
            root,
            files: HashMap::new(),
            excerpts: Excerpts::new(),
        }
    }

    /// Keeps the lines around `file:line:column`, and returns the site without this machine's folders.
    pub fn note<'s>(&mut self, site: &'s str) -> &'s str {
        let inside = Utf8Path::new(site).strip_prefix(self.root);
        let shown = short_site(inside.map_or(site, Utf8Path::as_str));
        if let (Some((path, line)), Some((name, _))) = (split(site), split(shown)) {
            let lines = self.files.entry(path.into()).or_insert_with(|| {
                let text = fs::read_to_string(self.root.join(path)).unwrap_or_default();
                text.trim_start_matches('\u{feff}')
                    .lines()
                    .map(Into::into)
                    .collect()
            });
            let around = (1..)
                .zip(lines.iter())
                .skip(line.saturating_sub(CONTEXT + 1));
            let around = around.take_while(|(number, _)| *number <= line + CONTEXT);
            let excerpt = self.excerpts.entry(name.into()).or_default();
            excerpt.extend(around.map(|(number, text)| (number, text.clone())));
        }
        shown
    }
}

fn split(site: &str) -> Option<(&str, usize)> {
    let end = site.rfind(".rs:")? + ".rs".len();
    let line = site[end + 1..].split(':').next()?.parse().ok()?;
    Some((&site[..end], line))
}
