//! Reading a run back from the stream of bytes that `record` wrote.

use std::io::{self, BufRead};
use std::time::Duration;

use super::record::{CHANCE, DEVIATION, END_OF_TEXT, EVENT, OPENING, SOMETIMES, TALLY, VERDICT};
use super::{Event, EventKind, Fingerprint, Run, Sometimes};
use crate::margins::Tallying;
use crate::search::{Deviation, Opening, Step};

/// Reads the record of one run. An entry that a crash cut short is left out.
pub(crate) fn read_run(input: &mut impl BufRead) -> io::Result<Run> {
    let (mut trace, mut deviations, mut openings) = (Vec::new(), Vec::new(), Vec::new());
    let (mut sometimes, mut met_chance) = (Vec::new(), false);
    let mut tallying: Option<Tallying> = None;
    loop {
        let mut tag = [0];
        input.read_exact(&mut tag)?;
        match tag[0] {
            EVENT => {
                let [
                    kind,
                    step,
                    time,
                    task,
                    identity,
                    point,
                    node,
                    link,
                    value,
                    fingerprint,
                ] = read_numbers(input)?;
                let (task_name, site, text) =
                    (read_text(input)?, read_text(input)?, read_text(input)?);
                let Some(&kind) = EventKind::ALL
                    .get(kind as usize)
                    .filter(|_| fingerprint != u64::MAX)
                else {
                    continue;
                };
                let event = Event {
                    kind,
                    step,
                    time: Duration::from_nanos(time),
                    task,
                    at: Step {
                        task: identity,
                        step: point,
                    },
                    node,
                    link,
                    value,
                    fingerprint: Fingerprint(fingerprint),
                    task_name,
                    site,
                    text,
                };
                match (&mut tallying, trace.last_mut()) {
                    (Some(tallying), _) => tallying.add(event),
                    (None, Some(last)) if event.continues(last) => last.text += &event.text,
                    (None, _) => trace.push(event),
                }
            }
            TALLY => tallying = Some(Tallying::default()),
            CHANCE => met_chance = true,
            DEVIATION => deviations.extend(serde_json::from_str::<Deviation>(&read_text(input)?)),
            OPENING => openings.extend(serde_json::from_str::<Opening>(&read_text(input)?)),
            SOMETIMES => {
                let [seeds] = read_numbers(input)?;
                let (label, site) = (read_text(input)?, read_text(input)?);
                Sometimes { label, site, seeds }.add_to(&mut sometimes);
            }
            VERDICT => {
                let [seed, fingerprint, steps, time, failed] = read_numbers(input)?;
                let failure = if failed == 0 {
                    None
                } else {
                    Some(serde_json::from_str(&read_text(input)?)?)
                };
                let (fingerprint, time) = (Fingerprint(fingerprint), Duration::from_nanos(time));
                let tally = tallying.map(|tallying| tallying.finish(seed, failure.as_ref()));
                return Ok(Run {
                    tally: tally.unwrap_or_default(),
                    seed,
                    fingerprint,
                    steps,
                    time,
                    failure,
                    trace,
                    deviations,
                    openings,
                    sometimes,
                    met_chance,
                });
            }
            END_OF_TEXT => {}
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

fn read_numbers<const N: usize>(input: &mut impl BufRead) -> io::Result<[u64; N]> {
    let mut numbers = [[0; 8]; N];
    input.read_exact(numbers.as_flattened_mut())?;
    Ok(numbers.map(u64::from_le_bytes))
}

fn read_text(input: &mut impl BufRead) -> io::Result<String> {
    let mut bytes = Vec::new();
    input.read_until(END_OF_TEXT, &mut bytes)?;
    bytes.pop();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
