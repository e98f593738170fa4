//! The agent's runs: who may do what, which goes next, and their events. Runs belong to the hub, not to a socket.
//!
//! The hub lives on a thread of its own, with the database, so that a slow disk never stalls a socket.
//! It is the one writer of `seq`, and it stores an event before any subscriber can see it.
//! All clients wait for that thread, so slow work is done beside it (`blobs`) or in small steps (`cleanup`).

mod blobs;
mod cleanup;
mod feed;
mod handle;
mod nodes;
mod queue;
mod quota;
mod requests;
mod room;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use derby_protocol::event::Queued;
use derby_protocol::wire::{self, Refusal, Reply, Status};
use derby_protocol::{Event, EventKind};
use tokio::sync::{mpsc, watch};
use tracing::{error, info};

pub(crate) use self::blobs::Upload;
pub(crate) use self::feed::Feed;
use self::feed::Tail;
pub(crate) use self::handle::HubHandle;
use self::handle::Job;
use self::nodes::Node;
pub(crate) use self::nodes::THIS_MACHINE;
use self::queue::FairQueue;
use self::quota::{Reservation, Usage};
pub(crate) use self::requests::Caller;
use crate::cli::Limits;
use crate::room::Room;
use crate::state::Library;
use crate::state::store::{self, Store, StoreError, StoredRun};

/// A run that has no stored closing event.
struct OpenRun {
    client: String,
    device: String,
    processor: String,
    /// Counts the runs in the order in which they came.
    arrival: usize,
    spec: serde_json::Value,
    tail: watch::Sender<Tail>,
    phase: Phase,
    /// Its owner has paused it. A node hears of that with each `assign`.
    is_paused: bool,
    /// Only a guest's run has a quota.
    usage: Option<Usage>,
}

enum Phase {
    /// With the position that its subscribers last heard of.
    Queued(Option<usize>),
    Running {
        first_seq: usize,
        since: Instant,
        node_lost: Option<Instant>,
    },
    /// Over, but the disk would not take this closing event. It is tried again and again.
    Closing(Box<EventKind>),
}

impl Phase {
    fn closing(&self) -> Option<&EventKind> {
        if let Self::Closing(closing) = self { Some(closing) } else { None }
    }
}

impl OpenRun {
    fn next_seq(&self) -> usize {
        self.tail.borrow().next_seq()
    }
}

pub(crate) struct Hub {
    store: Store,
    library: Library,
    limits: Limits,
    open: BTreeMap<String, OpenRun>,
    /// By processor.
    queues: BTreeMap<String, FairQueue>,
    /// By name.
    nodes: BTreeMap<String, Node>,
    status: watch::Sender<Status>,
    /// Guests' uploads that are under way.
    uploads: Vec<Weak<Reservation>>,
    room: Option<Room>,
    room_view: watch::Sender<Arc<derby_protocol::room::Room>>,
    room_shown: Instant,
}

impl Hub {
    /// Takes up the runs that the last agent left. Those that it was training itself have died with it.
    pub(crate) fn start(
        store: Store,
        library: Library,
        limits: Limits,
        room: Option<Room>,
    ) -> Result<HubHandle, StoreError> {
        let (status, (jobs, mut inbox)) = (watch::Sender::default(), mpsc::unbounded_channel::<Job>());
        let room_view = watch::Sender::default();
        let handle = HubHandle {
            jobs,
            status: status.subscribe(),
            room: room_view.subscribe(),
            library: library.clone(),
            weights: store.weights_folder(),
            limits,
        };
        let mut hub = Self {
            store,
            library,
            limits,
            open: BTreeMap::new(),
            queues: BTreeMap::new(),
            nodes: BTreeMap::new(),
            status,
            uploads: Vec::new(),
            room,
            room_view,
            room_shown: Instant::now(),
        };
        for run in hub.store.unfinished()? {
            // Its cancel was kept when the disk had no room for the event.
            let cancelled = run.summary.has_ended().then(|| run.summary.run.clone());
            hub.admit(run, 0);
            cancelled.inspect(|id| hub.close(id, EventKind::cancelled("Stopped.")));
        }
        hub.interrupt_own_runs();
        hub.tick(None);
        std::thread::spawn(move || {
            let serve = std::panic::AssertUnwindSafe(|| {
                std::iter::from_fn(|| inbox.blocking_recv()).for_each(|job| job(&mut hub))
            });
            // An agent without its hub would look alive and do nothing. One that exits gets restarted.
            std::panic::catch_unwind(serve).unwrap_or_else(|_| std::process::exit(1));
        });
        Ok(handle)
    }

    /// Once a second: time limits and retries.
    pub(crate) fn tick(&mut self, load: Option<f64>) {
        let due = self.open.iter().filter_map(|(id, run)| Some((id.clone(), self.overdue(run)?)));
        for (id, closing) in due.collect::<Vec<_>>() {
            self.close(&id, closing);
        }
        self.status.send_if_modified(|status| std::mem::replace(&mut status.load, load) != load);
        self.schedule();
        self.room.iter_mut().for_each(Room::look_around);
        self.settle_room();
    }

    fn overdue(&self, run: &OpenRun) -> Option<EventKind> {
        let (Limits { max_run_time, node_grace, .. }, time) = (self.limits, humantime::format_duration);
        let cap = self.cap_of(&run.client).map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into()));
        match &run.phase {
            Phase::Closing(closing) => Some((**closing).clone()),
            _ if cap.is_zero() => Some(EventKind::cancelled(requests::NO_REMOTE_RUNS)),
            Phase::Running { since, .. } if since.elapsed() > cap => Some(EventKind::cancelled(format!(
                "The teacher allows {} for a run on the agent. Use fewer epochs or images, or a browser's lane.",
                time(cap)
            ))),
            Phase::Running { since, .. } if since.elapsed() > max_run_time => Some(EventKind::failed(format!(
                "The run reached the agent's time limit of {}. Use fewer epochs, or raise --max-run-time.",
                time(max_run_time)
            ))),
            Phase::Running { node_lost: Some(lost), .. } if lost.elapsed() > node_grace => Some(EventKind::failed(
                format!("The node was out of reach for {}. Run it again once the node has joined.", time(node_grace)),
            )),
            _ => None,
        }
    }

    /// `reserved` is the room that a guest's run may count on.
    fn admit(&mut self, run: StoredRun, reserved: u64) {
        let StoredRun { summary, client, is_guest, processor, first_seq, bytes } = run;
        let queue = self.queues.entry(processor.clone()).or_default();
        let phase = match first_seq {
            None => {
                queue.push(&client, &summary.run);
                Phase::Queued(None)
            }
            Some(first_seq) => {
                queue.begin(&client, &summary.run);
                Phase::Running { first_seq, since: Instant::now(), node_lost: Some(Instant::now()) }
            }
        };
        let arrival = self.open.values().map(|run| run.arrival + 1).max().unwrap_or_default();
        let tail = watch::Sender::new(Tail::starting_at(summary.events));
        self.open.insert(
            summary.run,
            OpenRun {
                client,
                device: summary.device,
                processor,
                arrival,
                spec: summary.spec,
                tail,
                phase,
                is_paused: summary.paused,
                usage: is_guest.then_some(Usage { stored: bytes, reserved }),
            },
        );
    }

    /// Gives each free processor its next run, and tells the others where they stand. What the disk refuses waits for a tick.
    fn schedule(&mut self) {
        let mut moves = Vec::new();
        for processor in self.queues.keys().cloned().collect::<Vec<_>>() {
            if let Some(id) = self.next_on(&processor).filter(|id| self.may_begin(id)) {
                self.begin(&id);
            }
            let order = self.queues[&processor].order().into_iter().zip(1..);
            moves.extend(order.filter(
                |(id, position)| !matches!(self.open[id].phase, Phase::Queued(Some(told)) if told == *position),
            ));
        }
        let events = moves.iter().map(|(id, position)| {
            (id.clone(), Event::new(self.open[id].next_seq(), EventKind::Queued(Queued::new(*position))))
        });
        if !moves.is_empty() && self.record(events.collect()).is_ok() {
            for (id, position) in moves {
                self.open.entry(id).and_modify(|run| run.phase = Phase::Queued(Some(position)));
            }
        }
        self.queues.retain(|_, queue| queue.is_busy() || !queue.order().is_empty());
        self.publish_status();
    }

    fn next_on(&self, processor: &str) -> Option<String> {
        self.queues[processor].order().into_iter().find(|id| self.is_offered(&self.open[id].device))
    }

    /// A team has a queue of its own, which shares processors with others. Among those, the run that came first goes first.
    fn may_begin(&self, id: &str) -> bool {
        let run = &self.open[id];
        let mut rivals = self.queues.iter().filter(|(processor, _)| queue::overlap(processor, &run.processor));
        rivals.all(|(processor, queue)| {
            !queue.is_busy() && self.next_on(processor).is_none_or(|next| self.open[&next].arrival >= run.arrival)
        })
    }

    fn begin(&mut self, id: &str) {
        let Some(run) = self.open.get_mut(id) else { return };
        let first_seq = run.next_seq();
        if self.store.begin(id, first_seq).is_ok() {
            run.phase = Phase::Running { first_seq, since: Instant::now(), node_lost: None };
            self.queues.entry(run.processor.clone()).or_default().begin(&run.client, id);
            info!(run = id, device = run.device, "run started");
            self.assign(id);
        }
    }

    /// Stores events, and only then shows them. A closing one ends its run.
    fn record(&mut self, events: Vec<(String, Event)>) -> Result<(), StoreError> {
        self.store.append(&events)?;
        for (id, event) in events {
            if let Some(run) = self.open.get_mut(&id) {
                let json = event.to_json();
                run.usage.iter_mut().for_each(|usage| usage.stored += store::event_bytes(json.len()));
                run.tail.send_modify(|tail| {
                    tail.push(json);
                    tail.trouble = None;
                });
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
    fn close(&mut self, id: &str, closing: EventKind) {
        let Some(seq) = self.open.get(id).map(OpenRun::next_seq) else { return };
        let Err(error) = self.record(vec![(id.to_owned(), Event::new(seq, closing.clone()))]) else { return };
        self.vacate(id);
        if matches!(closing, EventKind::Cancelled(_)) {
            // Otherwise a restart would take the run up again. Each tick tries anew.
            let _ = self.store.set_cancelled(id);
        }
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
            self.order(&run.device, Reply::release(id));
        }
    }

    fn publish_status(&self) {
        let devices = self.devices();
        let queues = devices.iter().map(|device| {
            let mut shown = wire::Queue::default();
            for (_, queue) in self.queues.iter().filter(|(processor, _)| queue::overlap(processor, &device.processor()))
            {
                (shown.busy, shown.waiting) = (shown.busy || queue.is_busy(), shown.waiting + queue.order().len());
            }
            shown
        });
        let mut latest = self.status.borrow().clone();
        (latest.queues, latest.devices) = (queues.collect(), devices);
        self.status.send_if_modified(|status| std::mem::replace(status, latest) != *status);
    }
}
