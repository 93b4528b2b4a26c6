//! Gets a renderer that can draw on a window: Vulkan or Metal, then GL.

use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Result, bail};
use winit::event_loop::ActiveEventLoop;
use winit::window::Window;

use super::{EventProxy, UserEvent};
use crate::config::{Font, WindowSettings};
use crate::gpu::{Gpu, PREFERRED_BACKENDS, Presenter, Renderer, SharedMemory, Swapchain, Typeface, Waker};

/// The renderer, or the thread that is still making it. It outlives any one window.
pub struct Graphics {
    pub renderer: Option<Renderer>,
    gpu_preload: Option<JoinHandle<Result<Renderer>>>,
    waker: Waker,
    font: Font,
    always_swapchain: bool,
}

/// Waits for the thread, since a driver that is still loading must not see the process exit under it.
impl Drop for Graphics {
    fn drop(&mut self) {
        self.finish_starting();
    }
}

impl Graphics {
    /// Opens the likely device on a thread, while the caller connects to the display.
    pub fn start(event_proxy: EventProxy, settings: &WindowSettings) -> Self {
        let waker: Waker = Arc::new(move || event_proxy.send(UserEvent::Wake));
        let for_thread = waker.clone();
        let font = settings.font.clone();
        let open = move || {
            Ok(Renderer::new(
                Gpu::open(Gpu::instance(PREFERRED_BACKENDS, None), None)?,
                for_thread,
                Typeface::load(&font),
            ))
        };
        Self {
            renderer: None,
            gpu_preload: std::thread::Builder::new().name("gpu".to_owned()).spawn(open).ok(),
            waker,
            font: settings.font.clone(),
            always_swapchain: settings.always_swapchain,
        }
    }

    pub fn finish_starting(&mut self) {
        if let Some(thread) = self.gpu_preload.take() {
            self.renderer = thread.join().ok().and_then(Result::ok);
        }
    }

    fn presenter(
        &self,
        window: &Arc<Window>,
        surface: wgpu::Surface<'static>,
        gpu: &Gpu,
    ) -> Result<Box<dyn Presenter>> {
        let in_software = gpu.adapter.get_info().device_type == wgpu::DeviceType::Cpu;
        Ok(match (in_software && !self.always_swapchain).then(|| SharedMemory::new(window.clone())).flatten() {
            Some(presenter) => Box::new(presenter),
            None => Box::new(Swapchain::new(surface, gpu)?),
        })
    }

    /// Returns a presenter for the window. The renderer is kept if it can serve this window, and replaced otherwise.
    pub fn attach(&mut self, window: &Arc<Window>, event_loop: &ActiveEventLoop) -> Result<Box<dyn Presenter>> {
        self.finish_starting();
        if let Some(Renderer { gpu, .. }) = self.renderer.as_ref().filter(|renderer| renderer.gpu.failure().is_none())
            && let Ok(surface) = gpu.instance.create_surface(window.clone())
            && let Ok(presenter) = self.presenter(window, surface, gpu)
        {
            return Ok(presenter);
        }
        self.renderer = None;
        let mut reasons = Vec::new();
        for (name, backends) in [
            (if cfg!(target_os = "macos") { "Metal" } else { "Vulkan" }, PREFERRED_BACKENDS),
            ("OpenGL", wgpu::Backends::GL),
        ] {
            let open = || -> Result<_> {
                let instance = Gpu::instance(backends, Some(Box::new(event_loop.owned_display_handle())));
                let Ok(surface) = instance.create_surface(window.clone()) else { bail!("no driver for this display") };
                let gpu = Gpu::open(instance, Some(&surface))?;
                Ok((self.presenter(window, surface, &gpu)?, gpu))
            };
            match open() {
                Ok((presenter, gpu)) => {
                    self.renderer = Some(Renderer::new(gpu, self.waker.clone(), Typeface::load(&self.font)));
                    return Ok(presenter);
                }
                Err(error) => reasons.push(format!("{name}: {error:#}")),
            }
        }
        bail!(
            "no graphics adapter can draw the window ({}). Install a driver (on Debian: apt install mesa-vulkan-drivers), or {}",
            reasons.join("; "),
            super::WITHOUT_WINDOW
        )
    }
}
