//! What a command does when torchrun, mpirun or srun has started it several times.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use derby_engine_torch::RankDevice;
use derby_protocol::{Device, DeviceId, Precision};
use derby_ranks::{Launch, LaunchedRanks, Launcher};

use super::devices::{self, Choice, DeviceKind, ProbeSettings};
use super::engines::{self, Launched, Setup};
use super::error::BadInput;
use super::{machine, signals};

/// How a run may use this machine's devices.
pub(crate) struct DeviceSettings {
    /// The most CPU threads to use.
    pub threads: Option<NonZeroUsize>,
    /// Whether to ignore a launcher's other ranks.
    pub alone: bool,
    pub probe: ProbeSettings,
}

/// This process's part in a launcher's job.
pub(crate) enum Role {
    Alone,
    Leader(Box<Leader>),
    /// It is another rank, whose work is over.
    Follower,
}

/// Rank 0 of a launcher's job. Dropping it lets the other ranks go.
pub(crate) struct Leader {
    /// All ranks as one device.
    pub device: Device,
    pub launched: Launched,
    _ranks: LaunchedRanks,
}

/// Finds this process's role. Rank 0 returns when all ranks have arrived, and the others when it has let them go.
/// `notify` gets what a waiting user should know.
pub(crate) fn role(id: &str, settings: &DeviceSettings, notify: fn(&str)) -> Result<Role> {
    role_until(id, settings, notify, signals::stop_flag)
}

/// Does the same. A rank other than 0 leaves by itself shortly after the flag that `stop_flag` returns is set.
pub(crate) fn role_until(
    id: &str,
    settings: &DeviceSettings,
    notify: fn(&str),
    stop_flag: fn() -> io::Result<Arc<AtomicBool>>,
) -> Result<Role> {
    let probe = &settings.probe;
    if settings.alone {
        return Ok(Role::Alone);
    }
    let Launch { launcher, notice, .. } = Launch::detect().map_err(|error| BadInput(error.to_string()))?;
    if let Some(notice) = notice {
        notify(&notice);
    }
    let Some(launcher) = launcher else { return Ok(Role::Alone) };
    let (id, precision) = Precision::split(id);
    let id = if id == "auto" { best_kind_for_ranks(probe, precision) } else { id };
    let (rank_device, local) = rank_device(id, &launcher, settings)?;
    if launcher.rank > 0 {
        let stop = stop_flag()?;
        derby_ranks::follow(&launcher, &probe.python.for_rank(rank_device.kind), &rank_device, &stop, notify)?;
        return Ok(Role::Follower);
    }
    let ranks = LaunchedRanks::gather(&launcher, notify)?;
    let mut device = devices::choose(&local, false, probe)?.candidates.remove(0);
    device.id = devices::group_id(rank_device.kind.stem(), &(0..launcher.size).collect::<Vec<_>>());
    device.detail = format!("{}, {} ranks under {}", device.detail, launcher.size, launcher.name);
    let device = device.at(precision).map_err(|error| BadInput(error.to_string()))?;
    let launched = Launched { ranks: launcher.size, launcher, rank_device };
    Ok(Role::Leader(Box::new(Leader { device, launched, _ranks: ranks })))
}

/// Returns the best kind of device that this machine has for a run of several ranks in a precision.
pub(crate) fn best_kind_for_ranks(probe: &ProbeSettings, precision: Precision) -> &'static str {
    let findings = devices::survey(&[DeviceKind::Hpu, DeviceKind::Cuda], probe);
    findings
        .iter()
        .find(|finding| finding.usable().any(|device| device.offers(precision)))
        .map_or(DeviceKind::TorchCpu, |finding| finding.kind)
        .stem()
}

/// Returns this rank's device, and that device's own ID.
fn rank_device(id: &str, launcher: &Launcher, settings: &DeviceSettings) -> Result<(RankDevice, String), BadInput> {
    let DeviceId { indices, .. } = DeviceId::parse(id).map_err(|error| BadInput(error.to_string()))?;
    let Some(kind) = DeviceKind::of(id).and_then(DeviceKind::as_ranks) else {
        return Err(BadInput(format!(
            "{} started {} ranks, and {id} cannot train together; use --device cuda, hpu or torch-cpu, or --alone for separate runs",
            launcher.name, launcher.size
        )));
    };
    let index = indices.as_ref().map_or(launcher.local_rank, |list| list[launcher.local_rank % list.len()]);
    let mut rank_device = engines::rank_device(kind, index, settings.probe.python.ve_offload);
    rank_device.wrap = indices.is_none();
    rank_device.local_rank = launcher.local_rank;
    // A launcher may or may not have bound this rank to its share of the cores.
    let share = machine::all_cores() / launcher.local_size.max(1);
    let limit = settings.threads.or_else(machine::openmp_threads);
    rank_device.threads = limit.map_or(share.clamp(1, machine::cores().get()), usize::from);
    Ok((rank_device, kind.device_id(index)))
}

/// Finds which devices a run may have, and how to open them.
pub(crate) fn prepare(
    id: &str,
    allow_fallback: bool,
    settings: &DeviceSettings,
    leader: Option<&Leader>,
) -> Result<(Choice, Setup), BadInput> {
    let choice = match leader {
        Some(leader) => Choice::only(leader.device.clone()),
        None => devices::choose(id, allow_fallback, &settings.probe)?,
    };
    let launched = leader.map(|leader| leader.launched.clone());
    Ok((choice, Setup { python: settings.probe.python.clone(), threads: settings.threads, launched }))
}
