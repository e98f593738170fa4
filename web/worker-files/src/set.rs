//! Reads a user's files into a set's blob, and picks some images of each class to show.

use std::error::Error;
use std::io::{Read, Seek};

use derby_dataset::blob::SetReader;
use derby_files::{ImportOptions, Imported, SetImporter, Summary};
use derby_studio::{Preview, Sheet, Switches};

const MOST_CLASSES: usize = 256;
const MOST_EXAMPLES: usize = 6;

/// The examples come from the first so many bytes of the test images.
const SEARCHED_BYTES: usize = 64 << 20;

/// Where the examples would have more bytes than this, each class gets fewer.
const SHOWN_BYTES: usize = 4 << 20;

pub(crate) fn read(
    switches: Switches,
    files: impl Iterator<Item = (String, impl Read + Seek)>,
) -> Result<(Preview, Vec<u8>), Box<dyn Error>> {
    let mut options = ImportOptions::default();
    (options.transpose, options.labels_from_one) = (switches.transpose, switches.labels_from_one);
    options.label_column = Some(switches.label_column).filter(|column| !column.trim().is_empty());
    let mut importer = SetImporter::in_memory(options);
    for (name, file) in files {
        importer.add(&name, file)?;
    }
    let Imported { summary, pack, .. } = importer.finish()?;
    let Summary { source, details, class_counts, highest_label, notes, .. } = summary;

    let mut set = SetReader::of(&pack)?;
    let shape = set.header().shape;
    let test = set.test(SEARCHED_BYTES.div_ceil(shape.size()))?;
    let shown = class_counts.len().min(MOST_CLASSES);
    let examples = (SHOWN_BYTES / shown / shape.size()).clamp(1, MOST_EXAMPLES);
    let of_class = |(class, counts): (usize, [usize; 2])| {
        let own: Vec<_> =
            (0..test.len()).filter(|&sample| test.label(sample) as usize == class).take(examples).collect();
        let mut pixels = vec![0; own.len() * shape.size()];
        pixels.chunks_mut(shape.size()).zip(own).for_each(|(image, sample)| test.read(sample, 0, image));
        (counts, Sheet::of_images(shape, &pixels))
    };
    let classes = class_counts.into_iter().take(shown).enumerate().map(of_class).collect();
    Ok((Preview { source, details, classes, highest_label, notes }, pack))
}
