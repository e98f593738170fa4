//! Puts the files' images and labels together as a training part and a test part.

use derby_dataset::blob::Header;
use derby_graph::Shape;
use derby_spec::DataSize;

use super::bounds::Bounds;
use super::choice::{choose, names};
use super::class_names::{self, ClassNames};
use super::error::{ImportError, Switch};
use super::label_file;
use super::labels::Labels;
use super::left_out::LeftOut;
use super::names::{Role, counted, is_named_as_labels};
use super::options::ImportOptions;
use super::output::Outline;
use super::pairing::Pairing;
use super::part::{Form, Part};
use super::pictures::{self, Gallery};
use super::selection::{SPLIT_SEED, TEST_ONE_IN, split, whole};
use super::set::Set;
use super::sheet::{self, Sheet};
use super::spool::Scratch;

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
    let is_split = sets.len() == 1;
    let mut sets = sets.into_iter();
    let parts = match (sets.next(), sets.next()) {
        (Some(train), Some(test)) => [train, test].map(whole),
        (only, _) => split(only.expect("there is a set"))?,
    };
    let is_named = !own_names.is_empty();
    let class_names = if is_named { own_names } else { class_names::choose(found.lists, highest + 1, &mut notes) };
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
    if is_named && !is_split {
        class_names::check_untrained(&files, &class_names, &class_counts, &mut notes)?;
    } else if class_counts[0] == [0; 2] && class_names.is_empty() {
        notes.push("No image has label 0. If the labels count from 1, use the switch for that.".into());
    }
    notes.extend(class_names::note_on_twins(&class_names).filter(|_| is_named));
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
