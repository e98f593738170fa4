use derby_protocol::event::Progress;
use derby_protocol::wire::Reply;
use derby_protocol::{Event, EventKind, Record};
use serde_json::json;

fn sample() -> impl Iterator<Item = Event> {
    include_str!("../../../tests/formats/events-v1.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

fn fold(events: impl IntoIterator<Item = Event>) -> Record {
    events.into_iter().collect()
}

#[test]
fn version_1_events_read_whole() {
    let lines = include_str!("../../../tests/formats/events-v1.jsonl").lines();
    assert!(sample().map(|event| event.to_json()).eq(lines));
    let record = fold(sample());
    let Some(EventKind::Finished(finished)) = &record.closing else { panic!("{:?}", record.closing) };
    assert_eq!((record.losses.len(), record.evaluations.len(), record.samples), (6, 3, 80));
    assert!(finished.target_seconds.is_some());
    assert_eq!(record.time_to_target(), finished.target_seconds);
    assert_eq!(record.seconds(), finished.train_seconds + finished.eval_seconds);
}

#[test]
fn repeated_events_and_those_after_the_end_change_nothing() {
    let doubled = sample().flat_map(|event| [event.clone(), event]).chain([Event::new(99, EventKind::failed("late"))]);
    assert_eq!(fold(doubled), fold(sample()));
}

#[test]
fn unknown_types_and_fields_are_ignored() {
    let event = |json| serde_json::from_str::<Event>(json).unwrap();
    assert_eq!(event(r#"{"seq": 3, "type": "telemetry", "watts": 9}"#), Event::new(3, EventKind::Unknown));
    assert_eq!(event(r#"{"seq": 0, "type": "failed", "message": "x", "lane": "a"}"#).kind, EventKind::failed("x"));
    assert_eq!(serde_json::from_str::<Reply>(r#"{"type": "load", "queue": 2}"#).unwrap(), Reply::Unknown);
}

#[test]
fn lanes_agree_by_their_first_five_losses() {
    let run = |losses: &[f32]| {
        let mut progress = Progress::default();
        progress.losses = losses.to_vec();
        fold([Event::new(0, EventKind::Progress(progress))])
    };
    let agree = |losses: &[f32]| run(&[2.0, 0.5, 0.5, 0.5, 0.5, 0.5]).losses_agree(&run(losses));
    assert_eq!(agree(&[2.0019, 0.519, 0.481, 0.5, 0.5, 9.0]), Some(true));
    assert_eq!(agree(&[2.0021]), Some(false));
    assert_eq!(agree(&[2.0, 0.5, 0.5, 0.5, 0.521]), Some(false));
    assert_eq!(agree(&[2.0, 0.5]), None);
    assert_eq!(agree(&[]), None);
}

#[test]
fn a_room_tells_a_lane_that_moved_from_one_that_slept() {
    let caveat = |event| {
        let mut lane = derby_protocol::room::Standing::new("cpu");
        lane.apply(&serde_json::from_value(event).unwrap());
        (lane.slept, lane.caveat())
    };
    assert_eq!(caveat(json!({"type": "restored"})), (false, None));
    assert_eq!(caveat(json!({"type": "restored", "slept": true})), (true, Some("slept")));
    assert_eq!(caveat(json!({"type": "restored", "moved": "It moved."})), (true, Some("moved")));
}
