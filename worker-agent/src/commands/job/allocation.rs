//! What a job asks its scheduler for, and each scheduler's words for that.

use std::num::NonZeroU16;

use clap::Args;
use derby_protocol::{DeviceId, Precision};

use super::time_limit::TimeLimit;
use crate::host::devices::{DeviceKind, EngineKind};
use crate::host::error::BadInput;

#[derive(Args)]
#[command(next_help_heading = "What the job asks for")]
pub(super) struct AllocationFlags {
    /// The time limit of one job, such as 30m, 4h or 04:00:00. The run may take several
    #[arg(long, value_name = "TIME", default_value = "1h", alias = "walltime")]
    time: TimeLimit,
    /// The kind of device: cuda, hpu or torch-cpu, of which several can train together, or cpu, gpu or ve. It may end in a
    /// precision, as in cuda@bf16
    #[arg(long, value_name = "KIND", default_value = "cpu", value_parser = device)]
    device: WantedDevice,
    /// How many nodes
    #[arg(long, value_name = "N", default_value = "1")]
    nodes: NonZeroU16,
    /// How many cards on each node, or ranks of torch-cpu
    #[arg(long, value_name = "N", default_value = "1")]
    devices_per_node: NonZeroU16,
    /// How many cores, and so threads, for each device
    #[arg(long, value_name = "N", default_value = "4")]
    threads: NonZeroU16,
    /// Each node's memory, such as 64G [default: the site's]
    #[arg(long, value_name = "SIZE", value_parser = gigabytes, alias = "mem")]
    memory: Option<NonZeroU16>,
    /// The site's name for these cards, such as gpu:a100 [default for cuda and gpu: gpu in Slurm, ngpus in PBS]
    #[arg(long, value_name = "NAME", value_parser = name)]
    resource: Option<String>,
    /// The account to charge
    #[arg(long, value_name = "NAME", value_parser = name)]
    account: Option<String>,
    /// Slurm's partition, or PBS's queue
    #[arg(long, value_name = "NAME", value_parser = name, visible_alias = "queue")]
    partition: Option<String>,
    /// The job's name in the queue
    #[arg(long, value_name = "NAME", value_parser = name, default_value = "digit-derby")]
    job_name: String,
}

/// A device without its number, which the scheduler picks.
#[derive(Clone, Copy)]
struct WantedDevice {
    kind: DeviceKind,
    precision: Precision,
}

/// Flags that fit together.
pub(super) struct Allocation<'a>(&'a AllocationFlags);

impl AllocationFlags {
    pub(super) fn check(&self) -> Result<Allocation<'_>, BadInput> {
        let device = self.device.kind.stem();
        let is_named_by_site = matches!(self.device.kind, DeviceKind::Hpu | DeviceKind::Ve);
        if (self.nodes.get() > 1 || self.devices_per_node.get() > 1) && self.device.kind.as_ranks().is_none() {
            Err(BadInput(format!(
                "several of {device} cannot train together; use --device cuda, hpu or torch-cpu, or one device on one node"
            )))
        } else if is_named_by_site && self.resource.is_none() {
            Err(BadInput(format!(
                "sites differ in what they call {device} cards; give --resource NAME, as `sinfo -o %G` or `pbsnodes -a` shows it"
            )))
        } else if self.device.kind.is_cpu() && self.resource.is_some() {
            Err(BadInput(format!("--resource names cards, and {device} uses none; choose their kind with --device")))
        } else {
            Ok(Allocation(self))
        }
    }
}

impl Allocation<'_> {
    pub(super) fn time(&self) -> TimeLimit {
        self.0.time
    }

    /// Returns the flags that make `train` use this. The threads are named so that every job of a run has as many,
    /// and so gives the same bits.
    pub(super) fn train_flags(&self) -> [String; 2] {
        let WantedDevice { kind, precision } = self.0.device;
        [format!("--device={}", precision.label(kind.stem())), format!("--threads={}", self.0.threads)]
    }

    /// Returns the options of `sbatch`.
    pub(super) fn for_slurm(&self) -> Vec<String> {
        let AllocationFlags { time, nodes, devices_per_node, threads, job_name, .. } = self.0;
        let mut options = vec![
            format!("--job-name={job_name}"),
            format!("--nodes={nodes}"),
            format!("--ntasks-per-node={devices_per_node}"),
            format!("--cpus-per-task={threads}"),
        ];
        options.extend(self.resource("gpu").map(|resource| format!("--gres={resource}:{devices_per_node}")));
        options.extend(self.0.memory.map(|gigabytes| format!("--mem={gigabytes}G")));
        options.extend(self.0.account.iter().map(|account| format!("--account={account}")));
        options.extend(self.0.partition.iter().map(|partition| format!("--partition={partition}")));
        options.extend([format!("--time={time}"), format!("--signal=B:USR1@{}", time.margin())]);
        options.extend(["--requeue", "--open-mode=append"].map(String::from));
        options
    }

    /// Returns the options of `qsub`.
    pub(super) fn for_pbs(&self) -> Vec<String> {
        let AllocationFlags { time, nodes, devices_per_node, threads, job_name, .. } = self.0;
        let cores = u32::from(devices_per_node.get()) * u32::from(threads.get());
        let mut select = format!("-l select={nodes}:ncpus={cores}:mpiprocs={devices_per_node}");
        select.extend(self.resource("ngpus").map(|resource| format!(":{resource}={devices_per_node}")));
        select.extend(self.0.memory.map(|gigabytes| format!(":mem={gigabytes}gb")));
        let mut options = vec![format!("-N {job_name}"), select];
        options.extend((nodes.get() > 1).then(|| "-l place=scatter".into()));
        options.extend(self.0.account.iter().map(|account| format!("-A {account}")));
        options.extend(self.0.partition.iter().map(|queue| format!("-q {queue}")));
        options.extend([format!("-l walltime={time}"), "-j oe".into(), "-r y".into()]);
        options
    }

    /// Returns the scheduler's name for the cards, unless there are none.
    fn resource(&self, usual: &'static str) -> Option<&str> {
        (!self.0.device.kind.is_cpu()).then(|| self.0.resource.as_deref().unwrap_or(usual))
    }
}

fn device(id: &str) -> Result<WantedDevice, String> {
    let kinds = || format!("use one of {}", DeviceKind::ALL.map(DeviceKind::stem).join(", "));
    let kind = DeviceKind::of(id).ok_or_else(kinds)?;
    let DeviceId { stem, indices, precision, .. } = DeviceId::parse(id).map_err(|error| error.to_string())?;
    if indices.is_some() {
        Err(format!("the scheduler picks the cards; give {stem}, and --devices-per-node N"))
    } else if !precision.is_exact() && !matches!(kind.engine(), EngineKind::Torch(_)) {
        Err(format!("{stem} computes only in float32; leave out @{precision}"))
    } else {
        Ok(WantedDevice { kind, precision })
    }
}

fn gigabytes(text: &str) -> Result<NonZeroU16, &'static str> {
    let text = text.to_ascii_lowercase();
    let number = ["g", "gb", "gib"].iter().find_map(|unit| text.strip_suffix(unit));
    number.and_then(|number| number.trim().parse().ok()).ok_or("give whole gigabytes, such as 64G")
}

/// Schedulers differ in how their directives are quoted, so a name may hold only what needs no quotes.
fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.,:@+/".contains(character);
    match text.chars().all(is_plain) && !text.is_empty() && !text.starts_with('-') {
        true => Ok(text.into()),
        false => Err("use ASCII letters, digits and - _ . , : @ + /, with no dash at the start"),
    }
}
