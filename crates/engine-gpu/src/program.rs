//! Compiles kernels, and binds each to its buffers. Equal kernels share a pipeline, and equal bindings a bind group.

use std::collections::BTreeMap;

use wgpu::{BindGroup, BindGroupLayout, Buffer, BufferBindingType, BufferSize, ComputePipeline, PipelineLayout};

use crate::adapter::Gpu;
use crate::arena::Place;
use crate::budget::{GRID_WIDTH, Piece};
use crate::control;
use crate::kernels::{Groups, Kernel, Phase};
use crate::shader::holds_words;

pub(crate) struct Program {
    pub kernels: Vec<Compiled>,
    bind_groups: Vec<BindGroup>,
}

pub(crate) struct Compiled {
    pub phase: Phase,
    pub groups: Groups,
    pipeline: ComputePipeline,
    bind_group: usize,
}

impl Program {
    /// Returns while the device is still compiling.
    pub(crate) fn new(gpu: &Gpu, kernels: &[Kernel], control: &Buffer, buffers: &[Buffer]) -> Self {
        let mut layouts = BTreeMap::new();
        let mut pipelines = BTreeMap::new();
        let mut group_of = BTreeMap::new();
        let mut bind_groups = Vec::new();
        let compiled = kernels.iter().map(|kernel| {
            let read_only: Vec<_> = kernel.bindings.iter().map(|&place| holds_words(place)).collect();
            let (group_layout, layout) =
                &*layouts.entry(read_only).or_insert_with_key(|read_only| lay_out(gpu, read_only));
            let pipeline =
                pipelines.entry((&kernel.wgsl, kernel.entry)).or_insert_with(|| compile(gpu, kernel, layout));
            let bind_group = *group_of.entry(&kernel.bindings).or_insert_with(|| {
                bind_groups.push(bind(gpu, group_layout, control, &kernel.bindings, buffers));
                bind_groups.len() - 1
            });
            Compiled { phase: kernel.phase, groups: kernel.groups, pipeline: pipeline.clone(), bind_group }
        });
        Self { kernels: compiled.collect(), bind_groups }
    }

    pub(crate) fn encode(&self, pieces: &[Piece], encoder: &mut wgpu::CommandEncoder) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        let mut bound = None;
        for piece in pieces {
            let Compiled { pipeline, bind_group, .. } = &self.kernels[piece.kernel];
            let wanted = (*bind_group, piece.slot);
            if bound.replace(wanted) != Some(wanted) {
                pass.set_bind_group(0, &self.bind_groups[*bind_group], &[(piece.slot * control::STRIDE) as u32]);
            }
            let groups = piece.groups.len();
            pass.set_pipeline(pipeline);
            pass.dispatch_workgroups(groups.min(GRID_WIDTH) as u32, groups.div_ceil(GRID_WIDTH) as u32, 1);
        }
    }
}

/// The control record comes first, and then a storage binding for each of `read_only`.
fn lay_out(gpu: &Gpu, read_only: &[bool]) -> (BindGroupLayout, PipelineLayout) {
    // With a least size in the layout, a binding is checked once, and not at every dispatch.
    let control = (BufferBindingType::Uniform, control::STRIDE as u64);
    let storage = read_only.iter().map(|&read_only| (BufferBindingType::Storage { read_only }, 16));
    let entries = (0..).zip([control].into_iter().chain(storage)).map(|(binding, (ty, least))| {
        let ty = wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: binding == 0,
            min_binding_size: BufferSize::new(least),
        };
        wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
    });
    let entries: Vec<_> = entries.collect();
    let group =
        gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
    let whole = wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &[Some(&group)], immediate_size: 0 };
    let whole = gpu.device.create_pipeline_layout(&whole);
    (group, whole)
}

fn bind(gpu: &Gpu, layout: &BindGroupLayout, control: &Buffer, places: &[Place], buffers: &[Buffer]) -> BindGroup {
    let control = (control, 0, control::STRIDE as u64);
    let storage = places.iter().map(|place| (&buffers[place.buffer], 16 * place.at, 16 * place.size));
    let entries = (0..).zip([control].into_iter().chain(storage)).map(|(binding, (buffer, offset, bytes))| {
        let part = wgpu::BufferBinding { buffer, offset, size: BufferSize::new(bytes) };
        wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(part) }
    });
    gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout,
        entries: &entries.collect::<Vec<_>>(),
    })
}

fn compile(gpu: &Gpu, kernel: &Kernel, layout: &PipelineLayout) -> ComputePipeline {
    let label = Some(kernel.entry);
    let module = wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(kernel.wgsl.as_str().into()) };
    gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(layout),
        module: &gpu.device.create_shader_module(module),
        entry_point: label,
        // Every kernel writes its shared memory before it reads it.
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    })
}
