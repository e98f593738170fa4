//! This machine's name, ID, cores and memory, and the random IDs that it makes.

use std::num::NonZeroUsize;

use sha2::{Digest, Sha256};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use super::platform;

const LONGEST_NAME: usize = 64;

/// What lanes already call the page's own devices and those of the agent that served it.
const RESERVED: [&str; 2] = ["browser", "agent"];

/// Returns the system's name for this machine.
pub(crate) fn host_name() -> Option<String> {
    System::host_name().ok()
}

/// Counts the machine's cores, whether or not this process may use them.
pub(crate) fn all_cores() -> usize {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    system.map_or(1, |system| system.cpus().len())
}

/// Returns the processor's own name.
pub(crate) fn cpu_name() -> String {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let brand = system.iter().flat_map(System::cpus).map(|cpu| cpu.brand().trim()).find(|brand| !brand.is_empty());
    brand.map_or_else(|| format!("{} CPU", std::env::consts::ARCH), str::to_owned)
}

/// Returns the machine's usual name: its host name without the domain, which changes with the network.
pub(crate) fn name() -> String {
    host_name().and_then(|name| parse_name(name.split('.').next()?).ok()).unwrap_or_else(|| "host".into())
}

/// Checks a machine's name, which ends up in lanes, links and a folder's path.
pub(crate) fn parse_name(name: &str) -> Result<String, String> {
    match is_identifier(name) && !RESERVED.contains(&name) {
        true => Ok(name.to_owned()),
        false => Err(format!("use 1 to {LONGEST_NAME} letters, digits, `-` or `_`, and neither `browser` nor `agent`")),
    }
}

/// Says whether a text is safe as a name in paths, lanes and JSON.
pub(crate) fn is_identifier(text: &str) -> bool {
    (1..=LONGEST_NAME).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Returns this machine's ID. It is hashed, because events are made to be shared. Cloned machines have one machine ID,
/// so the name counts too.
pub(crate) fn id() -> String {
    let machine = platform::machine_id();
    hex::encode(&Sha256::new().chain_update(machine).chain_update(host_name().unwrap_or_default()).finalize()[..8])
}

/// Returns this many random bytes, in hex.
pub(crate) fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    hex::encode(bytes)
}

/// Counts the cores that this process may use.
pub(crate) fn cores() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// Returns the bytes that this process can still take: what the machine has free, within its cgroup's limit.
/// Where the system does not say, there is no bound.
pub(crate) fn free_memory() -> u64 {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let Ok(mut system) = System::new_with_specifics(memory) else { return u64::MAX };
    let cgroup = sysinfo::get_current_pid().ok().and_then(|id| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, ProcessRefreshKind::nothing());
        system.process(id)?.cgroup_limits()
    });
    // A cgroup's own `free_memory` counts cached files as taken, though they give way.
    system.available_memory().min(cgroup.map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss)))
}

/// Returns the CPU threads of a run that has no `--threads`.
pub(crate) fn default_threads() -> NonZeroUsize {
    openmp_threads().unwrap_or_else(cores)
}

/// Returns the limit in `OMP_NUM_THREADS`, which is how sites and users keep programs to their share of a node.
pub(crate) fn openmp_threads() -> Option<NonZeroUsize> {
    // A list gives a number for each level of nesting.
    let threads: NonZeroUsize = std::env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim().parse().ok()?;
    Some(threads.min(cores()))
}
