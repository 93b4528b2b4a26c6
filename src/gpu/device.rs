//! Finds an adapter and opens a device on it.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use wgpu::{Backends, InstanceDescriptor};

/// The back ends that are tried first. GL comes only after them, since merely looking for it slows the start.
pub const PREFERRED_BACKENDS: Backends = Backends::VULKAN.union(Backends::METAL);

/// An open graphics device, with its queue and the first failure that it reported.
pub struct Gpu {
    pub instance: wgpu::Instance,
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    failure: Arc<OnceLock<String>>,
}

impl Gpu {
    /// Makes an instance for those of `backends` that `WGPU_BACKEND` allows. GL needs the `display` to draw on a
    /// window.
    pub fn instance(backends: Backends, display: Option<Box<dyn wgpu::wgt::WgpuHasDisplayHandle>>) -> wgpu::Instance {
        let backends = backends & Backends::from_env().unwrap_or(Backends::all());
        let flags = wgpu::InstanceFlags::empty().with_env();
        wgpu::Instance::new(InstanceDescriptor {
            backends,
            flags,
            display,
            ..InstanceDescriptor::new_without_display_handle()
        })
    }

    pub fn off_screen() -> Result<Self> {
        let open = |backends| Self::open(Self::instance(backends, None), None);
        open(PREFERRED_BACKENDS).or_else(|_| open(Backends::GL))
    }

    pub fn open(instance: wgpu::Instance, surface: Option<&wgpu::Surface>) -> Result<Self> {
        // A grid of text is no reason to wake a laptop's discrete card.
        let power_preference = wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::LowPower);
        let options =
            wgpu::RequestAdapterOptions { power_preference, compatible_surface: surface, ..Default::default() };
        let adapter = pollster::block_on(instance.request_adapter(&options)).ok().context("no adapter")?;
        let descriptor = wgpu::DeviceDescriptor {
            required_limits: wgpu::Limits::downlevel_webgl2_defaults().using_resolution(adapter.limits()),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) =
            pollster::block_on(adapter.request_device(&descriptor)).with_context(|| adapter.get_info().name)?;

        // By default wgpu panics on errors and on a lost device, which would take the draft with it.
        let failure = Arc::new(OnceLock::new());
        let on_loss = failure.clone();
        let on_error = failure.clone();
        device.set_device_lost_callback(move |_, reason| _ = on_loss.set(reason));
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| _ = on_error.set(error.to_string())));
        Ok(Self { instance, adapter, device, queue, failure })
    }

    /// Returns whether the processor does the drawing.
    pub fn is_software(&self) -> bool {
        self.adapter.get_info().device_type == wgpu::DeviceType::Cpu
    }

    /// Returns why the device can no longer be used, if it has failed.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }
}
