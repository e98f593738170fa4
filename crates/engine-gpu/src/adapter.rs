//! Finds and opens an adapter, and hears of its faults.

use std::sync::{Arc, OnceLock};

use derby_protocol::Device;
use derby_training::EngineError;

use crate::memory::Capacity;
use crate::tiling::Style;

const ENGINE: &str = "derby-gpu";

const OUT_OF_MEMORY: &str = "The GPU ran out of memory. Use a smaller `batch_size` or net, close other programs that use it, or use another device.";

/// llvmpipe silently leaves every loop once a thread has made 65,535 iterations in all. The rest is for short loops.
const LLVMPIPE_ITERATIONS: usize = 65_000;

/// An adapter that is not open yet.
pub(crate) struct Adapter {
    adapter: wgpu::Adapter,
    style: Style,
}

/// An open adapter.
#[derive(Clone)]
pub(crate) struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub style: Style,
    is_llvmpipe: bool,
    /// The first error that the device has reported. No number read after it can be trusted.
    fault: Arc<OnceLock<String>>,
}

impl Adapter {
    pub(crate) async fn find(index: usize, style: Style) -> Result<Self, EngineError> {
        let adapter = nth(index).await.map(|adapter| Self { adapter, style });
        adapter.ok_or_else(|| EngineError::new("The GPU is no longer there. Check its driver, or use the CPU."))
    }

    /// Returns the driver's name and version. A browser tells neither.
    pub(crate) fn driver(&self) -> String {
        driver_of(&self.adapter)
    }

    pub(crate) fn capacity(&self) -> Capacity {
        use wgpu::DeviceType::{Cpu, IntegratedGpu};
        let most = self.adapter.limits();
        Capacity {
            // A compiled kernel counts a binding's bytes in 32 bits.
            binding: most.max_storage_buffer_binding_size.min(most.max_buffer_size).min(u32::MAX.into()),
            shares_host_memory: matches!(self.adapter.get_info().device_type, Cpu | IntegratedGpu),
        }
    }

    /// Keeps to WebGPU's default limits, unless a buffer of `largest_bytes` is beyond them. That must be within its capacity.
    pub(crate) async fn open(&self, largest_bytes: u64) -> Result<Gpu, EngineError> {
        let Self { adapter, style } = self;
        let (mut limits, most) = (wgpu::Limits::default(), adapter.limits());
        limits.max_storage_buffer_binding_size = limits.max_storage_buffer_binding_size.max(largest_bytes);
        limits.max_buffer_size = limits.max_buffer_size.max(largest_bytes);
        // Nothing is drawn, so an adapter may well be below the defaults for textures.
        let wanted =
            wgpu::DeviceDescriptor { required_limits: limits.or_worse_values_from(&most), ..Default::default() };
        let (device, queue) = adapter.request_device(&wanted).await.map_err(|error| {
            EngineError::new(format!("The GPU did not open: {error}. Update its driver, or use the CPU."))
        })?;
        let fault = Arc::<OnceLock<String>>::default();
        let (on_loss, on_error) = (Arc::clone(&fault), Arc::clone(&fault));
        device.set_device_lost_callback(move |_, cause| {
            // wgpu gives a device up when the driver has no memory for a transfer or a submission.
            let is_out_of_memory = cause.to_lowercase().contains("out of memory");
            let lost = format!("The GPU was lost. Start the run again. It said: {cause}");
            drop(on_loss.set(if is_out_of_memory { OUT_OF_MEMORY.into() } else { lost }));
        });
        device.on_uncaptured_error(Arc::new(move |error| {
            drop(on_error.set(match error {
                wgpu::Error::OutOfMemory { .. } => OUT_OF_MEMORY.into(),
                wgpu::Error::Validation { .. } | wgpu::Error::Internal { .. } => {
                    format!("The GPU refused the work. Try a smaller net or batch, or the CPU. It said: {error}")
                }
            }));
        }));
        Ok(Gpu { device, queue, style: *style, is_llvmpipe: adapter.get_info().name.starts_with("llvmpipe"), fault })
    }
}

impl Gpu {
    /// Fails if the device has reported an error. A browser reports one only later.
    pub(crate) fn check(&self) -> Result<(), EngineError> {
        self.fault.get().map_or(Ok(()), |fault| Err(EngineError::new(fault)))
    }

    /// Fails if the device would cut a thread's loops short, and so compute wrongly.
    pub(crate) fn check_loops(&self, iterations: usize) -> Result<(), EngineError> {
        if self.is_llvmpipe && iterations > LLVMPIPE_ITERATIONS {
            return Err(EngineError::new(format!(
                "One layer sums too many values for this software GPU: its loop takes {iterations} iterations, and \
                 llvmpipe allows {LLVMPIPE_ITERATIONS}. Pool the layer's input first, or use another device."
            )));
        }
        Ok(())
    }

    /// Waits for all that was submitted, and reads the start of a mappable buffer.
    pub(crate) async fn read(&self, buffer: &wgpu::Buffer, bytes: u64) -> Result<Vec<f32>, EngineError> {
        let (answer, answered) = futures_channel::oneshot::channel();
        buffer.map_async(wgpu::MapMode::Read, ..bytes, |outcome| drop(answer.send(outcome)));
        let is_mapped =
            self.device.poll(wgpu::PollType::wait_indefinitely()).is_ok() && matches!(answered.await, Ok(Ok(())));
        let view = is_mapped.then(|| buffer.get_mapped_range(..bytes).ok()).flatten();
        let values = view.map(|view| view.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect());
        match (values, self.fault.get()) {
            (_, Some(fault)) => Err(EngineError::new(fault)),
            (None, None) => Err(EngineError::new("The GPU was lost. Start the run again.")),
            (Some(values), None) => {
                buffer.unmap();
                Ok(values)
            }
        }
    }
}

fn driver_of(adapter: &wgpu::Adapter) -> String {
    let info = adapter.get_info();
    format!("{} {}", info.driver, info.driver_info).trim().into()
}

fn instance() -> wgpu::Instance {
    let mut wanted = wgpu::InstanceDescriptor::new_without_display_handle();
    wanted.flags = wgpu::InstanceFlags::empty();
    wgpu::Instance::new(wanted.with_env())
}

/// A browser offers one adapter.
#[cfg(target_arch = "wasm32")]
async fn nth(_: usize) -> Option<wgpu::Adapter> {
    let wanted =
        wgpu::RequestAdapterOptions { power_preference: wgpu::PowerPreference::HighPerformance, ..Default::default() };
    instance().request_adapter(&wanted).await.ok()
}

#[cfg(not(target_arch = "wasm32"))]
async fn nth(index: usize) -> Option<wgpu::Adapter> {
    ranked().await.into_iter().nth(index)
}

/// Only those of the best adapter's backend, since Windows lists each card under both Vulkan and DX12.
#[cfg(not(target_arch = "wasm32"))]
async fn ranked() -> Vec<wgpu::Adapter> {
    use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, Other, VirtualGpu};
    let mut adapters = instance().enumerate_adapters(wgpu::Backends::PRIMARY).await;
    adapters.sort_by_cached_key(|adapter| {
        let info = adapter.get_info();
        let place =
            [DiscreteGpu, IntegratedGpu, VirtualGpu, Other, Cpu].iter().position(|kind| *kind == info.device_type);
        (place, info.backend as u8, info.device_pci_bus_id)
    });
    let backend = adapters.first().map(|best| best.get_info().backend);
    adapters.retain(|adapter| Some(adapter.get_info().backend) == backend);
    adapters
}

/// Lists this machine's GPUs, the best first, without their IDs and host. This loads their drivers.
#[cfg(not(target_arch = "wasm32"))]
pub async fn adapters() -> Vec<Device> {
    let describe = |(index, adapter): (usize, &wgpu::Adapter)| {
        let info = adapter.get_info();
        let mut device = Device::new("", info.name, ENGINE);
        (device.detail, device.software) = (format!("{:?}", info.backend), info.device_type == wgpu::DeviceType::Cpu);
        device.driver = driver_of(adapter);
        device.hardware = match info.device_pci_bus_id.as_str() {
            _ if device.software => "cpu".into(),
            "" if index == 0 => "gpu".into(),
            "" => format!("gpu-{index}"),
            address => format!("pci-{}", address.to_lowercase()),
        };
        named(device)
    };
    ranked().await.iter().enumerate().map(describe).collect()
}

/// Fills in what this engine knows about a device.
pub(crate) fn named(mut device: Device) -> Device {
    device.engine = ENGINE.into();
    if !device.software {
        device.caution = "This engine has been tested only on software GPUs.".into();
    }
    device
}
