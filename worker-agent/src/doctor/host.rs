//! The layers below Python: cards, their kernel drivers, and what is left on them. Only Linux shows these.

use std::fs;
use std::path::PathBuf;

use derby_engine_torch::{Check, Status};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::devices::Family;

struct Vendor {
    card: &'static str,
    pci_id: &'static str,
    /// The starts of the PCI classes that its cards have, apart from their sound and bridge functions.
    classes: &'static [&'static str],
    module: &'static str,
    cure: &'static str,
}

fn vendor(family: Family) -> Option<Vendor> {
    let (card, pci_id, classes, module, cure): (_, _, &[_], _, _) = match family {
        Family::Hpu => {
            ("Gaudi", "0x1da3", &["0x"], "habanalabs", "Install habanalabs-dkms, then run `modprobe habanalabs`.")
        }
        Family::Cuda => (
            "NVIDIA",
            "0x10de",
            &["0x03"],
            "nvidia",
            "Install NVIDIA's driver, and reboot. `nvidia-smi` should then list the card.",
        ),
        Family::Ve => {
            ("SX-Aurora", "0x1bcf", &["0x"], "ve_drv", "Install NEC's VEOS packages, and start their services.")
        }
        _ => return None,
    };
    Some(Vendor { card, pci_id, classes, module, cure })
}

/// `DERBY_SYSTEM_ROOT` is for a container that has its host's `/sys` and `/dev` elsewhere.
fn root() -> PathBuf {
    std::env::var_os("DERBY_SYSTEM_ROOT").map_or("/".into(), PathBuf::from)
}

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root().join(folder)).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// `None` if no card of this kind is to be seen.
pub(super) fn checks(family: Family) -> Option<Vec<Check>> {
    let vendor = vendor(family)?;
    let starts = |path: PathBuf, start: &str| fs::read_to_string(path).is_ok_and(|text| text.starts_with(start));
    let is_card = |slot: &PathBuf| {
        starts(slot.join("vendor"), vendor.pci_id)
            && vendor.classes.iter().any(|class| starts(slot.join("class"), class))
    };
    let is_slot = |file: &PathBuf| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("veslot"));
    let slots = if family == Family::Ve { entries("dev").filter(is_slot).count() } else { 0 };
    let cards = entries("sys/bus/pci/devices").filter(is_card).count().max(slots);
    if cards == 0 {
        return None;
    }
    let card = format!("{cards} {} card{}.", vendor.card, if cards == 1 { "" } else { "s" });
    let driver = match root().join("sys/module").join(vendor.module).exists() {
        false => Check::new(
            "driver",
            Status::Failed,
            format!("The kernel module {} is not loaded.", vendor.module),
            vendor.cure,
        ),
        true if family == Family::Ve && slots == 0 => {
            Check::new("driver", Status::Failed, "There is no /dev/veslotN.", vendor.cure)
        }
        true => Check::new("driver", Status::Ok, format!("The kernel module {} is loaded.", vendor.module), ""),
    };
    Some(vec![Check::new("card", Status::Ok, card, ""), driver])
}

/// Only reports: the process may be someone's running job.
pub(super) fn ve_jobs() -> Option<Check> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    let mut ids: Vec<_> =
        system.processes_by_exact_name("ve_exec".as_ref()).map(|process| process.pid().to_string()).collect();
    ids.sort();
    let finding = format!("ve_exec is running as process {}, and a card takes one job at a time.", ids.join(", "));
    let cure = "If it is left over from a job that has ended, have its owner end it with `kill`.";
    (!ids.is_empty()).then(|| Check::new("card", Status::Warning, finding, cure))
}
