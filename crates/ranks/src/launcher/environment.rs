//! What a process can see of whatever started it.

use std::collections::HashMap;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

#[derive(Default)]
pub(super) struct Environment {
    /// Empty variables are left out.
    pub variables: HashMap<String, String>,
    pub process_id: usize,
    /// This is set if the process has a controlling terminal.
    pub has_terminal: bool,
    /// `mpiexec` listens on this port, if it is Hydra.
    pub hydra_control_port: Option<String>,
}

impl Environment {
    pub(super) fn of_this_process() -> Self {
        let variables: HashMap<_, _> = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        Self {
            process_id: std::process::id() as usize,
            has_terminal: variables.contains_key("SLURM_PTY_PORT") && std::fs::File::open("/dev/tty").is_ok(),
            hydra_control_port: variables.contains_key("MPI_LOCALRANKID").then(hydra_control_port).flatten(),
            variables,
        }
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(super) fn number(&self, name: &str) -> Option<usize> {
        self.text(name)?.parse().ok()
    }

    pub(super) fn first_number(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.number(name))
    }

    /// A batch script has Slurm's variables too, but no step. The shell of `salloc` has a step near 2³².
    pub(super) fn is_in_slurm_step(&self) -> bool {
        self.first_number(&["SLURM_STEP_ID", "SLURM_STEPID"]).is_some_and(|step| step < 0xFFFF_FFF0)
    }

    /// Tells whether this command was typed into the shell of `srun --pty`, so that the step's other tasks do not run it.
    pub(super) fn is_in_slurm_shell(&self) -> bool {
        // Steps and jobs that are started from that shell inherit `SLURM_PTY_PORT`, but their tasks have no terminal.
        let is_launched = |task| task == self.process_id || !self.has_terminal;
        self.text("SLURM_PTY_PORT").is_some()
            && self.number("SLURM_PROCID") == Some(0)
            && !self.number("SLURM_TASK_PID").is_some_and(is_launched)
    }
}

/// Hydra names its job in no variable. But the proxy that starts each host's ranks has this among its arguments.
fn hydra_control_port() -> Option<String> {
    let mut system = System::new().ok()?;
    let mut id = sysinfo::get_current_pid().ok()?;
    loop {
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, wanted);
        let process = system.process(id)?;
        if let Some([_, address]) = process.cmd().array_windows().find(|[flag, _]| flag == "--control-port") {
            // Hosts may know that of `mpiexec` by different names.
            return Some(address.to_str()?.rsplit(':').next()?.to_owned());
        }
        id = process.parent()?;
    }
}
