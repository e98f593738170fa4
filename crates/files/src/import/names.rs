//! What a file's name says about it.

/// Says what a part of a set is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Role {
    Train,
    Validation,
    Test,
}

const PICTURE_ENDINGS: [&str; 20] = [
    "jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "gif", "heic", "heif", "avif", "tif", "tiff", "jxl", "jp2",
    "ppm", "pgm", "pbm", "dng", "dcm",
];

impl Role {
    /// Reads the role in a path, if it has one. The file's own name outranks its folders'.
    pub(super) fn of_path(name: &str) -> Option<Self> {
        name.to_lowercase().rsplit('/').find_map(|part| {
            let has = |starts: &[&str], whole: &[&str]| {
                words(part).any(|word| whole.contains(&word) || starts.iter().any(|start| word.starts_with(start)))
            };
            match (
                part.contains("train"),
                has(&["test", "t10k"], &["xtest", "ytest"]),
                has(&["valid"], &["val", "eval"]),
            ) {
                (true, false, false) => Some(Self::Train),
                (false, true, _) => Some(Self::Test),
                (false, false, true) => Some(Self::Validation),
                _ => None,
            }
        })
    }

    /// Reads the role in a name that might be a class's. So only whole words count, and `strainer` has none.
    pub(super) fn of_words(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let mut roles = name.split(|c: char| !c.is_alphabetic()).filter_map(Self::of_word);
        let first = roles.next()?;
        roles.all(|role| role == first).then_some(first)
    }

    pub(super) fn of_word(word: &str) -> Option<Self> {
        let bare = ["set", "data", "images"].iter().find_map(|end| word.strip_suffix(end));
        match bare.unwrap_or(word) {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validation" | "eval" | "evaluation" | "dev" => Some(Self::Validation),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric())
}

/// Tells whether a path speaks of data that is held out from training, or of training data, if of either.
pub(super) fn is_test(name: &str) -> Option<bool> {
    Role::of_path(name).map(|role| role != Role::Train)
}

/// Tells whether a [`base_name`] has the ending of a data file or of an archive.
pub(super) fn is_named_as_data(base: &str) -> bool {
    let endings = [".csv", ".tsv", ".npy", ".npz", ".gz", ".tgz", ".zip", ".arff", ".parquet", "ubyte"];
    endings.iter().chain(&["data_batch", "test_batch", "train.bin", "test.bin"]).any(|mark| base.contains(mark))
}

/// Tells whether a file is called as files of labels are.
pub(super) fn is_named_as_labels(name: &str) -> bool {
    let base = base_name(name);
    ["label", "target", "annotation", "truth"].iter().any(|word| base.contains(word))
        || words(&base).any(|word| ["y", "ytrain", "ytest", "trainy", "testy"].contains(&word))
}

/// Tells whether a file's name ends as a picture's does.
pub fn is_named_as_picture(name: &str) -> bool {
    !split_picture_name(name).1.is_empty()
}

/// Splits a name into its stem and a picture's ending, which is empty if it has none.
pub(super) fn split_picture_name(name: &str) -> (&str, &str) {
    let is_known = |ending: &str| PICTURE_ENDINGS.iter().any(|known| known.eq_ignore_ascii_case(ending));
    name.rsplit_once('.').filter(|(_, ending)| is_known(ending)).unwrap_or((name, ""))
}

/// Returns a name without an archive's ending, or `None` if it has none.
pub(super) fn archive_stem(name: &str) -> Option<&str> {
    [".zip", ".tar.gz", ".tgz", ".tar"].iter().find_map(|ending| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some(stem)
    })
}

/// Tells whether a file is a system's or a program's own, which its user never sees.
pub(super) fn is_litter(name: &str) -> bool {
    let base = base_name(name);
    // macOS puts a twin of each file into a zip, Office a lock file beside an open one, and a NAS thumbnails.
    base.starts_with("._")
        || base.starts_with("~$")
        || ["thumbs.db", "desktop.ini", ".ds_store", "icon "].contains(&base.as_str())
        || name.contains("/@eaDir/")
}

/// Splits a path into its folders and its file.
pub(super) fn split_path(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

/// Returns a name without its folders, in lower case.
pub(super) fn base_name(name: &str) -> String {
    split_path(name).1.to_lowercase()
}

/// Makes a user's text fit for a class's name.
pub(super) fn class_name(text: &str) -> String {
    text.replace(char::is_control, " ").trim().chars().take(100).collect()
}

/// Words a count with its noun.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
