//! Shows only the changed pixels, through memory shared with the X server.
//!
//! A software adapter's swap chain sends the whole window down the socket for every frame, which
//! takes several times as long as drawing a keystroke. Its pixels are in main memory already.

use std::num::NonZeroU32;

use anyhow::{Context, Result, anyhow};
use wgpu::rwh::{HasDisplayHandle, HasWindowHandle};

use crate::gpu::{CpuFramebuffer, Presented, Presenter, Renderer};

/// The presenter for a software adapter on X11.
pub struct SharedMemory<Window> {
    surface: softbuffer::Surface<Window, Window>,
    framebuffer: CpuFramebuffer,
}

impl<Window: HasDisplayHandle + HasWindowHandle + Clone> SharedMemory<Window> {
    /// Returns a presenter for the window, or `None` on any window system but X11.
    pub fn new(window: Window) -> Option<Self> {
        let context = softbuffer::Context::new(window.clone()).ok()?;
        Some(Self { surface: softbuffer::Surface::new(&context, window).ok()?, framebuffer: CpuFramebuffer::default() })
    }

    fn show(&mut self, renderer: &mut Renderer, whole: bool) -> Result<()> {
        let failed = |error: softbuffer::SoftBufferError| anyhow!("{error}");
        let geometry = renderer.geometry();
        let [width, height] = geometry.size.map(|side| NonZeroU32::new(side).unwrap_or(NonZeroU32::MIN));
        self.surface.resize(width, height).map_err(failed)?;
        let mut buffer = self.surface.buffer_mut().map_err(failed)?;
        let mut areas = self.framebuffer.update(renderer, &mut buffer).context("cannot read the frame back")?;
        if whole {
            areas = vec![geometry.whole()];
        }
        let damage = areas.iter().filter_map(|area| {
            let [width, height] = area.size().map(NonZeroU32::new);
            Some(softbuffer::Rect { x: area.left as u32, y: area.top as u32, width: width?, height: height? })
        });
        buffer.present_with_damage(&damage.collect::<Vec<_>>()).map_err(failed)?;
        // Asking for the buffer again is what flushes the connection.
        let buffer = self.surface.buffer_mut().map_err(failed)?;
        self.framebuffer.cache_cells(renderer, &buffer);
        Ok(())
    }
}

impl<Window: HasDisplayHandle + HasWindowHandle + Clone> Presenter for SharedMemory<Window> {
    fn describe(&self) -> String {
        "X11 shared memory, 8-bit RGB, changed pixels only".to_owned()
    }

    fn shows_changes_alone(&self) -> bool {
        true
    }

    fn present(&mut self, renderer: &mut Renderer, whole: bool, _: &dyn Fn()) -> Presented {
        match self.show(renderer, whole) {
            Ok(()) if renderer.gpu.failure().is_none() => Presented::Shown,
            _ => Presented::Lost,
        }
    }
}
