//! What torchrun, mpirun or srun tells a process about its job.

use std::net::IpAddr;

use derby_training::EngineError;
use serde::{Deserialize, Serialize};

/// The variables of one launcher.
struct Dialect {
    name: &'static str,
    /// Rank, size and local rank.
    place: [&'static str; 3],
    local_size: &'static str,
    /// Equal on all ranks, and different between jobs.
    job: &'static [&'static str],
}

/// In order of precedence, since one launcher can run inside another.
const DIALECTS: [Dialect; 4] = [
    Dialect { name: "torchrun", place: ["RANK", "WORLD_SIZE", "LOCAL_RANK"], local_size: "LOCAL_WORLD_SIZE", job: &[] },
    Dialect {
        name: "mpirun",
        place: ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
        local_size: "OMPI_COMM_WORLD_LOCAL_SIZE",
        job: &["PMIX_NAMESPACE"],
    },
    Dialect {
        name: "mpiexec",
        place: ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"],
        local_size: "MPI_LOCALNRANKS",
        job: &["SLURM_JOB_ID", "PBS_JOBID"],
    },
    Dialect {
        name: "srun",
        place: ["SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"],
        local_size: "SLURM_NTASKS_PER_NODE",
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
];

/// Below the ports that Linux hands out by itself.
const PORTS: std::ops::Range<u16> = 20_000..32_000;

/// This process as one of several that a launcher has started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launcher {
    pub name: String,
    pub rank: usize,
    pub size: usize,
    pub local_rank: usize,
    /// Ranks on this host, as far as the launcher tells.
    pub local_size: usize,
    /// Rank 0's host.
    pub address: String,
    pub port: u16,
    /// Keeps two jobs that meet on one port apart. It is no secret.
    pub job: String,
}

impl Launcher {
    /// `None` if there is no launcher, or if it started only this process.
    pub fn detect() -> Result<Option<Self>, EngineError> {
        Self::read(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    }

    pub(crate) fn is_on_one_host(&self) -> bool {
        self.address == "localhost" || self.address.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, EngineError> {
        let number = |name: &str| variable(name)?.parse::<usize>().ok();
        // A batch script has Slurm's variables too, but no step. Those of an interactive shell have a step near 2³².
        let is_step = number("SLURM_STEP_ID").or(number("SLURM_STEPID")).is_some_and(|step| step < 0xFFFF_FFF0);
        let found = DIALECTS.iter().filter(|dialect| is_step || dialect.name != "srun").find_map(|dialect| {
            let [rank, size, local_rank] = dialect.place.map(number);
            Some((dialect, rank?, size?, local_rank?))
        });
        let Some((dialect, rank, size, local_rank)) = found.filter(|&(_, rank, size, _)| size > 1 && rank < size)
        else {
            return Ok(None);
        };
        let slurm_hosts = number("SLURM_STEP_NUM_NODES").filter(|_| dialect.name == "srun");
        let local_size =
            slurm_hosts.map(|hosts| size.div_ceil(hosts.max(1))).or(number(dialect.local_size)).unwrap_or(1);
        let slurm_list = if dialect.name == "srun" { "SLURM_STEP_NODELIST" } else { "SLURM_JOB_NODELIST" };
        let first_in = |file: String| Some(std::fs::read_to_string(file).ok()?.split_whitespace().next()?.to_owned());
        let address = (local_size == size)
            .then(|| "127.0.0.1".to_owned())
            .or_else(|| variable("MASTER_ADDR"))
            .or_else(|| variable(slurm_list).map(|list| first_host(&list)))
            .or_else(|| variable("PBS_NODEFILE").and_then(first_in))
            .ok_or_else(|| {
                EngineError::new(format!(
                    "{} does not say where rank 0 is; set MASTER_ADDR to its host on every rank",
                    dialect.name
                ))
            })?;
        let job = dialect.job.iter().filter_map(|name| variable(name)).collect::<Vec<_>>().join(".");
        let port = match variable("MASTER_PORT") {
            // torchrun's own store is on the port itself.
            Some(port) => port.parse::<u16>().ok().and_then(|port| port.checked_add(1)).ok_or_else(|| {
                EngineError::new(format!("MASTER_PORT is {port:?}; set it to a port from 1024 to 65534"))
            })?,
            None => {
                let hash = job.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
                PORTS.start + (hash % PORTS.len() as u32) as u16
            }
        };
        Ok(Some(Self { name: dialect.name.into(), rank, size, local_rank, local_size, address, port, job }))
    }
}

/// The first host of a Slurm list such as `gpu[07-09,12],cpu1`.
fn first_host(list: &str) -> String {
    let (mut host, mut rest) = (String::new(), list);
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

    const BATCH: &str = "SLURM_PROCID=3 SLURM_NTASKS=4 SLURM_LOCALID=1 SLURM_JOB_ID=9 SLURM_JOB_NODELIST=a[1-3]";
    const OPEN_MPI: &str = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=0";

    fn read(variables: &str) -> Result<Option<Launcher>, EngineError> {
        Launcher::read(|name| {
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
        })
    }

    #[test]
    fn each_launcher_is_read_and_the_innermost_wins() {
        let step = format!("{BATCH} SLURM_STEP_ID=0 SLURM_STEP_NUM_NODES=2 SLURM_STEP_NODELIST=a[2-3]");
        for (variables, expected) in [
            (step.clone(), ("srun", 3, 4, "a2")),
            (format!("{step} {OPEN_MPI}"), ("mpirun", 1, 2, "a1")),
            (format!("{OPEN_MPI} OMPI_COMM_WORLD_LOCAL_SIZE=2"), ("mpirun", 1, 2, "127.0.0.1")),
            ("PMI_RANK=2 PMI_SIZE=3 MPI_LOCALRANKID=0 MASTER_ADDR=b".into(), ("mpiexec", 2, 3, "b")),
            (format!("{step} RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 MASTER_ADDR=c"), ("torchrun", 5, 8, "c")),
        ] {
            let launcher = read(&variables).unwrap().unwrap();
            assert_eq!((&*launcher.name, launcher.rank, launcher.size, &*launcher.address), expected);
        }
    }

    #[test]
    fn a_batch_script_or_a_lone_rank_is_no_launch() {
        for variables in ["", BATCH, &format!("{BATCH} SLURM_STEP_ID=4294967290"), "RANK=0 WORLD_SIZE=1 LOCAL_RANK=0"] {
            assert_eq!(read(variables).unwrap(), None, "{variables}");
        }
    }

    #[test]
    fn a_missing_address_or_a_bad_port_names_its_variable() {
        assert!(read(OPEN_MPI).unwrap_err().to_string().contains("set MASTER_ADDR"));
        assert!(
            read(&format!("{OPEN_MPI} MASTER_ADDR=a MASTER_PORT=x")).unwrap_err().to_string().contains("MASTER_PORT")
        );
    }

    #[test]
    fn slurm_lists_give_their_first_host() {
        let lists = ["n1", "n1,m[2-3]", "gpu[07-09,12],cpu1", "r[1,2]-n[3-4].lab,x"];
        assert_eq!(lists.map(first_host), ["n1", "n1", "gpu07", "r1-n3.lab"]);
    }
}
