//! The Python process behind one rank or probe.
//!
//! The interpreter may be a container's wrapper script, so nothing but its arguments and standard streams is
//! relied on: even the package arrives on standard input. The process ends when that stream does.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use derby_process::{Command, Log, Termination};
use derby_ranks::RankProgram;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::device::{Kind, VeOffload};

/// This has no space, so that it survives a wrapper that forgets to quote its arguments.
const RUN_FIRST_LINE: &str = "exec(eval(__import__('sys').stdin.buffer.readline()))";
const BOOT: &str = include_str!("../python/boot.py");
const MODULES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// Turns off glibc's caches of small blocks, which it reads only as a process starts.
///
/// An aligned tensor leaves a small block on each side. While those are cached, the tensor's room cannot merge with
/// them when it is freed, and is too small for the next of its size. A heap that keeps its pages then grows at each step.
const NO_SMALL_CACHES: &str = "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0";

/// Names the host's interpreter that has PyTorch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Python {
    pub program: PathBuf,
    pub ve_offload: VeOffload,
    #[serde(skip)]
    has_tensors_on_host: bool,
}

impl Python {
    /// Takes `program` as the interpreter, or without one the system's usual one.
    pub fn new(program: Option<PathBuf>, ve_offload: VeOffload) -> Self {
        let usual = if cfg!(windows) { "python" } else { "python3" };
        Self { program: program.unwrap_or_else(|| usual.into()), ve_offload, has_tensors_on_host: false }
    }

    /// Returns the same interpreter, set up for a rank on this kind of device.
    #[doc(hidden)]
    pub fn for_rank(&self, kind: Kind) -> Self {
        Self { has_tensors_on_host: kind == Kind::Cpu, ..self.clone() }
    }
}

impl RankProgram for Python {
    fn command(&self) -> Command {
        let modules: BTreeMap<_, _> = MODULES.iter().copied().collect();
        let package = format!("{}\n{}\n", json!(BOOT), json!(modules));
        let command =
            Command::new(&self.program, &["-c", RUN_FIRST_LINE]).in_own_group().with_preamble(package.into_bytes());
        if !self.has_tensors_on_host {
            return command;
        }
        // The user's own come last, and so win.
        let own = std::env::var("GLIBC_TUNABLES").map(|own| format!(":{own}")).unwrap_or_default();
        command.with_variable("GLIBC_TUNABLES", format!("{NO_SMALL_CACHES}{own}"))
    }

    fn explain_start_error(&self, error: &io::Error) -> String {
        let cause = if error.kind() == ErrorKind::NotFound { "it was not found".into() } else { error.to_string() };
        format!(
            "Cannot start {:?}: {cause}. Name an interpreter that has PyTorch with --python or DERBY_PYTHON.",
            self.program
        )
    }

    fn explain_termination(termination: &Termination) -> String {
        let output = last_output(termination.log());
        format!("Python ended early ({termination}). If memory ran out, use a smaller net or batch.{output}")
    }
}

/// Returns a sentence to append to a failure, or nothing if the process has printed nothing.
pub(crate) fn last_output(log: &Log) -> String {
    match log.tail().as_str() {
        "" => String::new(),
        tail => format!(" Its last output: {tail}"),
    }
}
