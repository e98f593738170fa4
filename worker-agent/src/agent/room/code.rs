//! The room's join code, and the limit on guessing it.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use derby_protocol::wire::{Reason, Refusal};

/// A code's characters. It lacks the letters and digits that are taken for each other, and vowels, which would spell
/// words.
const ALPHABET: &[u8] = b"BCDFGHJKMNPQRTVWXY34679";

const CODE_LENGTH: usize = 6;

/// The most wrong codes a minute from one address. At this rate, finding one of the 148 million codes takes it some
/// fourteen years.
const MOST_GUESSES: usize = 10;

const WINDOW: Duration = Duration::from_mins(1);

const MOST_GUESSERS: usize = 256;

pub(super) fn new_code() -> String {
    let random = || getrandom::u32().expect("the system has random numbers") as usize;
    (0..CODE_LENGTH).map(|_| char::from(ALPHABET[random() % ALPHABET.len()])).collect()
}

/// Each address's wrong codes, counted from its first.
#[derive(Default)]
pub(super) struct Guesses(HashMap<IpAddr, (Instant, usize)>);

impl Guesses {
    /// Counts one try, and refuses a wrong one. Whoever is over the limit learns nothing, even from the right code.
    pub(super) fn judge(&mut self, peer: IpAddr, is_right: bool, now: Instant) -> Result<(), Refusal> {
        self.0.retain(|_, (first, _)| now - *first < WINDOW);
        if self.0.get(&peer).map_or(self.0.len() >= MOST_GUESSERS, |&(_, wrong)| wrong >= MOST_GUESSES) {
            return Err(Refusal::new(Reason::Busy, "There were too many wrong codes. Wait a minute, and try again."));
        }
        if is_right {
            return Ok(());
        }
        self.0.entry(peer).or_insert((now, 0)).1 += 1;
        Err(Refusal::new(Reason::Token, "That is not this room's code. Check it on the teacher's screen."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guesser_waits_a_minute_and_keeps_nobody_else_out() {
        let mut guesses = Guesses::default();
        let began = Instant::now();
        let mut judge = |host: u8, is_right, seconds| {
            let now = began + Duration::from_secs(seconds);
            guesses.judge([192, 0, 2, host].into(), is_right, now).err().map(|refusal| refusal.reason)
        };
        assert!((0..10).all(|second| judge(1, false, second) == Some(Reason::Token)));
        assert_eq!([judge(1, true, 59), judge(2, true, 59), judge(1, true, 60)], [Some(Reason::Busy), None, None]);
    }
}
