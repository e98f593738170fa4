//! The sparse confusion matrix: its stored sample, and bytes that it must refuse.

use derby_protocol::{ConfusionError, ConfusionMatrix, Event, EventKind};

const SAMPLE: &[u8] = include_bytes!("../../../tests/formats/confusion-v1.bin");

/// Returns the sample with the number at `index`, counted from the version, set to `value`.
fn sample_with(index: usize, value: u32) -> Vec<u8> {
    let mut bytes = SAMPLE.to_vec();
    bytes[8 + 4 * index..][..4].copy_from_slice(&value.to_le_bytes());
    bytes
}

#[test]
fn the_version_1_sample_reads_whole_and_is_written_the_same() {
    let read = ConfusionMatrix::from_bytes(SAMPLE).unwrap();
    assert_eq!(read.classes(), 1000);
    assert_eq!(read.cells().collect::<Vec<_>>(), [[0, 0, 3], [0, 999, 1], [300, 7, 2], [999, 999, 1]]);

    let mut counted = ConfusionMatrix::new(1000);
    for (label, prediction) in [(999, 999), (300, 7), (0, 0), (0, 999), (0, 0), (300, 7), (0, 0)] {
        counted.add(label, prediction);
    }
    assert_eq!(counted.to_bytes(), SAMPLE);
}

#[test]
fn bytes_that_no_matrix_has_are_refused() {
    for (case, bytes, expected) in [
        ("JSON", b"[[1, 0], [0, 1]]".to_vec(), ConfusionError::OtherFormat),
        ("a later version", sample_with(0, 2), ConfusionError::Version(2)),
        ("a class too few", sample_with(1, 999), ConfusionError::Damaged),
        ("more cells than bytes", sample_with(2, u32::MAX), ConfusionError::Damaged),
        ("a count of zero", sample_with(5, 0), ConfusionError::Damaged),
        ("one cell twice", sample_with(7, 0), ConfusionError::Damaged),
        ("cells out of order", sample_with(3, 1), ConfusionError::Damaged),
        ("a byte too many", [SAMPLE, &[0]].concat(), ConfusionError::Damaged),
    ] {
        assert_eq!(ConfusionMatrix::from_bytes(&bytes), Err(expected), "{case}");
    }
    for length in 8..SAMPLE.len() {
        assert_eq!(ConfusionMatrix::from_bytes(&SAMPLE[..length]), Err(ConfusionError::Damaged), "{length} bytes");
    }
}

#[test]
fn an_event_has_the_digest_only_if_there_is_a_blob() {
    let line = r#"{"seq": 4, "type": "evaluated", "confusion": [], "confusion_digest": "ab"}"#;
    let mut event: Event = serde_json::from_str(line).unwrap();
    assert!(event.to_json().contains(r#""confusion":[],"confusion_digest":"ab""#));
    let EventKind::Evaluated(evaluated) = &mut event.kind else { panic!("{event:?}") };
    evaluated.confusion_digest = None;
    assert!(!event.to_json().contains("confusion_digest"));
}
