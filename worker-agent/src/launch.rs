//! What a command does when torchrun, mpirun or srun has started it several times.

use anyhow::Result;
use derby_engine_torch::{Gang, Launch, Launcher, Seat};
use derby_protocol::{Device, DeviceId};
use serde::{Deserialize, Serialize};

use crate::cli::{DeviceOptions, ProbeOptions};
use crate::devices::{self, Family};
use crate::exit::BadInput;
use crate::terminal::note;
use crate::{engines, service};

/// Rank 0's place in a job.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Launched {
    pub launcher: Launcher,
    pub seat: Seat,
    /// How many of the job's ranks a run uses.
    pub ranks: usize,
}

pub(crate) enum Role {
    Alone,
    Leader(Box<Leader>),
    /// Another rank, whose work is over.
    Follower,
}

pub(crate) struct Leader {
    /// All ranks as one device.
    pub device: Device,
    pub launched: Launched,
    _gang: Gang,
}

/// Rank 0 returns when all ranks have arrived, and the others when it has let them go.
pub(crate) fn role(id: &str, options: &DeviceOptions, probe: &ProbeOptions) -> Result<Role> {
    if options.alone {
        return Ok(Role::Alone);
    }
    let Launch { launcher, notice, .. } = Launch::detect().map_err(|error| BadInput(error.to_string()))?;
    if let Some(notice) = notice {
        note(&notice);
    }
    let Some(launcher) = launcher else { return Ok(Role::Alone) };
    let id = if id == "auto" { best_for_teams(probe) } else { id };
    let (seat, local) = seat(id, &launcher, options, probe)?;
    if launcher.rank > 0 {
        let stop = service::stop_flag()?;
        derby_engine_torch::follow_with_notice(&launcher, &probe.python(), &seat, &stop, note)?;
        return Ok(Role::Follower);
    }
    let gang = Gang::gather_with_notice(&launcher, note)?;
    let mut device = devices::choose(&local, false, probe)?.candidates.remove(0);
    device.id = devices::team_id(seat.kind.stem(), &(0..launcher.size).collect::<Vec<_>>());
    device.detail = format!("{}, {} ranks under {}", device.detail, launcher.size, launcher.name);
    let launched = Launched { ranks: launcher.size, launcher, seat };
    Ok(Role::Leader(Box::new(Leader { device, launched, _gang: gang })))
}

pub(crate) fn best_for_teams(probe: &ProbeOptions) -> &'static str {
    let findings = devices::survey(&[Family::Hpu, Family::Cuda], probe);
    findings
        .iter()
        .find(|finding| finding.usable().count() > 0)
        .map_or(Family::TorchCpu, |finding| finding.family)
        .stem()
}

/// This rank's seat, and the ID of its device alone.
fn seat(
    id: &str,
    launcher: &Launcher,
    options: &DeviceOptions,
    probe: &ProbeOptions,
) -> Result<(Seat, String), BadInput> {
    let DeviceId { indices, .. } = DeviceId::parse(id).map_err(|error| BadInput(error.to_string()))?;
    let Some(kind) = Family::of(id).filter(|&family| family != Family::Ve).and_then(Family::torch) else {
        return Err(BadInput(format!(
            "{} started {} ranks, and {id} cannot train together; use --device cuda, hpu or torch-cpu, or --alone for separate runs",
            launcher.name, launcher.size
        )));
    };
    let index = indices.as_ref().map_or(launcher.local_rank, |list| list[launcher.local_rank % list.len()]);
    let mut seat = engines::seat(kind, index, probe.python().ve_offload);
    (seat.wrap, seat.local_rank) = (indices.is_none(), launcher.local_rank);
    // A launcher may or may not have bound this rank to its share of the cores.
    let share = crate::machine::all_cores() / launcher.local_size.max(1);
    let limit = options.threads.or_else(devices::openmp_threads);
    seat.threads = limit.map_or(share.clamp(1, devices::cores().get()), usize::from);
    Ok((seat, kind.device_id(index)))
}
