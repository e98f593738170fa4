//! The page's files, inside the binary.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::GzDecoder;

/// Names and contents. A compressible file is here only as `NAME.br` and `NAME.gz`.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));

pub(crate) const INDEX: &str = "index.html";

pub(crate) fn has_page() -> bool {
    !FILES.is_empty()
}

pub(crate) fn find(name: &str, suffix: &str) -> Option<&'static [u8]> {
    FILES.iter().find(|(file, _)| file.strip_prefix(name) == Some(suffix)).map(|&(_, bytes)| bytes)
}

pub(crate) fn plain(name: &str) -> Option<Cow<'static, [u8]>> {
    find(name, "").map(Cow::Borrowed).or_else(|| {
        let mut plain = Vec::new();
        GzDecoder::new(find(name, ".gz")?).read_to_end(&mut plain).ok()?;
        Some(plain.into())
    })
}

/// Every file, and its compressed twins for a server that can use them.
pub(crate) fn all() -> impl Iterator<Item = (String, Cow<'static, [u8]>)> {
    FILES.iter().flat_map(|&(name, bytes)| {
        let unzipped = name.strip_suffix(".gz").and_then(|name| Some((name.to_owned(), plain(name)?)));
        unzipped.into_iter().chain([(name.to_owned(), bytes.into())])
    })
}
