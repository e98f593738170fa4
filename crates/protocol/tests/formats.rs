//! One sample of every request, reply and event of version 1, from a conversation with release 1's agent.

use std::collections::BTreeSet;

use derby_protocol::Event;
use derby_protocol::wire::{Reply, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Whether `today` has all that `sample` has. It may have more fields.
fn keeps(today: &Value, sample: &Value) -> bool {
    match (today, sample) {
        (Value::Object(today), Value::Object(sample)) => {
            sample.iter().all(|(name, field)| today.get(name).is_some_and(|kept| keeps(kept, field)))
        }
        (Value::Array(today), Value::Array(sample)) => {
            today.len() == sample.len() && today.iter().zip(sample).all(|(kept, item)| keeps(kept, item))
        }
        (Value::Number(today), Value::Number(sample)) => today.as_f64() == sample.as_f64(),
        _ => today == sample,
    }
}

/// Reads each line and writes it again, which must lose nothing. Returns the lines' types.
fn check<T: Serialize + DeserializeOwned>(lines: &str) -> String {
    let mut types = BTreeSet::new();
    for line in lines.lines() {
        let written = serde_json::to_string(&serde_json::from_str::<T>(line).expect(line)).unwrap();
        let [today, sample]: [Value; 2] = [&written, line].map(|json| serde_json::from_str(json).unwrap());
        assert!(keeps(&today, &sample), "{line}\nbecame\n{written}");
        types.insert(sample["type"].as_str().unwrap().to_owned());
    }
    Vec::from_iter(types).join(" ")
}

#[test]
fn every_request_of_version_1_reads_and_is_written_whole() {
    assert_eq!(
        check::<Request>(include_str!("../../../tests/formats/all-requests-v1.jsonl")),
        "cancel control describe fetch heartbeat hello list measure remove report retire room submit subscribe upload"
    );
}

#[test]
fn every_reply_of_version_1_reads_and_is_written_whole() {
    assert_eq!(
        check::<Reply>(include_str!("../../../tests/formats/all-replies-v1.jsonl")),
        "accepted assign blob control event heartbeat received refused release room room_answer runs status welcome"
    );
}

#[test]
fn every_event_of_version_1_reads_and_is_written_whole() {
    assert_eq!(
        check::<Event>(include_str!("../../../tests/formats/all-events-v1.jsonl")),
        "cancelled diverged evaluated failed finished measured paused progress queued resumed slept started usage"
    );
}
