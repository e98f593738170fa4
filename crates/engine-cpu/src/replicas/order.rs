//! What the leader asks of a follower. Both are one build on one machine, so the bytes are neither versioned nor checked.

use bytemuck::Pod;
use derby_dataset::Images;
use derby_graph::Shape;
use derby_training::{Batch, RunState, Step};

const TRAIN: u8 = 0;
const PREDICT: u8 = 1;
const SET_STATE: u8 = 2;

pub(super) enum Order {
    /// The answer is the follower's part of each step's loss.
    Train(Vec<Share>),
    /// The answer is the logits.
    Predict(Images),
    SetState(RunState),
}

/// A follower's samples in one step.
pub(super) struct Share {
    pub step: Step<'static>,
    pub batch_size: usize,
    pub images: Images,
}

/// Writes [`Order::Train`]. Each step comes with the follower's part of its batch.
pub(super) fn train(shares: &[(&Step, Batch)], input: Shape) -> Vec<u8> {
    let mut bytes = vec![TRAIN];
    bytes.reserve(shares.iter().map(|(_, own)| 32 + own.size() * (4 + input.size())).sum());
    for (step, own) in shares {
        put(&mut bytes, &[step.index, step.samples.len()]);
        put(&mut bytes, &[step.learning_rate]);
        put_images(&mut bytes, own, input);
    }
    bytes
}

pub(super) fn predict(own: &Batch, input: Shape) -> Vec<u8> {
    let mut bytes = vec![PREDICT];
    put_images(&mut bytes, own, input);
    bytes
}

pub(super) fn set_state(state: &RunState) -> Vec<u8> {
    let mut bytes = vec![SET_STATE];
    bytes.reserve(32 + (1 + state.optimizer().len()) * size_of_val(state.weights()));
    put(&mut bytes, &[state.step(), state.weights().len(), state.optimizer().len()]);
    put(&mut bytes, state.weights());
    state.optimizer().iter().for_each(|slot| put(&mut bytes, slot));
    bytes
}

impl Order {
    pub(super) fn read(message: &[u8], input: Shape) -> Self {
        let mut reader = Reader(message);
        match reader.one() {
            TRAIN => {
                let mut shares = Vec::new();
                while !reader.0.is_empty() {
                    let [index, batch_size] = reader.one();
                    let step = Step::new(index, &[], reader.one());
                    shares.push(Share { step, batch_size, images: reader.images(input) });
                }
                Self::Train(shares)
            }
            PREDICT => Self::Predict(reader.images(input)),
            _ => {
                let [step, length, slots] = reader.one();
                let weights = reader.list(length);
                Self::SetState(RunState::new(step, weights, (0..slots).map(|_| reader.list(length)).collect()))
            }
        }
    }
}

/// Reads a follower's answer.
pub(super) fn numbers<T: Pod>(message: &[u8]) -> Vec<T> {
    Reader(message).list(message.len() / size_of::<T>())
}

fn put<T: Pod>(bytes: &mut Vec<u8>, numbers: &[T]) {
    bytes.extend_from_slice(bytemuck::cast_slice(numbers));
}

fn put_images(bytes: &mut Vec<u8>, batch: &Batch, input: Shape) {
    put(bytes, &[batch.size()]);
    (0..batch.size()).for_each(|place| put(bytes, &[batch.label(place)]));
    let start = bytes.len();
    bytes.resize(start + batch.size() * input.size(), 0);
    bytes[start..].chunks_exact_mut(input.size()).enumerate().for_each(|(place, image)| batch.read(place, image));
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).expect("the leader sends whole orders")
    }

    fn one<T: Pod>(&mut self) -> T {
        bytemuck::pod_read_unaligned(self.bytes(size_of::<T>()))
    }

    fn list<T: Pod>(&mut self, count: usize) -> Vec<T> {
        let mut list = vec![T::zeroed(); count];
        bytemuck::cast_slice_mut(&mut list).copy_from_slice(self.bytes(count * size_of::<T>()));
        list
    }

    fn images(&mut self, shape: Shape) -> Images {
        let count = self.one();
        let labels = self.list(count);
        Images::new(shape, self.bytes(count * shape.size()).to_vec(), labels).expect("each label has its image")
    }
}
