//! `digit-derby data get`: fetches a well-known set into the library.
//!
//! The code that fetches a URL lives here, where the agent cannot import it.

mod download;
mod published;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use derby_files::{ImportOptions, Summary};
use hyper::Uri;
use indicatif::MultiProgress;
use md5::{Digest, Md5};

use self::download::Unreachable;
use self::published::PublishedSet;
use super::terminal::{self, TransferDisplay};
use crate::host::error::BadInput;
use crate::host::library::Library;
use crate::host::{files, import};

#[derive(Args, Default)]
pub(super) struct GetFlags {
    #[arg(help = format!("One of {}", published::names()))]
    name: String,
    /// Take the set's files from the folder at this URL, or from this folder on the disk
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// Scale the images to N×N [default: 128 for imagenette, and otherwise their own size]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=derby_spec::limits::SIDE as i64))]
    size: Option<u16>,
    /// Fetch it even if a set has its name
    #[arg(long)]
    replace: bool,
}

/// Returns what the set holds, or `None` if the library had it already.
pub(super) fn run(flags: &GetFlags, library: &Library) -> Result<Option<Summary>> {
    let Some(set) = published::find(&flags.name) else {
        let names = published::names();
        bail!(BadInput(match flags.name.eq_ignore_ascii_case("mnist") {
            true => format!("mnist is built in, and needs no download; `data get` fetches {names}"),
            false =>
                format!("`data get` does not know {:?}; choose one of {names}, or `data add` its files", flags.name),
        }));
    };
    get(set, flags, library)
}

fn get(set: &PublishedSet, flags: &GetFlags, library: &Library) -> Result<Option<Summary>> {
    let name = flags.name.to_lowercase();
    let taken = || BadInput(format!("another set is called {name}; remove it, or add --replace"));
    if let Some(known) = library.source(&name)?.filter(|known| !flags.replace && library.has(&known.digest)) {
        if [known.train, known.test, known.classes] != set.counts {
            bail!(taken());
        }
        terminal::note(&format!("The library has {name} already. --replace fetches it again."));
        return Ok(None);
    }
    let mirror = flags.mirror.as_deref().unwrap_or(set.home);
    let downloads = mirror.contains("://").then(|| library.download_folder(set.name)).transpose()?;
    let bring = |&(file, sum): &(&str, &str)| match &downloads {
        Some(folder) => fetch(&url_of(mirror, file)?, folder.join(file), sum),
        None => find_in(Path::new(mirror), file, sum),
    };
    let paths = set.files.iter().map(bring).collect::<Result<Vec<_>>>().map_err(|error| {
        // The folder stays if it holds something to go on from.
        downloads.iter().for_each(|folder| drop(fs::remove_dir(folder)));
        if error.is::<Unreachable>() { anyhow!("{error}. {}", by_hand(set, &name)) } else { error }
    })?;

    let mut options = ImportOptions::default();
    options.size = flags.size.map(Into::into).or(set.size);
    let (mut summary, draft) =
        import::write(import::read(&paths, &options, library, &terminal::import_display())?, library)?;
    if !library.add(&name, &summary.source, &summary.details, draft, flags.replace)? {
        bail!(taken());
    }
    if set.class_names.len() == summary.source.classes {
        summary.details.class_names = set.class_names.iter().map(ToString::to_string).collect();
        library.describe(&name, &summary.source, &summary.details)?;
    }
    downloads.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
    terminal::note(&format!("Added {name}, which is by {}. To use it, give `train` --data {name}.", set.credit));
    Ok(Some(summary))
}

/// A mirror is the files' folder, or else one file's own URL.
fn url_of(mirror: &str, file: &str) -> Result<Uri, BadInput> {
    let folder = mirror.strip_suffix(file).filter(|rest| rest.ends_with('/')).unwrap_or(mirror);
    let url = format!("{}/{file}", folder.trim_end_matches('/')).parse::<Uri>().ok();
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or_else(|| BadInput(format!("{mirror:?} is no mirror; give --mirror an http or https URL, or a folder")))
}

/// Downloads a file to `path`, unless it is there, and checks it.
fn fetch(url: &Uri, path: PathBuf, sum: &str) -> Result<PathBuf> {
    let opened = File::options().read(true).write(true).create(true).truncate(false).open(&path);
    let file = opened.map_err(|error| files::cannot_write(&path, error))?;
    // Several jobs of a cluster may ask for one set at once. Some file systems have no locks.
    let _ = file.lock();
    let length = || file.metadata().map_or(0, |metadata| metadata.len());
    let complete = || {
        terminal::note(&format!("Fetching {url}"));
        let display =
            TransferDisplay::new(&MultiProgress::new(), &path.file_name().unwrap_or_default().to_string_lossy());
        let outcome = download::complete(url, &file, &path, &|transfer| display.show(Some(transfer)));
        display.show(None);
        if outcome.is_err() && length() == 0 {
            fs::remove_file(&path)?;
        }
        outcome.and_then(|()| Ok(md5_of(&file)?))
    };
    let mut found = md5_of(&file)?;
    if found != sum && length() > 0 {
        found = complete()?;
    }
    // What an earlier try had left may have been of another file.
    if found != sum {
        file.set_len(0)?;
        found = complete()?;
    }
    if found != sum {
        let problem = mismatch(&url.to_string(), &file, &found, sum);
        fs::remove_file(&path)?;
        bail!("{problem}. Nothing was kept; try again, or give another --mirror");
    }
    Ok(path)
}

/// Checks a file that the user has brought.
fn find_in(folder: &Path, name: &str, sum: &str) -> Result<PathBuf> {
    let path = if folder.is_file() { folder.with_file_name(name) } else { folder.join(name) };
    let file = File::open(&path).map_err(|error| {
        BadInput(format!("cannot read {path:?}: {error}; give --mirror the folder that has {name}, or its URL"))
    })?;
    let found = md5_of(&file).with_context(|| format!("cannot read {path:?}"))?;
    if found != sum {
        let problem = mismatch(&format!("{path:?}"), &file, &found, sum);
        bail!(BadInput(format!("{problem}. Download it again, or take it as it is with `data add`")));
    }
    Ok(path)
}

fn md5_of(mut file: &File) -> io::Result<String> {
    file.rewind()?;
    let mut hash = Md5::new();
    let mut buffer = vec![0; 1 << 20];
    while let read @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..read]);
    }
    Ok(hex::encode(hash.finalize()))
}

/// Says that a file has the wrong sum, and what it is instead if that shows.
fn mismatch(place: &str, mut file: &File, found: &str, sum: &str) -> String {
    let mut start = Vec::new();
    let _ = file.rewind().and_then(|()| file.take(64).read_to_end(&mut start));
    let instead = match start.trim_ascii_start() {
        [b'<', ..] => ". It is a web page, such as a network's log-in page",
        text if text.starts_with(b"version https://git-lfs") => ". It is a Git LFS pointer, and not the data",
        _ => "",
    };
    format!("{place} is not the published file: its MD5 checksum is {found}, and should be {sum}{instead}")
}

/// Says how to get a set onto a machine that has no network.
fn by_hand(set: &PublishedSet, name: &str) -> String {
    let urls: Vec<_> = set.files.iter().map(|(file, _)| format!("{}/{file}", set.home)).collect();
    format!(
        "Try again, set https_proxy, or give --mirror URL. Without a network, bring {} here by hand, \
         and run `digit-derby data get {name} --mirror FOLDER`, which checks the sum, or `digit-derby data add`",
        urls.join(" and ")
    )
}
