//! What the hub does by the clock: time limits and retries.

use std::time::Duration;

use derby_protocol::EventKind;

use super::open_run::{OpenRun, Phase};
use super::state::{Hub, THIS_MACHINE, split_device};
use crate::agent::room::Room;

pub(super) const NO_REMOTE_RUNS: &str = "The teacher has switched off your runs on the agent. Use a browser's lane.";

impl Hub {
    /// Applies the time limits, and tries again what the disk has refused. It is called once a second.
    pub(crate) fn tick(&mut self, load: Option<f64>) {
        // A run whose wait is over gets its chance on another node first.
        self.start_attempts();
        let due = self.open.iter().filter_map(|(id, run)| Some((id.clone(), self.overdue(run)?)));
        for (id, closing) in due.collect::<Vec<_>>() {
            self.close(&id, closing);
        }
        self.status.send_if_modified(|status| std::mem::replace(&mut status.load, load) != load);
        self.schedule();
        self.room.iter_mut().for_each(Room::refresh_addresses);
        self.settle_room();
    }

    fn overdue(&self, run: &OpenRun) -> Option<EventKind> {
        let max_run_time = self.limits.max_run_time;
        let waits_long = run.is_resumable() && !run.is_stopping;
        let node_grace = if waits_long { self.limits.long_node_grace() } else { self.limits.short_node_grace() };
        let time = humantime::format_duration;
        let cap = self.cap_of(&run.client).map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into()));
        match &run.phase {
            Phase::Closing(closing) => Some((**closing).clone()),
            _ if cap.is_zero() => Some(EventKind::cancelled(NO_REMOTE_RUNS)),
            Phase::Running { since, node_lost: None, .. } if since.elapsed() > cap => {
                Some(EventKind::cancelled(format!(
                    "The teacher allows {} for a run on the agent. Use fewer epochs or images, or a browser's lane.",
                    time(cap)
                )))
            }
            Phase::Running { since, node_lost: None, .. } if since.elapsed() > max_run_time => {
                Some(EventKind::failed(format!(
                    "The run reached the agent's time limit of {}. Use fewer epochs, or raise --max-run-time.",
                    time(max_run_time)
                )))
            }
            Phase::Running { node_lost: Some(lost), .. } if lost.elapsed() > node_grace => {
                let waited = time(node_grace);
                Some(EventKind::failed(match split_device(&run.device).0 {
                    THIS_MACHINE => format!("The agent has lacked {} for {waited}. Choose another device.", run.device),
                    _ => format!(
                        "The node was out of reach for {waited}. Run it again once the node has joined, or raise --node-grace."
                    ),
                }))
            }
            _ => None,
        }
    }
}
