use derby_dataset::blob::{Header, SetReader, SetWriter};
use derby_dataset::{Images, Pack};
use derby_graph::Shape;
use derby_spec::{DataSize, Plan, Source, Spec};

const VERSION_1: &[u8] = include_bytes!("../../../tests/formats/set-v1.pack");
const VERSION_2: &[u8] = include_bytes!("../../../tests/formats/set-v2.pack");

/// Reads a blob, and writes it anew.
fn rewritten(blob: &[u8]) -> (Vec<u8>, Source) {
    let mut reader = SetReader::of(blob).unwrap();
    let Header { size, shape, .. } = reader.header();
    let mut bytes = Vec::new();
    let mut writer = SetWriter::new(Header::new(size, shape), &mut bytes).unwrap();
    for part in [reader.train(usize::MAX).unwrap(), reader.test(usize::MAX).unwrap()] {
        writer.labels(&part.labels().collect::<Vec<_>>()).unwrap();
        part.in_memory().unwrap().chunks(shape.size()).for_each(|image| writer.image(image).unwrap());
    }
    let details = reader.details().unwrap();
    let (source, counted) = writer.finish(details.class_names.clone()).unwrap();
    assert_eq!(counted, details);
    (bytes, source)
}

fn plan(source: &Source, train_limit: usize) -> Plan {
    let spec = serde_json::json!({
        "data": {"source": source, "train_limit": train_limit},
        "layers": [{"type": "flatten"}, {"type": "linear", "units": source.classes}],
        "optimizer": {"type": "sgd", "lr": 0.1}, "batch_size": 2, "epochs": 1,
    });
    Plan::among(Spec::read(spec.to_string()).unwrap(), &[]).unwrap()
}

#[test]
fn the_sample_of_each_version_is_read_and_written_byte_for_byte() {
    for sample in [VERSION_1, VERSION_2] {
        assert_eq!(rewritten(sample).0, sample);
    }
    let mut reader = SetReader::of(VERSION_2).unwrap();
    let pixels = (36..54).map(|index| (index * 37 % 256) as u8).collect();
    assert_eq!(reader.test(9).ok(), Images::new(Shape::image(3, 2, 3), pixels, vec![1]));
    assert_eq!(reader.details().unwrap().class_names, ["cat", "Vögel", "<b>dog</b>"]);
    assert!(Pack::read(VERSION_2).is_err());
}

#[test]
fn only_what_version_1_cannot_hold_is_written_in_version_2() {
    let version =
        |train, classes, rows| Header::new(DataSize::new(train, 1, classes), Shape::image(1, rows, 28)).version;
    assert_eq!(
        [version(999_999, 256, 28), version(1_000_000, 2, 28), version(1, 257, 28), version(1, 2, 29)],
        [1, 2, 2, 2]
    );
}

#[test]
fn a_version_1_set_keeps_its_digest_and_any_digest_tells_how_many_samples_are_used() {
    let digest = |blob, used| SetReader::of(blob).unwrap().for_plan(&plan(&rewritten(blob).1, used)).unwrap().digest();
    let as_it_was = Pack::read(VERSION_1).unwrap().for_plan(&plan(&rewritten(VERSION_1).1, 1)).unwrap();
    assert_eq!(digest(VERSION_1, 1), as_it_was.digest());
    assert_ne!(digest(VERSION_2, 1), digest(VERSION_2, 2));
}

#[test]
fn a_blob_that_is_not_the_plans_is_refused() {
    let refusal = |change: fn(&mut Source)| {
        let mut source = rewritten(VERSION_2).1;
        change(&mut source);
        SetReader::of(VERSION_2).unwrap().for_plan(&plan(&source, 9)).unwrap_err().to_string()
    };
    assert!(refusal(|source| source.shape = [3, 3, 2]).contains("its images are 3×2×3, and not 3×3×2"));
    assert!(refusal(|source| source.classes = 2).contains("training sample 0 has label 2, and there are 2 classes"));
    assert!(refusal(|source| source.train = 3).contains("needs 3 training samples, and there are 2"));
    let mut newer = VERSION_2.to_vec();
    newer[8] = 3;
    assert!(SetReader::of(&newer).err().unwrap().to_string().contains("upgrade"));
}

#[test]
fn a_blob_that_is_cut_or_mangled_never_panics() {
    let read = |blob: &[u8]| SetReader::of(blob).and_then(|mut set| set.train(9).and(set.test(9)).and(set.details()));
    for at in 0..VERSION_2.len() {
        assert!(read(&VERSION_2[..at]).is_err());
        let mut mangled = VERSION_2.to_vec();
        mangled[at] = 0xFF;
        assert!(read(&mangled).is_err() || at >= 12);
    }
}
