//! Which of a table's columns hold its labels.

use csv::ByteRecord;

use super::labels::one_hot;
use super::pixels::number;

/// These headings mark the label column, in order of preference.
const HEADINGS: [&str; 17] = [
    "label",
    "labels",
    "class",
    "target",
    "digit",
    "category",
    "y",
    "number",
    "fine_label",
    "class_name",
    "classname",
    "class_id",
    "classid",
    "category_id",
    "label_name",
    "breed",
    "species",
];

pub(super) enum LabelColumn {
    One(usize),
    /// Each of these columns stands for a class, which it names.
    OneHot(Vec<(usize, String)>),
}

/// Holds a table's headings. A table without a header has none.
#[derive(Default)]
pub(super) struct Headings {
    written: Vec<String>,
    /// These are in lower case.
    pub names: Vec<String>,
}

impl Headings {
    pub(super) fn new<'a>(cells: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let tidy =
            |cell| String::from_utf8_lossy(cell).trim().trim_start_matches('#').trim().trim_matches('"').to_owned();
        let written: Vec<_> = cells.into_iter().map(tidy).collect();
        Self { names: written.iter().map(|name| name.to_lowercase()).collect(), written }
    }

    pub(super) fn find(&self, wanted: &str) -> Option<usize> {
        self.names.iter().position(|name| name == wanted)
    }

    /// Finds the column that is headed as labels are.
    pub(super) fn of_labels(&self) -> Option<usize> {
        HEADINGS.into_iter().find_map(|heading| self.find(heading))
    }

    /// Finds the one of `count` columns that the user has named.
    pub(super) fn chosen(&self, chosen: &str, count: usize) -> Result<usize, String> {
        let chosen = chosen.trim().to_lowercase();
        let numbered =
            chosen.parse().ok().filter(|number| (1..=count).contains(number)).map(|number: usize| number - 1);
        // Under the headings 0 to 784, "784" means the last column.
        let named = self.find(&chosen);
        named.filter(|at| at + 1 == count).or(numbered).or(named).ok_or_else(|| {
            format!(
                "there is no column {chosen:.40?}; give the label column's heading, or its number from 1 to {count}"
            )
        })
    }

    /// Tells whether a column only numbers the rows.
    pub(super) fn is_index(&self, at: usize) -> bool {
        let is_index =
            |name: &String| ["", "id", "index", "imageid"].contains(&name.as_str()) || name.starts_with("unnamed");
        self.names.get(at).is_some_and(is_index)
    }

    /// Takes these columns for a label each, if `row` has a 1 in one of them and 0 in the others.
    pub(super) fn one_hot(&self, columns: &[usize], row: &ByteRecord) -> Option<LabelColumn> {
        one_hot(columns.iter().map(|&at| row.get(at).and_then(number))).filter(|_| columns.len() > 1)?;
        let class = |(index, &at): (usize, &usize)| {
            let Some(heading) = self.written.get(at) else { return (at, index.to_string()) };
            // As pandas's get_dummies heads them.
            let bare = heading.split_once('_').filter(|(start, _)| HEADINGS.contains(&start.to_lowercase().as_str()));
            (at, bare.map_or(heading.as_str(), |(_, class)| class).to_owned())
        };
        Some(LabelColumn::OneHot(columns.iter().enumerate().map(class).collect()))
    }
}

impl LabelColumn {
    /// Returns a row's label as text.
    pub(super) fn read<'a>(&'a self, row: &'a ByteRecord) -> Result<&'a [u8], String> {
        match self {
            Self::One(at) => Ok(row.get(*at).unwrap_or_default()),
            Self::OneHot(classes) => match one_hot(classes.iter().map(|(at, _)| row.get(*at).and_then(number))) {
                Some(class) => Ok(classes[class].1.as_bytes()),
                None => {
                    Err("it does not have a 1 for just one class; give each image one class, or name the label column"
                        .into())
                }
            },
        }
    }

    /// Names it for a message.
    pub(super) fn name(&self) -> String {
        match self {
            Self::One(at) => format!("column {}", at + 1),
            Self::OneHot(_) => "the heading of its class".into(),
        }
    }
}
