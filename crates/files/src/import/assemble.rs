//! Puts the files' images and labels together as a training part and a test part.

use derby_dataset::blob::Header;
use derby_graph::Shape;
use derby_spec::{DataSize, random};

use super::class_names::ClassNames;
use super::error::ImportError;
use super::names::{base_name, is_named_as_data, is_test};
use super::options::ImportOptions;
use super::output::{Outline, Selection};
use super::part::Part;
use super::spool::Extent;

/// A set without a test part gives up one image in this many, as MNIST does.
const TEST_ONE_IN: usize = 7;
const SPLIT_SEED: u32 = 0;

/// Holds images with their labels.
struct Set {
    /// This names its file, or its two files.
    name: String,
    is_test: Option<bool>,
    batch: Option<u32>,
    shape: Shape,
    extents: Vec<Extent>,
    labels: Vec<u32>,
    /// This is the highest label, and where it first stands.
    highest: (u32, String),
}

/// Makes one set of `parts`. `skipped` names the files that held no data, each with the reason.
pub(super) fn assemble(
    parts: Vec<Part>,
    lists: Vec<ClassNames>,
    skipped: &[(String, String)],
    options: &ImportOptions,
) -> Result<Outline, ImportError> {
    let left_out = skipped.iter().map(|(name, why)| format!("{name} was left out: {why}."));
    let with_left_out = |error: ImportError| {
        ImportError(
            left_out.clone().take(5).fold(error.0, |all, note| format!("{}. {note}", all.trim_end_matches('.'))),
        )
    };
    let mut sets = pair(parts)
        .and_then(|pairs| pairs.into_iter().map(|pair| set(pair, options)).collect::<Result<Vec<_>, _>>())
        .map(join_batches)
        .map_err(with_left_out)?;
    let shape = common_shape(&sets)?;
    sets.sort_by_key(|set| {
        (set.is_test.map_or(1, |is_test| 2 * u8::from(is_test)), std::cmp::Reverse(set.labels.len()))
    });
    let names = sets.iter().map(|set| set.name.as_str()).collect::<Vec<_>>().join("; ");
    let (highest, highest_label) =
        sets.iter().map(|set| set.highest.clone()).rev().max_by_key(|(label, _)| *label).unwrap_or_default();
    let mut notes = Vec::new();
    let parts = match (sets.pop(), sets.pop(), sets.is_empty()) {
        (None, ..) => {
            return Err(match skipped {
                [(name, why)] => ImportError::at(name, format!("{why}; give a set's IDX, CSV, NumPy or CIFAR files")),
                _ => with_left_out(ImportError(
                    "there are no images; give a set's IDX, CSV, NumPy or CIFAR files, or a folder or archive of them"
                        .into(),
                )),
            });
        }
        (Some(only), None, _) => {
            if let Some((name, why)) = skipped.iter().find(|(name, _)| is_other_part(name, &only)) {
                return Err(ImportError::at(name, format!("{why}; fetch it again, or leave it out")));
            }
            notes.push(format!(
                "{} has no test part, so one image in {TEST_ONE_IN} was split off, shuffled with seed {SPLIT_SEED}.",
                only.name
            ));
            split(&only)?
        }
        (Some(test), Some(train), true)
            if train.is_test != test.is_test || train.is_test.is_none() && train.labels.len() > test.labels.len() =>
        {
            notes.extend([format!("Training images: {}.", train.name), format!("Test images: {}.", test.name)]);
            [train, test].map(whole)
        }
        _ => {
            return Err(ImportError::at(
                &names,
                "these are not one training part and one test part; give at most two, with `train` and `test` in their names",
            ));
        }
    };
    let class_names = choose_names(lists, highest as usize + 1, &mut notes);
    let mut class_counts = vec![[0; 2]; class_names.len().max(highest as usize + 1)];
    for (column, part) in parts.iter().enumerate() {
        part.labels.iter().for_each(|&label| class_counts[label as usize][column] += 1);
    }
    if class_counts.iter().filter(|counts| **counts != [0; 2]).count() < 2 {
        return Err(ImportError::at(
            &names,
            format!(
                "every label is {highest}; use two classes or more, or name the label column if it is not the first"
            ),
        ));
    }
    if class_counts[0] == [0; 2] {
        notes.push("No image has label 0. If the labels count from 1, use the switch for that.".into());
    }
    notes.extend(left_out);
    let size = DataSize::new(parts[0].labels.len(), parts[1].labels.len(), class_counts.len());
    let header = Header::new(size, shape);
    Ok(Outline { header, parts, transpose: options.transpose, class_counts, class_names, highest_label, notes })
}

/// Makes one set of CIFAR-10's training batches, in the order of their numbers, whatever order an archive has.
fn join_batches(sets: Vec<Set>) -> Vec<Set> {
    let (mut batches, mut sets): (Vec<_>, Vec<_>) = sets.into_iter().partition(|set| set.batch.is_some());
    batches.sort_by_key(|set| set.batch);
    sets.extend(batches.into_iter().reduce(|mut all, next| {
        all.name = format!("{}, {}", all.name, next.name.rsplit('/').next().unwrap_or_default());
        all.extents.extend(next.extents);
        all.labels.extend(next.labels);
        if next.highest.0 > all.highest.0 {
            all.highest = next.highest;
        }
        all
    }));
    sets
}

fn common_shape(sets: &[Set]) -> Result<Shape, ImportError> {
    match sets.array_windows().find(|[first, second]| first.shape != second.shape) {
        None => Ok(sets.first().map_or(Shape::flat(0), |set| set.shape)),
        Some([first, second]) => Err(ImportError::at(
            &first.name,
            format!(
                "its images are {}, and those of {} are {}; give one set, whose images have one shape",
                first.shape, second.name, second.shape
            ),
        )),
    }
}

/// Returns the names of the first list that has one for each class. A part of CIFAR may lack its last classes.
fn choose_names(lists: Vec<ClassNames>, classes: usize, notes: &mut Vec<String>) -> Vec<String> {
    let fits = |list: &ClassNames| {
        list.names.len() == classes
            || list.is_cifars() && list.names.len() > classes && [10, 100].contains(&list.names.len())
    };
    if let Some(list) = lists.iter().find(|list| fits(list)) {
        notes.push(format!("Class names: {}.", list.file));
        return list.names.clone();
    }
    notes.extend(lists.iter().map(|ClassNames { file, names }| {
        format!("{file} was left out: it has {} names for {classes} classes; give it just one for each.", names.len())
    }));
    Vec::new()
}

/// Tells whether a file that could not be read is named like the part that `set` lacks. A split would hide the damage.
fn is_other_part(name: &str, set: &Set) -> bool {
    let base = base_name(name);
    is_named_as_data(&base) && is_test(&base) == Some(set.is_test != Some(true))
}

/// Pairs each file of images with its file of labels, or with none if it has its own. Counts decide, and names break a tie.
fn pair(parts: Vec<Part>) -> Result<Vec<(Part, Option<Part>)>, ImportError> {
    let (images, mut labels): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.images.is_some());
    let mut pairs = Vec::new();
    let mut unlabelled = Vec::new();
    for part in images {
        let mut fitting: Vec<_> =
            (0..labels.len()).filter(|&at| part.labels.is_none() && labels[at].count() == part.count()).collect();
        fitting.retain(|&at| {
            is_test(&labels[at].name).zip(is_test(&part.name)).is_none_or(|(theirs, ours)| theirs == ours)
        });
        if fitting.len() > 1 {
            fitting.retain(|&at| is_test(&labels[at].name) == is_test(&part.name));
        }
        match fitting[..] {
            [] if part.labels.is_some() => pairs.push((part, None)),
            [] => unlabelled.push(part),
            [at] => pairs.push((part, Some(labels.remove(at)))),
            _ => {
                return Err(ImportError::at(
                    &part.name,
                    "several files of labels fit it; give one set, with `train` and `test` in its files' names",
                ));
            }
        }
    }
    let nearest = |part: &Part| labels.iter().min_by_key(|other| other.count().abs_diff(part.count()));
    match unlabelled.first().map(|part| (part, nearest(part))) {
        Some((part, Some(other))) => Err(ImportError::at(
            &part.name,
            format!(
                "it has {} images, and {} has {} labels; use files that belong together",
                part.count(),
                other.name,
                other.count()
            ),
        )),
        Some((part, None)) => {
            Err(ImportError::at(&part.name, format!("its {} images have no labels; give their file too", part.count())))
        }
        None => labels.first().map_or(Ok(pairs), |part| {
            Err(ImportError::at(&part.name, format!("its {} labels have no images; give their file too", part.count())))
        }),
    }
}

fn set((images, labels): (Part, Option<Part>), options: &ImportOptions) -> Result<Set, ImportError> {
    let name =
        labels.as_ref().map_or_else(|| images.name.clone(), |labels| format!("{} with {}", images.name, labels.name));
    let is_test = images.is_test().or(labels.as_ref().and_then(|labels| is_test(&labels.name)));
    let Part { images: extent, batch, .. } = images;
    let Part { name: file, labels, rows, .. } = labels.unwrap_or(images);
    let place = |at: usize| {
        rows.get(at).map_or_else(|| format!("{file}, label {}", at + 1), |row| format!("{file}, row {row}"))
    };
    let mut labels = labels.unwrap_or_default();
    if options.labels_from_one {
        for (at, label) in labels.iter_mut().enumerate() {
            *label = label.checked_sub(1).ok_or_else(|| {
                ImportError::at(&place(at), "the label is 0, so the labels do not count from 1; turn that switch off")
            })?;
        }
    }
    let highest =
        labels.iter().copied().enumerate().rev().max_by_key(|&(_, label)| label).map(|(at, label)| (label, place(at)));
    let (extent, highest) =
        extent.zip(highest).ok_or_else(|| ImportError::at(&name, "it has no images; fetch it again"))?;
    let shape = extent.layout.arranged_shape(options.transpose);
    Ok(Set { name, is_test, batch, shape, extents: vec![extent], labels, highest })
}

fn whole(set: Set) -> Selection {
    Selection { extents: set.extents, samples: (0..set.labels.len() as u32).collect(), labels: set.labels }
}

/// Splits a test part off.
///
/// Both parts are shuffled, so that the first samples of a set that is sorted by label have every class.
fn split(set: &Set) -> Result<[Selection; 2], ImportError> {
    let count = set.labels.len();
    if count < 2 {
        return Err(ImportError::at(&set.name, "it has one image; give at least two, to train on and to test"));
    }
    let order = random::sample_order(SPLIT_SEED, 0, count);
    let (test, train) = order.split_at((count / TEST_ONE_IN).max(1));
    Ok([train, test].map(|samples| Selection {
        extents: set.extents.clone(),
        samples: samples.into(),
        labels: samples.iter().map(|&sample| set.labels[sample as usize]).collect(),
    }))
}
