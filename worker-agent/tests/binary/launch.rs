//! What `train` makes of a launcher's variables, as far as that shows without PyTorch.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::agent::Process;
use crate::train::train;
use crate::{assert_says, expect_exit, lenet};

fn under(variables: &str, device: &str) -> (TempDir, Command) {
    let (folder, mut command) = train(&lenet(json!({})), &["--device", device]);
    command.envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
    (folder, command)
}

#[test]
fn a_launch_is_never_ignored_in_silence() {
    let shell = "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_LOCALID=0 SLURM_STEP_ID=0 SLURM_PTY_PORT=4000";
    for (variables, code, words) in [
        (shell, 0, "so the command runs alone"),
        ("WORLD_SIZE=2", 0, "so this process runs alone"),
        ("RANK=1 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1", 2, "started 2 ranks, and cpu cannot train together"),
        ("PMI_RANK=1 PMI_SIZE=2 PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=2", 2, "mpiexec started 2 ranks"),
        ("PALS_RANKID=0 PALS_LOCAL_RANKID=0 PALS_LOCAL_SIZE=2", 2, "set WORLD_SIZE"),
    ] {
        let (_folder, mut command) = under(variables, "cpu");
        assert_says(expect_exit(&mut command, code), words);
        assert!(!expect_exit(command.arg("--alone"), 0).contains(words));
    }
}

#[test]
fn a_rank_that_waits_says_for_whom_and_names_alone() {
    let waiting = [0, 1].map(|rank| {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port() - 1;
        let variables = format!("RANK={rank} LOCAL_RANK={rank} WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 MASTER_PORT={port}");
        let (folder, mut command) = under(&variables, "torch-cpu");
        (folder, Process(command.stderr(Stdio::piped()).spawn().unwrap()))
    });
    for ((_folder, mut process), awaited) in waiting.into_iter().zip(["for rank 1", "for rank 0"]) {
        let first_line = BufReader::new(process.0.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        ["waiting up to 120 s", awaited, "--alone"].iter().for_each(|words| assert_says(&first_line, words));
    }
}
