//! Sees one run through: starts its process, passes on its events, and makes sure that they end with a closing one
//! or an interruption.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use derby_process::{Child, Frame, Message};
use derby_protocol::EventKind;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::control::Instruction;
use super::job::{Job, op};
use super::reporter::Reporter;
use crate::host::process;

/// One run's job, and where its reports go.
pub(super) struct Supervisor {
    pub program: PathBuf,
    pub job: Job,
    /// The bytes of the job's `blobs`.
    pub blobs: Vec<Vec<u8>>,
    pub reporter: Reporter,
}

impl Supervisor {
    pub(super) async fn supervise(
        mut self,
        turn: impl Future,
        mut released: oneshot::Receiver<()>,
        controls: mpsc::Receiver<Instruction>,
    ) {
        let _turn = tokio::select! {
            biased;
            _ = &mut released => return,
            turn = turn => turn,
        };
        let mut started = self.start();
        let work = async {
            let mut is_suspended = false;
            let (closing, weights) = match &mut started {
                Ok((child, messages)) => tokio::select! {
                    ending = self.reporter.relay(messages) => ending,
                    never = forward_controls(controls, child, &mut is_suspended) => never,
                },
                Err(error) => (EventKind::failed(format!("The training process could not run: {error}.")), None),
            };
            // Whatever else fails in the set-up of a new run would fail again.
            let may_go_on = self.job.checkpoints.is_some_and(|schedule| !schedule.is_for_user)
                && (self.reporter.has_started_or_died || self.job.resumption.reported.trainer.is_some());
            match closing {
                EventKind::Cancelled(_) | EventKind::Failed(_) if is_suspended && weights.is_none() => {
                    self.reporter.report_interruption(None).await
                }
                EventKind::Failed(notice) if may_go_on => self.reporter.report_interruption(Some(notice.message)).await,
                closing => self.reporter.report(vec![closing], weights).await,
            }
        };
        tokio::select! {
            () = work => {}
            _ = released => {}
        }
        if let Ok((child, _)) = started {
            child.kill();
            // The turn is held until the process, and with it its hold on the device, is gone.
            let _ = tokio::task::spawn_blocking(move || child.wait(Duration::MAX)).await;
        }
    }

    /// Starts the process, and sends it the job.
    fn start(&mut self) -> io::Result<(Child, mpsc::Receiver<Message>)> {
        let checkpoint = self.job.resumption.checkpoint.take();
        self.job.has_checkpoint = checkpoint.is_some();
        let job = Frame::encode(op::JOB, &self.job)?;
        let (child, messages) = process::spawn(&self.program, "child")?;
        child.send(job);
        for blob in self.blobs.drain(..) {
            child.send(Frame::with_payload(json!({"op": op::BLOB}), blob));
        }
        if let Some(checkpoint) = checkpoint {
            child.send(Frame::with_payload(json!({"op": op::CHECKPOINT}), checkpoint));
        }
        Ok((child, messages))
    }
}

/// Passes each instruction on to the process. It never returns.
async fn forward_controls<T>(mut controls: mpsc::Receiver<Instruction>, child: &Child, is_suspended: &mut bool) -> T {
    while let Some(control) = controls.recv().await {
        *is_suspended |= matches!(control, Instruction::Suspend);
        child.send(Frame::encode(op::CONTROL, &control).expect("an instruction has only string keys"));
    }
    std::future::pending().await
}
