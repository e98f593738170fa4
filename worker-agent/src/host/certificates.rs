//! The certificates of this machine's devices. Each holds until the device's driver, its libraries or our version change.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use derby_protocol::Device;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::files;
use super::json_file::JsonFile;

const VERSION: u32 = 1;

/// What passed, and when.
#[derive(PartialEq, Serialize, Deserialize)]
struct Certificate {
    date: String,
    device: String,
    engine: String,
    driver: String,
    libraries: BTreeMap<String, String>,
    digit_derby: String,
}

impl Certificate {
    /// Returns `None` for a stand-in or a software GPU, which keeps its label whatever it passes.
    fn of(device: &Device, date: &str) -> Option<Self> {
        (!device.stand_in && !device.software).then(|| Self {
            date: date.into(),
            device: device.name.clone(),
            engine: device.engine.clone(),
            driver: device.driver.clone(),
            libraries: device.libraries.clone(),
            digit_derby: env!("CARGO_PKG_VERSION").into(),
        })
    }

    /// Puts this in place of a device's caution, if it is for that device with the software that it has now.
    fn apply(self, device: &mut Device) {
        if Self::of(device, &self.date).as_ref() == Some(&self) {
            device.certified = self.date;
            device.set_caution("");
        }
    }
}

/// Marks a device as certified if it is. A certificate that cannot be read counts as none.
pub(crate) fn label(device: &mut Device) {
    device.certified.clear();
    if let Some(certificate) = path(device).and_then(|path| JsonFile::new(path, VERSION).read::<Certificate>().ok()) {
        certificate.apply(device);
    }
}

/// Stores the certificate of a device that has passed on this day.
pub(crate) fn grant(device: &Device, date: &str) -> Result<()> {
    let Some(certificate) = Certificate::of(device, date) else { return Ok(()) };
    let path = path(device).context("this user has no data folder to keep a certificate in; set HOME")?;
    path.parent().map(files::create_private_folder).transpose()?;
    JsonFile::new(path, VERSION).replace(&certificate)
}

/// Takes a device's certificate away, if it has one.
pub(crate) fn revoke(device: &Device) -> Result<()> {
    let Some(path) = path(device).filter(|path| path.exists()) else { return Ok(()) };
    std::fs::remove_file(&path).with_context(|| format!("cannot remove the outdated certificate {path:?}"))
}

/// The nodes of a cluster share a home, and a scheduler numbers their cards anew for each job. So the name is made of
/// the machine and the hardware, and of the ID only the kind, the precision and the number of ranks count.
fn path(device: &Device) -> Option<PathBuf> {
    let kind = device.precision().label(device.id.split(':').next()?);
    let key = Sha256::digest(format!("{} {}", device.processor(), device.id.split('+').count()));
    Some(files::default_state_root()?.join("certificates.v1").join(format!("{kind}-{}.json", hex::encode(&key[..8]))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_replaces_the_caution_until_anything_changes() {
        let label = |change: fn(&mut Device, &mut Certificate)| {
            let sample = include_str!("../../../tests/formats/certificate-v1.json");
            let mut certificate: Certificate = serde_json::from_str(sample).unwrap();
            certificate.digit_derby = env!("CARGO_PKG_VERSION").into();
            let mut device = Device::new("hpu:0", "Gaudi HL-225", "pytorch");
            device.caution = "Never tested on a real card.".into();
            device.driver = "1.19.0".into();
            device.libraries = [("PyTorch".into(), "2.5.1".into())].into();
            change(&mut device, &mut certificate);
            certificate.apply(&mut device);
            device.certified_in_words().unwrap_or_default() + &device.caution
        };
        assert_eq!(label(|_, _| ()), "Certified on 2026-01-31.");
        let changes: [fn(&mut Device, &mut Certificate); 6] = [
            |device, _| device.driver = "1.20.0".into(),
            |device, _| _ = device.libraries.insert("PyTorch".into(), "2.6.0".into()),
            |device, _| device.name = "Gaudi HL-325".into(),
            |device, _| device.stand_in = true,
            |device, _| device.software = true,
            |_, certificate| certificate.digit_derby = "0.0.1".into(),
        ];
        assert_eq!(changes.map(label), ["Never tested on a real card."; 6]);
    }
}
