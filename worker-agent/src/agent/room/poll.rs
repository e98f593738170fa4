//! The class's guesses in each lesson that was sent, and who has finished it.

use derby_protocol::catalogue::Lesson;
use derby_protocol::room::{self, Attempt, Revealed, Stage, Tally};
use derby_protocol::wire::{Reason, Refusal};

use super::saved::{Participant, Poll, Vote, member_id};
use super::state::Room;

/// The most polls that are kept for the export. Older ones are dropped.
const MOST_POLLS: usize = 200;

impl Room {
    /// Makes sure that the lesson which was last sent has a poll, if it is among `lessons`.
    ///
    /// A lesson that is sent again keeps its poll, unless its author has changed the question or the choices.
    pub(crate) fn open_poll(&mut self, lessons: &[Lesson]) {
        let Some(lesson) = lessons.iter().find(|lesson| Some(&*lesson.id) == self.sent_lesson()) else { return };
        let polls = &mut self.saved.polls;
        let asks_the_same = |poll: &Poll| poll.question == lesson.guess.question && poll.choices == lesson.choices();
        match polls.iter_mut().rfind(|poll| poll.lesson == lesson.id) {
            Some(poll) if asks_the_same(poll) => poll.title.clone_from(&lesson.title),
            _ => {
                polls.retain(|poll| poll.lesson != lesson.id || !poll.votes.is_empty());
                polls.push(Poll {
                    lesson: lesson.id.clone(),
                    title: lesson.title.clone(),
                    question: lesson.guess.question.clone(),
                    choices: lesson.choices().into_iter().map(String::from).collect(),
                    revealed: Revealed::Nothing,
                    votes: Default::default(),
                });
                polls.drain(..polls.len().saturating_sub(MOST_POLLS));
            }
        }
    }

    /// Takes in how far a participant is. A lesson that was never sent is their own affair.
    ///
    /// The guess with which they first finish stands, since after that they know the answer.
    pub(crate) fn note_attempt(&mut self, client: &str, attempt: &Attempt) -> Result<(), Refusal> {
        let member = member_id(client);
        self.participant_mut(&member)?;
        let Some(poll) = self.saved.polls.iter_mut().rfind(|poll| poll.lesson == attempt.lesson) else { return Ok(()) };
        let guess = poll.choices.iter().position(|choice| *choice == attempt.guess);
        let Some(guess) = guess.filter(|_| poll.question == attempt.question) else {
            let message = "Your guess is not counted, because the teacher sent another version of this lesson. \
                           Reload the page, or ask them to send it again.";
            return Err(Refusal::new(Reason::Malformed, message));
        };
        if poll.votes.get(&member).is_none_or(|vote| vote.stage != Stage::Finished) {
            let is_right =
                |&place: &usize| attempt.stage == Stage::Finished && attempt.right.contains(&poll.choices[place]);
            let right = (0..poll.choices.len()).filter(is_right).collect();
            poll.votes.insert(member, Vote { guess, stage: attempt.stage, right });
        }
        Ok(())
    }

    /// Sets how much everyone sees of the present poll.
    pub(crate) fn reveal(&mut self, revealed: Revealed) -> Result<(), Refusal> {
        let refusal = || Refusal::new(Reason::Forbidden, "There are no guesses to reveal. Send a lesson first.");
        let place = self.present_poll().ok_or_else(refusal)?;
        self.saved.polls[place].revealed = revealed;
        Ok(())
    }

    /// Returns the present poll, with only the counts that are revealed. The teacher's screen is on the projector.
    pub(super) fn poll_view(&self) -> Option<room::Poll> {
        let poll = &self.saved.polls[self.present_poll()?];
        Some(self.tally(poll, poll.revealed))
    }

    /// Counts a poll's votes, without those of removed members.
    pub(super) fn tally(&self, poll: &Poll, revealed: Revealed) -> room::Poll {
        let votes: Vec<_> = self.participants().filter_map(|participant| poll.vote_of(participant)).collect();
        let count = |is_counted: &dyn Fn(&Vote) -> bool| votes.iter().filter(|vote| is_counted(vote)).count();
        let choice = |(place, text): (usize, &String)| Tally {
            text: text.clone(),
            guesses: (revealed != Revealed::Nothing).then(|| count(&|vote| vote.guess == place)),
            right: (revealed == Revealed::Answer).then(|| count(&|vote| vote.right.contains(&place))),
        };
        room::Poll {
            lesson: poll.lesson.clone(),
            title: poll.title.clone(),
            question: poll.question.clone(),
            choices: poll.choices.iter().enumerate().map(choice).collect(),
            revealed,
            guessed: votes.len(),
            finished: count(&|vote| vote.stage == Stage::Finished),
        }
    }

    /// Returns how far a participant is with the present lesson.
    pub(super) fn stage_of(&self, participant: &Participant) -> Option<Stage> {
        Some(self.saved.polls[self.present_poll()?].vote_of(participant)?.stage)
    }

    /// Returns the place of the poll of the lesson that was last sent.
    fn present_poll(&self) -> Option<usize> {
        self.saved.polls.iter().rposition(|poll| Some(&*poll.lesson) == self.sent_lesson())
    }

    fn sent_lesson(&self) -> Option<&str> {
        self.saved.assignment.as_ref()?.lesson.as_deref()
    }
}

impl Poll {
    pub(super) fn vote_of(&self, participant: &Participant) -> Option<&Vote> {
        self.votes.get(&member_id(&participant.client))
    }
}
