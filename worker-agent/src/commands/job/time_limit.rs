//! How long a scheduler lets a job run.

use std::fmt;
use std::str::FromStr;

const FORMS: &str = "give a time with a unit, such as 30m, 4h or 2d, or as HOURS:MINUTES:SECONDS";

const SHORTEST: u64 = 60;
const LONGEST: u64 = 365 * 86_400;

/// A job's time limit, in seconds.
#[derive(Clone, Copy)]
pub(super) struct TimeLimit(u64);

impl TimeLimit {
    /// Returns how many seconds before the limit the run is told to stop.
    pub(super) fn margin(self) -> u64 {
        (self.0 / 15).clamp(20, 300)
    }

    /// Returns for how many seconds the run may go on.
    pub(super) fn working_seconds(self) -> u64 {
        self.0 - self.margin()
    }
}

impl FromStr for TimeLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(format!("Slurm takes a bare number for minutes, and PBS for seconds; {FORMS}"));
        }
        let with_units = || humantime::parse_duration(text).ok().map(|time| time.as_secs());
        match clock(text).or_else(with_units).ok_or(FORMS)? {
            seconds @ SHORTEST..=LONGEST => Ok(Self(seconds)),
            _ => Err("a job's time must be from a minute to a year".into()),
        }
    }
}

/// Reads `[DAYS-]HOURS:MINUTES:SECONDS`. With two fields, users often mean hours where schedulers take minutes.
fn clock(text: &str) -> Option<u64> {
    let (days, rest) = text.split_once('-').unwrap_or(("0", text));
    let fields = [days].into_iter().chain(rest.split(':')).map(|field| field.parse::<u32>().ok().map(u64::from));
    let [days, hours, minutes, seconds] = fields.collect::<Option<Vec<_>>>()?[..] else { return None };
    Some(((days * 24 + hours) * 60 + minutes) * 60 + seconds)
}

/// Both schedulers read this form.
impl fmt::Display for TimeLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:02}:{:02}:{:02}", self.0 / 3600, self.0 / 60 % 60, self.0 % 60)
    }
}
