//! Which of a set's samples a part takes, and in which order.

use derby_spec::random;

use super::error::ImportError;
use super::output::Selection;
use super::set::Set;

/// A set without a test part gives up one image in this many, as MNIST does.
pub(super) const TEST_ONE_IN: usize = 7;
pub(super) const SPLIT_SEED: u32 = 0;

fn select(set: &Set, order: &[u32]) -> Selection {
    Selection {
        extents: set.extents.clone(),
        samples: order.iter().map(|&at| set.pictures.get(at as usize).copied().unwrap_or(at)).collect(),
        labels: order.iter().map(|&at| set.labels.values[at as usize]).collect(),
    }
}

/// Takes all of a set. One that came class by class is shuffled, so that its first samples have every class.
pub(super) fn whole(set: Set) -> Selection {
    match set.is_by_class {
        true => select(&set, &random::sample_order(SPLIT_SEED, 0, set.len())),
        false => select(&set, &Vec::from_iter(0..set.len() as u32)),
    }
}

/// Splits a test part off.
///
/// Both parts are shuffled, so that the first samples of a set that is sorted by label have every class.
pub(super) fn split(set: Set) -> Result<[Selection; 2], ImportError> {
    let count = set.len();
    if count < 2 {
        return Err(ImportError::at(&set.name, "it has one image; give at least two, to train on and to test"));
    }
    let mut order = random::sample_order(SPLIT_SEED, 0, count);
    if !set.is_by_class || count < TEST_ONE_IN {
        let (test, train) = order.split_at((count / TEST_ONE_IN).max(1));
        return Ok([train, test].map(|order| select(&set, order)));
    }
    // Such sets are often tiny, so each class gives its share: every seventh image, if they were counted class by class.
    let labels = &set.labels.values;
    let mut ranks = vec![0_usize; labels.iter().max().map_or(0, |&highest| highest as usize + 1)];
    labels.iter().for_each(|&label| ranks[label as usize] += 1);
    ranks.iter_mut().fold(0, |before, rank| before + std::mem::replace(rank, before));
    let is_test = |at: &mut u32| {
        let rank = &mut ranks[labels[*at as usize] as usize];
        *rank += 1;
        rank.is_multiple_of(TEST_ONE_IN)
    };
    let test: Vec<_> = order.extract_if(.., is_test).collect();
    Ok([order, test].map(|order| select(&set, &order)))
}
