//! A conversation as a sequence diagram in text.

use crate::{Conversation, Envelope, Frame, Side};
use std::{fmt, time::Duration};

const LABEL_WIDTH_MAX: usize = 76;
/// A conversation of more frames shows only its start, its end and the marked frames' neighbours.
const FRAMES_SHOWN_MAX: usize = 60;
const NEIGHBOURS_SHOWN: usize = 8;

/// Cuts a text to `width` characters.
pub(crate) fn clip(text: &str, width: usize) -> String {
    match text.chars().nth(width) {
        None => text.to_owned(),
        Some(_) => text.chars().take(width - 2).chain("..".chars()).collect(),
    }
}

/// A conversation with some frames pointed out.
pub(crate) struct Diagram<'a> {
    pub conversation: &'a Conversation,
    pub marked: &'a [usize],
}

impl Diagram<'_> {
    fn shows(&self, number: usize) -> bool {
        let count = self.conversation.frames.len();
        let near = |anchor: &usize| anchor.abs_diff(number) <= NEIGHBOURS_SHOWN;
        count <= FRAMES_SHOWN_MAX
            || self.marked.is_empty()
            || [0, count - 1].iter().chain(self.marked).any(near)
    }
}

fn label(frame: &Frame, with_link: bool) -> String {
    let summary = match with_link {
        true => format!("[{}] {}", frame.link, frame.summary()),
        false => frame.summary(),
    };
    format!(" {} ", clip(&summary, LABEL_WIDTH_MAX))
}

fn seconds(time: Duration) -> String {
    format!("{}.{:06}s", time.as_secs(), time.subsec_micros())
}

impl fmt::Display for Diagram<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let frames = &self.conversation.frames;
        let with_link = frames.iter().any(|frame| frame.link != 0);
        let shown = frames.iter().filter(|frame| self.shows(frame.number));
        let rows: Vec<_> = shown
            .map(|frame| (frame, label(frame, with_link)))
            .collect();
        let widest = rows.iter().map(|(_, label)| label.chars().count()).max();
        let width = widest.unwrap_or(0).max(12) + 2;
        writeln!(
            f,
            "  frame {:>13}  client{:>2$}",
            "time",
            "server",
            width - 2
        )?;
        let mut next = 0;
        for (frame, label) in rows {
            if frame.number > next {
                let gap = format!("(frames left out: {})", frame.number - next);
                writeln!(f, "{:23}: {gap:^width$} :", "")?;
            }
            next = frame.number + 1;
            let mark = ["  ", "! "][usize::from(self.marked.contains(&frame.number))];
            write!(
                f,
                "{mark}{:>5} {:>13}  ",
                frame.number,
                seconds(frame.written)
            )?;
            match frame.from {
                _ if frame.is_fault() => write!(f, "|~{label:~^width$}~|")?,
                Side::Client => write!(f, "|-{label:-<width$}>|")?,
                Side::Server => write!(f, "|<{label:->width$}-|")?,
            }
            match frame.delivered {
                Some(delivery) if delivery.at > frame.written => {
                    writeln!(f, " arrives at {}", seconds(delivery.at))?;
                }
                None if !frame.is_fault()
                    && !matches!(frame.envelope, Envelope::Closed | Envelope::Reset) =>
                {
                    writeln!(f, " has not arrived")?;
                }
                _ => writeln!(f)?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (conversation, marked) = (self, &[]);
        Diagram {
            conversation,
            marked,
        }
        .fmt(f)
    }
}
