//! One processor's queue. Clients take turns, one run each, so that nobody waits behind another's whole backlog.

use std::collections::VecDeque;

use derby_protocol::Device;

/// Says whether the devices behind two queues compete. A queue is named by its devices' [`Device::processor`], which
/// is all that is known of them while their node is away.
pub(super) fn compete(first: &str, second: &str) -> bool {
    let device = |processor: &str| {
        let (host, hardware) = processor.split_once('/').unwrap_or((processor, ""));
        let mut device = Device::default();
        device.host = host.into();
        device.hardware = hardware.into();
        device
    };
    device(first).competes_with(&device(second))
}

#[derive(Default)]
pub(super) struct FairQueue {
    /// The client and the run that have the processor.
    current: Option<(String, String)>,
    /// Each client with its waiting runs, in the order of their turns.
    rotation: VecDeque<(String, VecDeque<String>)>,
}

impl FairQueue {
    pub(super) fn is_busy(&self) -> bool {
        self.current.is_some()
    }

    pub(super) fn push(&mut self, client: &str, run: &str) {
        match self.rotation.iter_mut().find(|(known, _)| known == client) {
            Some((_, runs)) => runs.push_back(run.to_owned()),
            None => self.rotation.push_back((client.to_owned(), [run.to_owned()].into())),
        }
    }

    /// Gives the processor to this run.
    pub(super) fn begin(&mut self, client: &str, run: &str) {
        self.remove(run);
        self.current = Some((client.to_owned(), run.to_owned()));
    }

    /// Takes a run out, whether it waits or runs. A client goes to the back when its run ends, behind those that came
    /// while it ran.
    pub(super) fn remove(&mut self, run: &str) {
        if let Some((client, _)) = self.current.take_if(|(_, current)| current == run) {
            self.rotation.make_contiguous().sort_by_key(|(known, _)| *known == client);
        }
        self.rotation.retain_mut(|(_, runs)| {
            runs.retain(|waiting| waiting != run);
            !runs.is_empty()
        });
    }

    /// Returns the waiting runs in the order in which they will start, if no more come.
    pub(super) fn order(&self) -> Vec<String> {
        let is_current = |client: &String| self.current.as_ref().is_some_and(|(current, _)| current == client);
        let clients = self.rotation.iter();
        let mut turns: Vec<_> = clients
            .flat_map(|(client, runs)| runs.iter().enumerate().map(|(round, run)| ((round, is_current(client)), run)))
            .collect();
        turns.sort_by_key(|&(turn, _)| turn);
        turns.into_iter().map(|(_, run)| run.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ends the current run, and starts the next. A run's first letter is its client.
    fn advance(queue: &mut FairQueue) -> Option<String> {
        if let Some((_, run)) = queue.current.clone() {
            queue.remove(&run);
        }
        queue.order().into_iter().next().inspect(|run| queue.begin(&run[..1], run))
    }

    #[test]
    fn a_newcomer_goes_before_the_backlog_of_the_client_that_is_running() {
        let mut queue = FairQueue::default();
        ["a1", "a2", "a3"].iter().for_each(|run| queue.push("a", run));
        advance(&mut queue);
        ["b1", "b2", "c1"].iter().for_each(|run| queue.push(&run[..1], run));
        assert_eq!(queue.order(), ["b1", "c1", "a2", "b2", "a3"]);
    }

    #[test]
    fn the_positions_shown_are_the_order_in_which_runs_start() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut queue = FairQueue::default();
            for number in 0..random.usize(1..30) {
                let client = random.char('a'..='d').to_string();
                queue.push(&client, &format!("{client}{number}"));
                match random.u8(..6) {
                    0 => drop(advance(&mut queue)),
                    1 => queue.remove(&random.choice(queue.order()).unwrap()),
                    _ => {}
                }
            }
            let promised = queue.order();
            assert_eq!(std::iter::from_fn(|| advance(&mut queue)).collect::<Vec<_>>(), promised);
        }
    }
}
