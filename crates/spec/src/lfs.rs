//! Recognises the short text that a clone without Git LFS holds in place of a large file.

const START: &[u8] = b"version https://git-lfs.github.com/spec/";

/// This many of a file's first bytes are enough for [`refuse_lfs_pointer`].
pub const LFS_POINTER_START: usize = START.len();

/// Fails, with the cause and the cure, if a file that starts with these bytes is a Git LFS pointer.
pub fn refuse_lfs_pointer(start: &[u8]) -> Result<(), &'static str> {
    match start.starts_with(START) {
        true => Err("it is a Git LFS pointer, and not the file itself; run `git lfs pull`, or download the file again"),
        false => Ok(()),
    }
}
