use derby_lab::{Work, Workbench};
use derby_protocol::Device;
use derby_protocol::cue::Timing;
use derby_training::EngineError;
use web_time::Instant;
use wgpu::{Buffer, BufferUsages};

use crate::adapter::{self, Adapter, Gpu};
use crate::executor::{buffer, readable};
use crate::shader::Shader;
use crate::tiling::{Style, Tiling};

/// The longest sides to ask an adapter for, in turn. The last is within WebGPU's default limits. A browser's tab has less memory to spare.
const SIDES: [usize; 2] = [if cfg!(target_arch = "wasm32") { 6144 } else { 8192 }, 5792];

/// A system resets a GPU that is busy with one submission for some seconds.
const MOST_AT_ONCE: u64 = 1 << 33;

/// Makes every band start where a binding may.
const BAND_MULTIPLE: usize = 64;

/// This runs the device lab on a GPU, with the tiled product that the engine trains on.
pub struct GpuWorkbench {
    gpu: Gpu,
    largest: usize,
    /// Multiplications in one submission.
    pub(crate) at_once: u64,
    loaded: Option<Loaded>,
}

struct Loaded {
    gpu: Gpu,
    matrices: [Vec<f32>; 2],
    /// Left, right and result.
    buffers: [Buffer; 3],
    readable: Buffer,
    /// Reading it is how to wait for the device. Mapping part of a larger one can cost as much as the whole.
    fence: Buffer,
    pipeline: wgpu::ComputePipeline,
    bands: Vec<wgpu::BindGroup>,
    groups: [usize; 2],
    /// Products in one submission.
    together: usize,
    /// What the latest work brought back.
    fetched: Option<Vec<f32>>,
}

impl GpuWorkbench {
    /// Takes the adapter that [`Compiling::start`](crate::Compiling::start) would.
    pub async fn open(device: &Device, index: usize) -> Result<Self, EngineError> {
        let adapter = Adapter::find(index, Style::of(device)).await?;
        let bytes = |side: usize| 4 * (side as u64).pow(2);
        let open = async |largest: usize| {
            Ok(Self { gpu: adapter.open(bytes(largest)).await?, largest, at_once: MOST_AT_ONCE, loaded: None })
        };
        if bytes(SIDES[0]) <= adapter.capacity().binding
            && let Ok(opened) = open(SIDES[0]).await
        {
            return Ok(opened);
        }
        open(SIDES[1]).await
    }

    fn loaded(&mut self) -> Result<&mut Loaded, EngineError> {
        self.loaded.as_mut().ok_or_else(|| EngineError::new("No matrices are loaded."))
    }
}

impl Workbench for GpuWorkbench {
    fn describe(&self, device: Device) -> Device {
        adapter::named(device)
    }

    fn largest(&self) -> usize {
        self.largest
    }

    fn is_host(&self) -> bool {
        false
    }

    async fn load(&mut self, side: usize, matrices: [Vec<f32>; 2]) -> Result<(), EngineError> {
        // A browser would otherwise keep them until its next collection.
        self.loaded.take().iter().flat_map(|old| old.buffers.iter().chain([&old.readable])).for_each(Buffer::destroy);
        let loaded = self.loaded.insert(Loaded::new(self.gpu.clone(), side, matrices, self.at_once));
        loaded.send(2);
        loaded.wait().await
    }

    async fn time(&mut self, work: Work, repeats: usize) -> Result<Option<f64>, EngineError> {
        let (loaded, began) = (self.loaded()?, Instant::now());
        loaded.fetched = None;
        for _ in 0..if work == Work::Multiply { 1 } else { repeats } {
            match work {
                Work::Send => {
                    loaded.send(1);
                    loaded.wait().await?;
                }
                Work::Fetch => loaded.fetched = Some(loaded.fetch(0).await?),
                Work::Multiply => {
                    loaded.multiply(repeats);
                    loaded.wait().await?;
                }
                Work::RoundTrip => {
                    loaded.send(2);
                    loaded.multiply(1);
                    loaded.fetched = Some(loaded.fetch(2).await?);
                }
            }
        }
        Ok(Some(began.elapsed().as_secs_f64()))
    }

    async fn time_stages(&mut self) -> Result<Timing, EngineError> {
        let loaded = self.loaded()?;
        let began = Instant::now();
        loaded.send(2);
        loaded.wait().await?;
        let sent = began.elapsed().as_secs_f64();
        loaded.multiply(1);
        loaded.wait().await?;
        let multiplied = began.elapsed().as_secs_f64();
        loaded.fetched = Some(loaded.fetch(2).await?);
        Ok(Timing::new(sent, multiplied - sent, began.elapsed().as_secs_f64() - multiplied))
    }

    async fn result(&mut self) -> Result<Vec<f32>, EngineError> {
        let loaded = self.loaded()?;
        match loaded.fetched.take() {
            Some(values) => Ok(values),
            None => loaded.fetch(2).await,
        }
    }
}

/// Returns the WGSL that multiplies a band of so many rows by a square matrix, and its tiling.
pub(crate) fn product_shader(style: Style, rows: usize, side: usize) -> (String, Tiling) {
    let tiling = Tiling::new(style, rows / 4, side / 4, side / 4, 1);
    let shader = Shader::bare()
        .sizes(&[("SIDE", side / 4), ("BAND", rows / 4)])
        .sizes(&[("PRODUCT_THREADS", tiling.threads()), ("SHARED_BLOCKS", tiling.shared_blocks())])
        .text(include_str!("wgsl/tiles.wgsl"))
        .product("plain", tiling)
        .text(include_str!("wgsl/matrix.wgsl"));
    (shader.finish(), tiling)
}

impl Loaded {
    fn new(gpu: Gpu, side: usize, matrices: [Vec<f32>; 2], at_once: u64) -> Self {
        let (row_bytes, most_rows) = (4 * side, (at_once / (side as u64).pow(2)) as usize);
        let height = matrices[0].len() / side;
        let rows = height.div_ceil(height.div_ceil(most_rows)).next_multiple_of(BAND_MULTIPLE).min(height);
        let (source, tiling) = product_shader(gpu.style, rows, side);
        let module = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
        let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &gpu.device.create_shader_module(module),
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_DST | BufferUsages::COPY_SRC;
        let (buffers, layout) = (
            [height, side, height].map(|rows| buffer(&gpu, rows * row_bytes, usage)),
            pipeline.get_bind_group_layout(0),
        );
        let band = |top: usize| {
            let entries = [0, 1, 2].map(|binding| {
                let (first, count) = if binding == 1 { (0, side) } else { (top, rows.min(height - top)) };
                let (offset, size) = ((first * row_bytes) as u64, wgpu::BufferSize::new((count * row_bytes) as u64));
                let part = wgpu::BufferBinding { buffer: &buffers[binding as usize], offset, size };
                wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(part) }
            });
            gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries })
        };
        Self {
            bands: (0..height).step_by(rows).map(band).collect(),
            groups: [tiling.row_groups, (side / 4).div_ceil(tiling.columns)],
            together: (most_rows / height).clamp(1, 1024),
            readable: readable(&gpu, height * row_bytes),
            fence: readable(&gpu, 16),
            fetched: None,
            matrices,
            buffers,
            pipeline,
            gpu,
        }
    }

    /// The first so many matrices.
    fn send(&self, count: usize) {
        for (buffer, values) in self.buffers.iter().zip(&self.matrices).take(count) {
            self.gpu.queue.write_buffer(buffer, 0, bytemuck::cast_slice(values));
        }
    }

    fn multiply(&self, repeats: usize) {
        for done in (0..repeats).step_by(self.together) {
            for band in &self.bands {
                let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(&self.pipeline);
                pass.set_bind_group(0, band, &[]);
                for _ in 0..self.together.min(repeats - done) {
                    pass.dispatch_workgroups(self.groups[0] as u32, self.groups[1] as u32, 1);
                }
                drop(pass);
                self.gpu.queue.submit([encoder.finish()]);
            }
        }
    }

    async fn fetch(&self, matrix: usize) -> Result<Vec<f32>, EngineError> {
        self.read(&self.buffers[matrix], &self.readable).await
    }

    async fn wait(&self) -> Result<(), EngineError> {
        self.read(&self.buffers[2], &self.fence).await.map(drop)
    }

    async fn read(&self, from: &Buffer, through: &Buffer) -> Result<Vec<f32>, EngineError> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(from, 0, through, 0, through.size());
        self.gpu.queue.submit([encoder.finish()]);
        self.gpu.read(through, through.size()).await
    }
}
