//! A plan's buffers and compiled kernels on one adapter.

use std::collections::VecDeque;

use derby_graph::{Graph, Optimizer};
use derby_training::{Batches, EngineError, RunState};
use wgpu::{Buffer, BufferUsages};

use crate::adapter::Gpu;
use crate::bank::Bank;
use crate::budget::{Budget, Dispatch, Piece};
use crate::control::{self, Slice};
use crate::kernels::{self, Phase};
use crate::layout::{DEFAULT_BINDING_BYTES, Layout, ORDER, PIXELS};
use crate::program::{Compiled, Program};
use crate::schedule::Tensor;

pub(crate) struct Executor {
    optimizer: Optimizer,
    gpu: Gpu,
    pub layout: Layout,
    pub budget: Budget,
    control: Buffer,
    /// In the layout's order.
    buffers: Vec<Buffer>,
    readable: Buffer,
    /// Reading it waits for the GPU.
    fence: Buffer,
    program: Program,
    copies: Option<Copies>,
}

/// The parameters as they were after some steps, which stay on the device until the clock has stopped.
struct Copies {
    /// How many steps are done at each.
    steps: Vec<usize>,
    /// Each one's banks, end to end.
    buffer: Buffer,
}

impl Executor {
    /// Returns while the device is still compiling.
    pub(crate) fn new(graph: &Graph, gpu: &Gpu, layout: Layout) -> Result<Self, EngineError> {
        let kernels = kernels::all(&layout, graph, gpu.style);
        gpu.check_loops(kernels.iter().map(|kernel| kernel.iterations).max().unwrap_or_default())?;

        let control = buffer(gpu, layout.feed.slots * control::STRIDE, BufferUsages::UNIFORM | BufferUsages::COPY_DST);
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_DST | BufferUsages::COPY_SRC;
        let storage = |&size: &u64| gpu.check().map(|()| buffer(gpu, 16 * size as usize, usage));
        let buffers = layout.buffers.iter().map(storage).collect::<Result<Vec<_>, _>>()?;
        gpu.check()?;
        let program = Program::new(gpu, &kernels, &control, &buffers);

        gpu.queue.write_buffer(&buffers[PIXELS], 0, bytemuck::cast_slice(graph.pixel_values().as_flattened()));
        Ok(Self {
            optimizer: graph.optimizer(),
            gpu: gpu.clone(),
            layout,
            budget: Budget::new(),
            control,
            buffers,
            readable: readable(gpu, 16),
            fence: readable(gpu, 16),
            program,
            copies: None,
        })
    }

    pub(crate) fn load(&self, batches: Batches<'_>) {
        self.layout.feed.send_set(batches, |at, pixels| self.gpu.queue.write_buffer(&self.buffers[PIXELS], at, pixels));
    }

    /// Returns the `vec4f`s of results that a slice has.
    fn result_size(&self, slice: &Slice) -> usize {
        match slice.step {
            Some(_) => self.layout.loss_shares(self.layout.training_quads),
            None => self.layout.classes() * slice.quads(),
        }
    }

    /// For each slice, in `vec4f`s: shares of its step's loss, each in `x`; or in evaluation its logits, as `[class][quad]`.
    pub(crate) async fn run(&mut self, batches: Batches<'_>, slices: &[Slice<'_>]) -> Result<Vec<f32>, EngineError> {
        let bytes = self.submit_all(batches, slices).await?;
        let results = self.gpu.read(&self.readable, bytes).await;
        self.budget.measure();
        results
    }

    /// Reads the net's list of weights, which has this length.
    pub(crate) async fn weights(&self, length: usize) -> Result<Vec<f32>, EngineError> {
        self.gather(Bank::parameters, length).await
    }

    /// Has the parameters copied whenever one of these numbers of steps is done. It refuses more than fit a buffer.
    pub(crate) fn copy_weights_after(&mut self, steps: &[usize]) -> bool {
        let bytes = steps.len() as u64 * self.parameters().map(Buffer::size).sum::<u64>();
        self.copies = (1..=DEFAULT_BINDING_BYTES)
            .contains(&bytes)
            .then(|| Copies { steps: steps.to_vec(), buffer: readable(&self.gpu, bytes as usize) });
        self.copies.is_some()
    }

    /// Reads those copies at once, each as a list of weights of this length.
    pub(crate) async fn copied_weights(&mut self, length: usize) -> Result<Vec<Vec<f32>>, EngineError> {
        let Some(Copies { steps, buffer }) = self.copies.take() else { return Ok(Vec::new()) };
        let values = self.gpu.read(&buffer, buffer.size()).await?;
        buffer.destroy();
        let unpack = |mut packed: &[f32]| {
            let mut list = vec![0.0; length];
            for (bank, parameters) in self.layout.banks.iter().zip(self.parameters()) {
                let (own, rest) = packed.split_at(parameters.size() as usize / size_of::<f32>());
                bank.unpack(&self.layout.stages, own, &mut list);
                packed = rest;
            }
            list
        };
        Ok(values.chunks(values.len() / steps.len()).map(unpack).collect())
    }

    /// Returns each bank's buffer of parameters.
    fn parameters(&self) -> impl Iterator<Item = &Buffer> {
        self.layout.banks.iter().map(|bank| &self.buffers[bank.parameters()])
    }

    /// Returns which of the copies is to be made after this slice, if any is.
    fn copy_after(&self, slice: &Slice) -> Option<usize> {
        let done = slice.step.filter(|_| slice.ends_a_step())?.index + 1;
        self.copies.as_ref()?.steps.iter().position(|&steps| steps == done)
    }

    fn encode_copy(&self, after: &Slice, encoder: &mut wgpu::CommandEncoder) {
        let Some((copies, index)) = self.copies.as_ref().zip(self.copy_after(after)) else { return };
        let mut at = copies.buffer.size() / copies.steps.len() as u64 * index as u64;
        for parameters in self.parameters() {
            encoder.copy_buffer_to_buffer(parameters, 0, &copies.buffer, at, parameters.size());
            at += parameters.size();
        }
    }

    /// Reads one of the optimizer's slots, laid out like the weights.
    pub(crate) async fn slot(&self, slot: usize, length: usize) -> Result<Vec<f32>, EngineError> {
        self.gather(|bank| bank.slot(slot), length).await
    }

    /// Returns when the device has the state.
    pub(crate) async fn set_state(&self, state: &RunState) -> Result<(), EngineError> {
        for bank in &self.layout.banks {
            let write = |buffer: usize, list: &[f32]| {
                let mut packed = vec![0.0; 4 * self.layout.buffers[buffer] as usize];
                bank.pack(&self.layout.stages, list, &mut packed);
                self.gpu.queue.write_buffer(&self.buffers[buffer], 0, bytemuck::cast_slice(&packed));
            };
            write(bank.parameters(), state.weights());
            let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
            for slot in 0..self.optimizer.slots() {
                match state.optimizer().get(slot) {
                    Some(list) => write(bank.slot(slot), list),
                    None => encoder.clear_buffer(&self.buffers[bank.slot(slot)], 0, None),
                }
            }
            self.wait_after(encoder).await?;
        }
        Ok(())
    }

    /// Reads one buffer of each bank into a list like the weights.
    async fn gather(&self, buffer_of: impl Fn(&Bank) -> usize, length: usize) -> Result<Vec<f32>, EngineError> {
        let mut list = vec![0.0; length];
        for bank in &self.layout.banks {
            bank.unpack(&self.layout.stages, &self.read(&self.buffers[buffer_of(bank)]).await?, &mut list);
        }
        Ok(list)
    }

    async fn read(&self, buffer: &Buffer) -> Result<Vec<f32>, EngineError> {
        let copy = readable(&self.gpu, buffer.size() as usize);
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, buffer.size());
        self.gpu.queue.submit([encoder.finish()]);
        let values = self.gpu.read(&copy, buffer.size()).await;
        // A browser would otherwise keep it until its next collection.
        copy.destroy();
        values
    }

    async fn wait_after(&self, mut encoder: wgpu::CommandEncoder) -> Result<(), EngineError> {
        encoder.copy_buffer_to_buffer(&self.buffers[ORDER], 0, &self.fence, 0, 16);
        self.gpu.queue.submit([encoder.finish()]);
        self.gpu.read(&self.fence, 16).await.map(drop)
    }

    /// Returns the bytes of results.
    async fn submit_all(&mut self, batches: Batches<'_>, slices: &[Slice<'_>]) -> Result<u64, EngineError> {
        let bytes = self.result_bytes(slices);
        if self.readable.size() < bytes as u64 {
            self.readable = readable(&self.gpu, bytes.next_power_of_two());
        }
        // Each slice of an evaluation overwrites the logits of the one before.
        let is_training = slices.iter().all(|slice| slice.step.is_some());
        let (together, source) = if is_training {
            (self.layout.feed.slots, self.layout.place(Tensor::Losses))
        } else {
            (1, self.layout.logits())
        };
        let mut done = 0;
        let up_to_copies = slices.split_inclusive(|slice| self.copy_after(slice).is_some());
        let groups: Vec<_> = up_to_copies.flat_map(|slices| slices.chunks(together)).collect();
        for slices in groups {
            self.upload(batches, slices);
            let mut waiting = self.dispatches(slices);
            while !waiting.is_empty() {
                if self.budget.wants_measuring() {
                    self.wait_after(self.gpu.device.create_command_encoder(&Default::default())).await?;
                    self.budget.measure();
                }
                let pieces = self.budget.take(&mut waiting);
                let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
                self.program.encode(&pieces, &mut encoder);
                if waiting.is_empty() {
                    let bytes = self.result_bytes(slices) as u64;
                    encoder.copy_buffer_to_buffer(
                        &self.buffers[source.buffer],
                        16 * source.at,
                        &self.readable,
                        done,
                        bytes,
                    );
                    done += bytes;
                    self.encode_copy(&slices[slices.len() - 1], &mut encoder);
                }
                self.submit(encoder, &pieces[0]);
            }
        }
        Ok(done)
    }

    fn result_bytes(&self, slices: &[Slice<'_>]) -> usize {
        slices.iter().map(|slice| 16 * self.result_size(slice)).sum()
    }

    fn submit(&self, encoder: wgpu::CommandEncoder, first: &Piece) {
        let start_at = |group: usize| {
            if first.groups.start > 0 {
                let place = first.slot * control::STRIDE + control::FIRST_GROUP;
                self.gpu.queue.write_buffer(&self.control, place as u64, &(group as u32).to_le_bytes());
            }
        };
        start_at(first.groups.start);
        self.gpu.queue.submit([encoder.finish()]);
        start_at(0);
    }

    fn upload(&self, batches: Batches<'_>, slices: &[Slice<'_>]) {
        let (mut records, mut order, mut images) = (Vec::new(), Vec::new(), Vec::new());
        for (slot, slice) in slices.iter().enumerate() {
            records.push(slice.record(self.optimizer, order.len(), slot));
            let (batch, places) = match &slice.step {
                Some(step) => (batches.training(step), slice.part.clone()),
                None => (batches.test(slice.part.clone()), 0..slice.part.len()),
            };
            self.layout.feed.list(batch, places, &mut order, &mut images);
        }
        self.gpu.queue.write_buffer(&self.control, 0, bytemuck::cast_slice(records.as_flattened()));
        self.gpu.queue.write_buffer(&self.buffers[ORDER], 0, bytemuck::cast_slice(order.as_flattened()));
        if !self.layout.feed.is_resident {
            self.gpu.queue.write_buffer(&self.buffers[PIXELS], self.layout.feed.table_bytes, &images);
        }
    }

    fn dispatches(&self, slices: &[Slice<'_>]) -> VecDeque<Dispatch> {
        let mut dispatches = VecDeque::with_capacity(slices.len() * self.program.kernels.len());
        for (slot, slice) in slices.iter().enumerate() {
            for (kernel, Compiled { phase, groups, .. }) in self.program.kernels.iter().enumerate() {
                let is_due = match phase {
                    Phase::Forward => true,
                    Phase::Training => slice.step.is_some(),
                    Phase::Update => slice.ends_a_step(),
                };
                if is_due {
                    dispatches.push_back(Dispatch { slot, kernel, stretches: groups.stretches(slice.quads()) });
                }
            }
        }
        dispatches
    }
}

pub(crate) fn buffer(gpu: &Gpu, bytes: usize, usage: BufferUsages) -> Buffer {
    gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: bytes as u64,
        usage,
        mapped_at_creation: false,
    })
}

pub(crate) fn readable(gpu: &Gpu, bytes: usize) -> Buffer {
    buffer(gpu, bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
}
