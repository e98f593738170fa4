//! The machines that carry out the hub's runs: the agent's own, and those that have joined. The hub treats them alike.

use std::time::Instant;

use derby_protocol::EventKind;
use derby_protocol::wire::{Join, Reason, Refusal, Reply, Transfer};
use tokio::sync::mpsc;

use super::open_run::Phase;
use super::state::{Hub, Node, THIS_MACHINE, split_device};

impl Hub {
    /// Returns the node's orders, which end if a newer connection of the same process replaces this one.
    pub(crate) fn join(&mut self, instance: String, join: Join) -> Result<mpsc::UnboundedReceiver<Reply>, Refusal> {
        let Join { name, mut devices, runs: held, spec_version, takes_amend, takes_checkpoints, attempts, .. } = join;
        if self.nodes.get(&name).is_some_and(|node| node.instance != instance && !node.orders.is_closed()) {
            return Err(Refusal::new(
                Reason::Conflict,
                format!("A node called {name} has joined already. Give this one another --name."),
            ));
        }
        // Guests see this list too.
        for device in &mut devices {
            device.driver.clear();
            device.libraries.clear();
        }
        if name != THIS_MACHINE {
            devices.iter_mut().for_each(|device| device.id = format!("{name}/{}", device.id));
        }
        let (orders, receiver) = mpsc::unbounded_channel();
        let (kept, lost): (Vec<_>, Vec<_>) = self.running_on(&name).into_iter().partition(|id| {
            let run = &self.open[id];
            !run.is_interrupted && held.contains(id) && run.attempt.iter().all(|attempt| attempts.contains(attempt))
        });
        for run in held.iter().filter(|run| !kept.contains(run)) {
            let _ = orders.send(Reply::release(run));
        }
        let spec_version = spec_version.unwrap_or(1);
        let node = Node { instance, devices, orders, spec_version, takes_amend, takes_checkpoints, fetched: None };
        self.nodes.insert(name, node);
        kept.iter().for_each(|id| self.take_up(id));
        lost.iter().for_each(|id| self.await_attempt(id));
        self.schedule();
        Ok(receiver)
    }

    /// Forgets a node whose orders nobody reads any more. Its runs wait a while for its return.
    pub(crate) fn leave(&mut self, name: &str) {
        if self.nodes.get(name).is_some_and(|node| node.orders.is_closed()) {
            self.nodes.remove(name);
            self.running_on(name).iter().for_each(|id| self.set_node_lost(id));
            self.schedule();
        }
    }

    /// Notes how far a node has come in fetching a blob. Clients see it at the next tick.
    pub(crate) fn note_fetch(&mut self, name: &str, transfer: Transfer) {
        if let Some(node) = self.nodes.get_mut(name) {
            node.fetched = (transfer.done < transfer.parts).then(|| (transfer, Instant::now()));
        }
    }

    /// Assigns nothing more to a node, which can still report.
    pub(crate) fn retire(&mut self, name: &str) {
        self.nodes.get_mut(name).into_iter().for_each(|node| node.devices.clear());
        self.publish_status();
    }

    /// Lets go of the agent's own devices, at its stop and at its next start. Runs on them fail only if they have
    /// no checkpoints, as experiments and those of an earlier release do.
    pub(crate) fn interrupt_own_runs(&mut self) {
        for id in self.running_on(THIS_MACHINE) {
            // A kill can come between a run's getting its device and its first attempt.
            let is_new = self.reported(&id) == Some(0) && self.open[&id].is_training();
            if !self.open[&id].is_resumable() && !is_new {
                let message = "The agent stopped during this run. Its events so far are kept. Run it again.";
                self.close(&id, EventKind::failed(message));
            }
        }
        self.nodes.remove(THIS_MACHINE);
    }

    fn running_on(&self, node: &str) -> Vec<String> {
        let runs = self
            .open
            .iter()
            .filter(|(_, run)| matches!(run.phase, Phase::Running { .. }) && split_device(&run.device).0 == node);
        runs.map(|(id, _)| id.clone()).collect()
    }

    fn set_node_lost(&mut self, id: &str) {
        let Some(run) = self.open.get_mut(id) else { return };
        if let Phase::Running { node_lost, .. } = &mut run.phase {
            node_lost.get_or_insert_with(Instant::now);
        }
        run.answer_waiting();
    }
}
