//! A table that lists pictures by their files' names, with a label or a part for each.

use csv::ByteRecord;

use super::catalogue::{Catalogue, hashes};
use crate::import::error::{ImportError, Switch};
use crate::import::label_column::{Headings, LabelColumn};
use crate::import::labels::{Labels, TextLabels};
use crate::import::names::{Role, base_name, is_named_as_picture, split_path};
use crate::import::pixels::number;
use crate::import::rows::{Rows, place};

/// A table that names no picture in so many rows lists none.
const TOP_ROWS: usize = 100;

/// These headings mark a column that gives each picture's part.
const PART_HEADINGS: [&str; 8] = ["split", "set", "subset", "data set", "usage", "partition", "is_valid", "is_test"];

/// Finds pictures by name.
pub(super) struct Finder<'a> {
    pub catalogue: &'a Catalogue,
    /// The pictures, as [`Catalogue::sorted`] gives them.
    pub order: &'a [u32],
    /// Each folder's role, and its class if it is in one.
    pub folders: &'a [(Option<Role>, Option<u32>)],
}

#[derive(Default)]
pub(super) struct Listing {
    pub pictures: Vec<u32>,
    /// The table's own word on each picture's part.
    pub roles: Vec<Option<Role>>,
    pub labels: Option<Labels>,
    /// The heading of the label column, if it has one.
    pub heading: Option<String>,
    /// This asks for the label column, if several could be it.
    pub question: Option<ImportError>,
    /// This counts the rows whose picture is not there, and has the message for the first.
    pub missing: (usize, Option<ImportError>),
}

/// Says where to look for labels.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub chosen: Option<&'a str>,
    /// The heading under which another table has had them.
    pub heading: Option<&'a str>,
    pub most_classes: usize,
}

impl Finder<'_> {
    /// Returns the picture that a cell of `table` names. Of several with its name, the path and the part decide.
    fn find(&self, cell: &[u8], table: &str) -> Result<u32, &'static str> {
        let path = String::from_utf8_lossy(cell).trim().replace('\\', "/");
        let (folders, file) = split_path(&path);
        let (name, ending) = hashes(file);
        let entry = |at: &u32| &self.catalogue.entries[*at as usize];
        let later = &self.order[self.order.partition_point(|at| entry(at).name < name)..];
        let named = &later[..later.partition_point(|at| entry(at).name == name)];
        if let [only] = named {
            return Ok(*only);
        }
        let role = Role::of_path(&base_name(table));
        let rank = |at: &u32| {
            let own = &self.catalogue.folders[entry(at).folder as usize].path;
            let own_role = self.folders[entry(at).folder as usize].0;
            (
                own.rsplit('/').zip(folders.rsplit('/')).take_while(|(ours, theirs)| ours == theirs).count(),
                own.split('/').zip(table.split('/')).take_while(|(ours, theirs)| ours == theirs).count(),
                own_role == role,
                // Kaggle's labels.csv is for the training pictures, and its val.csv for some of them.
                own_role == Some(Role::Train) && role != Some(Role::Test),
                entry(at).ending == ending,
            )
        };
        let best = named.iter().map(rank).max();
        match named.iter().filter(|at| Some(rank(at)) == best).collect::<Vec<_>>()[..] {
            [] => Err("is not among the files; give it too, or take the row out"),
            [only] => Ok(*only),
            _ => Err("is the name of several pictures; write its folder before it"),
        }
    }

    /// Reads a table, unless it lists no pictures.
    pub(super) fn read(&self, name: &str, mut rows: Rows, wanted: Wanted) -> Result<Option<Listing>, ImportError> {
        let mut row = ByteRecord::new();
        let mut headings = Headings::default();
        let mut top = 0..TOP_ROWS;
        let (mut line, file) = loop {
            let (Some(line), Some(_)) = (rows.next(&mut row)?, top.next()) else { return Ok(None) };
            // A label may be a number that is a picture's name too.
            let could_be = (0..row.len()).filter(|&at| Some(at) != headings.of_labels());
            match could_be
                .clone()
                .find(|&at| has_ending(&row[at]))
                .or_else(|| could_be.clone().find(|&at| self.find(&row[at], name).is_ok()))
            {
                Some(file) => break (line, file),
                None if headings.of_labels().is_none() => headings = Headings::new(&row),
                None => {}
            }
        };
        let has_endings = has_ending(&row[file]);
        let part = PART_HEADINGS.into_iter().find_map(|heading| headings.find(heading));
        let own_role = Role::of_path(&base_name(name));
        let mut listing = Listing::default();
        let mut column = None;
        let mut labels = TextLabels::new(wanted.most_classes);
        loop {
            rows.accept();
            let cell = row.get(file).unwrap_or_default();
            match self.find(cell, name) {
                Ok(picture) => {
                    if listing.pictures.is_empty() {
                        let has_class =
                            self.folders[self.catalogue.entries[picture as usize].folder as usize].1.is_some();
                        let count = row.len().max(headings.names.len());
                        let others: Vec<_> =
                            (0..count).filter(|&at| at != file && Some(at) != part && !headings.is_index(at)).collect();
                        column = label_column(&headings, &row, &others, wanted, has_class);
                        listing.question =
                            (column.is_none() && !others.is_empty()).then(|| question(name, &headings, wanted));
                    }
                    if let Some(column) = &column {
                        let label =
                            column.read(&row).map_err(|problem| ImportError::at(&place(name, line), problem))?;
                        labels.push(label, || place(name, line))?;
                    }
                    listing.pictures.push(picture);
                    listing.roles.push(part.and_then(|at| role_in(&headings.names[at], row.get(at)?)).or(own_role));
                }
                // Such a row is the header again, or a remark.
                Err(_) if has_endings && !has_ending(cell) => {}
                Err(problem) => {
                    listing.missing.0 += 1;
                    let cell = String::from_utf8_lossy(cell);
                    listing.missing.1.get_or_insert_with(|| {
                        ImportError::at(&place(name, line), format!("{:?} {problem}", format!("{cell:.200}")))
                    });
                }
            }
            let Some(next) = rows.next(&mut row)? else { break };
            line = next;
        }
        // Numbers in any table can happen to be some pictures' names.
        if listing.pictures.is_empty() || !has_endings && listing.missing.0 > listing.pictures.len() {
            return Ok(None);
        }
        if let Some(column) = column {
            listing.labels = labels.finish(&column.name())?;
            listing.heading = if let LabelColumn::One(at) = column { headings.names.get(at).cloned() } else { None };
        }
        Ok(Some(listing))
    }
}

fn has_ending(cell: &[u8]) -> bool {
    is_named_as_picture(String::from_utf8_lossy(cell).trim())
}

/// Finds the labels among the `others` of a table's columns. Against a folder's class, only a plain case counts.
fn label_column(
    headings: &Headings,
    row: &ByteRecord,
    others: &[usize],
    wanted: Wanted,
    has_class: bool,
) -> Option<LabelColumn> {
    if let Some(chosen) = wanted.chosen {
        return headings.chosen(chosen, row.len().max(headings.names.len())).ok().map(LabelColumn::One);
    }
    let has_header = !headings.names.is_empty();
    let words: Vec<_> =
        others.iter().copied().filter(|&at| row.get(at).is_some_and(|cell| number(cell).is_none())).collect();
    match (wanted.heading.and_then(|heading| headings.find(heading)).or(headings.of_labels()), others, &words[..]) {
        (Some(at), ..) => Some(LabelColumn::One(at)),
        _ if has_class || has_header && wanted.heading.is_some() => None,
        (None, &[at], _) => Some(LabelColumn::One(at)),
        // As in Tiny ImageNet, where a box follows the class.
        (None, _, &[at]) if !has_header => Some(LabelColumn::One(at)),
        _ => headings.one_hot(others, row),
    }
}

fn question(name: &str, headings: &Headings, wanted: Wanted) -> ImportError {
    let problem = match wanted.chosen {
        Some(chosen) => format!("there is no column {chosen:.40?}"),
        None => "several columns could be the label".into(),
    };
    let choices = match headings.names.join(", ").replace(char::is_control, " ") {
        names if names.is_empty() => "by its number from 1".into(),
        names => format!("which is one of {names:.200}"),
    };
    ImportError::at(name, format!("{problem}; name the label column, {choices}")).cured_by(Switch::LabelColumn)
}

/// Reads a cell of the column that gives the parts.
fn role_in(heading: &str, cell: &[u8]) -> Option<Role> {
    let text = String::from_utf8_lossy(cell).trim().to_lowercase();
    match (heading.strip_prefix("is_"), text.as_str()) {
        (Some(role), "true" | "1") => Role::of_word(role),
        (Some(_), _) => Some(Role::Train),
        (None, _) => Role::of_path(&text),
    }
}
