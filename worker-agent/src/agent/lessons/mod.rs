//! The lessons: those that are built in, and a teacher's own from a folder.

mod figures;
mod file;
mod pictures;
mod prose;
mod svg;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use derby_protocol::catalogue::Catalogue;

use self::figures::Figures;
use self::pictures::Pictures;
use crate::host::error::BadInput;

const MOST_FILES: usize = 100;
const MOST_BYTES: u64 = 64_000;
/// The most warnings about one lesson.
const MOST_WARNINGS: usize = 5;

macro_rules! built_in {
    ($($id:literal),*) => {
        [$(($id, include_str!(concat!("../../../../assets/lessons/", $id, ".md")))),*]
    };
}

const BUILT_IN: [(&str, &str); 8] = built_in![
    "1-first-network",
    "2-learning-rate",
    "3-convolution",
    "4-overfitting",
    "5-when-a-gpu-wins",
    "6-many-devices",
    "7-augmentation",
    "8-residuals"
];

/// The lessons that a page is offered, and their pictures.
#[derive(Default)]
pub(crate) struct Lessons {
    pub catalogue: Catalogue,
    pub pictures: Pictures,
}

impl Lessons {
    /// Reads the built-in lessons and those in `folder`. A file that cannot be used is one of the catalogue's `problems`.
    pub(crate) fn read(folder: Option<&Path>) -> Self {
        let mut lessons = Self::default();
        for (id, text) in BUILT_IN {
            lessons.add(id, id, Ok(text.into()), None);
        }
        let files = folder.map_or(Ok(Vec::new()), list).unwrap_or_else(|problem| {
            lessons.catalogue.problems.push(problem);
            Vec::new()
        });
        for (index, (id, path)) in files.iter().enumerate() {
            let text = match files[..index].iter().any(|(earlier, _)| earlier == id) {
                true => Err(format!("another file has the same ID, {id}; rename one")),
                false => read_text(path),
            };
            lessons.add(id, &path.file_name().unwrap_or_default().to_string_lossy(), text, folder);
        }
        lessons
    }

    /// Returns the lessons, or else their first problem. It is for a command's start, when its user is there to mend a
    /// file.
    pub(crate) fn checked(folder: Option<&Path>) -> Result<Self, BadInput> {
        let lessons = Self::read(folder);
        match lessons.catalogue.problems.first() {
            Some(problem) => Err(BadInput(format!("--lessons {:?}: {problem}", folder.unwrap_or(Path::new(""))))),
            None => Ok(lessons),
        }
    }

    /// Adds a lesson, or replaces the one with its ID. Its problems are shown on the page, so they name no folder.
    fn add(&mut self, id: &str, file_name: &str, text: Result<String, String>, folder: Option<&Path>) {
        let Self { catalogue, pictures } = self;
        let mut figures = Figures::new(folder, pictures);
        let lesson = match text.and_then(|text| file::parse(id, &text, &mut figures)) {
            Ok(lesson) => lesson,
            Err(problem) => return catalogue.problems.push(format!("{file_name}: {problem}")),
        };
        let problems = figures.problems.iter().take(MOST_WARNINGS);
        catalogue.warnings.extend(problems.map(|problem| format!("{file_name} is shown without {problem}")));
        match catalogue.lessons.iter_mut().find(|known| known.id == lesson.id) {
            Some(known) => *known = lesson,
            None => catalogue.lessons.push(lesson),
        }
    }
}

/// Returns the ID and the path of each lesson in a folder, in their order.
fn list(folder: &Path) -> Result<Vec<(String, PathBuf)>, String> {
    let entries = fs::read_dir(folder)
        .map_err(|error| format!("the folder cannot be read: {error}; name a folder of .md files"))?;
    let paths = entries.flatten().map(|entry| entry.path());
    let named = paths.filter_map(|path| Some((id_of(&path.file_name()?.to_string_lossy())?, path)));
    let mut files: Vec<_> = named.filter(|(_, path)| path.is_file()).take(MOST_FILES + 1).collect();
    if !(1..=MOST_FILES).contains(&files.len()) {
        return Err(format!("put 1 to {MOST_FILES} lessons in the folder, each a .md file"));
    }
    files
        .sort_by_cached_key(|(id, _)| (id.split('-').next().and_then(|number| number.parse::<u64>().ok()), id.clone()));
    Ok(files)
}

/// Returns the ID for a file's name, or `None` for what is no lesson, such as a README or the files that macOS and
/// editors hide beside one.
fn id_of(name: &str) -> Option<String> {
    let name = name.to_lowercase();
    let stem = [".md", ".markdown", ".md.txt"].into_iter().find_map(|ending| name.strip_suffix(ending))?;
    let words: Vec<_> = stem.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    (!stem.starts_with(['.', '~']) && stem != "readme" && !words.is_empty()).then(|| words.join("-"))
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(format!("it is over the limit of {} KB; shorten it", MOST_BYTES / 1000));
    }
    derby_spec::refuse_lfs_pointer(&bytes)?;
    // Older Windows editors save as code page 1252.
    let text = derby_spec::decode_text(&bytes).unwrap_or_else(|| encoding_rs::WINDOWS_1252.decode(&bytes).0.into());
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
