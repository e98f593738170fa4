//! The room's results as one table: its participants, every race, the leaderboard with its rules and all other
//! entries, and every lesson's guesses.

use derby_protocol::room::{Entry, Ranking, Revealed, Stage};
use serde::Serialize;

use super::lane_state::has_finished;
use super::saved::Poll;
use super::state::Room;
use super::text::tidy;

#[derive(Default, Serialize)]
struct Row {
    table: String,
    rank: Option<usize>,
    name: String,
    lane: String,
    hardware: String,
    state: String,
    parameters: Option<u64>,
    accuracy: Option<f64>,
    seconds: Option<f64>,
    images_per_second: Option<f64>,
    timed_by: &'static str,
    question: String,
    guess: String,
    /// Whether a participant's guess was right on their device.
    held: &'static str,
    /// How many participants guessed a choice.
    guessed_by: Option<usize>,
    /// For how many participants a choice came out as right.
    right_for: Option<usize>,
}

impl Room {
    /// Returns the results as CSV, with a byte order mark, by which a spreadsheet knows UTF-8.
    pub(crate) fn export(&self) -> String {
        let timed_by = |is_reported| if is_reported { "browser" } else { "agent" };
        let members = self.participants().map(|participant| Row {
            table: "participants".into(),
            name: cell(&participant.nickname),
            hardware: cell(&participant.hardware),
            ..Row::default()
        });
        let removed = self.removed_members();
        let races = self.saved.races.iter().zip(1..).flat_map(|(race, number)| {
            race.ranked(&removed).into_iter().map(move |lane| Row {
                table: format!("race {number}: {}", tidy(race.spec["name"].as_str().unwrap_or("a spec"), usize::MAX)),
                rank: lane.rank.filter(|_| has_finished(&lane)),
                name: cell(&lane.name),
                lane: cell(&lane.lane),
                hardware: cell(&lane.hardware),
                accuracy: lane.accuracy,
                seconds: Some(lane.seconds()),
                images_per_second: lane.images_per_second(),
                timed_by: timed_by(lane.member.is_some()),
                state: lane.caveat().map_or(lane.state, String::from),
                ..Row::default()
            })
        });
        let challenge = self.saved.challenge;
        let board = self.board();
        let is_by_time = challenge.by == Ranking::Time;
        let rules = Row {
            table: "leaderboard rules".into(),
            state: if is_by_time {
                "shortest time to this accuracy, within these parameters"
            } else {
                "best accuracy within these parameters"
            }
            .into(),
            parameters: Some(challenge.budget),
            accuracy: is_by_time.then_some(challenge.target),
            ..Row::default()
        };
        let entry_row = |table: &str, state: &str, entry: &Entry| Row {
            table: table.into(),
            rank: entry.rank,
            name: cell(&entry.nickname),
            lane: cell(&entry.lane),
            state: state.into(),
            parameters: Some(entry.parameters),
            accuracy: Some(entry.accuracy),
            seconds: Some(entry.seconds),
            timed_by: timed_by(entry.is_reported),
            ..Row::default()
        };
        let ranked = board.iter().map(|entry| entry_row("leaderboard", "", entry));
        let is_ranked = |entry: &Entry| {
            board.iter().filter(|best| best.member == entry.member).any(|best| {
                let mut best = best.clone();
                best.rank = None;
                best == *entry
            })
        };
        let others = self.entries().filter(|entry| !is_ranked(entry));
        let others = others
            .map(|entry| entry_row("other entries", challenge.missed_by(entry).unwrap_or("not their best"), entry));
        let mut writer = csv::WriterBuilder::new();
        // Quotes keep a name in one cell where a spreadsheet splits at semicolons.
        writer.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::NonNumeric);
        let mut writer = writer.from_writer("\u{FEFF}".as_bytes().to_vec());
        members
            .chain(races)
            .chain([rules])
            .chain(ranked)
            .chain(others)
            .chain(self.saved.polls.iter().zip(1..).flat_map(|(poll, number)| self.poll_rows(poll, number)))
            .for_each(|row| writer.serialize(row).expect("a row is flat"));
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
    }

    /// Returns the spread of a lesson's guesses, revealed or not, and then how far each participant has got.
    fn poll_rows(&self, poll: &Poll, number: usize) -> Vec<Row> {
        let row = |kind: &str, guess: &str| Row {
            table: format!("{kind} {number}: {}", tidy(&poll.title, usize::MAX)),
            question: cell(&poll.question),
            guess: cell(guess),
            ..Row::default()
        };
        let spread = self.tally(poll, Revealed::Answer).choices.into_iter().map(|choice| Row {
            guessed_by: choice.guesses,
            right_for: choice.right,
            ..row("guesses", &choice.text)
        });
        let members = self.participants().map(|participant| {
            let vote = poll.vote_of(participant);
            let (state, held) = match vote.map(|vote| (vote.stage, vote.right.contains(&vote.guess))) {
                None => ("no guess", ""),
                Some((Stage::Guessed, _)) => ("guessed", ""),
                Some((Stage::Running, _)) => ("running", ""),
                Some((Stage::Finished, held)) => ("finished", if held { "yes" } else { "no" }),
            };
            let guess = vote.and_then(|vote| poll.choices.get(vote.guess));
            Row {
                name: cell(&participant.nickname),
                state: state.into(),
                held,
                ..row("lesson", guess.map_or("", |guess| guess))
            }
        });
        spread.chain(members).collect()
    }
}

/// Puts text on one line, with an apostrophe before what a spreadsheet would take as a formula.
fn cell(text: &str) -> String {
    let text = tidy(text, usize::MAX);
    format!("{}{text}", if text.starts_with(['=', '+', '-', '@']) { "'" } else { "" })
}
