//! Working out this process's rank from the launchers' variables.

use std::net::IpAddr;

use derby_training::EngineError;
use serde::{Deserialize, Serialize};

use super::dialect::{DIALECTS, Dialect, SRUN, TORCHRUN};
use super::environment::Environment;
use super::rendezvous;

/// Describes this process as one of several that a launcher has started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launcher {
    pub name: String,
    pub rank: usize,
    pub size: usize,
    pub local_rank: usize,
    /// This many ranks are on this host, as far as the launcher tells.
    pub local_size: usize,
    /// This is rank 0's host.
    pub address: String,
    pub port: u16,
    /// This keeps two jobs that meet on one port apart. It is no secret.
    pub job: String,
}

impl Launcher {
    /// Reads the launchers' variables. It returns `None` if there is no launcher, or if it started only this process.
    pub fn detect() -> Result<Option<Self>, EngineError> {
        Launch::detect().map(|launch| launch.launcher)
    }

    /// Tells whether all ranks are on this host.
    pub fn is_on_one_host(&self) -> bool {
        is_loopback(&self.address)
    }
}

/// Describes how this process was started, and what had to be assumed about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// This is `None` if the process trains alone.
    pub launcher: Option<Launcher>,
    /// This is set where the user may expect something else, and should then be shown.
    pub notice: Option<String>,
}

impl Launch {
    /// Reads the launchers' variables. It fails if other ranks exist, and the variables do not say how to join them.
    pub fn detect() -> Result<Self, EngineError> {
        Self::read(&Environment::of_this_process())
    }

    pub(super) fn read(environment: &Environment) -> Result<Self, EngineError> {
        let is_shell = environment.is_in_slurm_shell();
        let is_task = environment.is_in_slurm_step() && !is_shell;
        // The shell has the variables of srun's MPI plugin too, which describe the step and not this command.
        let dialects = DIALECTS.iter().take_while(|dialect| !is_shell || dialect.name != SRUN);
        let dialects = dialects.filter(|dialect| is_task || dialect.name != SRUN);
        let mut candidates: Vec<_> = dialects.map(|dialect| RankVariables::read(environment, dialect)).collect();
        candidates.retain(|found| !is_shell || found.local_rank.is_some() || found.dialect.name == TORCHRUN);
        // A launcher that gives all three figures outranks stray variables, and hides the launchers around it.
        if let Some(complete) = candidates.iter().position(RankVariables::is_complete) {
            if candidates[complete].size > Some(1) {
                return candidates[complete].launch(environment);
            }
            candidates.truncate(complete);
        }
        if let Some(found) = candidates.iter().find(|found| found.rank.is_some() && found.size > Some(1)) {
            return found.launch(environment);
        }
        if let Some(found) = candidates.iter().find(|found| found.size.is_none() && found.has_other_ranks()) {
            return Err(EngineError::new(format!(
                "{} started several ranks ({}), but does not say how many; set WORLD_SIZE to their number on every rank, \
                 or add --alone for separate runs",
                found.dialect.name,
                found.variables(environment)
            )));
        }
        let notice = match environment.number("SLURM_NTASKS").filter(|&tasks| is_shell && tasks > 1) {
            Some(tasks) => Some(format!(
                "This is an interactive shell of Slurm, so the command runs alone. To use all {tasks} tasks, put `srun --overlap` before it."
            )),
            None => candidates.iter().find_map(|found| found.explain_no_launch(environment)),
        };
        Ok(Self { launcher: None, notice })
    }
}

/// Holds what one launcher's variables say.
struct RankVariables {
    dialect: &'static Dialect,
    rank: Option<usize>,
    size: Option<usize>,
    local_rank: Option<usize>,
    local_size: Option<usize>,
}

impl RankVariables {
    fn read(environment: &Environment, dialect: &'static Dialect) -> Self {
        Self {
            dialect,
            rank: environment.first_number(dialect.rank),
            size: environment.first_number(dialect.size),
            local_rank: environment.first_number(dialect.local_rank),
            local_size: environment.first_number(dialect.local_size),
        }
    }

    fn is_complete(&self) -> bool {
        self.rank.is_some() && self.size.is_some() && self.local_rank.is_some()
    }

    /// A lone `RANK` proves nothing, since other programs have uses for that name.
    fn has_other_ranks(&self) -> bool {
        self.dialect.name != TORCHRUN && self.rank.is_some_and(|rank| rank > 0 || self.local_size > Some(1))
    }

    /// Lists those of its variables that are set, such as `RANK=1 WORLD_SIZE=2`.
    fn variables(&self, environment: &Environment) -> String {
        let Dialect { rank, size, local_rank, .. } = self.dialect;
        let names = [rank, size, local_rank].into_iter().flat_map(|names| names.iter());
        names.filter_map(|name| Some(format!("{name}={}", environment.text(name)?))).collect::<Vec<_>>().join(" ")
    }

    /// Explains why variables that hint at a launch make none.
    fn explain_no_launch(&self, environment: &Environment) -> Option<String> {
        let variables = self.variables(environment);
        let is_lone_rank = self.size == Some(1);
        let missing = if self.rank.is_none() { "RANK" } else { "WORLD_SIZE" };
        (!variables.is_empty() && !is_lone_rank).then(|| {
            format!(
                "Found {variables}, but no number in {missing}, so this process runs alone. \
                 To train with other ranks, set RANK, WORLD_SIZE and MASTER_ADDR on each. --alone hides this note."
            )
        })
    }

    fn launch(&self, environment: &Environment) -> Result<Launch, EngineError> {
        let dialect = self.dialect;
        let name = if self.is_complete() { dialect.name } else { "a launcher" };
        let Some((rank, size)) = self.rank.zip(self.size).filter(|(rank, size)| rank < size) else {
            return Err(EngineError::new(format!(
                "found {}, but ranks count from 0 and stay below the size; correct them, or add --alone for separate runs",
                self.variables(environment)
            )));
        };
        let slurm_hosts = environment.number("SLURM_STEP_NUM_NODES").filter(|_| dialect.name == SRUN);
        let local_size = slurm_hosts.map(|hosts| size.div_ceil(hosts.max(1))).or(self.local_size);
        let address = match local_size == Some(size) {
            true => "127.0.0.1".to_owned(),
            false => rendezvous::address(environment, dialect, name)?,
        };
        let (local_rank, local_size, assumption) = match self.local_rank {
            Some(local_rank) => (local_rank, local_size.unwrap_or(1), None),
            None if is_loopback(&address) => (rank, size, Some("all ranks are taken to be on this host")),
            None => (0, 1, Some("each rank is taken to have a host or a container to itself")),
        };
        let notice = assumption.filter(|_| rank == 0).map(|assumption| {
            format!(
                "Found {}, but no local rank, so {assumption}. If that is wrong, set RANK, WORLD_SIZE and LOCAL_RANK on each.",
                self.variables(environment)
            )
        });
        let job = rendezvous::job(environment, dialect);
        let port = rendezvous::port(environment, &job)?;
        let launcher = Launcher { name: name.into(), rank, size, local_rank, local_size, address, port, job };
        Ok(Launch { launcher: Some(launcher), notice })
    }
}

fn is_loopback(address: &str) -> bool {
    address == "localhost" || address.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
