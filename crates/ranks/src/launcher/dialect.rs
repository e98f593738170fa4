//! The variables through which each launcher tells a process its place in a job.

/// Lists the variables of one launcher. Where a figure has several, the first that is set counts.
pub(super) struct Dialect {
    pub name: &'static str,
    pub rank: &'static [&'static str],
    pub size: &'static [&'static str],
    pub local_rank: &'static [&'static str],
    pub local_size: &'static [&'static str],
    /// These are equal on all ranks, and differ between jobs.
    pub job: &'static [&'static str],
}

pub(super) const TORCHRUN: &str = "torchrun";
pub(super) const SRUN: &str = "srun";

/// These are in order of precedence, since one launcher can run inside another.
pub(super) const DIALECTS: [Dialect; 5] = [
    // Also Kubeflow, and whatever else is made for PyTorch's `env://`.
    Dialect {
        name: TORCHRUN,
        rank: &["RANK"],
        size: &["WORLD_SIZE"],
        local_rank: &["LOCAL_RANK"],
        local_size: &["LOCAL_WORLD_SIZE"],
        job: &[],
    },
    // Open MPI.
    Dialect {
        name: "mpirun",
        rank: &["OMPI_COMM_WORLD_RANK"],
        size: &["OMPI_COMM_WORLD_SIZE"],
        local_rank: &["OMPI_COMM_WORLD_LOCAL_RANK"],
        local_size: &["OMPI_COMM_WORLD_LOCAL_SIZE"],
        job: &["PMIX_NAMESPACE"],
    },
    // Hydra, the launcher of MPICH and Intel MPI. With `-pmi-port` it gives `PMI_ID`, and no size.
    Dialect {
        name: "mpiexec",
        rank: &["PMI_RANK", "PMI_ID"],
        size: &["PMI_SIZE", "WORLD_SIZE"],
        local_rank: &["MPI_LOCALRANKID"],
        local_size: &["MPI_LOCALNRANKS"],
        job: &["SLURM_JOB_ID", "PBS_JOBID"],
    },
    Dialect {
        name: SRUN,
        rank: &["SLURM_PROCID"],
        size: &["SLURM_NTASKS"],
        local_rank: &["SLURM_LOCALID"],
        local_size: &["SLURM_NTASKS_PER_NODE"],
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
    // Cray's PALS and other PMIx launchers, which may give no size. srun's MPI plugins set some of these too.
    Dialect {
        name: "mpiexec",
        rank: &["PALS_RANKID", "PMI_RANK", "PMIX_RANK"],
        size: &["PMI_SIZE", "WORLD_SIZE"],
        local_rank: &["PALS_LOCAL_RANKID", "PMI_LOCAL_RANK"],
        local_size: &["PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE"],
        job: &["PBS_JOBID", "PALS_APID", "PMIX_NAMESPACE"],
    },
];
