use derby_dataset::{BUILT_IN, Dataset, PIXELS, Samples};
use derby_spec::{Plan, presets};

const IMAGES: &[u8] = include_bytes!("../../../assets/mnist/t10k-images-idx3-ubyte.gz");
const LABELS: &[u8] = include_bytes!("../../../assets/mnist/t10k-labels-idx1-ubyte.gz");

fn idx(header: &[u32], body: &[u8]) -> Vec<u8> {
    header.iter().flat_map(|word| word.to_be_bytes()).chain(body.iter().copied()).collect()
}

fn plan(samples: usize) -> Plan {
    Plan::among(presets::DEFAULT.spec().with_limits(samples.try_into().ok(), samples.try_into().ok()), BUILT_IN)
        .unwrap()
}

#[test]
fn reads_real_mnist() {
    let samples = Samples::from_idx(IMAGES, LABELS, usize::MAX).unwrap();
    assert_eq!((samples.len(), &samples.labels()[..5]), (10_000, &[7, 2, 1, 0, 4][..]));
    assert_eq!(samples.images()[0].iter().map(|&byte| u32::from(byte)).sum::<u32>(), 18_454);
}

#[test]
fn pieces_give_the_same_samples_and_digest_as_the_files() {
    let whole = Samples::from_idx(IMAGES, LABELS, 300).unwrap();
    let joined = Samples::from_pieces([whole.piece(0..200), whole.piece(200..300)]).unwrap();
    assert_eq!(joined, whole);
    let digest =
        |samples: &Samples, used| Dataset::for_plan(&plan(used), samples.clone(), samples.clone()).unwrap().digest();
    assert_eq!(digest(&joined, 250), digest(&Samples::from_idx(IMAGES, LABELS, 250).unwrap(), 250));
    assert_ne!(digest(&joined, 250), digest(&joined, 251));
}

#[test]
fn bad_files_name_the_cause() {
    let (image, label) = (idx(&[0x803, 1, 28, 28], &[0; PIXELS]), idx(&[0x801, 1], &[3]));
    assert_eq!(Samples::from_idx(&image, &label, 9).unwrap().labels(), [3]);
    let mut wrong_checksum = LABELS.to_vec();
    wrong_checksum[LABELS.len() - 6] ^= 1;
    let cases: [(&[u8], &[u8], &str); 7] = [
        (b"<!DOCTYPE html>", &label, "the images are not in IDX format"),
        (&label, &image, "the labels are not in IDX format"),
        (&idx(&[0x803, 1, 32, 32], &[]), &label, "the images are 32×32"),
        (IMAGES, &label, "there are 10000 images and 1 labels"),
        (&IMAGES[..5000], LABELS, "the images are damaged or cut short"),
        (IMAGES, &wrong_checksum, "the labels are damaged"),
        (&idx(&[0x803, u32::MAX, 28, 28], &[]), &idx(&[0x801, u32::MAX], &[1]), "cut short (1 of 4294967295)"),
    ];
    for (images, labels, expected) in cases {
        let message = Samples::from_idx(images, labels, usize::MAX).unwrap_err().to_string();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

#[test]
fn samples_must_fit_the_plan() {
    let mut samples = Samples::default();
    samples.push(&[0; PIXELS], 10);
    let refusal = |needed| Dataset::for_plan(&plan(needed), samples.clone(), samples.clone()).unwrap_err().to_string();
    assert_eq!(refusal(1), "training sample 0 has label 10; use labels from 0 to 9");
    assert!(refusal(2).contains("needs 2 training samples, and there are 1"));
}

#[test]
fn a_mangled_piece_is_refused_or_reads_as_it_was() {
    let samples = Samples::from_idx(IMAGES, LABELS, 5).unwrap();
    let (piece, mut random) = (samples.piece(0..5), fastrand::Rng::with_seed(1));
    for _ in 0..2000 {
        let mut mangled = piece.clone();
        match random.usize(..piece.len()) {
            at if random.bool() => mangled.truncate(at),
            at => mangled[at] ^= 1 << random.u8(..8),
        }
        assert!(Samples::from_pieces([mangled]).ok().is_none_or(|read| read == samples));
    }
}

#[test]
fn a_mangled_header_never_gives_more_than_is_there() {
    let (mut random, mut read) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..2000 {
        let mut word =
            |usual: u32| if random.u8(..8) == 0 { random.choice([0, 1, 3, 28, u32::MAX]).unwrap() } else { usual };
        let (images, labels) =
            (idx(&[0x803, 2, 28, 28].map(&mut word), &[7; 2 * PIXELS]), idx(&[0x801, 2].map(&mut word), &[1, 2]));
        if let Ok(samples) = Samples::from_idx(&images, &labels, usize::MAX) {
            read += 1;
            assert!(samples.len() <= 2 && samples.images().len() == samples.len());
        }
    }
    assert!((200..1800).contains(&read));
}
