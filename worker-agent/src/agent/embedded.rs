//! The page's files, inside the binary.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::GzDecoder;

/// The page of this build. Debug and headless builds have no file in it.
pub(crate) static PAGE: Bundle = Bundle(include!(concat!(env!("OUT_DIR"), "/page.rs")));

/// The name of the front page.
pub(crate) const INDEX: &str = "index.html";

/// Files by name. A compressible file is here only as `NAME.br` and `NAME.gz`.
#[derive(Clone, Copy)]
pub(crate) struct Bundle(pub(super) &'static [(&'static str, &'static [u8])]);

impl Bundle {
    pub(crate) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Returns a file's contents. One that is stored only in compressed form is unzipped.
    pub(crate) fn read(self, name: &str) -> Option<Cow<'static, [u8]>> {
        self.stored(name).map(Cow::Borrowed).or_else(|| {
            let mut plain = Vec::new();
            GzDecoder::new(self.stored(&format!("{name}.gz"))?).read_to_end(&mut plain).ok()?;
            Some(plain.into())
        })
    }

    /// Returns every file, and its compressed twins for a server that can use them.
    pub(crate) fn all(self) -> impl Iterator<Item = (String, Cow<'static, [u8]>)> {
        self.0.iter().flat_map(move |&(name, bytes)| {
            let unzipped = name.strip_suffix(".gz").and_then(|name| Some((name.to_owned(), self.read(name)?)));
            unzipped.into_iter().chain([(name.to_owned(), bytes.into())])
        })
    }

    fn stored(self, name: &str) -> Option<&'static [u8]> {
        self.0.iter().find(|(file, _)| *file == name).map(|&(_, bytes)| bytes)
    }
}
