//! A renderer with no window, and the pixels that it draws.

use std::sync::Arc;

use wgpu::Backends;
use zcoder_gui::gpu::{CpuFramebuffer, Gpu, Renderer};
use zcoder_gui::ui::canvas::frame::Frame;
use zcoder_gui::ui::canvas::grid::Image;

use super::wait_for;

pub fn renderer(backends: Backends, size: [u32; 2], scale: f64) -> Renderer {
    let gpu = Gpu::open(Gpu::instance(backends, None), None)
        .unwrap_or_else(|error| panic!("{backends:?} needs Mesa, which tests/run installs: {error}"));
    let mut renderer = Renderer::new(gpu, Arc::new(|| ()), Default::default());
    renderer.resize(size, scale);
    renderer
}

/// Returns the picture of a frame, once any fallback fonts have been loaded.
pub fn draw(renderer: &mut Renderer, frame: &Frame) -> Image {
    wait_for("the system's fonts", || {
        renderer.update(frame.panes.clone(), frame.background());
        let image = renderer.image().unwrap();
        assert_eq!(renderer.gpu.failure(), None);
        (!renderer.is_waiting_for_fonts()).then_some(image)
    })
}

/// Draws as [`draw`] does, but by way of a framebuffer in main memory.
pub fn draw_in_memory(renderer: &mut Renderer, framebuffer: &mut CpuFramebuffer, frame: &Frame, pixels: &mut [u32]) {
    wait_for("the system's fonts", || {
        renderer.update(frame.panes.clone(), frame.background());
        framebuffer.update(renderer, pixels).unwrap();
        framebuffer.cache_cells(renderer, pixels);
        (!renderer.is_waiting_for_fonts()).then_some(())
    })
}
