//! The output folder: files named by their contents' hash, each with compressed twins.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// Brotli's best quality takes minutes on a file much larger than this.
const LARGEST_AT_BEST_QUALITY: usize = 2 << 20;

/// The one file that the page names and the binary makes: its list of lessons and recordings.
const CATALOGUE: &str = "catalogue.json";

pub(crate) struct Site {
    folder: PathBuf,
    /// From a file's plain name to its hashed one.
    names: BTreeMap<String, String>,
    written: BTreeSet<PathBuf>,
}

impl Site {
    pub(crate) fn new(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self { folder, names: BTreeMap::new(), written: BTreeSet::new() })
    }

    /// Returns the file's entry for the manifest: its `url`, its `bytes`, and about what `transfer`s.
    pub(crate) fn add(&mut self, name: &str, bytes: &[u8]) -> Result<Value> {
        let (stem, extension) = name.rsplit_once('.').context("a file needs an extension")?;
        let hashed = format!("{stem}-{}.{extension}", hex::encode(&Sha256::digest(bytes)[..6]));
        let transfer = self.write(&hashed, bytes)?;
        self.names.insert(name.to_owned(), hashed.clone());
        Ok(json!({"url": hashed, "bytes": bytes.len(), "transfer": transfer}))
    }

    /// Adds a text file in which `"./NAME"` refers to a file that was added before it.
    pub(crate) fn add_source(&mut self, path: &str) -> Result<Value> {
        self.add(path.rsplit('/').next().unwrap_or(path), self.linked(path)?.as_bytes())
    }

    /// Adds the one file that keeps its name, and removes what earlier builds left.
    pub(crate) fn finish(mut self, index: &str) -> Result<PathBuf> {
        self.write(index, self.linked(index)?.as_bytes())?;
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if !self.written.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(self.folder)
    }

    fn linked(&self, path: &str) -> Result<String> {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
        let named = text.split("\"./").skip(1).filter_map(|rest| rest.split('"').next());
        if let Some(name) = named.filter(|name| *name != CATALOGUE).find(|name| !self.names.contains_key(*name)) {
            bail!(
                "{path} names ./{name}, which is not in the site yet; add that file before it, in the bundler's main.rs"
            );
        }
        Ok(self
            .names
            .iter()
            .fold(text, |text, (name, hashed)| text.replace(&format!("\"./{name}\""), &format!("\"./{hashed}\""))))
    }

    /// Returns the size of the smallest form. An unchanged file is left alone, or the binary that embeds it would be rebuilt.
    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<u64> {
        let plain = self.folder.join(name);
        let (br, gz) = (plain.with_added_extension("br"), plain.with_added_extension("gz"));
        let compressible = !bytes.starts_with(&[0x1F, 0x8B]);
        if !fs::read(&plain).is_ok_and(|known| known == bytes) {
            if compressible {
                fs::write(&br, brotli(name, bytes)?)?;
                fs::write(&gz, gzip(bytes)?)?;
            }
            // Last, since it vouches for the others.
            fs::write(&plain, bytes)?;
        }
        let smallest = fs::metadata(if compressible { &br } else { &plain })?.len();
        self.written.extend([plain, br, gz]);
        Ok(smallest)
    }
}

fn brotli(name: &str, mut bytes: &[u8]) -> io::Result<Vec<u8>> {
    let large = bytes.len() > LARGEST_AT_BEST_QUALITY;
    if large {
        eprintln!("Compressing {name}");
    }
    let settings =
        brotli::enc::BrotliEncoderParams { quality: if large { 9 } else { 11 }, lgwin: 24, ..Default::default() };
    let mut compressed = Vec::new();
    brotli::BrotliCompress(&mut bytes, &mut compressed, &settings)?;
    Ok(compressed)
}

fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes)?;
    encoder.finish()
}
