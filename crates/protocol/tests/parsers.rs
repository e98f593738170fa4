//! Links, and seeded properties of the wire's parsers.

use derby_protocol::race::{RaceFile, standings};
use derby_protocol::wire::Request;
use derby_protocol::{AgentLink, Event, EventKind, LinkError, Record};
use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;

const NOISE: [&str; 14] =
    ["", "\"", "0", "-", "18446744073709551615", "e99", "null", "[", "}", ",", "#", "/", ":", "é"];

fn mangled(text: &str, random: &mut Rng) -> String {
    let mut characters: Vec<_> = text.chars().collect();
    let at = random.usize(..characters.len());
    characters.splice(at..characters.len().min(at + random.usize(..3)), random.choice(NOISE).unwrap().chars());
    characters.into_iter().collect()
}

/// Whatever a mangled line parses to, writing it and reading it back keeps its text. Returns what parsed.
fn survivors<T: Serialize + DeserializeOwned>(lines: &str, rounds: usize) -> Vec<T> {
    let (lines, mut random): (Vec<_>, _) = (lines.lines().collect(), Rng::with_seed(1));
    let parsed: Vec<T> = (0..rounds)
        .filter_map(|_| serde_json::from_str(&mangled(random.choice(&lines).unwrap(), &mut random)).ok())
        .collect();
    assert!(
        (rounds / 20..rounds).contains(&parsed.len()),
        "{} parsed: the test should see both outcomes",
        parsed.len()
    );
    for written in parsed.iter().map(|value| serde_json::to_string(value).unwrap()) {
        assert_eq!(serde_json::to_string(&serde_json::from_str::<T>(&written).expect(&written)).unwrap(), written);
    }
    parsed
}

#[test]
fn mangled_requests_are_refused_or_stable() {
    survivors::<Request>(include_str!("../../../tests/formats/requests-v1.jsonl"), 5000);
}

#[test]
fn mangled_events_are_refused_or_stable_and_fold_in_any_order() {
    let events = survivors::<Event>(include_str!("../../../tests/formats/events-v1.jsonl"), 5000);
    let records: Vec<Record> = events.chunks(20).map(|events| events.iter().cloned().collect()).collect();
    let standings = standings(&records.iter().collect::<Vec<_>>());
    let mut ranked: Vec<_> =
        standings.iter().zip(&records).filter_map(|(lane, record)| Some((lane.rank?, record))).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    assert!(ranked.len() > 1 && ranked.iter().map(|&(rank, _)| rank).eq(1..=ranked.len()));
    assert!(ranked.is_sorted_by(|(_, a), (_, b)| a.seconds() <= b.seconds()));
    assert!(ranked.iter().all(|(_, record)| matches!(record.closing, Some(EventKind::Finished(_)))));
}

#[test]
fn mangled_race_files_are_refused_or_stable() {
    for race in survivors::<RaceFile>(include_str!("../../../tests/formats/race-v1.json"), 300) {
        assert!(RaceFile::new(race.lanes).lanes.iter().all(|lane| lane.rank.is_none_or(|rank| rank <= 2)));
    }
}

#[test]
fn mangled_links_are_refused_or_stable() {
    let (link, mut random) =
        (format!("https://[::1]:8443/derby/#token=abc123&fingerprint={}", "ab".repeat(32)), Rng::with_seed(2));
    let parsed: Vec<AgentLink> = (0..5000).filter_map(|_| mangled(&link, &mut random).parse().ok()).collect();
    assert!((250..4750).contains(&parsed.len()));
    for link in parsed {
        assert_eq!(link.reveal().parse(), Ok(link.clone()));
        assert!(link.socket_url().starts_with("ws") && !link.host().is_empty());
    }
}

#[test]
fn links_are_read_as_people_paste_them() {
    for text in ["https://lab.example/derby#token=abc", " <HTTPS://lab.example/derby/index.html#lanes=a&token=abc>\r\n"]
    {
        let link: AgentLink = text.parse().unwrap();
        assert_eq!(
            (&*link.socket_url(), link.host(), &*link.token),
            ("wss://lab.example/derby/ws", "lab.example", "abc")
        );
        assert!(!format!("{link:?}").contains("abc"));
    }
    let refusal = |text: &str| text.parse::<AgentLink>().unwrap_err();
    assert_eq!(
        ["lab:8728/#token=a", "javascript://x/#token=a", "http:///#token=a"].map(refusal),
        [LinkError::Address; 3]
    );
    assert_eq!(
        [refusal("http://lab/"), refusal("http://lab/#token=a&fingerprint=ab")],
        [LinkError::Token, LinkError::Fingerprint]
    );
}
