//! Where the ranks of a job meet. Each works it out alone, and all must come to the same answer.

use derby_training::EngineError;

use super::dialect::{Dialect, SRUN};
use super::environment::Environment;

/// These are below the ports that Linux hands out by itself.
const PORTS: std::ops::Range<u16> = 20_000..32_000;

/// Finds rank 0's host, for a job that may span several.
pub(super) fn address(environment: &Environment, dialect: &Dialect, name: &str) -> Result<String, EngineError> {
    let slurm_list = if dialect.name == SRUN { "SLURM_STEP_NODELIST" } else { "SLURM_JOB_NODELIST" };
    let first_in = |file: &str| Some(std::fs::read_to_string(file).ok()?.split_whitespace().next()?.to_owned());
    environment
        .text("MASTER_ADDR")
        .map(str::to_owned)
        .or_else(|| environment.text(slurm_list).map(first_host))
        .or_else(|| environment.text("PBS_NODEFILE").and_then(first_in))
        .ok_or_else(|| {
            EngineError::new(format!(
                "{name} does not say where rank 0 is; set MASTER_ADDR to its host on every rank, or add --alone for separate runs"
            ))
        })
}

pub(super) fn job(environment: &Environment, dialect: &Dialect) -> String {
    let parts = dialect.job.iter().filter_map(|name| environment.text(name));
    parts.chain(environment.hydra_control_port.as_deref()).collect::<Vec<_>>().join(".")
}

pub(super) fn port(environment: &Environment, job: &str) -> Result<u16, EngineError> {
    let Some(port) = environment.text("MASTER_PORT") else {
        let hash = job.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        return Ok(PORTS.start + (hash % PORTS.len() as u32) as u16);
    };
    // torchrun's own store is on the port itself.
    let next = port.parse::<u16>().ok().and_then(|port| port.checked_add(1));
    next.ok_or_else(|| EngineError::new(format!("MASTER_PORT is {port:?}; set it to a port from 1024 to 65534")))
}

/// Returns the first host of a Slurm list such as `gpu[07-09,12],cpu1`.
fn first_host(list: &str) -> String {
    let mut host = String::new();
    let mut rest = list;
    while let Some((before, inside)) = rest.split_once('[').filter(|(before, _)| !before.contains(',')) {
        let (range, after) = inside.split_once(']').unwrap_or((inside, ""));
        host.extend([before, range.split([',', '-']).next().unwrap_or_default()]);
        rest = after;
    }
    host + rest.split(',').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurm_lists_give_their_first_host() {
        let lists = ["n1", "n1,m[2-3]", "gpu[07-09,12],cpu1", "r[1,2]-n[3-4].lab,x"];
        assert_eq!(lists.map(first_host), ["n1", "n1", "gpu07", "r1-n3.lab"]);
    }
}
