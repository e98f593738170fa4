//! Makes labelled sets of loose pictures, by their folders and by the tables that list them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::catalogue::{Catalogue, State};
use super::folders::{self, Group};
use super::gallery::Gallery;
use super::listing::{Finder, Listing, Wanted};
use crate::import::bounds::Bounds;
use crate::import::error::{ImportError, Switch};
use crate::import::names::{Role, base_name, counted, is_named_as_labels};
use crate::import::options::ImportOptions;
use crate::import::part::Form;
use crate::import::set::Set;
use crate::import::sheet::{self, Sheet};
use crate::import::spool::Scratch;

/// So many folders of unlabelled pictures are named.
const MOST_NAMED: usize = 10;

/// Holds the sets while they get their pictures.
struct Labelling<'a> {
    finder: Finder<'a>,
    groups: &'a [Group],
    /// Each folder's group.
    group_of: Vec<usize>,
    /// The names of all class folders, in order.
    classes: Vec<String>,
    /// Those of the groups come first.
    sets: Vec<Set>,
    /// If there are tables, this has each picture's set and label as one of them gives it.
    listed: Vec<Option<(u16, u32)>>,
    /// A table has labelled pictures of these groups, so their folders are no classes.
    relabelled: BTreeSet<usize>,
}

/// Returns the sets, of which there is at least one.
pub(in crate::import) fn labelled(
    gallery: &mut Gallery<impl Scratch>,
    sheets: &[Sheet],
    options: &ImportOptions,
    bounds: Bounds,
    notes: &mut Vec<String>,
) -> Result<Vec<Set>, ImportError> {
    let Gallery { scratch, catalogue, .. } = gallery;
    let mut groups = folders::group(&catalogue.folders, notes);
    keep_lone_classes_that_others_have(&mut groups);
    let classes: BTreeSet<_> =
        groups.iter().flat_map(|group| &group.folders).filter_map(|(_, class)| class.clone()).collect();
    let classes = Vec::from_iter(classes);
    let mut group_of = vec![usize::MAX; catalogue.folders.len()];
    let mut folders = vec![(None, None); catalogue.folders.len()];
    for (index, group) in groups.iter().enumerate() {
        for (folder, class) in &group.folders {
            group_of[*folder as usize] = index;
            folders[*folder as usize] =
                (group.role, class.as_ref().map(|class| classes.partition_point(|name| name < class) as u32));
        }
    }
    let order = catalogue.sorted(|folder| group_of[folder as usize] != usize::MAX);
    let of_group = |group: &Group| {
        let has_classes = group.folders.iter().any(|(_, class)| class.is_some());
        Set::by_class(
            folder_name(&group.path),
            group.role,
            Form::Pictures,
            if has_classes { classes.clone() } else { Vec::new() },
        )
    };
    let sets = groups.iter().map(of_group).collect();
    let finder = Finder { catalogue, order: &order, folders: &folders };
    let mut labelling =
        Labelling { finder, groups: &groups, group_of, classes, sets, listed: Vec::new(), relabelled: BTreeSet::new() };
    let mut sheets: Vec<_> = sheets.iter().collect();
    sheets.sort_by_key(|sheet| {
        let role = Role::of_path(&base_name(&sheet.name));
        (role.is_none(), role, !is_named_as_labels(&sheet.name), &sheet.name)
    });
    let mut heading = None;
    let mut question = None;
    let mut is_chosen_found = false;
    for sheet in sheets {
        let wanted = Wanted {
            chosen: options.label_column.as_deref(),
            heading: heading.as_deref(),
            most_classes: bounds.limits.classes,
        };
        let listing = match sheet::is_submission(&sheet.name) {
            true => None,
            false => labelling.finder.read(&sheet.name, sheet.rows(scratch)?, wanted)?,
        };
        let Some(mut listing) = listing else {
            notes.push(format!("{} was left out: it labels none of the pictures.", sheet.name));
            continue;
        };
        is_chosen_found |= listing.labels.is_some();
        heading = heading.or(listing.heading.take());
        question = question.or(listing.question.take());
        labelling.apply(&sheet.name, listing, options, notes)?;
    }
    let sets = labelling.finish(options.labels_from_one, notes)?;
    match question {
        Some(question) if sets.is_empty() || options.label_column.is_some() && !is_chosen_found => Err(question),
        _ if sets.is_empty() => {
            let on_tables = notes.iter().filter(|note| note.contains(" was left out: ")).take(3);
            Err(on_tables.fold(no_labels(catalogue, &groups), |error, note| error.and(note)))
        }
        _ => Ok(sets),
    }
}

/// A part's only folder is a class if another part has it among several. Otherwise it is one like `test/images`.
fn keep_lone_classes_that_others_have(groups: &mut [Group]) {
    let classes = |group: &Group| group.folders.iter().filter_map(|(_, class)| class.clone()).collect::<BTreeSet<_>>();
    let known: BTreeSet<_> = groups.iter().map(classes).filter(|classes| classes.len() > 1).flatten().collect();
    for (_, class) in groups.iter_mut().flat_map(|group| &mut group.folders) {
        class.take_if(|class| !known.contains(class));
    }
}

fn folder_name(path: &str) -> String {
    if path.is_empty() { "the chosen files".into() } else { path.into() }
}

fn no_labels(catalogue: &Catalogue, groups: &[Group]) -> ImportError {
    let count = |group: &&Group| {
        group.folders.iter().map(|(folder, _)| catalogue.folders[*folder as usize].count).sum::<usize>()
    };
    let largest = groups.iter().max_by_key(count).expect("there are pictures");
    let mut problem = format!(
        "there are no labels for its {}; put them in a folder for each of two classes or more, or add a CSV of file names and labels",
        counted(count(&largest), "picture")
    );
    if catalogue.entries.iter().all(|entry| entry.state == State::Damaged) {
        problem += ". Also, none is a whole JPEG, PNG, WebP, BMP or GIF file";
    }
    ImportError::at(&folder_name(&largest.path), problem)
}

impl Labelling<'_> {
    fn folder_of(&self, picture: u32) -> usize {
        self.finder.catalogue.entries[picture as usize].folder as usize
    }

    /// Lets a table give pictures the labels and the parts that their folders do not.
    fn apply(
        &mut self,
        name: &str,
        listing: Listing,
        options: &ImportOptions,
        notes: &mut Vec<String>,
    ) -> Result<(), ImportError> {
        let Listing { pictures, roles, labels, missing, .. } = listing;
        let of_folder = |picture: u32| self.finder.folders[self.folder_of(picture)];
        let has_classes = pictures.iter().all(|&picture| of_folder(picture).1.is_some());
        // The folders have the better names, if the table sorts the pictures as they do.
        let agrees = |values: &[u32]| {
            let pairs: BTreeSet<_> = pictures.iter().map(|&picture| of_folder(picture).1).zip(values).collect();
            let (classes, labels): (BTreeSet<Option<u32>>, BTreeSet<&u32>) = pairs.iter().copied().unzip();
            has_classes && classes.len() == pairs.len() && labels.len() == pairs.len()
        };
        let labels = labels.filter(|labels| options.label_column.is_some() || !agrees(&labels.values));
        let gives_parts =
            pictures.iter().zip(&roles).any(|(&picture, role)| role.is_some() && of_folder(picture).0.is_none());
        if labels.is_none() && !(has_classes && gives_parts) {
            let why = if has_classes {
                "the folders give the classes. To use it instead, name its label column"
            } else {
                "it has no labels"
            };
            notes.push(format!("{name} was left out: {why}."));
            return Ok(());
        }
        match missing {
            (_, None) => {}
            (count, Some(first)) if options.skip_damaged => {
                notes.push(format!("Skipped {}, such as {first}.", counted(count, "row")))
            }
            (count, Some(first)) => {
                let cure = format!("To go on without the {} like it, skip damaged pictures", counted(count, "row"));
                return Err(first.and(&cure).cured_by(Switch::SkipDamaged));
            }
        }
        self.listed.resize(self.finder.catalogue.entries.len(), None);
        let first_own = self.sets.len();
        let mut own_sets = HashMap::new();
        for (at, (&picture, role)) in pictures.iter().zip(roles).enumerate() {
            let folder = self.folder_of(picture);
            let (folders_role, class) = self.finder.folders[folder];
            let role = role.or(folders_role);
            let label = labels.as_ref().map(|labels| labels.values[at]).or(class).unwrap_or_default();
            let set = *own_sets.entry(role).or_insert_with(|| {
                let names = labels.as_ref().map_or(&self.classes, |labels| &labels.names).clone();
                let name = format!("{} with {name}", folder_name(&self.groups[self.group_of[folder]].path));
                self.sets.push(Set::by_class(name, role, Form::Pictures, names));
                (self.sets.len() - 1 - self.groups.len()) as u16
            });
            let (first_set, first_label) = *self.listed[picture as usize].get_or_insert((set, label));
            if first_label != label && self.groups.len() + usize::from(first_set) >= first_own {
                return Err(ImportError::at(
                    name,
                    "it gives a picture two different labels; give each picture one class",
                ));
            }
            self.relabelled.extend(labels.is_some().then_some(self.group_of[folder]));
        }
        Ok(())
    }

    fn finish(mut self, labels_from_one: bool, notes: &mut Vec<String>) -> Result<Vec<Set>, ImportError> {
        let mut unlabelled = BTreeMap::<usize, usize>::new();
        for &picture in self.finder.order {
            let folder = self.folder_of(picture);
            let group = self.group_of[folder];
            let listed = self.listed.get(picture as usize).copied().flatten();
            let by_folder = self.finder.folders[folder].1.filter(|_| !self.relabelled.contains(&group));
            match listed
                .map(|(set, label)| (self.groups.len() + usize::from(set), label))
                .or(by_folder.map(|class| (group, class)))
            {
                Some((set, label)) => {
                    self.sets[set].pictures.push(picture);
                    self.sets[set].labels.values.push(label);
                }
                None => *unlabelled.entry(group).or_default() += 1,
            }
        }
        notes.extend(unlabelled.iter().take(MOST_NAMED).map(|(&group, &count)| {
            format!(
                "Left out for lack of a label: {} in {}.",
                counted(count, "picture"),
                folder_name(&self.groups[group].path)
            )
        }));
        if unlabelled.len() > MOST_NAMED {
            notes.push(format!(
                "Also left out for that: {}.",
                counted(unlabelled.values().skip(MOST_NAMED).sum(), "more picture")
            ));
        }
        self.sets.retain(|set| set.len() > 0);
        for set in &mut self.sets {
            let name = set.name.clone();
            set.settle_numbers(labels_from_one, |_| name.clone())?;
        }
        Ok(self.sets)
    }
}
