//! The replay file: its fields, its reader and its writer.

use std::fs::{self, File};
use std::io::{self, Read as _};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::choices::Schedule;
use super::course::Course;
use super::{RecordedFailure, TestId, Versions};
use crate::report::Fingerprint;
use crate::report::hash::mix_bytes;
use crate::search::Deviation;
use crate::sweep::{Error, Settings};

/// A longer file is refused unread.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

pub(super) const FORMAT: &str = "dejasim-replay";
pub(super) const VERSION: u64 = 1;

/// One failing run of a test, with all that is needed to run it again.
///
/// ```
/// use dejasim::{Sim, replay::ReplayFile};
///
/// let sim = Sim::new().name("never").isolation(dejasim::Isolation::Thread);
/// let report = sim.sweep(|| async { Err::<(), _>("no luck") }).unwrap();
/// let file = report.recording.unwrap();
/// assert_eq!(ReplayFile::parse(file.to_json().as_bytes()), Ok(file));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplayFile {
    pub(super) format: String,
    pub(super) version: u64,
    /// Which test failed.
    pub test: TestId,
    /// The options that decided the run.
    pub options: Settings,
    /// The seed of the run's entropy, and of its choices unless the file lists those.
    #[serde(with = "as_text")]
    pub seed: u64,
    /// How many seeds the sweep took to find it, which says how rare it is.
    pub seeds_run: u64,
    /// The fingerprint of the run that this file holds.
    pub fingerprint: Fingerprint,
    /// How it failed.
    pub failure: RecordedFailure,
    /// What built it.
    pub versions: Versions,
    /// `None` for a run that was not shrunk.
    pub(super) schedule: Option<Schedule>,
    pub(super) course: Course,
}

/// The part that every version of the format has.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Header {
    format: Option<String>,
    /// Of any type, since other files have a `version` too.
    version: Option<serde_json::Value>,
}

impl Header {
    fn check(&self) -> Result<(), String> {
        let version = self.version.as_ref().and_then(|it| it.as_u64());
        match (self.format.as_deref(), version) {
            (Some(FORMAT), Some(VERSION)) => Ok(()),
            (Some(FORMAT), Some(newer)) if newer > VERSION => Err(format!(
                "it has format version {newer}, which is newer than the version {VERSION} that \
                 this dejasim reads; update dejasim"
            )),
            (Some(FORMAT), _) => Err(format!("its format `version` must be {VERSION}")),
            _ => Err(format!(
                "it is not a replay file, which has \"format\": \"{FORMAT}\"; a failing test \
                 writes one under target/dejasim/replays"
            )),
        }
    }
}

impl ReplayFile {
    /// Reads and checks a file.
    pub fn read(path: &Path) -> Result<ReplayFile, Error> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| error.to_string())
            .and_then(|_| ReplayFile::parse(&bytes))
            .map_err(|why| {
                let path = path.display();
                Error::Replay(format!("cannot read the replay file {path}: {why}"))
            })
    }

    /// Reads a file's bytes, or says what is wrong with them.
    pub fn parse(bytes: &[u8]) -> Result<ReplayFile, String> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(format!("it is too large: the size limit is {limit} MiB"));
        }
        let text = str::from_utf8(bytes).or_else(|error| match error.error_len() {
            Some(_) => Err(format!("it is not UTF-8 ({error}); save it as UTF-8")),
            // It was cut inside a character, which the parser reports as any other cut.
            None => str::from_utf8(&bytes[..error.valid_up_to()]).map_err(|why| why.to_string()),
        })?;
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Err("it is empty".into());
        }
        let explain = |error: serde_json::Error| match error.classify() {
            serde_json::error::Category::Eof => {
                format!("it is truncated ({error}); copy it again")
            }
            serde_json::error::Category::Data => format!("it is damaged: {error}"),
            _ => format!("it is not valid JSON: {error}"),
        };
        serde_json::from_str::<Header>(text)
            .map_err(explain)?
            .check()?;
        let file: ReplayFile = serde_json::from_str(text).map_err(explain)?;
        file.test.check()?;
        Ok(file)
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a replay file is plain data") + "\n"
    }

    /// The choices that are left after shrinking. `None` if the seed decides them all.
    pub fn deviations(&self) -> Option<Vec<Deviation>> {
        self.schedule.as_ref().map(Schedule::deviations)
    }

    /// A plain file name that differs for each test and run.
    pub fn file_name(&self) -> String {
        let TestId {
            name,
            package,
            target,
            sweep,
            ..
        } = &self.test;
        let run = format!("{package:?} {target:?} {name} {sweep} {}", self.seed);
        let digest = mix_bytes(self.fingerprint.0, run.as_bytes()) as u32;
        format!("{}{digest:08x}.json", name_prefix(name))
    }

    /// Writes the file into `folder`, and returns its path.
    pub fn save_in(&self, folder: &Path) -> io::Result<PathBuf> {
        let path = folder.join(self.file_name());
        write_atomically(&path, self.to_json().as_bytes())?;
        Ok(path)
    }
}

/// How the names of a test's files begin. No test's name can make it leave its folder.
pub(super) fn name_prefix(test: &str) -> String {
    const MAX_LENGTH: usize = 80;
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let name: String = test.replace("::", "_").chars().map(plain).collect();
    format!("{}-", &name[name.len().saturating_sub(MAX_LENGTH)..])
}

/// Writes a file, and any missing folder, so that a reader sees all of it or none.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    // Renaming would replace a device or a pipe, such as /dev/stdout, with a file.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder)?;
    let (process, write) = (std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed));
    let draft = folder.join(format!(".dejasim-{process}-{write}.tmp"));
    fs::write(&draft, bytes)
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| _ = fs::remove_file(&draft))
}

/// 64-bit numbers as strings, since JavaScript and older jq round them when they reformat a file.
pub(super) mod as_text {
    use serde::de::Error as _;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(number: &u64, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(number)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<u64, D::Error> {
        crate::parse_seed(&String::deserialize(input)?).map_err(D::Error::custom)
    }
}
