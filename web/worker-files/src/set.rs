//! Reads a user's files into a set's blob, and picks some images of each class to show.

use std::error::Error;
use std::io::{Cursor, Read, Seek};

use derby_files::{ImportOptions, Imported, SetImporter, Summary};
use derby_studio::{Preview, Switches, examples_of_set};

pub(crate) fn read(
    switches: Switches,
    files: impl Iterator<Item = (String, impl Read + Seek)>,
) -> Result<(Preview, Vec<u8>), Box<dyn Error>> {
    let mut options = ImportOptions::default();
    (options.transpose, options.labels_from_one) = (switches.transpose, switches.labels_from_one);
    options.label_column = Some(switches.label_column).filter(|column| !column.trim().is_empty());
    options.size = switches.size;
    options.grey = switches.grey;
    options.colour = switches.colour;
    options.skip_damaged = switches.skip_damaged;
    let mut importer = SetImporter::in_memory(options);
    for (name, file) in files {
        importer.add(&name, file)?;
    }
    let Imported { summary, pack, .. } = importer.finish()?;
    let Summary { source, details, highest_label, notes, .. } = summary;
    let classes = examples_of_set(Cursor::new(&pack))?;
    Ok((Preview { source, details, classes, highest_label, notes }, pack))
}
