//! Who may come in: those with a place, and newcomers with the code and a nickname.

use std::net::IpAddr;
use std::time::Instant;

use derby_protocol::wire::{Reason, Refusal};
use subtle::ConstantTimeEq;

use super::code::new_code;
use super::saved::{Participant, member_id};
use super::state::Room;
use super::text::tidy;

const LONGEST_NICKNAME: usize = 24;
const MOST_MEMBERS: usize = 200;
const MOST_EVER_ADMITTED: usize = 5 * MOST_MEMBERS;

impl Room {
    /// Lets a client in. A place belongs to the client's identity, so it outlasts a change of the code.
    pub(crate) fn admit(
        &mut self,
        client: &str,
        code: &str,
        nickname: Option<&str>,
        peer: IpAddr,
    ) -> Result<(), Refusal> {
        match self.saved.participants.iter().find(|participant| participant.client == client) {
            Some(participant) if participant.is_removed => return Err(Self::removal()),
            Some(_) => {}
            None => {
                let is_right = code.to_ascii_uppercase().as_bytes().ct_eq(self.saved.code.as_bytes()).into();
                self.guesses.judge(peer, is_right, Instant::now())?;
                let client = client.into();
                let nickname = self.check_newcomer(nickname.unwrap_or_default())?;
                self.saved.participants.push(Participant {
                    client,
                    nickname,
                    hardware: String::new(),
                    cap: None,
                    is_removed: false,
                });
            }
        }
        self.note_presence(client);
        Ok(())
    }

    /// Undoes a removal. If a newcomer has taken the nickname since, it gets a number.
    pub(crate) fn restore(&mut self, member: &str) -> Result<(), Refusal> {
        let Some(place) =
            self.saved.participants.iter().position(|participant| member_id(&participant.client) == member)
        else {
            return Err(Refusal::new(Reason::Forbidden, "That participant was never in the room."));
        };
        let participant = &self.saved.participants[place];
        if !participant.is_removed {
            return Ok(());
        }
        if self.participants().count() >= MOST_MEMBERS {
            let message = format!("The room is full at {MOST_MEMBERS} participants. Remove another one first.");
            return Err(Refusal::new(Reason::Busy, message));
        }
        let numbered = (2..).map(|number| format!("{} {number}", tidy(&participant.nickname, LONGEST_NICKNAME - 4)));
        let mut nicknames = std::iter::once(participant.nickname.clone()).chain(numbered);
        let nickname = nicknames.find(|nickname| !self.is_taken(nickname)).unwrap_or_default();
        let entries = self.saved.entries.iter_mut().filter(|entry| entry.member == member);
        entries.for_each(|entry| entry.nickname.clone_from(&nickname));
        self.saved.races.iter_mut().for_each(|race| race.rename(member, &nickname));
        self.saved.participants[place].nickname = nickname;
        self.saved.participants[place].is_removed = false;
        Ok(())
    }

    /// Returns what a participant is told after their removal.
    pub(crate) fn removal() -> Refusal {
        Refusal::new(
            Reason::Forbidden,
            "The teacher has removed you from the room. Once they let you back in, join again.",
        )
    }

    /// Replaces the join code. Those who have a place keep it.
    pub(crate) fn change_code(&mut self) {
        self.saved.code = new_code();
    }

    fn is_taken(&self, nickname: &str) -> bool {
        self.participants().any(|participant| participant.nickname.to_lowercase() == nickname.to_lowercase())
    }

    fn check_newcomer(&self, nickname: &str) -> Result<String, Refusal> {
        let nickname = tidy(nickname, LONGEST_NICKNAME + 1);
        let refuse = |text: &str| Refusal::new(Reason::Nickname, text);
        if self.participants().count() >= MOST_MEMBERS || self.saved.participants.len() >= MOST_EVER_ADMITTED {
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
