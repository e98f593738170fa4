//! Writes race files as a report.

use std::error::Error;

use derby_protocol::race::RaceFile;
use derby_report::Format;

/// With `has_baseline`, the last of the files is the baseline.
pub(crate) fn write(
    file_name: &str,
    title: String,
    has_baseline: bool,
    files: &[Vec<u8>],
) -> Result<Vec<u8>, Box<dyn Error>> {
    let format = file_name.rsplit('.').next().and_then(Format::of_extension).ok_or("it has no known format")?;
    let mut races = files.iter().map(|file| serde_json::from_slice(file)).collect::<Result<Vec<RaceFile>, _>>()?;
    let baseline = races.pop_if(|_| has_baseline);
    let mut race = RaceFile::merge(races);
    race.name = Some(title);
    Ok(derby_report::write(&race, baseline.as_ref(), format).into_bytes())
}
