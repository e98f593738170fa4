//! Stores events before anyone sees them, and ends runs.

use derby_protocol::wire::{Refusal, Reply};
use derby_protocol::{Event, EventKind};
use tracing::{error, info};

use super::open_run::{OpenRun, Phase};
use super::state::Hub;
use crate::agent::store::{self, StoreError};

impl Hub {
    /// Stores events, and only then shows them. A closing one ends its run.
    pub(super) fn record(&mut self, events: Vec<(String, Event)>) -> Result<(), StoreError> {
        self.store.append(&events)?;
        for (id, event) in events {
            if let Some(run) = self.open.get_mut(&id) {
                run.reported.apply(&event);
                if matches!(event.kind, EventKind::Progress(_)) && run.is_paused {
                    // Another checkpoint follows these steps, and may have more luck.
                    run.checkpoint_refusal = None;
                }
                let json = event.to_json();
                run.usage.iter_mut().for_each(|usage| usage.stored += store::event_bytes(json.len()));
                run.tail.send_modify(|tail| {
                    tail.push(json);
                    tail.trouble = None;
                });
                run.answer_waiting();
            }
            self.room.iter_mut().for_each(|room| room.note_event(&id, &event.kind));
            if let Some(state) = event.kind.closing_type() {
                info!(run = id, state, reason = event.kind.closing_message(), "run ended");
                self.vacate(&id);
                self.open.remove(&id);
            }
        }
        self.show_room_soon();
        Ok(())
    }

    /// Ends a run from outside. It stops even if the disk will not take the event.
    pub(super) fn close(&mut self, id: &str, closing: EventKind) {
        let Some(seq) = self.open.get(id).map(OpenRun::next_seq) else { return };
        let Err(error) = self.record(vec![(id.to_owned(), Event::new(seq, closing.clone()))]) else { return };
        self.vacate(id);
        // Otherwise a restart would take the run up again. Each tick tries anew.
        let _ = match closing {
            EventKind::Cancelled(_) => self.store.set_cancelled(id),
            _ => self.store.set_failed(id),
        };
        if let Some(run) = self.open.get_mut(id).filter(|run| !matches!(run.phase, Phase::Closing(_))) {
            error!(run = id, "{error}");
            run.phase = Phase::Closing(Box::new(closing));
            run.tail.send_modify(|tail| tail.trouble = Some(Refusal::from(error)));
        }
    }

    /// Takes a run off its queue and its device.
    fn vacate(&mut self, id: &str) {
        let Some(run) = self.open.get(id) else { return };
        if let Some(queue) = self.queues.get_mut(&run.processor) {
            queue.remove(id);
        }
        if matches!(run.phase, Phase::Running { .. }) {
            self.tell_node(&run.device, Reply::release(id));
        }
    }
}
