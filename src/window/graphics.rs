//! Gets a renderer that can draw on a window: Vulkan or Metal, then GL, and hardware before software.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Result, bail};
use winit::event_loop::ActiveEventLoop;
use winit::window::Window;

use super::{EventProxy, UserEvent};
use crate::config::{Font, WindowSettings};
use crate::gpu::{Gpu, PREFERRED_BACKENDS, Presenter, Renderer, SharedMemory, Swapchain, Typeface};
use crate::util::Waker;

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
            let gpu = Gpu::open(Gpu::instance(PREFERRED_BACKENDS, None), None)?;
            Ok(Renderer::new(gpu, for_thread, Typeface::load(&font)))
        };
        Self {
            renderer: None,
            gpu_preload: std::thread::Builder::new().name("gpu".to_owned()).spawn(open).ok(),
            waker,
            font: settings.font.clone(),
            always_swapchain: settings.always_swapchain,
        }
    }

    /// Waits for the thread, and takes its renderer if it has made one.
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
        if gpu.is_software()
            && !self.always_swapchain
            && let Some(presenter) = SharedMemory::new(window.clone())
        {
            return Ok(Box::new(presenter));
        }
        Ok(Box::new(Swapchain::new(surface, gpu)?))
    }

    /// Makes a renderer on `gpu`, if that can present to the window.
    fn adopt(&mut self, window: &Arc<Window>, surface: wgpu::Surface<'static>, gpu: Gpu) -> Result<Box<dyn Presenter>> {
        let presenter = self.presenter(window, surface, &gpu)?;
        tracing::debug!("drawing with {}", gpu.adapter.get_info().name);
        self.renderer = Some(Renderer::new(gpu, self.waker.clone(), Typeface::load(&self.font)));
        Ok(presenter)
    }

    /// Returns a presenter for the window. The renderer is kept if it can serve this window, and replaced otherwise.
    pub fn attach(&mut self, window: &Arc<Window>, event_loop: &ActiveEventLoop) -> Result<Box<dyn Presenter>> {
        let is_first = self.gpu_preload.is_some();
        self.finish_starting();
        // Mesa's Vulkan drivers come with one in software, which is all that a card with only a GL driver finds there.
        if is_first
            && self.renderer.as_ref().is_some_and(|renderer| renderer.gpu.is_software())
            && has_graphics_card()
            && let Ok((surface, gpu)) = open(wgpu::Backends::GL, window, event_loop)
            && !gpu.is_software()
            && let Ok(presenter) = self.adopt(window, surface, gpu)
        {
            return Ok(presenter);
        }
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
            match open(backends, window, event_loop).and_then(|(surface, gpu)| self.adopt(window, surface, gpu)) {
                Ok(presenter) => return Ok(presenter),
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

/// Opens a device of these back ends that can draw on the window.
fn open(
    backends: wgpu::Backends,
    window: &Arc<Window>,
    event_loop: &ActiveEventLoop,
) -> Result<(wgpu::Surface<'static>, Gpu)> {
    let instance = Gpu::instance(backends, Some(Box::new(event_loop.owned_display_handle())));
    let Ok(surface) = instance.create_surface(window.clone()) else { bail!("no driver for this display") };
    let gpu = Gpu::open(instance, Some(&surface))?;
    Ok((surface, gpu))
}

/// Returns whether the kernel offers a device to render with: by DRM, by NVIDIA's driver, or from Windows under WSL.
/// Without one, looking for GL would only slow the start.
fn has_graphics_card() -> bool {
    ["/dev/dri/renderD128", "/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists())
}
