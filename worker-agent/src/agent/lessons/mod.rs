//! The lessons: those that are built in, and a teacher's own from a folder.

mod file;
mod prose;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use derby_protocol::catalogue::{Catalogue, Lesson};

use crate::host::error::BadInput;

const MOST_FILES: usize = 100;
const MOST_BYTES: u64 = 64_000;

macro_rules! built_in {
    ($($id:literal),*) => {
        [$(($id, include_str!(concat!("../../../../assets/lessons/", $id, ".md")))),*]
    };
}

const BUILT_IN: [(&str, &str); 6] = built_in![
    "1-first-network",
    "2-learning-rate",
    "3-convolution",
    "4-overfitting",
    "5-when-a-gpu-wins",
    "6-many-devices"
];

/// Returns the built-in lessons and those in `folder`. A file that cannot be used is one of its `problems`.
pub(crate) fn catalogue(folder: Option<&Path>) -> Catalogue {
    let mut catalogue = Catalogue::default();
    let built_in = BUILT_IN.iter().map(|(id, text)| file::parse(id, text));
    for lesson in built_in.chain(folder.into_iter().flat_map(read_folder)) {
        match lesson {
            Ok(lesson) => match catalogue.lessons.iter_mut().find(|known| known.id == lesson.id) {
                Some(known) => *known = lesson,
                None => catalogue.lessons.push(lesson),
            },
            Err(problem) => catalogue.problems.push(problem),
        }
    }
    catalogue
}

/// Returns the catalogue, or else its first problem. It is for a command's start, when its user is there to mend a
/// file.
pub(crate) fn checked(folder: Option<&Path>) -> Result<Catalogue, BadInput> {
    let catalogue = catalogue(folder);
    match catalogue.problems.first() {
        Some(problem) => Err(BadInput(format!("--lessons {:?}: {problem}", folder.unwrap_or(Path::new(""))))),
        None => Ok(catalogue),
    }
}

/// Reads each lesson in a folder. Its problems are shown on the page, so they name no folder.
fn read_folder(folder: &Path) -> Vec<Result<Lesson, String>> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()),
        Err(error) => return vec![Err(format!("the folder cannot be read: {error}; name a folder of .md files"))],
    };
    let named = entries.filter_map(|path| Some((id_of(&path.file_name()?.to_string_lossy())?, path)));
    let mut files: Vec<_> = named.filter(|(_, path)| path.is_file()).take(MOST_FILES + 1).collect();
    if !(1..=MOST_FILES).contains(&files.len()) {
        return vec![Err(format!("put 1 to {MOST_FILES} lessons in the folder, each a .md file"))];
    }
    files
        .sort_by_cached_key(|(id, _)| (id.split('-').next().and_then(|number| number.parse::<u64>().ok()), id.clone()));
    let lesson = |(index, (id, path)): (usize, &(String, std::path::PathBuf))| {
        let lesson = match files[..index].iter().any(|(earlier, _)| earlier == id) {
            true => Err(format!("another file has the same ID, {id}; rename one")),
            false => read(id, path),
        };
        lesson.map_err(|problem| format!("{}: {problem}", path.file_name().unwrap_or_default().display()))
    };
    files.iter().enumerate().map(lesson).collect()
}

/// Returns the ID for a file's name, or `None` for what is no lesson, such as a README or the files that macOS and
/// editors hide beside one.
fn id_of(name: &str) -> Option<String> {
    let name = name.to_lowercase();
    let stem = [".md", ".markdown", ".md.txt"].into_iter().find_map(|ending| name.strip_suffix(ending))?;
    let words: Vec<_> = stem.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    (!stem.starts_with(['.', '~']) && stem != "readme" && !words.is_empty()).then(|| words.join("-"))
}

fn read(id: &str, path: &Path) -> Result<Lesson, String> {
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
    file::parse(id, &text.replace("\r\n", "\n").replace('\r', "\n"))
}
