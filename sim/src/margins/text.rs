//! Margins as a table.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::histogram::round_up;
use super::{LimitKind, Margin, Margins};
use crate::report::Escaped;

const HEADINGS: [&str; 9] = [
    "limit", "median", "p99", "worst", "used", "fired", "fires at", "suggest", "seed",
];

fn time(time: Duration) -> String {
    match i64::try_from(time.as_nanos()) {
        Ok(_) => format!("{:?}", round_up(time, 3)),
        Err(_) => "none".into(),
    }
}

impl Margin {
    fn cells(&self) -> [String; 9] {
        let load = self.fires_at_load.map(|load| {
            if load.is_zero() {
                "no load".into()
            } else {
                format!("load {}", time(load))
            }
        });
        let slowdown = self
            .fires_at_slowdown
            .map(|slowdown| format!("slowdown {slowdown}"));
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
        [
            time(self.tightest.limit) + if self.limit_varies { "*" } else { "" },
            time(self.median()),
            time(self.p99()),
            time(self.worst) + if self.fired > 0 { "+" } else { "" },
            format!("{:.0}%", self.tightest.used * 100.0),
            format!("{}/{}", self.fired, self.set),
            or_dash(
                load.into_iter()
                    .chain(slowdown)
                    .reduce(|load, slowdown| format!("{load}, {slowdown}")),
            ),
            or_dash(self.suggested_limit().map(time)),
            self.tightest.seed.to_string(),
        ]
    }
}

impl Display for Margins {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Margins {
            timeouts,
            seeds_run,
            seeds_failed,
            ..
        } = self;
        if timeouts.is_empty() {
            return writeln!(f, "no timeout was set in {seeds_run} runs");
        }
        let mut rows = vec![(HEADINGS.map(String::from), "site".to_owned())];
        rows.extend(timeouts.iter().map(|margin| {
            let kind = if margin.kind == LimitKind::Polling {
                " (polling loop)"
            } else {
                ""
            };
            (margin.cells(), format!("{}{kind}", Escaped(&margin.site)))
        }));
        let widths: [usize; 9] = std::array::from_fn(|column| {
            rows.iter()
                .map(|(cells, _)| cells[column].chars().count())
                .max()
                .unwrap_or(0)
        });
        for (cells, site) in &rows {
            cells
                .iter()
                .zip(widths)
                .try_for_each(|(cell, width)| write!(f, "{cell:>width$}  "))?;
            writeln!(f, "{site}")?;
        }

        writeln!(f, "\n{seeds_run} runs, of which {seeds_failed} failed")?;
        if timeouts.iter().any(|margin| margin.limit_varies) {
            writeln!(
                f,
                "*: the limit varies, and this is that of the tightest case"
            )?;
        }
        if timeouts.iter().any(|margin| margin.fired > 0) {
            writeln!(
                f,
                "+: work was cut off; to learn how long it needs, raise the limit and measure again"
            )?;
        }
        if timeouts.iter().all(|margin| !margin.under_load) {
            writeln!(
                f,
                "computation takes no virtual time, so limits are suggested only under a stated load"
            )?;
        }
        Ok(())
    }
}
