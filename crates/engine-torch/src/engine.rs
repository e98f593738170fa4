use std::borrow::Cow;
use std::ops::Range;

use derby_dataset::Dataset;
use derby_graph::Graph;
use derby_process::Frame;
use derby_protocol::event::{DeviceUsage, Placement, Rank};
use derby_protocol::{Device, HostRecord};
use derby_ranks::{Launcher, RankGroup};
use derby_spec::{Plan, Weights};
use derby_training::{Batches, Engine, EngineError, RunState, Step, weights_of};
use serde_json::{Value, json};

use crate::device::{Kind, RankDevice};
use crate::memory::{MemoryPlan, Room};
use crate::probe::Card;
use crate::python::Python;
use crate::reply::Reply;
use crate::samples::{Storage, share, training_places};

/// The version of the requests that the Python package takes. Under a launcher, each host has its own copy of that.
const PROTOCOL: u32 = 3;

/// The PyTorch engine, with one process for each rank.
pub struct TorchEngine<'a> {
    plan: &'a Plan,
    data: Cow<'a, Dataset>,
    storage: Storage,
    graph: Graph,
    steps_done: usize,
    device: Device,
    group: RankGroup,
    ranks: Vec<Rank>,
    hosts: Vec<HostRecord>,
    placement: Vec<Placement>,
    communication_seconds: f64,
}

impl<'a> TorchEngine<'a> {
    /// Starts one rank on this host for each of `rank_devices`. `device` gives the lane's ID and host.
    pub fn new(
        plan: &'a Plan,
        data: &Dataset,
        device: Device,
        python: &Python,
        rank_devices: &[RankDevice],
    ) -> Result<Self, EngineError> {
        Self::on_this_host(plan, Cow::Owned(data.clone()), device, python, rank_devices)
    }

    /// Starts rank 0 on `rank_device`, with the next `ranks − 1` of the launcher's ranks.
    pub fn launched(
        plan: &'a Plan,
        data: &Dataset,
        device: Device,
        python: &Python,
        rank_device: RankDevice,
        (launcher, ranks): (&Launcher, usize),
    ) -> Result<Self, EngineError> {
        Self::under_launcher(plan, Cow::Owned(data.clone()), device, python, rank_device, (launcher, ranks))
    }

    /// Does the same as [`new`](Self::new), but can borrow the set.
    #[doc(hidden)]
    pub fn on_this_host(
        plan: &'a Plan,
        data: Cow<'a, Dataset>,
        device: Device,
        python: &Python,
        rank_devices: &[RankDevice],
    ) -> Result<Self, EngineError> {
        let mut group = RankGroup::default();
        for (rank, rank_device) in rank_devices.iter().enumerate() {
            group.add_local(rank_name(rank, rank_device), &python.for_rank(rank_device.kind))?;
        }
        Self::with_group(plan, data, device, group, rank_devices, None)
    }

    /// Does the same as [`launched`](Self::launched), but can borrow the set.
    #[doc(hidden)]
    pub fn under_launcher(
        plan: &'a Plan,
        data: Cow<'a, Dataset>,
        device: Device,
        python: &Python,
        rank_device: RankDevice,
        (launcher, ranks): (&Launcher, usize),
    ) -> Result<Self, EngineError> {
        let mut group = RankGroup::default();
        group.add_local(rank_name(0, &rank_device), &python.for_rank(rank_device.kind))?;
        let mut rank_devices = vec![rank_device];
        for (rank_device, remote) in derby_ranks::summon(launcher, ranks)? {
            group.add_remote(rank_name(rank_devices.len(), &rank_device), remote)?;
            rank_devices.push(rank_device);
        }
        let address = Some(launcher.address.as_str()).filter(|_| !launcher.is_on_one_host());
        Self::with_group(plan, data, device, group, &rank_devices, address)
    }

    /// `address` is rank 0's, if the ranks are on several hosts.
    fn with_group(
        plan: &'a Plan,
        data: Cow<'a, Dataset>,
        device: Device,
        mut group: RankGroup,
        rank_devices: &[RankDevice],
        address: Option<&str>,
    ) -> Result<Self, EngineError> {
        let requests = rank_devices.iter().enumerate().map(|(rank, rank_device)| {
            let place = json!({
                "op": "acquire",
                "rank": rank,
                "ranks": rank_devices.len(),
                "one_host": address.is_none(),
                "precision": device.precision(),
            });
            merged(json!(rank_device), place).into()
        });
        let replies = group.ask(requests)?;
        let cards = replies.iter().map(Frame::parse).collect::<Result<Vec<Card>, _>>()?;
        let first = cards.first().ok_or_else(|| EngineError::new("A run needs at least one device."))?;
        refuse_shared_cards(rank_devices, &cards)?;
        if let Some(rank) = replies.iter().position(|reply| reply.header()["protocol"] != PROTOCOL) {
            return Err(EngineError::new(format!(
                "Rank {rank} runs another release of Digit Derby. Start the same binary on every host."
            )));
        }
        let rendezvous = json!({"address": address.unwrap_or("127.0.0.1"), "port": replies[0].header()["port"]});
        let members = rank_devices.iter().zip(&cards);
        let members =
            members.map(|(rank_device, card)| json!({"host": rank_device.host_id, "hardware": card.device.hardware}));
        let meeting = merged(rendezvous, json!({"members": members.collect::<Vec<_>>()}));
        let graph = plan.spec().graph().with_pools_first();
        let batches = Batches::new(plan, &data);
        let rooms = replies.iter().map(|reply| Frame::from(reply.header()["room"].clone()).parse());
        let rooms = rooms.collect::<Result<Vec<Room>, _>>()?;
        let memory = MemoryPlan::new(&graph, batches, plan.batch_size(), rank_devices, &rooms, device.precision())?;
        let loaded = group.ask_all(merged(load_request(plan, &graph, batches, memory), meeting).into())?;
        for request in memory.storage.image_requests(batches) {
            group.ask_all(request)?;
        }

        let named = |card: &Card| if card.device.name.is_empty() { &device.name } else { &card.device.name }.clone();
        let ranks = rank_devices.iter().zip(&cards).enumerate().map(|(index, (rank_device, card))| {
            let mut rank = Rank::default();
            (rank.rank, rank.host) = (index, rank_device.host.clone());
            rank.share = share(plan.batch_size(), index, rank_devices.len()).len();
            (rank.device, rank.name) = (rank_device.kind.device_id(card.index), named(card));
            rank
        });
        let mut shown = device.clone();
        (shown.name, shown.stand_in) = (named(first), first.device.stand_in);
        // One rank that emulates holds all of them back.
        let emulating = cards.iter().find(|card| card.device.emulates(device.precision()));
        shown.emulated.clone_from(&emulating.unwrap_or(first).device.emulated);
        shown.set_caution(&first.device.caution);
        shown.driver.clone_from(&first.device.driver);
        shown.libraries.clone_from(&first.device.libraries);
        let placement = Frame::from(loaded[0].header()["placement"].clone()).parse()?;
        let mut engine = Self {
            plan,
            data,
            storage: memory.storage,
            graph,
            steps_done: 0,
            device: shown,
            group,
            ranks: ranks.collect(),
            hosts: hosts(rank_devices, &cards),
            placement,
            communication_seconds: 0.0,
        };
        engine.set_detail(&first.device.detail);
        engine.write_state(&RunState::initial(&engine.graph))?;
        Ok(engine)
    }

    /// Describes each of the ranks' machines, that of rank 0 first.
    #[doc(hidden)]
    pub fn hosts(&self) -> &[HostRecord] {
        &self.hosts
    }

    fn set_detail(&mut self, detail: &str) {
        match self.ranks.len() {
            1 => self.device.set_detail(detail),
            ranks => self.device.set_detail(&format!("{detail}, {ranks} ranks")),
        }
    }

    fn write_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        state.check(&self.graph)?;
        self.steps_done = state.step();
        self.communication_seconds = 0.0;
        let values = state.weights().iter().chain(state.optimizer().iter().flatten());
        let request =
            Frame::with_payload(json!({"op": "set_state"}), values.flat_map(|value| value.to_le_bytes()).collect());
        self.group.ask_all(request)?;
        Ok(())
    }

    /// Returns the weights, and so many of the optimizer's slots: none or all. Every rank has the same.
    fn read_state(&mut self, slots: usize) -> Result<RunState, EngineError> {
        let length = self.graph.weight_count();
        let replies = self.group.ask([json!({"op": "state", "optimizer": slots > 0}).into()])?;
        expect_floats(&replies[0], (1 + slots) * length)?;
        let mut values = replies[0].floats();
        let mut list = || values.by_ref().take(length).collect();
        Ok(RunState::new(self.steps_done, list(), (0..slots).map(|_| list()).collect()))
    }
}

impl Engine for TorchEngine<'_> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        self.steps_done = steps.last().map_or(self.steps_done, |last| last.index + 1);
        let listed: Vec<_> = steps.iter().map(|step| (step.index, step.learning_rate, step.samples.len())).collect();
        let batches = Batches::new(self.plan, &self.data);
        let ranks = self.ranks.len();
        let replies = self.group.ask((0..ranks).map(|rank| {
            let own = |step| (batches.training(step), training_places(step.samples.len(), rank, ranks));
            let selection = self.storage.selection(batches, &steps.iter().map(own).collect::<Vec<_>>());
            Frame::with_payload(json!({"op": "train", "steps": listed}), selection)
        }))?;
        let mut losses = vec![0.0; steps.len()];
        for reply in &replies {
            expect_floats(reply, steps.len())?;
            losses.iter_mut().zip(reply.floats()).for_each(|(sum, part)| *sum += f64::from(part));
        }
        let seconds = replies.iter().filter_map(|reply| reply.header()["communication_seconds"].as_f64());
        self.communication_seconds = seconds.sum::<f64>() / replies.len() as f64;
        if let Some(detail) = replies[0].header()["detail"].as_str() {
            self.set_detail(detail);
        }
        Ok(losses.into_iter().map(|loss| loss as f32).collect())
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        let batches = Batches::new(self.plan, &self.data);
        let batch = batches.test(samples);
        let ranks = self.ranks.len();
        let shares = (0..ranks).map(|rank| share(batch.size(), rank, ranks)).filter(|places| !places.is_empty());
        let replies = self.group.ask(shares.map(|places| {
            Frame::with_payload(json!({"op": "predict"}), self.storage.selection(batches, &[(batch, places)]))
        }))?;
        Ok(replies.iter().flat_map(Frame::floats).collect())
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        weights_of(self.plan.spec(), self.read_state(0)?.weights())
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.write_state(&weights.into())
    }

    async fn state(&mut self) -> Result<RunState, EngineError> {
        self.read_state(self.graph.optimizer().slots())
    }

    async fn set_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        self.write_state(state)
    }

    fn ranks(&self) -> Vec<Rank> {
        if self.ranks.len() > 1 { self.ranks.clone() } else { Vec::new() }
    }

    fn placement(&self) -> Vec<Placement> {
        self.placement.clone()
    }

    fn communication_seconds(&self) -> Option<f64> {
        (self.ranks.len() > 1).then_some(self.communication_seconds)
    }

    async fn usage(&mut self) -> Result<Vec<DeviceUsage>, EngineError> {
        let replies = self.group.ask_all(json!({"op": "usage"}).into())?;
        let of_rank = |(reply, rank): (&Frame, &Rank)| {
            let mut usage: DeviceUsage = reply.parse()?;
            usage.device.clone_from(&rank.device);
            Ok(usage)
        };
        replies.iter().zip(&self.ranks).map(of_rank).collect()
    }
}

fn rank_name(rank: usize, rank_device: &RankDevice) -> String {
    format!("Rank {rank} on {}", rank_device.host)
}

fn hosts(rank_devices: &[RankDevice], cards: &[Card]) -> Vec<HostRecord> {
    let mut hosts = Vec::<(&str, HostRecord)>::new();
    for (rank, Card { device, .. }) in rank_devices.iter().zip(cards) {
        let index = hosts.iter().position(|(id, _)| *id == rank.host_id).unwrap_or_else(|| {
            hosts.push((&rank.host_id, rank.host_record.clone()));
            hosts.len() - 1
        });
        let (_, host) = &mut hosts[index];
        host.cards.extend((rank.kind != Kind::Cpu).then(|| device.name.clone()));
        host.driver.clone_from(&device.driver);
        host.libraries.clone_from(&device.libraries);
    }
    hosts.into_iter().map(|(_, host)| host).collect()
}

fn refuse_shared_cards(rank_devices: &[RankDevice], cards: &[Card]) -> Result<(), EngineError> {
    let card_of = |rank: usize| (&rank_devices[rank].host_id, &cards[rank].device.hardware);
    for (rank, rank_device) in rank_devices.iter().enumerate() {
        if rank_device.kind != rank_devices[0].kind {
            return Err(EngineError::new(format!(
                "Ranks 0 and {rank} have different kinds of device. Give all the same --device."
            )));
        }
        if let Some(other) = (0..rank).find(|&other| rank_device.kind != Kind::Cpu && card_of(other) == card_of(rank)) {
            return Err(EngineError::new(format!(
                "Ranks {other} and {rank} would share one card, {} on {}. Start one rank for each card, with --device {}.",
                rank_device.kind.device_id(cards[rank].index),
                rank_device.host,
                rank_device.kind.stem()
            )));
        }
    }
    Ok(())
}

fn load_request(plan: &Plan, graph: &Graph, batches: Batches, memory: MemoryPlan) -> Value {
    let last_uses = graph.last_uses().into_iter().map(|ended| ended.iter().map(|value| value.number).collect());
    // JSON has no infinity, and the largest float makes a run diverge just as well.
    let finite = |values: &[f32; 256]| values.map(|value| value.clamp(f32::MIN, f32::MAX)).to_vec();
    json!({
        "op": "load",
        "protocol": PROTOCOL,
        "graph": {
            "input": graph.input(),
            "operations": graph.operations(),
            "last_uses": last_uses.collect::<Vec<Vec<_>>>(),
            "optimizer": merged(json!(graph.optimizer()), json!({"slots": graph.optimizer().slots()})),
            "label_smoothing": graph.label_smoothing(),
            "pixel_values": graph.pixel_values().iter().map(finite).collect::<Vec<_>>(),
        },
        "data": memory.storage.describe(batches),
        "batch_size": plan.batch_size(),
        "saves_memory": memory.saves_memory,
    })
}

pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

fn expect_floats(reply: &Frame, wanted: usize) -> Result<(), EngineError> {
    match reply.floats().len() {
        got if got == wanted => Ok(()),
        got => Err(EngineError::new(format!("A rank sent {got} numbers in place of {wanted}."))),
    }
}
