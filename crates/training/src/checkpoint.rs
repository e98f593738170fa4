//! All that a run needs to go on later or elsewhere, and the bytes of its file.
//!
//! A file is [`MAGIC`], the format's version and the header's length (32 bits each), the [`Header`] as JSON, the weights
//! and each of the optimizer's slots as floats, and SHA-256 of all that. Numbers are little-endian.

use derby_protocol::resume::{Clocks, Trainer};
use derby_spec::{Plan, Spec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::RunState;
use crate::difference::difference;

const MAGIC: &[u8; 16] = b"DERBY-CHECKPOINT";
const VERSION: u32 = 1;
const PREFIX_BYTES: usize = MAGIC.len() + 8;
const CHECKSUM_BYTES: usize = 32;

/// This holds the largest spec.
const LARGEST_HEADER: usize = 1 << 20;

/// No run lasts for centuries, and sums of such clocks stay finite.
const LARGEST_CLOCK: f64 = 1e10;

/// A sentence about a move names two trainers.
const LONGEST_TEXT: usize = 8 * Trainer::LONGEST_FIELD;

/// A `CheckpointError` says why a run cannot go on from a checkpoint, as a clause about "it".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckpointError {
    #[error("it is not a checkpoint; use a file that `digit-derby train --checkpoint` has written")]
    NotOne,
    #[error("its version {0} is newer than this build reads; upgrade Digit Derby")]
    Newer(u32),
    #[error("it is cut short, at {0} bytes; copy it again, or remove it to start afresh")]
    CutShort(usize),
    #[error("it is damaged ({0}); copy it again, or remove it to start afresh")]
    Damaged(&'static str),
    #[error("it is a checkpoint of {0}; use the spec and the data that it was made with, or another checkpoint")]
    OtherRun(String),
}

/// All of a checkpoint but its floats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    /// The `part` of the `started` event of the process that took it.
    pub part: String,
    /// The spec in force, with the rates of all amendments so far.
    pub spec: Value,
    /// That of the latest amendment, or 0.
    pub revision: usize,
    pub data_digest: String,
    pub step: usize,
    /// The step of the latest evaluation, or 0.
    pub evaluated_step: usize,
    pub clocks: Clocks,
    pub communication_seconds: Option<f64>,
    pub trainer: Trainer,
    pub moved: Option<String>,
    pub slept: bool,
    /// The length of each list of floats.
    pub weights: usize,
    /// The number of lists after that of the weights.
    pub slots: usize,
}

/// A `Checkpoint` is a run's [state](RunState), with its spec, its clocks and what has trained it.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub(crate) header: Header,
    /// The header's, parsed.
    pub(crate) spec: Spec,
    pub(crate) state: RunState,
}

impl Checkpoint {
    /// Returns the number of steps done.
    pub fn step(&self) -> usize {
        self.header.step
    }

    /// Returns the spec in force, which has the rates of all amendments so far.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Returns the most bytes that a checkpoint of this spec can have, so that a larger file need not be read.
    pub fn most_bytes(spec: &Spec) -> u64 {
        let graph = spec.graph();
        let floats = graph.weight_count() as u64 * (1 + graph.optimizer().slots() as u64);
        (PREFIX_BYTES + LARGEST_HEADER + CHECKSUM_BYTES) as u64 + 4 * floats
    }

    /// Returns the bytes of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = serde_json::to_vec(&self.header).expect("a header has only string keys");
        let mut bytes = [MAGIC, &VERSION.to_le_bytes()[..], &(header.len() as u32).to_le_bytes(), &header].concat();
        bytes.reserve_exact(4 * self.header.weights * (1 + self.header.slots) + CHECKSUM_BYTES);
        self.state.lists().for_each(|list| bytes.extend(list.iter().flat_map(|value| value.to_le_bytes())));
        let checksum = Sha256::digest(&bytes);
        bytes.extend_from_slice(&checksum);
        bytes
    }

    /// Reads a file's bytes, which may come from anyone. [`check`](Self::check) then says whether it fits a run.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, CheckpointError> {
        let (header, spec, floats_start) = read_header(bytes)?;
        let graph = spec.graph();
        let has_all_slots = header.slots == graph.optimizer().slots() || (header.slots, header.step) == (0, 0);
        if header.weights != graph.weight_count() || !has_all_slots {
            return Err(CheckpointError::Damaged("its weights are not those of its own spec"));
        }
        let length = (floats_start + CHECKSUM_BYTES) as u64 + 4 * header.weights as u64 * (1 + header.slots as u64);
        if (bytes.len() as u64) < length {
            return Err(CheckpointError::CutShort(bytes.len()));
        }
        let (body, checksum) = bytes.split_at(length as usize - CHECKSUM_BYTES);
        if Sha256::digest(body)[..] != *checksum {
            return Err(CheckpointError::Damaged("its checksum does not match"));
        }
        let mut values = body[floats_start..].as_chunks().0.iter().map(|&value| f32::from_le_bytes(value));
        let mut list = || values.by_ref().take(header.weights).collect();
        let state = RunState::new(header.step, list(), (0..header.slots).map(|_| list()).collect());
        if !state.is_finite() {
            return Err(CheckpointError::Damaged("it has numbers that are not finite"));
        }
        Ok(Self { header, spec, state })
    }

    /// Reads the spec and the steps done from the start of a file, and checks nothing after its header.
    pub fn peek(start: &[u8]) -> Result<(Spec, usize), CheckpointError> {
        read_header(start).map(|(header, spec, _)| (spec, header.step))
    }

    /// Refuses the checkpoint of another spec, and names what differs. The plan may lack the run's amendments.
    pub fn check(&self, plan: &Plan) -> Result<(), CheckpointError> {
        self.check_with(plan, self.header.revision > 0)
    }

    /// Refuses the checkpoint of a run of this spec, and names what differs.
    pub fn refusal(its_spec: &Spec, wanted: &Spec) -> CheckpointError {
        CheckpointError::OtherRun(difference(its_spec, wanted))
    }

    pub(crate) fn check_with(&self, plan: &Plan, is_amended: bool) -> Result<(), CheckpointError> {
        let amended = is_amended.then(|| plan.spec().with_rate_changes(json!(self.spec.rate_changes())).ok()).flatten();
        let wanted = amended.as_ref().unwrap_or(plan.spec());
        if wanted.digest() != self.spec.digest() {
            return Err(Self::refusal(&self.spec, wanted));
        }
        if self.step() > plan.total_steps() {
            return Err(CheckpointError::Damaged("it has more steps than its run"));
        }
        Ok(())
    }
}

/// Returns the header, its spec, and where it ends.
fn read_header(bytes: &[u8]) -> Result<(Header, Spec, usize), CheckpointError> {
    if !bytes.iter().zip(MAGIC).all(|(got, wanted)| got == wanted) {
        return Err(CheckpointError::NotOne);
    }
    let cut_short = || CheckpointError::CutShort(bytes.len());
    let number = |at| bytes.get(at..).and_then(<[u8]>::first_chunk).map(|&number| u32::from_le_bytes(number));
    let version = number(MAGIC.len()).ok_or_else(cut_short)?;
    if version > VERSION {
        return Err(CheckpointError::Newer(version));
    }
    let length = number(MAGIC.len() + 4).ok_or_else(cut_short)? as usize;
    let unreadable = || CheckpointError::Damaged("its header cannot be read");
    if version != VERSION || length > LARGEST_HEADER {
        return Err(unreadable());
    }
    let json = bytes.get(PREFIX_BYTES..PREFIX_BYTES + length).ok_or_else(cut_short)?;
    let header: Header = serde_json::from_slice(json).map_err(|_| unreadable())?;
    let spec = Spec::read(header.spec.to_string()).map_err(|_| unreadable())?;
    if !is_sound(&header) {
        return Err(CheckpointError::Damaged("its header has values that no run gives"));
    }
    Ok((header, spec, PREFIX_BYTES + length))
}

/// A header's clocks and words go into events, and from there to terminals.
fn is_sound(header: &Header) -> bool {
    let Header { clocks, trainer, .. } = header;
    let optional = [clocks.target_seconds, clocks.data_wait_seconds, header.communication_seconds];
    let mut seconds = [clocks.train_seconds, clocks.eval_seconds].into_iter().chain(optional.into_iter().flatten());
    let is_plain = |text: &String, most| text.chars().count() <= most && !text.contains(char::is_control);
    let fields = [&header.part, &trainer.kind, &trainer.name, &trainer.engine, &trainer.detail];
    seconds.all(|seconds| (0.0..=LARGEST_CLOCK).contains(&seconds))
        && fields.into_iter().all(|field| is_plain(field, Trainer::LONGEST_FIELD))
        && header.moved.iter().all(|moved| is_plain(moved, LONGEST_TEXT))
        && header.evaluated_step <= header.step
}
