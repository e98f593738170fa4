//! The layers below Python: cards, their kernel drivers, and what is left on them. Only Linux shows these.

use std::fs;
use std::path::PathBuf;

use derby_engine_torch::{Check, Status};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::host::devices::DeviceKind;
use crate::host::platform;

struct Vendor {
    card: &'static str,
    pci_id: &'static str,
    /// The starts of the PCI classes that its cards have, apart from their sound and bridge functions.
    classes: &'static [&'static str],
    module: &'static str,
    cure: &'static str,
}

fn vendor(kind: DeviceKind) -> Option<Vendor> {
    match kind {
        DeviceKind::Hpu => Some(Vendor {
            card: "Gaudi",
            pci_id: "0x1da3",
            classes: &["0x"],
            module: "habanalabs",
            cure: "Install habanalabs-dkms, then run `modprobe habanalabs`.",
        }),
        DeviceKind::Cuda => Some(Vendor {
            card: "NVIDIA",
            pci_id: "0x10de",
            classes: &["0x03"],
            module: "nvidia",
            cure: "Install NVIDIA's driver, and reboot. `nvidia-smi` should then list the card.",
        }),
        DeviceKind::Ve => Some(Vendor {
            card: "SX-Aurora",
            pci_id: "0x1bcf",
            classes: &["0x"],
            module: "ve_drv",
            cure: "Install NEC's VEOS packages, and start their services.",
        }),
        DeviceKind::Gpu | DeviceKind::Cpu | DeviceKind::TorchCpu => None,
    }
}

/// Says whether this kind is one vendor's cards, which the system can be asked about.
pub(super) fn has_own_cards(kind: DeviceKind) -> bool {
    vendor(kind).is_some()
}

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(platform::system_root().join(folder)).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Checks a kind's cards and their driver, or returns `None` if no such card is to be seen.
pub(super) fn checks(kind: DeviceKind) -> Option<Vec<Check>> {
    let vendor = vendor(kind)?;
    let starts = |path: PathBuf, start: &str| fs::read_to_string(path).is_ok_and(|text| text.starts_with(start));
    let is_card = |slot: &PathBuf| {
        starts(slot.join("vendor"), vendor.pci_id)
            && vendor.classes.iter().any(|class| starts(slot.join("class"), class))
    };
    let is_slot = |file: &PathBuf| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("veslot"));
    let slots = if kind == DeviceKind::Ve { entries("dev").filter(is_slot).count() } else { 0 };
    let cards = entries("sys/bus/pci/devices").filter(is_card).count().max(slots);
    if cards == 0 {
        return None;
    }
    let card = format!("{cards} {} card{}.", vendor.card, if cards == 1 { "" } else { "s" });
    let driver = match platform::system_root().join("sys/module").join(vendor.module).exists() {
        false => Check::new(
            "driver",
            Status::Failed,
            format!("The kernel module {} is not loaded.", vendor.module),
            vendor.cure,
        ),
        true if kind == DeviceKind::Ve && slots == 0 => {
            Check::new("driver", Status::Failed, "There is no /dev/veslotN.", vendor.cure)
        }
        true => Check::new("driver", Status::Ok, format!("The kernel module {} is loaded.", vendor.module), ""),
    };
    Some(vec![Check::new("card", Status::Ok, card, ""), driver])
}

/// Warns of a job on a Vector Engine. It only reports, since the process may be someone's running job.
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
