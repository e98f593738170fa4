//! What a file's name says about it.

/// Tells whether a name speaks of test data or of training data, if of either. The file's own name outranks its folders'.
pub(super) fn is_test(name: &str) -> Option<bool> {
    let is_test_word = |word: &str| {
        ["test", "t10k", "valid"].iter().any(|start| word.starts_with(start))
            || ["val", "eval", "xtest", "ytest"].contains(&word)
    };
    name.to_lowercase().rsplit('/').find_map(|part| {
        let says_test = part.split(|c: char| !c.is_alphanumeric()).any(is_test_word);
        let says_train = part.contains("train");
        (says_test != says_train).then_some(says_test)
    })
}

/// Tells whether a [`base_name`] has the ending of a data file or of an archive.
pub(super) fn is_named_as_data(base: &str) -> bool {
    [".csv", ".tsv", ".npy", ".npz", ".gz", ".zip", "ubyte", "data_batch", "test_batch", "train.bin", "test.bin"]
        .iter()
        .any(|mark| base.contains(mark))
}

/// Returns a name without its folders, in lower case.
pub(super) fn base_name(name: &str) -> String {
    name.rsplit('/').next().unwrap_or_default().to_lowercase()
}
