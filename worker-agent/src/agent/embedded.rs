//! The page's files, inside the binary.

use std::borrow::Cow;
use std::env;
use std::io::Read;

use flate2::bufread::GzDecoder;

/// The name and contents of each file. A compressible file is here only as `NAME.br` and `NAME.gz`.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));

/// The name of the front page.
pub(crate) const INDEX: &str = "index.html";

/// Says whether this build has the page. Debug and headless builds have none.
pub(crate) fn has_page() -> bool {
    !FILES.is_empty()
}

/// Returns the file that is called `name` followed by `suffix`, as it is stored.
pub(crate) fn find(name: &str, suffix: &str) -> Option<&'static [u8]> {
    FILES.iter().find(|(file, _)| file.strip_prefix(name) == Some(suffix)).map(|&(_, bytes)| bytes)
}

/// Returns a file's contents without compression.
pub(crate) fn plain(name: &str) -> Option<Cow<'static, [u8]>> {
    find(name, "").map(Cow::Borrowed).or_else(|| {
        let mut plain = Vec::new();
        GzDecoder::new(find(name, ".gz")?).read_to_end(&mut plain).ok()?;
        Some(plain.into())
    })
}

/// Returns every file, and its compressed twins for a server that can use them.
pub(crate) fn all() -> impl Iterator<Item = (String, Cow<'static, [u8]>)> {
    FILES.iter().flat_map(|&(name, bytes)| {
        let unzipped = name.strip_suffix(".gz").and_then(|name| Some((name.to_owned(), plain(name)?)));
        unzipped.into_iter().chain([(name.to_owned(), bytes.into())])
    })
}
