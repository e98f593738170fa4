//! Who may come in: those with a place, and newcomers with the code and a nickname.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use derby_protocol::wire::{Reason, Refusal};
use subtle::ConstantTimeEq;

use super::{Room, Seat, member_id, tidy};

/// Without the letters and digits that are taken for each other, and without vowels, which would spell words.
const ALPHABET: &[u8] = b"BCDFGHJKMNPQRTVWXY34679";
const CODE_LENGTH: usize = 6;

/// From one address. At this rate, finding one of the 148 million codes takes it some fourteen years.
const MOST_GUESSES: usize = 10;
const WINDOW: Duration = Duration::from_mins(1);
const MOST_GUESSERS: usize = 256;

const LONGEST_NICKNAME: usize = 24;
const MOST_MEMBERS: usize = 200;
const MOST_SEATS: usize = 5 * MOST_MEMBERS;

pub(super) fn new_code() -> String {
    let random = || getrandom::u32().expect("the system has random numbers") as usize;
    (0..CODE_LENGTH).map(|_| char::from(ALPHABET[random() % ALPHABET.len()])).collect()
}

/// Each address's wrong codes, counted from its first.
#[derive(Default)]
pub(super) struct Guesses(HashMap<IpAddr, (Instant, usize)>);

impl Guesses {
    /// Whoever is over the limit learns nothing, even from the right code.
    fn judge(&mut self, peer: IpAddr, is_right: bool, now: Instant) -> Result<(), Refusal> {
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

impl Room {
    /// A place belongs to the client's identity, so it outlasts a change of the code.
    pub(crate) fn admit(
        &mut self,
        client: &str,
        code: &str,
        nickname: Option<&str>,
        peer: IpAddr,
    ) -> Result<(), Refusal> {
        match self.saved.seats.iter().find(|seat| seat.client == client) {
            Some(seat) if seat.is_removed => return Err(Self::removal()),
            Some(_) => {}
            None => {
                let is_right = code.to_ascii_uppercase().as_bytes().ct_eq(self.saved.code.as_bytes()).into();
                self.guesses.judge(peer, is_right, Instant::now())?;
                let (client, nickname) = (client.into(), self.check_newcomer(nickname.unwrap_or_default())?);
                self.saved.seats.push(Seat { client, nickname, hardware: String::new(), cap: None, is_removed: false });
            }
        }
        self.hear(client);
        Ok(())
    }

    /// Undoes a removal. If a newcomer has taken the nickname since, it gets a number.
    pub(crate) fn restore(&mut self, member: &str) -> Result<(), Refusal> {
        let Some(place) = self.saved.seats.iter().position(|seat| member_id(&seat.client) == member) else {
            return Err(Refusal::new(Reason::Forbidden, "That participant was never in the room."));
        };
        let seat = &self.saved.seats[place];
        if !seat.is_removed {
            return Ok(());
        }
        if self.seats().count() >= MOST_MEMBERS {
            let message = format!("The room is full at {MOST_MEMBERS} participants. Remove another one first.");
            return Err(Refusal::new(Reason::Busy, message));
        }
        let numbered = (2..).map(|number| format!("{} {number}", tidy(&seat.nickname, LONGEST_NICKNAME - 4)));
        let mut nicknames = std::iter::once(seat.nickname.clone()).chain(numbered);
        let nickname = nicknames.find(|nickname| !self.is_taken(nickname)).unwrap_or_default();
        let entries = self.saved.entries.iter_mut().filter(|entry| entry.member == member);
        entries.for_each(|entry| entry.nickname.clone_from(&nickname));
        self.saved.races.iter_mut().for_each(|race| race.rename(member, &nickname));
        self.saved.seats[place].nickname = nickname;
        self.saved.seats[place].is_removed = false;
        Ok(())
    }

    pub(crate) fn removal() -> Refusal {
        Refusal::new(
            Reason::Forbidden,
            "The teacher has removed you from the room. Once they let you back in, join again.",
        )
    }

    pub(crate) fn change_code(&mut self) {
        self.saved.code = new_code();
    }

    fn is_taken(&self, nickname: &str) -> bool {
        self.seats().any(|seat| seat.nickname.to_lowercase() == nickname.to_lowercase())
    }

    fn check_newcomer(&self, nickname: &str) -> Result<String, Refusal> {
        let (nickname, refuse) =
            (tidy(nickname, LONGEST_NICKNAME + 1), |text: &str| Refusal::new(Reason::Nickname, text));
        if self.seats().count() >= MOST_MEMBERS || self.saved.seats.len() >= MOST_SEATS {
            Err(Refusal::new(
                Reason::Busy,
                format!("The room is full at {MOST_MEMBERS} participants. Tell the teacher."),
            ))
        } else if !(1..=LONGEST_NICKNAME).contains(&nickname.chars().count()) {
            Err(refuse(&format!("Give a nickname of 1 to {LONGEST_NICKNAME} characters.")))
        } else if self.is_taken(&nickname) {
            Err(refuse("Somebody here has that nickname. Choose another."))
        } else {
            Ok(nickname)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guesser_waits_a_minute_and_keeps_nobody_else_out() {
        let (mut guesses, began) = (Guesses::default(), Instant::now());
        let mut judge = |host: u8, is_right, seconds| {
            let now = began + Duration::from_secs(seconds);
            guesses.judge([192, 0, 2, host].into(), is_right, now).err().map(|refusal| refusal.reason)
        };
        assert!((0..10).all(|second| judge(1, false, second) == Some(Reason::Token)));
        assert_eq!([judge(1, true, 59), judge(2, true, 59), judge(1, true, 60)], [Some(Reason::Busy), None, None]);
    }
}
