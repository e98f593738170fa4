//! Reads a user's files into a set's blob, and picks some images of each class to show.

use std::error::Error;
use std::io::{Cursor, Read, Seek};

use derby_files::{ImportOptions, Imported, SetImporter, Summary, Switch};
use derby_studio::{Answer, Cure, Preview, Switches, examples_of_set};

pub(crate) fn import(
    switches: Switches,
    mut files: impl Iterator<Item = (String, impl Read + Seek)>,
) -> Result<(Answer, Vec<u8>), Box<dyn Error>> {
    let mut importer = SetImporter::in_memory(options(switches));
    let Imported { summary, pack, .. } =
        match files.try_for_each(|(name, file)| importer.add(&name, file)).and_then(|()| importer.finish()) {
            Ok(imported) => imported,
            Err(error) => {
                let Some(switch) = error.switch() else { return Err(error.into()) };
                return Ok((Answer::NeedsSwitch(error.to_string(), cure(switch)), Vec::new()));
            }
        };
    let Summary { source, details, highest_label, notes, .. } = summary;
    let classes = examples_of_set(Cursor::new(&pack))?;
    Ok((Answer::Data(Preview { source, details, classes, highest_label, notes }), pack))
}

fn options(switches: Switches) -> ImportOptions {
    let mut options = ImportOptions::default();
    options.transpose = switches.transpose;
    options.labels_from_one = switches.labels_from_one;
    options.label_column = Some(switches.label_column).filter(|column| !column.trim().is_empty());
    options.size = switches.size;
    options.grey = switches.grey;
    options.colour = switches.colour;
    options.skip_damaged = switches.skip_damaged;
    options
}

fn cure(switch: Switch) -> Cure {
    match switch {
        Switch::Size => Cure::Size,
        Switch::SkipDamaged => Cure::SkipDamaged,
        Switch::LabelColumn => Cure::LabelColumn,
    }
}
