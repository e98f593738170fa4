//! A plan's buffers and compiled kernels on one adapter.

use std::collections::VecDeque;

use derby_graph::{Graph, Optimizer};
use derby_spec::Plan;
use derby_training::{Batches, EngineError, RunState};
use wgpu::{Buffer, BufferUsages};

use crate::adapter::Gpu;
use crate::budget::{Budget, Dispatch, GRID_WIDTH, Piece};
use crate::control::{self, Slice};
use crate::kernels::{self, Groups, Kernel, Phase};
use crate::layout::{Layout, SLOTS};

/// `pixels` starts with the net's input for each byte.
const TABLE_BYTES: usize = 256 * 4;

pub(crate) struct Executor {
    optimizer: Optimizer,
    gpu: Gpu,
    pub layout: Layout,
    /// A data set that fits a binding stays on the device. Of a larger one, each upload brings its own images.
    is_resident: bool,
    /// The most slices that are uploaded together.
    slots: usize,
    pub budget: Budget,
    control: Buffer,
    pixels: Buffer,
    order: Buffer,
    values: Buffer,
    parameters: Buffer,
    state: [Buffer; 2],
    readable: Buffer,
    /// Reading it waits for the GPU.
    fence: Buffer,
    bind_group: wgpu::BindGroup,
    pipelines: Vec<(wgpu::ComputePipeline, Phase, Groups)>,
}

impl Executor {
    /// Returns while the device is still compiling. The images will take at most `data_bytes` there, or one slice's if that is more.
    pub(crate) fn new(plan: &Plan, graph: &Graph, gpu: &Gpu, layout: Layout, data_bytes: usize) -> Self {
        let gpu = gpu.clone();
        let optimizer = graph.optimizer();
        let kernels = kernels::all(&layout, optimizer, gpu.style);
        let image_bytes = graph.input().shape.size();
        let all_images = (plan.data().train + plan.data().test) * image_bytes;
        let room = data_bytes - TABLE_BYTES;
        let is_resident = all_images <= room;
        let slots = if is_resident { SLOTS } else { (room / (4 * layout.quads * image_bytes)).clamp(1, SLOTS) };
        let samples = slots * 4 * layout.quads;

        let usage = BufferUsages::STORAGE | BufferUsages::COPY_DST | BufferUsages::COPY_SRC;
        let storage = |bytes: usize| buffer(&gpu, bytes, usage);
        let control = buffer(&gpu, slots * control::STRIDE, BufferUsages::UNIFORM | BufferUsages::COPY_DST);
        let (pixels, order) =
            (storage(TABLE_BYTES + if is_resident { all_images } else { samples * image_bytes }), storage(4 * samples));
        let [values, value_gradients, parameters, gradients, first, second] = [
            layout.values,
            layout.value_gradients,
            layout.parameters,
            layout.gradients,
            layout.trained,
            layout.trained,
        ]
        .map(|size| storage(16 * size));
        let (bind_layout, bind_group) = bind(
            &gpu,
            &control,
            [&pixels, &order, &values, &value_gradients, &parameters, &gradients, &first, &second],
        );
        let pipelines = compile(&gpu, &bind_layout, kernels);

        gpu.queue.write_buffer(&pixels, 0, bytemuck::cast_slice(graph.pixel_values()));
        let (fence, readable, state) = (readable(&gpu, 16), readable(&gpu, 16), [first, second]);
        Self {
            optimizer,
            gpu,
            layout,
            is_resident,
            slots,
            budget: Budget::new(),
            control,
            pixels,
            order,
            values,
            parameters,
            state,
            readable,
            fence,
            bind_group,
            pipelines,
        }
    }

    pub(crate) fn load(&self, batches: Batches<'_>) {
        if self.is_resident {
            let [train, test] = batches.whole_set().map(|part| part.in_memory().unwrap_or_default());
            self.gpu.queue.write_buffer(&self.pixels, TABLE_BYTES as u64, train);
            self.gpu.queue.write_buffer(&self.pixels, (TABLE_BYTES + train.len()) as u64, test);
        }
    }

    /// For each slice, in `vec4f`s: its share of its step's loss in `x`; or in evaluation its logits, as `[class][quad]`.
    pub(crate) async fn run(&mut self, batches: Batches<'_>, slices: &[Slice<'_>]) -> Result<Vec<f32>, EngineError> {
        let bytes = self.submit_all(batches, slices).await?;
        let results = self.gpu.read(&self.readable, bytes).await;
        self.budget.measure();
        results
    }

    /// Reads the net's list of weights, which has this length.
    pub(crate) async fn weights(&self, length: usize) -> Result<Vec<f32>, EngineError> {
        Ok(self.layout.unpack(&self.read(&self.parameters).await?, length))
    }

    /// Reads one of the optimizer's slots, laid out like the weights.
    pub(crate) async fn slot(&self, slot: usize, length: usize) -> Result<Vec<f32>, EngineError> {
        Ok(self.layout.unpack(&self.read(&self.state[slot]).await?, length))
    }

    /// Returns when the device has the state.
    pub(crate) async fn set_state(&self, state: &RunState) -> Result<(), EngineError> {
        let write = |buffer: &Buffer, list: &[f32], size| {
            self.gpu.queue.write_buffer(buffer, 0, bytemuck::cast_slice(&self.layout.pack(list, size)));
        };
        write(&self.parameters, state.weights(), self.layout.parameters);
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        for (slot, buffer) in self.state.iter().enumerate() {
            match state.optimizer().get(slot) {
                Some(list) => write(buffer, list, self.layout.trained),
                None => encoder.clear_buffer(buffer, 0, None),
            }
        }
        self.wait_after(encoder).await
    }

    async fn read(&self, buffer: &Buffer) -> Result<Vec<f32>, EngineError> {
        let copy = readable(&self.gpu, buffer.size() as usize);
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, buffer.size());
        self.gpu.queue.submit([encoder.finish()]);
        self.gpu.read(&copy, buffer.size()).await
    }

    async fn wait_after(&self, mut encoder: wgpu::CommandEncoder) -> Result<(), EngineError> {
        encoder.copy_buffer_to_buffer(&self.parameters, 0, &self.fence, 0, 16);
        self.gpu.queue.submit([encoder.finish()]);
        self.gpu.read(&self.fence, 16).await.map(drop)
    }

    /// Returns the bytes of results.
    async fn submit_all(&mut self, batches: Batches<'_>, slices: &[Slice<'_>]) -> Result<u64, EngineError> {
        let classes = self.layout.last().output.size();
        let result_bytes = |slice: &Slice| 16 * if slice.step.is_some() { 1 } else { classes * slice.quads() };
        let bytes: usize = slices.iter().map(result_bytes).sum();
        if self.readable.size() < bytes as u64 {
            self.readable = readable(&self.gpu, bytes.next_power_of_two());
        }
        // Each slice of an evaluation overwrites the logits of the one before.
        let is_training = slices.iter().all(|slice| slice.step.is_some());
        let (together, source) =
            if is_training { (self.slots, self.layout.losses) } else { (1, self.layout.last().at) };
        let mut done = 0;
        for slices in slices.chunks(together) {
            self.upload(batches, slices);
            let mut waiting = self.dispatches(slices);
            while !waiting.is_empty() {
                if self.budget.wants_measuring() {
                    self.wait_after(self.gpu.device.create_command_encoder(&Default::default())).await?;
                    self.budget.measure();
                }
                let pieces = self.budget.take(&mut waiting);
                let mut encoder = self.encode(&pieces);
                if waiting.is_empty() {
                    let bytes = slices.iter().map(result_bytes).sum::<usize>() as u64;
                    encoder.copy_buffer_to_buffer(&self.values, 16 * source as u64, &self.readable, done, bytes);
                    done += bytes;
                }
                self.submit(encoder, &pieces[0]);
            }
        }
        Ok(done)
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
            for place in places {
                let position = if self.is_resident { batch.position(place) } else { order.len() };
                order.push((position as u32) << 8 | batch.label(place));
                if !self.is_resident {
                    images.extend_from_slice(batch.in_memory(place).unwrap_or_default());
                }
            }
        }
        self.gpu.queue.write_buffer(&self.control, 0, bytemuck::cast_slice(records.as_flattened()));
        self.gpu.queue.write_buffer(&self.order, 0, bytemuck::cast_slice(&order));
        if !self.is_resident {
            self.gpu.queue.write_buffer(&self.pixels, TABLE_BYTES as u64, &images);
        }
    }

    fn dispatches(&self, slices: &[Slice<'_>]) -> VecDeque<Dispatch> {
        let mut dispatches = VecDeque::with_capacity(slices.len() * self.pipelines.len());
        for (slot, slice) in slices.iter().enumerate() {
            for (kernel, (_, phase, groups)) in self.pipelines.iter().enumerate() {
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

    fn encode(&self, pieces: &[Piece]) -> wgpu::CommandEncoder {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for of_one_slice in pieces.chunk_by(|a, b| a.slot == b.slot) {
            pass.set_bind_group(0, &self.bind_group, &[(of_one_slice[0].slot * control::STRIDE) as u32]);
            for piece in of_one_slice {
                let groups = piece.groups.len();
                pass.set_pipeline(&self.pipelines[piece.kernel].0);
                pass.dispatch_workgroups(groups.min(GRID_WIDTH) as u32, groups.div_ceil(GRID_WIDTH) as u32, 1);
            }
        }
        drop(pass);
        encoder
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

/// In the order of `wgsl/bindings.wgsl`, where the first two of `storage` are read-only.
fn bind(gpu: &Gpu, control: &Buffer, storage: [&Buffer; 8]) -> (wgpu::BindGroupLayout, wgpu::BindGroup) {
    let (mut kinds, mut entries) = (Vec::new(), Vec::new());
    for (binding, buffer) in (0..).zip([control].into_iter().chain(storage)) {
        let (ty, size) = match binding {
            0 => (wgpu::BufferBindingType::Uniform, wgpu::BufferSize::new(control::STRIDE as u64)),
            _ => (wgpu::BufferBindingType::Storage { read_only: binding <= 2 }, wgpu::BufferSize::new(buffer.size())),
        };
        // With its size in the layout, a binding is checked once, and not at every dispatch.
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: binding == 0, min_binding_size: size };
        kinds.push(wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None });
        entries.push(wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset: 0, size }),
        });
    }
    let layout = gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &kinds });
    let group =
        gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries });
    (layout, group)
}

fn compile(
    gpu: &Gpu,
    bind_layout: &wgpu::BindGroupLayout,
    kernels: Vec<Kernel>,
) -> Vec<(wgpu::ComputePipeline, Phase, Groups)> {
    let layout =
        wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &[Some(bind_layout)], immediate_size: 0 };
    let layout = gpu.device.create_pipeline_layout(&layout);
    let compiled = kernels.into_iter().map(|Kernel { wgsl, entry, phase, groups }| {
        let module = wgpu::ShaderModuleDescriptor { label: Some(entry), source: wgpu::ShaderSource::Wgsl(wgsl.into()) };
        let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(entry),
            layout: Some(&layout),
            module: &gpu.device.create_shader_module(module),
            entry_point: Some(entry),
            // Every kernel writes its shared memory before it reads it.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        (pipeline, phase, groups)
    });
    compiled.collect()
}
