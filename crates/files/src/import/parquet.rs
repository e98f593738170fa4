//! Parquet, as Hugging Face keeps sets: a row for each image, with a picture's file in one column and its label in another.

use std::io::Read;
use std::panic::{self, AssertUnwindSafe};

use parquet::basic::{Compression, ConvertedType, Type};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescPtr;

use super::bounds::{Bounds, MOST_HELD_BYTES};
use super::class_names::ClassNames;
use super::error::{ImportError, Switch, TooLarge};
use super::label_column::Headings;
use super::labels::TextLabels;
use super::names::split_path;
use super::part::{Batch, Contents, Form, Part};
use super::pictures::Gallery;
use super::spool::Scratch;
use super::unpack::read_whole;

pub(super) fn read(
    name: &str,
    file: &mut dyn Read,
    label_column: Option<&str>,
    bounds: Bounds,
    gallery: &mut Gallery<impl Scratch>,
) -> Result<Contents, ImportError> {
    // Its index is at its end.
    let bytes = read_whole(name, file, MOST_HELD_BYTES)?;
    // The library asserts some of what a damaged file breaks.
    let read = panic::catch_unwind(AssertUnwindSafe(|| {
        let reader = SerializedFileReader::new(bytes::Bytes::from(bytes)).map_err(|error| unreadable(name, error))?;
        File { name, reader: &reader }.read(label_column, bounds, gallery)
    }));
    read.unwrap_or_else(|_| Err(ImportError::unreadable(name, "its pages are not sound")))
}

fn unreadable(name: &str, error: ParquetError) -> ImportError {
    ImportError::unreadable(name, error.to_string().replace(char::is_control, " "))
}

struct File<'a> {
    name: &'a str,
    reader: &'a dyn FileReader,
}

impl File<'_> {
    fn read(
        &self,
        label_column: Option<&str>,
        bounds: Bounds,
        gallery: &mut Gallery<impl Scratch>,
    ) -> Result<Contents, ImportError> {
        let name = self.name;
        let columns = self.reader.metadata().file_metadata().schema_descr().columns();
        let Some(picture) = columns.iter().position(holds_pictures) else {
            return Ok(Contents::Other("it is a parquet file without a column of pictures".into()));
        };
        self.check(bounds)?;
        let label = self.label_column(columns, label_column)?;
        let place = |row: usize| format!("{name}, row {row}");
        let first = gallery.len();
        let mut rows = 0;
        self.each::<ByteArrayType>(picture, |bytes| {
            rows += 1;
            gallery.add_embedded(name, &place(rows), bytes.map(|bytes| bytes.data().to_vec()).unwrap_or_default())
        })?;
        let mut labels = TextLabels::new(bounds.limits.classes);
        let mut labelled = 0;
        let mut push = |text: &[u8]| {
            labelled += 1;
            match labelled > rows {
                true => Err(ImportError::unreadable(name, "it has more labels than pictures")),
                false => labels.push(text, || place(labelled)),
            }
        };
        if let Some(at) = label {
            match columns[at].physical_type() {
                Type::BOOLEAN => self.each::<BoolType>(at, |value| push(&text(value.map(|&flag| u8::from(flag))))),
                Type::INT32 => self.each::<Int32Type>(at, |value| push(&text(value))),
                Type::INT64 => self.each::<Int64Type>(at, |value| push(&text(value))),
                Type::DOUBLE => self.each::<DoubleType>(at, |value| push(&text(value))),
                _ => self.each::<ByteArrayType>(at, |value| push(value.map_or(b"", |text| text.data()))),
            }?;
            if labelled < rows {
                return Err(ImportError::unreadable(name, "it has more pictures than labels"));
            }
        }
        // Shards are called train-00000-of-00002.parquet, or train/0000.parquet.
        let (folder, file) = split_path(name);
        let stem = file.split("-of-").next().unwrap_or(file);
        let number = stem.rsplit(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
        let series = format!("{folder}/{}", stem.replace(|c: char| c.is_ascii_digit(), ""));
        let part = Part {
            pictures: Some(first..gallery.len()),
            batch: number.map(|number| Batch { series, number }),
            ..Part::new(name, Form::Parquet, None, labels.finish("the label column")?)
        };
        let names = label.and_then(|at| self.class_names(columns[at].name()));
        Ok(Contents::Several(names.map(Contents::Names).into_iter().chain([Contents::Data(part)]).collect()))
    }

    /// Refuses by its index a file that is too large, or is packed in a way that is not read.
    fn check(&self, bounds: Bounds) -> Result<(), ImportError> {
        let metadata = self.reader.metadata();
        if metadata.file_metadata().num_rows() > bounds.limits.images as i64 {
            return Err(bounds.too_many(self.name));
        }
        for chunk in metadata.row_groups().iter().flat_map(|group| group.columns()) {
            if chunk.uncompressed_size() > 2 * MOST_HELD_BYTES as i64 {
                return Err(ImportError::at(self.name, TooLarge(2 * MOST_HELD_BYTES)));
            }
            if !matches!(chunk.compression(), Compression::UNCOMPRESSED | Compression::SNAPPY | Compression::GZIP(_)) {
                let codec = chunk.compression().to_string();
                let codec = codec.split('(').next().unwrap_or_default();
                let problem = format!("it is compressed with {codec}, which is not read; save it with Snappy or gzip");
                return Err(ImportError::at(self.name, problem));
            }
        }
        Ok(())
    }

    /// Finds the column of labels, if there is any.
    fn label_column(&self, columns: &[ColumnDescPtr], chosen: Option<&str>) -> Result<Option<usize>, ImportError> {
        let could_be = |column: &ColumnDescPtr| {
            let is_plain = column.path().parts().len() == 1 && column.max_rep_level() == 0 && !holds_pictures(column);
            let types = [Type::BOOLEAN, Type::INT32, Type::INT64, Type::DOUBLE, Type::BYTE_ARRAY];
            is_plain && types.contains(&column.physical_type())
        };
        let candidates: Vec<_> = (0..columns.len()).filter(|&at| could_be(&columns[at])).collect();
        let headings = Headings::new(candidates.iter().map(|&at| columns[at].name().as_bytes()));
        let others: Vec<_> = (0..candidates.len()).filter(|&at| !headings.is_index(at)).collect();
        let declared: Vec<_> =
            others.iter().copied().filter(|&at| self.class_names(columns[candidates[at]].name()).is_some()).collect();
        let found = match (chosen, headings.of_labels(), &declared[..], &others[..]) {
            (.., []) => return Ok(None),
            (Some(chosen), ..) => headings.find(&chosen.trim().to_lowercase()),
            (None, Some(at), ..) | (None, None, &[at], _) | (None, None, _, &[at]) => Some(at),
            _ => None,
        };
        found.map(|at| Some(candidates[at])).ok_or_else(|| {
            let names = headings.names.join(", ").replace(char::is_control, " ");
            let problem = format!("its labels could be in any of {names:.200}; name the label column");
            ImportError::at(self.name, problem).cured_by(Switch::LabelColumn)
        })
    }

    /// Returns the names that Hugging Face has noted for a column's labels.
    fn class_names(&self, column: &str) -> Option<ClassNames> {
        let notes = self.reader.metadata().file_metadata().key_value_metadata()?;
        let json = notes.iter().find(|note| note.key == "huggingface")?.value.as_ref()?;
        let json: serde_json::Value = serde_json::from_str(json).ok()?;
        let names = json["info"]["features"][column]["names"].as_array()?.iter().filter_map(|name| name.as_str());
        Some(ClassNames { is_declared: true, ..ClassNames::new(self.name, names) })
    }

    /// Visits each row's value in a column.
    fn each<T: DataType>(
        &self,
        column: usize,
        mut visit: impl FnMut(Option<&T::T>) -> Result<(), ImportError>,
    ) -> Result<(), ImportError> {
        let unreadable = |error| unreadable(self.name, error);
        let mut values = Vec::new();
        let mut levels = Vec::new();
        for group in 0..self.reader.num_row_groups() {
            let reader = self.reader.get_row_group(group).and_then(|group| group.get_column_reader(column));
            let mut reader = get_typed_column_reader::<T>(reader.map_err(unreadable)?);
            while reader.read_records(1, Some(&mut levels), None, &mut values).map_err(unreadable)?.0 > 0 {
                visit(values.first())?;
                values.clear();
                levels.clear();
            }
        }
        Ok(())
    }
}

/// Tells whether a column has one run of bytes in each row, which is not text.
fn holds_pictures(column: &ColumnDescPtr) -> bool {
    column.physical_type() == Type::BYTE_ARRAY
        && column.max_rep_level() == 0
        && column.logical_type_ref().is_none()
        && column.converted_type() == ConvertedType::NONE
}

fn text(value: Option<impl ToString>) -> Vec<u8> {
    value.map(|value| value.to_string().into_bytes()).unwrap_or_default()
}
