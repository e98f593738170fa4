//! Puts the files' images and labels together as a training part and a test part.

use derby_dataset::blob::Header;
use derby_graph::Shape;
use derby_spec::{DataSize, random};

use super::bounds::Bounds;
use super::choice::{choose, names};
use super::class_names::ClassNames;
use super::error::{ImportError, Switch};
use super::label_file;
use super::labels::Labels;
use super::left_out::LeftOut;
use super::names::{Role, counted, is_named_as_labels};
use super::options::ImportOptions;
use super::output::{Outline, Selection};
use super::pairing::Pairing;
use super::part::{Form, Part};
use super::pictures::{self, Gallery};
use super::set::Set;
use super::sheet::{self, Sheet};
use super::spool::Scratch;

/// A set without a test part gives up one image in this many, as MNIST does.
const TEST_ONE_IN: usize = 7;
const SPLIT_SEED: u32 = 0;

/// Holds what the readers have found, but for loose pictures.
#[derive(Default)]
pub(super) struct Findings {
    pub parts: Vec<Part>,
    pub lists: Vec<ClassNames>,
    pub sheets: Vec<Sheet>,
    pub left_out: LeftOut,
}

pub(super) fn assemble(
    mut found: Findings,
    gallery: &mut Gallery<impl Scratch>,
    options: &ImportOptions,
    bounds: Bounds,
) -> Result<Outline, ImportError> {
    let mut remarks = Vec::new();
    let sets =
        labelled(&mut found, gallery, options, bounds, &mut remarks).map_err(|error| found.left_out.explain(error))?;
    let mut sets = choose(sets, &mut remarks)?;
    let mut notes = match &sets[..] {
        [] => return Err(found.left_out.no_images()),
        [only] => {
            if only.form != Form::Pictures {
                found.left_out.check_for_part(only.role.is_none_or(|role| role == Role::Train))?;
            }
            let name = &only.name;
            vec![format!(
                "{name} has no test part, so one image in {TEST_ONE_IN} was split off, shuffled with seed {SPLIT_SEED}."
            )]
        }
        [train, test, ..] => vec![format!("Training images: {}.", train.name), format!("Test images: {}.", test.name)],
    };
    notes.extend(sets.iter_mut().flat_map(|set| set.notes.drain(..)));
    let pictures = gallery.settle(&mut sets, options.skip_damaged, &mut notes)?;
    let shape = common_shape(&sets, pictures, options)?;
    let files = names(&sets);
    let own_names = Labels::unify(&mut sets.iter_mut().map(|set| &mut set.labels).collect::<Vec<_>>());
    let highest = sets.iter().flat_map(|set| &set.labels.values).copied().max().unwrap_or_default() as usize;
    let highest_label = match own_names.last() {
        Some(name) => format!("the class {name:?}"),
        None => sets.iter().rev().max_by_key(|set| set.highest.0).map(|set| set.highest.1.clone()).unwrap_or_default(),
    };
    let mut sets = sets.into_iter();
    let parts = match (sets.next(), sets.next()) {
        (Some(train), Some(test)) => [train, test].map(whole),
        (only, _) => split(only.expect("there is a set"))?,
    };
    let is_named = !own_names.is_empty();
    let class_names = if is_named { own_names } else { choose_names(found.lists, highest + 1, &mut notes) };
    let mut class_counts = vec![[0; 2]; class_names.len().max(highest + 1)];
    for (column, part) in parts.iter().enumerate() {
        part.labels.iter().for_each(|&label| class_counts[label as usize][column] += 1);
    }
    if class_counts.iter().filter(|counts| **counts != [0; 2]).count() < 2 {
        let problem = match is_named {
            true => format!("every image is of {highest_label}; use two classes or more"),
            false => format!(
                "every label is {highest}; use two classes or more, or name the label column if it is not the first"
            ),
        };
        return Err(ImportError::at(&files, problem));
    }
    if is_named {
        check_untrained(&files, &class_names, &class_counts, &mut notes)?;
    } else if class_counts[0] == [0; 2] && class_names.is_empty() {
        notes.push("No image has label 0. If the labels count from 1, use the switch for that.".into());
    }
    notes.extend(remarks.into_iter().chain(found.left_out.notes()));
    let size = DataSize::new(parts[0].labels.len(), parts[1].labels.len(), class_counts.len());
    if size.classes > bounds.limits.classes {
        let most = bounds.limits.classes;
        return Err(ImportError::at(&files, format!("there are over {most} classes; use a part of the set")));
    }
    if (size.train + size.test) as u64 * shape.size() as u64 > bounds.set_bytes {
        return Err(bounds.too_many_pixels(&files));
    }
    let header = Header::new(size, shape);
    Ok(Outline { header, parts, transpose: options.transpose, class_counts, class_names, highest_label, notes })
}

/// Gives images their labels. Of loose pictures and other images, the fewer are taken for figures or features, and left out.
fn labelled(
    found: &mut Findings,
    gallery: &mut Gallery<impl Scratch>,
    options: &ImportOptions,
    bounds: Bounds,
    notes: &mut Vec<String>,
) -> Result<Vec<Set>, ImportError> {
    let loose = gallery.loose();
    let others: usize = found.parts.iter().filter(|part| part.has_images()).map(Part::count).sum();
    if loose > others {
        let mut remarks = Vec::new();
        match pictures::labelled(gallery, &found.sheets, options, bounds, &mut remarks) {
            Err(_) if others > 0 && found.parts.iter().any(|part| part.labels.is_some()) => {}
            sets => {
                notes.append(&mut remarks);
                found.parts.iter().for_each(|part| found.left_out.add(&part.name, "the set is the pictures"));
                return sets;
            }
        }
    }
    if let Some(folder) = gallery.first_folder() {
        notes.push(format!(
            "The other files are the set, which leaves out {}, as in {folder}/.",
            counted(loose, "picture")
        ));
    }
    let mut pairing = Pairing::default();
    pairing.add(std::mem::take(&mut found.parts))?;
    let lacking = pairing.lacking();
    let mut labels = Vec::new();
    for sheet in &found.sheets {
        let is_labels = is_named_as_labels(&sheet.name);
        let is_wanted = !lacking.is_empty() && !sheet::is_submission(&sheet.name);
        let chosen = options.label_column.as_deref();
        let read =
            is_wanted.then(|| label_file::read(sheet, &mut gallery.scratch, &lacking, chosen, bounds.limits.classes));
        // A file that is called as labels are must fit, unless it may be the list of the classes.
        let must_fit = is_labels && (!pairing.has_pairs() || Role::of_path(&sheet.name).is_some());
        match read.unwrap_or(Ok(None)) {
            Ok(Some(part)) if must_fit || lacking.contains(&part.count()) => labels.push(part),
            Err(error) if must_fit => return Err(error),
            _ => found.left_out.add(&sheet.name, sheet::NO_DATA),
        }
    }
    pairing.add(labels)?;
    pairing.finish(options.labels_from_one, notes)
}

/// Returns the shape that all images get. `pictures` is that of those in the gallery.
fn common_shape(sets: &[Set], pictures: Option<Shape>, options: &ImportOptions) -> Result<Shape, ImportError> {
    let mut shapes = Vec::new();
    for set in sets {
        let own =
            set.extents.iter().map(|extent| extent.layout.shape).chain(pictures.filter(|_| set.extents.is_empty()));
        for Shape { channels, mut rows, mut columns, .. } in own {
            if options.transpose {
                (rows, columns) = (columns, rows);
            }
            let channels = match (channels, options.grey, options.colour) {
                (1 | 3, _, true) => 3,
                (1 | 3, true, _) => 1,
                (_, false, false) => channels,
                _ => {
                    let problem = format!(
                        "its images have {channels} channels, which are neither grey nor colour; turn that switch off"
                    );
                    return Err(ImportError::at(&set.name, problem));
                }
            };
            shapes.push((
                &set.name,
                Shape::image(channels, options.size.unwrap_or(rows), options.size.unwrap_or(columns)),
            ));
        }
    }
    match shapes.array_windows().find(|[first, second]| first.1 != second.1) {
        None => Ok(shapes[0].1),
        Some([(name, shape), (other, others)]) => {
            let problem = format!(
                "its images are {shape}, and those of {other} are {others}; give one set, whose images have one shape"
            );
            let error = ImportError::at(name, problem);
            Err(if shape.channels == others.channels {
                error.and("Or give a size to scale them to").cured_by(Switch::Size)
            } else {
                error
            })
        }
    }
}

/// Returns the names of the first list that has one for each class.
fn choose_names(lists: Vec<ClassNames>, classes: usize, notes: &mut Vec<String>) -> Vec<String> {
    let fits = |list: &&ClassNames| list.names.len() == classes || list.is_declared && list.names.len() > classes;
    if let Some(list) = lists.iter().find(fits) {
        notes.push(format!("Class names: {}.", list.file));
        return list.names.clone();
    }
    notes.extend(lists.iter().map(|ClassNames { file, names, .. }| {
        format!("{file} was left out: it has {} names for {classes} classes; give it just one for each.", names.len())
    }));
    Vec::new()
}

/// Points out classes that only the test part has, which are mostly another spelling of a name.
fn check_untrained(
    files: &str,
    names: &[String],
    counts: &[[usize; 2]],
    notes: &mut Vec<String>,
) -> Result<(), ImportError> {
    let untrained: Vec<_> =
        names.iter().zip(counts).filter(|(_, [train, _])| *train == 0).map(|(name, _)| name).collect();
    let Some(first) = untrained.first() else { return Ok(()) };
    if counts.iter().all(|counts| counts.contains(&0)) {
        let problem = format!(
            "the training part has none of the test part's classes, such as {first:?}; name them alike in both"
        );
        return Err(ImportError::at(files, problem));
    }
    notes.push(format!("No training image is of {} of the classes, such as {first:?}.", untrained.len()));
    Ok(())
}

fn select(set: &Set, order: &[u32]) -> Selection {
    Selection {
        extents: set.extents.clone(),
        samples: order.iter().map(|&at| set.pictures.get(at as usize).copied().unwrap_or(at)).collect(),
        labels: order.iter().map(|&at| set.labels.values[at as usize]).collect(),
    }
}

/// Takes all of a set. One that came class by class is shuffled, so that its first samples have every class.
fn whole(set: Set) -> Selection {
    match set.is_by_class {
        true => select(&set, &random::sample_order(SPLIT_SEED, 0, set.len())),
        false => select(&set, &Vec::from_iter(0..set.len() as u32)),
    }
}

/// Splits a test part off.
///
/// Both parts are shuffled, so that the first samples of a set that is sorted by label have every class.
fn split(set: Set) -> Result<[Selection; 2], ImportError> {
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
    let mut ranks = vec![0; labels.iter().max().map_or(0, |&highest| highest as usize + 1)];
    labels.iter().for_each(|&label| ranks[label as usize] += 1);
    ranks.iter_mut().fold(0, |before, rank| before + std::mem::replace(rank, before));
    let is_test = |at: &mut u32| {
        let rank = &mut ranks[labels[*at as usize] as usize];
        *rank += 1;
        *rank % TEST_ONE_IN == 0
    };
    let test: Vec<_> = order.extract_if(.., is_test).collect();
    Ok([order, test].map(|order| select(&set, &order)))
}
