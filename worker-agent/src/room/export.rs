//! The room's results as one table: its participants, every race, and the leaderboard.

use serde::Serialize;

use super::Room;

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
}

impl Room {
    /// With a byte order mark, by which a spreadsheet knows UTF-8.
    pub(crate) fn export(&self) -> String {
        let timed_by = |is_reported| if is_reported { "browser" } else { "agent" };
        let members = self.seats().map(|seat| Row {
            table: "participants".into(),
            name: cell(&seat.nickname),
            hardware: cell(&seat.hardware),
            ..Row::default()
        });
        let races = self.saved.races.iter().zip(1..).flat_map(|(race, number)| {
            race.ranked().into_iter().map(move |lane| Row {
                table: format!("race {number}: {}", race.spec["name"].as_str().unwrap_or("a spec")),
                rank: lane.rank.filter(|_| lane.state == "finished"),
                name: cell(&lane.name),
                lane: cell(&lane.lane),
                hardware: cell(&lane.hardware),
                parameters: None,
                accuracy: lane.accuracy,
                seconds: Some(lane.seconds()),
                images_per_second: lane.images_per_second(),
                timed_by: timed_by(lane.member.is_some()),
                state: if lane.slept { "slept".into() } else { lane.state },
            })
        });
        let board = self.board().into_iter().map(|entry| Row {
            table: "leaderboard".into(),
            rank: entry.rank,
            name: cell(&entry.nickname),
            lane: cell(&entry.lane),
            parameters: Some(entry.parameters),
            accuracy: Some(entry.accuracy),
            seconds: Some(entry.seconds),
            timed_by: timed_by(entry.is_reported),
            ..Row::default()
        });
        let mut writer = csv::WriterBuilder::new();
        // Quotes keep a name in one cell where a spreadsheet splits at semicolons.
        writer.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::NonNumeric);
        let mut writer = writer.from_writer("\u{FEFF}".as_bytes().to_vec());
        members.chain(races).chain(board).for_each(|row| writer.serialize(row).expect("a row is flat"));
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
    }
}

/// With an apostrophe before what a spreadsheet would take as a formula.
fn cell(text: &str) -> String {
    format!("{}{text}", if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" })
}
