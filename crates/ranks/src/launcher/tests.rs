//! Each launcher's variables, and the launch that they must give.

use derby_training::EngineError;

use super::environment::Environment;
use super::launch::{Launch, Launcher};

const BATCH: &str = "SLURM_PROCID=3 SLURM_NTASKS=4 SLURM_LOCALID=1 SLURM_JOB_ID=9 SLURM_JOB_NODELIST=a[1-3]";
const OPEN_MPI: &str = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=0";
const HYDRA: &str = "PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2";
const PALS: &str = "PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 PALS_APID=x MASTER_ADDR=p";
const SHELL: &str =
    "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_LOCALID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_NODES=1 SLURM_PTY_PORT=4000";

fn environment(variables: &str) -> Environment {
    let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
    Environment { variables: pairs.map(|(name, value)| (name.into(), value.into())).collect(), ..Default::default() }
}

fn read(variables: &str) -> Result<Launch, EngineError> {
    Launch::read(&environment(variables))
}

fn launcher(variables: &str) -> Launcher {
    read(variables).unwrap().launcher.expect(variables)
}

#[test]
fn each_launcher_is_read_and_the_innermost_wins() {
    let step = format!("{BATCH} SLURM_STEP_ID=0 SLURM_STEP_NUM_NODES=2 SLURM_STEP_NODELIST=a[2-3]");
    for (variables, expected) in [
        (step.clone(), ("srun", 3, 4, 1, "a2")),
        (format!("{step} {OPEN_MPI}"), ("mpirun", 1, 2, 0, "a1")),
        (format!("{step} PMI_RANK=3 PMI_SIZE=4 PMI_LOCAL_RANK=1"), ("srun", 3, 4, 1, "a2")),
        (format!("{step} RANK=0 WORLD_SIZE=4"), ("srun", 3, 4, 1, "a2")),
        (format!("{OPEN_MPI} OMPI_COMM_WORLD_LOCAL_SIZE=2"), ("mpirun", 1, 2, 0, "127.0.0.1")),
        ("PMI_RANK=2 PMI_SIZE=3 MPI_LOCALRANKID=0 MASTER_ADDR=b".into(), ("mpiexec", 2, 3, 0, "b")),
        ("PMI_RANK=2 PMI_SIZE=4 PMI_LOCAL_RANK=2 PMI_LOCAL_SIZE=4".into(), ("mpiexec", 2, 4, 2, "127.0.0.1")),
        (format!("{PALS} WORLD_SIZE=8"), ("mpiexec", 5, 8, 1, "p")),
        (format!("{step} RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 MASTER_ADDR=c"), ("torchrun", 5, 8, 1, "c")),
        (format!("{SHELL} {HYDRA}"), ("mpiexec", 1, 2, 1, "127.0.0.1")),
    ] {
        let Launcher { name, rank, size, local_rank, address, .. } = launcher(&variables);
        assert_eq!((&*name, rank, size, local_rank, &*address), expected, "{variables}");
        assert_eq!(read(&variables).unwrap().notice, None, "{variables}");
    }
}

#[test]
fn a_batch_script_or_a_lone_rank_is_no_launch() {
    for variables in [
        "",
        BATCH,
        &format!("{BATCH} SLURM_STEP_ID=4294967290"),
        "RANK=0 WORLD_SIZE=1 LOCAL_RANK=0",
        "RANK=0 WORLD_SIZE=1",
        &format!("{BATCH} SLURM_STEP_ID=0 PMI_RANK=3 PMI_SIZE=4 RANK=0 WORLD_SIZE=1 LOCAL_RANK=0"),
        "SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_LOCALID=0 SLURM_STEP_ID=0 PMIX_RANK=0",
    ] {
        assert_eq!(read(variables).unwrap(), Launch::default(), "{variables}");
    }
}

#[test]
fn only_a_command_in_the_shell_of_srun_runs_alone() {
    let read = |more: &str, has_terminal| {
        Launch::read(&Environment { process_id: 7, has_terminal, ..environment(&format!("{SHELL} {more}")) }).unwrap()
    };
    for typed in [
        read("SLURM_TASK_PID=5", true),
        read("SLURM_TASK_PID=5 PMI_RANK=0 PMI_SIZE=4 PMI_LOCAL_RANK=0", true),
        read("", false),
    ] {
        assert_eq!(typed.launcher, None);
        assert!(typed.notice.unwrap().contains("To use all 4 tasks"));
    }
    // The task of `srun --pty` itself, a script in a step that inherited the variable, and another task.
    for task in [read("SLURM_TASK_PID=7", true), read("SLURM_TASK_PID=5", false), read("SLURM_PROCID=1", false)] {
        assert_eq!(task.launcher.unwrap().size, 4);
    }
}

#[test]
fn a_missing_local_rank_is_worked_out_and_rank_0_says_how() {
    for (address, local_rank, words) in [("pod-0", 0, "a host or a container to itself"), ("localhost", 2, "this host")]
    {
        let variables = format!("WORLD_SIZE=3 MASTER_ADDR={address} MASTER_PORT=23456");
        let third = launcher(&format!("{variables} RANK=2"));
        assert_eq!((third.size, third.local_rank, third.port), (3, local_rank, 23457));
        let notice = read(&format!("{variables} RANK=0")).unwrap().notice.unwrap();
        assert!(notice.contains(words) && notice.contains("LOCAL_RANK"), "{notice}");
    }
}

#[test]
fn variables_that_make_no_launch_are_named() {
    for (variables, missing) in [
        ("WORLD_SIZE=8", "RANK"),
        ("RANK=16", "WORLD_SIZE"),
        ("RANK=1 WORLD_SIZE=two", "WORLD_SIZE"),
        ("PMIX_RANK=0", "WORLD_SIZE"),
    ] {
        let Launch { launcher, notice } = read(variables).unwrap();
        assert_eq!(launcher, None);
        assert!(notice.unwrap().starts_with(&format!("Found {variables}, but no number in {missing}")), "{variables}");
    }
}

#[test]
fn ranks_that_cannot_meet_fail_with_the_cure() {
    for (variables, cure) in [
        (OPEN_MPI, "set MASTER_ADDR"),
        ("RANK=1 WORLD_SIZE=2", "set MASTER_ADDR"),
        (&format!("{OPEN_MPI} MASTER_ADDR=a MASTER_PORT=x"), "MASTER_PORT"),
        (PALS, "set WORLD_SIZE"),
        ("PALS_RANKID=0 PALS_LOCAL_RANKID=0 PALS_LOCAL_SIZE=4", "set WORLD_SIZE"),
        ("PMI_ID=0 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=2", "set WORLD_SIZE"),
        ("RANK=2 WORLD_SIZE=2 LOCAL_RANK=0", "ranks count from 0"),
    ] {
        assert!(read(variables).unwrap_err().to_string().contains(cure), "{variables}");
    }
}

#[test]
fn two_jobs_of_hydra_meet_on_different_ports() {
    let [first, second] = ["40001", "40002"].map(|port| {
        let environment = Environment { hydra_control_port: Some(port.into()), ..environment(HYDRA) };
        Launch::read(&environment).unwrap().launcher.unwrap()
    });
    assert!(first.port != second.port && first.job != second.job);
}
