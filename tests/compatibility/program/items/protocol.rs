//! The public items of `derby_protocol`.

use std::error::Error;
use std::fmt::Debug;
use std::str::FromStr;

use derby_protocol::catalogue::{Band, Catalogue, Guess, Lesson, Measure, Part, Pick, Prose, Recording};
use derby_protocol::event::{
    DeviceUsage, Evaluated, Finished, Notice, Placement, Progress, Queued, Rank, Started, Usage,
};
use derby_protocol::lab::{Crossover, Experiment, Measured, Topic};
use derby_protocol::race::{self, Agreement, LaneLog, RaceFile, Standing};
use derby_protocol::room::{
    Answer, Assignment, Challenge, Desk, Entry, Member, Order, Ranking, Room, RoomRace, Standing as RoomStanding,
};
use derby_protocol::wire::{
    BlobPart, Control, Hello, Join, Queue, Reason, Refusal, Reply, Request, Role, RunSummary, Status, Welcome,
};
use derby_protocol::{AgentLink, Device, DeviceId, Event, EventKind, LinkError, Record, SelectError};
use serde::Serialize;
use serde_json::Value;

use crate::checks::{AutoTraits, Serde};

constant!(derby_protocol::catalogue::FILE: &str);
constant!(derby_protocol::race::FORMAT: &str);
constant!(derby_protocol::race::VERSION: u32);
constant!(derby_protocol::wire::VERSION: u32);
constant!(derby_protocol::wire::HEARTBEAT_SECONDS: u64);

functions!(race {
    fn standings(lanes: &[&Record]) -> Vec<Standing>;
});

fields!(Device {
    id: String,
    name: String,
    engine: String,
    detail: String,
    host: String,
    hardware: String,
    software: bool,
    stand_in: bool,
    caution: String,
    ..
});
implements!(Device: AutoTraits, Clone, Debug, Default, Eq, Serde);
functions!(Device {
    fn new(id: impl Into<String>, name: impl Into<String>, engine: impl Into<String>) -> Device;
    fn processor(this: &Device) -> String;
    fn processors(this: &Device) -> impl Iterator<Item = String>;
    fn competes_with(this: &Device, other: &Device) -> bool;
    fn select(offered: &[Device], id: &str) -> Result<Device, SelectError>;
});

fields!(DeviceId { stem: String, indices: Option<Vec<usize>>, .. });
implements!(DeviceId: AutoTraits, Clone, Debug, Eq, Serde);
functions!(DeviceId {
    fn parse(id: &str) -> Result<DeviceId, SelectError>;
});

variants!(SelectError { Missing(String), Twice(String), NoTeams, TooMany, .. });
implements!(SelectError: AutoTraits, Clone, Eq, Error);

fields!(Event { seq: usize, kind: EventKind, .. });
implements!(Event: AutoTraits, Clone, Debug, PartialEq, Serde);
functions!(Event {
    fn new(seq: usize, kind: EventKind) -> Event;
    fn to_json(this: &Event) -> String;
});

variants!(EventKind {
    Queued(Queued), Started(Started), Progress(Progress), Evaluated(Evaluated), Measured(Measured), Paused, Resumed,
    Usage(Usage), Slept(Notice), Finished(Finished), Diverged(Notice), Cancelled(Notice), Failed(Notice), Unknown, ..
});
implements!(EventKind: AutoTraits, Clone, Debug, PartialEq, Serde);
functions!(EventKind {
    fn failed(message: impl Into<String>) -> EventKind;
    fn cancelled(message: impl Into<String>) -> EventKind;
    fn is_closing(this: &EventKind) -> bool;
    fn closing_type(this: &EventKind) -> Option<&'static str>;
    fn closing_message(this: &EventKind) -> Option<&str>;
});

fields!(AgentLink { address: String, token: String, fingerprint: Option<String>, .. });
implements!(AgentLink: AutoTraits, Clone, Eq, FromStr<Err = LinkError>, Debug);
functions!(AgentLink {
    fn new(address: &str, token: impl Into<String>, fingerprint: Option<String>) -> AgentLink;
    fn reveal(this: &AgentLink) -> String;
    fn is_secure(this: &AgentLink) -> bool;
    fn authority(this: &AgentLink) -> &str;
    fn host(this: &AgentLink) -> &str;
    fn socket_url(this: &AgentLink) -> String;
});

variants!(LinkError { Address, Token, Fingerprint, .. });
implements!(LinkError: AutoTraits, Copy, Eq, Error);

fields!(Record {
    next_seq: usize, position: Option<usize>, started: Option<Started>, losses: Vec<f32>, clock: Vec<(usize, f64)>,
    evaluations: Vec<Evaluated>, measurements: Vec<Measured>, samples: u64, train_seconds: f64, eval_seconds: f64,
    usage: Vec<DeviceUsage>, paused: bool, slept: bool, closing: Option<EventKind>, ..
});
implements!(Record: AutoTraits, Clone, Debug, Default, PartialEq, FromIterator<Event>);
functions!(Record {
    fn apply(this: &mut Record, event: Event);
    fn seconds(this: &Record) -> f64;
    fn images_per_second(this: &Record) -> Option<f64>;
    fn accuracy(this: &Record) -> Option<f64>;
    fn time_to_target(this: &Record) -> Option<f64>;
    fn usage_in_words(this: &Record) -> Option<String>;
    fn communication_seconds(this: &Record) -> Option<f64>;
    fn losses_agree(this: &Record, other: &Record) -> Option<bool>;
});

fields!(Catalogue { workshop: bool, lessons: Vec<Lesson>, problems: Vec<String>, recordings: Vec<Recording>, .. });
implements!(Catalogue: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Recording { spec_digest: String, device: Device, url: String, .. });
implements!(Recording: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Lesson {
    id: String, title: String, goal: String, runs: Vec<(String, Value)>, lab: Option<Topic>,
    lanes: Option<Vec<String>>, lock: Vec<Part>, hide: Vec<Part>, guess: Guess, introduction: Vec<Prose>,
    explanation: Vec<Prose>, ..
});
implements!(Lesson: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

variants!(Part { Layers, Optimizer, Schedule, Batch, Epochs, Data, Lanes, Agents, History, Lab, .. });
implements!(Part: AutoTraits, Copy, Debug, Eq, Serde);

fields!(Guess { question: String, measure: Measure, pick: Option<Pick>, choices: Vec<Band>, .. });
implements!(Guess: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

variants!(Measure { Accuracy, TestLoss, Seconds, ImagesPerSecond, StepRatio, Crossover, .. });
implements!(Measure: AutoTraits, Copy, Debug, Default, Eq, Serde);

variants!(Pick { Highest, Lowest, .. });
implements!(Pick: AutoTraits, Copy, Debug, Eq, Serde);

fields!(Band { text: String, below: Option<f64>, .. });
implements!(Band: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

variants!(Prose {
    Text(String), Code(String), Listing(Vec<Prose>), Paragraph(Vec<Prose>), Heading(Vec<Prose>), Quote(Vec<Prose>),
    Bullets(Vec<Prose>), Numbers(Vec<Prose>), Item(Vec<Prose>), Strong(Vec<Prose>), Emphasis(Vec<Prose>),
    Link(String, Vec<Prose>), ..
});
implements!(Prose: AutoTraits, Clone, Debug, PartialEq, Serde);

// These two have a second path.
const _: fn(derby_protocol::event::Event) -> Event = |event| event;
const _: fn(derby_protocol::event::EventKind) -> EventKind = |kind| kind;

fields!(Queued { position: usize, .. });
implements!(Queued: AutoTraits, Clone, Debug, Default, PartialEq, Serde);
functions!(Queued {
    fn new(position: usize) -> Queued;
});

fields!(Started {
    device: Device, parameters: u64, total_steps: usize, setup_seconds: f64, spec_digest: String, data_digest: String,
    target_accuracy: Option<f64>, spec: Option<Box<Value>>, choice: Option<String>, ranks: Vec<Rank>,
    placement: Vec<Placement>, ..
});
implements!(Started: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Rank { rank: usize, host: String, device: String, name: String, share: usize, .. });
implements!(Rank: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Placement { stage: String, device: String, .. });
implements!(Placement: AutoTraits, Clone, Debug, Default, PartialEq, Serde);
functions!(Placement {
    fn new(stage: impl Into<String>, device: impl Into<String>) -> Placement;
});

fields!(Usage { devices: Vec<DeviceUsage>, .. });
implements!(Usage: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(DeviceUsage {
    device: String, utilisation: Option<f64>, memory_bytes: Option<u64>, memory_total_bytes: Option<u64>, ..
});
implements!(DeviceUsage: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Progress { first_step: usize, losses: Vec<f32>, samples: u64, train_seconds: f64, time: f64, .. });
implements!(Progress: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Evaluated {
    step: usize, loss: f64, correct: usize, total: usize, confusion: Vec<Vec<u32>>, train_seconds: f64,
    eval_seconds: f64, ..
});
implements!(Evaluated: AutoTraits, Clone, Debug, Default, PartialEq, Serde);
functions!(Evaluated {
    fn accuracy(this: &Evaluated) -> f64;
    fn seconds(this: &Evaluated) -> f64;
});

fields!(Finished {
    samples: u64, train_seconds: f64, eval_seconds: f64, target_seconds: Option<f64>,
    communication_seconds: Option<f64>, weights: Option<String>, ..
});
implements!(Finished: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Notice { message: String, step: Option<usize>, .. });
implements!(Notice: AutoTraits, Clone, Debug, Default, PartialEq, Serde);
functions!(Notice {
    fn new(message: impl Into<String>) -> Notice;
    fn at(step: usize, message: impl Into<String>) -> Notice;
});

variants!(Topic { Matmul, Transfer, Batch, .. });
implements!(Topic: AutoTraits, Copy, Debug, Eq, Serde);

fields!(Experiment { topic: Topic, seconds: u16, spec: Option<Value>, .. });
constant!(Experiment::USUAL_SECONDS: u16);
implements!(Experiment: AutoTraits, Clone, Debug, PartialEq, Serde);
functions!(Experiment {
    fn new(topic: Topic, spec: Option<Value>) -> Experiment;
    fn to_job(this: &Experiment) -> Value;
    fn from_job(job: &Value) -> Option<Experiment>;
});

fields!(Measured {
    size: usize, gflops: Option<f64>, gflops_with_copies: Option<f64>, send_seconds: Option<f64>,
    fetch_seconds: Option<f64>, images_per_second: Option<f64>, ..
});
implements!(Measured: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Crossover { without_copies: Option<usize>, with_copies: Option<usize>, compared_up_to: usize, .. });
implements!(Crossover: AutoTraits, Copy, Debug, Eq, Serialize);
functions!(Crossover {
    fn of(device: &[Measured], cpu: &[Measured]) -> Option<Crossover>;
    fn in_words(this: &Crossover, device: &str, cpu: &str) -> String;
});

fields!(Standing { rank: Option<usize>, agreement: Agreement, .. });
implements!(Standing: AutoTraits, Clone, Debug, Eq);

variants!(Agreement { Unknown, Agrees, Differs(Vec<usize>), OtherSpecOrData, .. });
implements!(Agreement: AutoTraits, Clone, Debug, Eq);
functions!(Agreement {
    fn in_words<'a>(this: &Agreement, name: impl Fn(usize) -> &'a str) -> Option<String>;
});

fields!(RaceFile { format: String, version: u32, name: Option<String>, spec: Option<Value>, lanes: Vec<LaneLog>, .. });
implements!(RaceFile: AutoTraits, Clone, Debug, PartialEq, Serde);
functions!(RaceFile {
    fn new(lanes: Vec<LaneLog>) -> RaceFile;
    fn to_json(this: &RaceFile) -> String;
});

fields!(LaneLog { lane: String, rank: Option<usize>, shared: bool, events: Vec<Event>, .. });
implements!(LaneLog: AutoTraits, Clone, Debug, PartialEq, Serde);
functions!(LaneLog {
    fn new(lane: impl Into<String>, shared: bool, events: Vec<Event>) -> LaneLog;
    fn record(this: &LaneLog) -> Record;
});

variants!(Order {
    Send(Assignment), Race { spec: Value, devices: Vec<String> }, StopRace, Challenge(Challenge),
    Remove { member: String }, Cap { member: Option<String>, seconds: u32 }, StopRuns { member: Option<String> },
    Address { address: String }, NewCode, Export, Hardware { hardware: String },
    Progress { race: usize, standing: RoomStanding }, EnterRun { run: String },
    EnterWeights { spec: Value, weights: String, lane: String, seconds: f64 }, Unknown, ..
});
implements!(Order: AutoTraits, Clone, Debug, PartialEq, Serde);

fields!(Answer { refusal: Option<Refusal>, message: Option<String>, csv: Option<String>, .. });
implements!(Answer: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Assignment { number: usize, lesson: Option<String>, spec: Option<Value>, .. });
implements!(Assignment: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

variants!(Ranking { Accuracy, Time, .. });
implements!(Ranking: AutoTraits, Copy, Debug, Default, Eq, Serde);

fields!(Challenge { by: Ranking, budget: u64, target: f64, .. });
implements!(Challenge: AutoTraits, Copy, Debug, PartialEq, Default, Serde);

fields!(Entry {
    rank: Option<usize>, member: String, nickname: String, lane: String, parameters: u64, accuracy: f64, seconds: f64,
    is_reported: bool, ..
});
implements!(Entry: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(RoomStanding {
    rank: Option<usize>, member: Option<String>, name: String, lane: String, hardware: String, state: String,
    steps: usize, samples: u64, train_seconds: f64, eval_seconds: f64, accuracy: Option<f64>, slept: bool, ..
});
implements!(RoomStanding: AutoTraits, Clone, Debug, Default, PartialEq, Serde);
functions!(RoomStanding {
    fn new(lane: impl Into<String>) -> RoomStanding;
    fn apply(this: &mut RoomStanding, event: &EventKind);
    fn has_ended(this: &RoomStanding) -> bool;
    fn seconds(this: &RoomStanding) -> f64;
    fn images_per_second(this: &RoomStanding) -> Option<f64>;
});

fields!(RoomRace {
    number: usize, spec: Value, total_steps: usize, is_starting: bool, is_stopped: bool, lanes: usize,
    standings: Vec<RoomStanding>, ..
});
implements!(RoomRace: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Member { id: String, nickname: String, hardware: String, is_present: bool, cap: u32, runs: usize, .. });
implements!(Member: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Desk {
    code: String, address: String, addresses: Vec<(String, String)>, qr: Vec<String>, visitor: Option<String>,
    members: Vec<Member>, cap: u32, trouble: Option<String>, ..
});
implements!(Desk: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Room {
    assignment: Option<Assignment>, race: Option<RoomRace>, challenge: Challenge, board: Vec<Entry>,
    me: Option<Member>, desk: Option<Desk>, ..
});
implements!(Room: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

variants!(Request {
    Hello(Hello), Submit { run: String, device: String, spec: Value, .. },
    Measure { run: String, device: String, experiment: Experiment, .. }, Room(Order),
    Subscribe { run: String, from: usize, .. }, Cancel { run: String, .. },
    Control { run: String, order: Control, .. }, Remove { run: String, .. }, List { before: Option<String>, .. },
    Describe { run: String, .. }, Fetch { digest: String, part: usize, .. },
    Report { run: String, events: Vec<Event>, .. }, Upload(BlobPart), Retire, Heartbeat, Unknown, ..
});
implements!(Request: AutoTraits, Clone, Debug, PartialEq, Serde);
functions!(Request {
    fn submit(run: impl Into<String>, device: impl Into<String>, spec: Value) -> Request;
    fn measure(run: impl Into<String>, device: impl Into<String>, experiment: Experiment) -> Request;
    fn subscribe(run: impl Into<String>, from: usize) -> Request;
    fn cancel(run: impl Into<String>) -> Request;
    fn control(run: impl Into<String>, order: Control) -> Request;
    fn remove(run: impl Into<String>) -> Request;
    fn list(before: Option<String>) -> Request;
    fn describe(run: impl Into<String>) -> Request;
    fn fetch(digest: impl Into<String>, part: usize) -> Request;
    fn report(run: impl Into<String>, events: Vec<Event>) -> Request;
});

variants!(Control { Pause, Resume, Step, .. });
implements!(Control: AutoTraits, Copy, Debug, Eq, Serde);

fields!(Hello { version: u32, token: String, client: String, nickname: Option<String>, join: Option<Join>, .. });
implements!(Hello: AutoTraits, Clone, Debug, PartialEq, Serde);
functions!(Hello {
    fn new(token: impl Into<String>, client: impl Into<String>) -> Hello;
});

fields!(Join { name: String, devices: Vec<Device>, runs: Vec<String>, .. });
implements!(Join: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

variants!(Reply {
    Welcome(Welcome), Status(Status), Accepted { run: String, .. }, Event { run: String, event: Event, .. },
    Runs { runs: Vec<RunSummary>, .. }, Blob(BlobPart), Received { digest: String, part: usize, .. }, Room(Box<Room>),
    RoomAnswer(Answer), Refused(Refusal), Heartbeat,
    Assign { run: String, device: String, spec: Value, from: usize, paused: bool, .. },
    Control { run: String, order: Control, .. }, Release { run: String, .. }, Unknown, ..
});
implements!(Reply: AutoTraits, Clone, Debug, PartialEq, Serde);
functions!(Reply {
    fn accepted(run: impl Into<String>) -> Reply;
    fn runs(runs: Vec<RunSummary>) -> Reply;
    fn assign(run: impl Into<String>, device: impl Into<String>, spec: Value, from: usize) -> Reply;
    fn assign_paused(run: impl Into<String>, device: impl Into<String>, spec: Value, from: usize) -> Reply;
    fn received(digest: impl Into<String>, part: usize) -> Reply;
    fn control(run: impl Into<String>, order: Control) -> Reply;
    fn release(run: impl Into<String>) -> Reply;
});

variants!(Role { Owner, Node, Participant, Guest, .. });
implements!(Role: AutoTraits, Copy, Debug, Default, Eq, Serde);

fields!(Welcome { version: u32, role: Role, name: String, host: String, same_machine: bool, status: Status, .. });
implements!(Welcome: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Status { devices: Vec<Device>, queues: Vec<Queue>, load: Option<f64>, .. });
implements!(Status: AutoTraits, Clone, Debug, Default, PartialEq, Serde);

fields!(Queue { busy: bool, waiting: usize, .. });
implements!(Queue: AutoTraits, Copy, Debug, Default, Eq, Serde);

fields!(RunSummary {
    run: String, device: String, state: String, submitted: u64, events: usize, steps: usize, accuracy: Option<f64>,
    spec: Value, ..
});
implements!(RunSummary: AutoTraits, Clone, Debug, Default, PartialEq, Serde);
functions!(RunSummary {
    fn has_ended(this: &RunSummary) -> bool;
});

fields!(BlobPart { digest: String, part: usize, parts: usize, data: String, .. });
constant!(BlobPart::BYTES: usize);
implements!(BlobPart: AutoTraits, Clone, Debug, Default, Eq, Serde);
functions!(BlobPart {
    fn new(digest: &str, part: usize, parts: usize, bytes: &[u8]) -> BlobPart;
    fn bytes(this: &BlobPart) -> Option<Vec<u8>>;
});

fields!(Refusal { reason: Reason, message: String, run: Option<String>, digest: Option<String>, .. });
implements!(Refusal: AutoTraits, Clone, PartialEq, Error, Serde);
functions!(Refusal {
    fn new(reason: Reason, message: impl Into<String>) -> Refusal;
    fn for_blob(this: Refusal, digest: impl Into<String>) -> Refusal;
    fn about(this: Refusal, run: impl Into<String>) -> Refusal;
});

variants!(Reason {
    Token,
    Version,
    Malformed,
    Spec,
    Device,
    Limit,
    Busy,
    Forbidden,
    Conflict,
    UnknownRun,
    MissingBlob,
    Storage,
    Nickname,
    Unknown,
    ..
});
implements!(Reason: AutoTraits, Copy, Debug, Eq, Serde);
