//! Keeps the frame in main memory, where scrolling moves it. The texture then only holds what was drawn last.

use anyhow::Result;

use super::cell_pixels::CellPixelCache;
use super::readback::Readback;
use crate::gpu::Renderer;
use crate::gpu::damage::{Damage, FrameDiff};
use crate::gpu::geometry::PixelRect;
use crate::gpu::renderer::FrameOwner;

/// What keeps a frame in main memory up to date, from cached cells and by reading back the rest.
#[derive(Default)]
pub struct CpuFramebuffer {
    /// The readback buffer, with the window size that it is for.
    readback: Option<([u32; 2], Readback)>,
    pixel_cache: CellPixelCache,
}

impl CpuFramebuffer {
    /// Brings `pixels` up to date, and returns the areas that have changed. Nothing else may write to `pixels` unless
    /// the size has changed.
    pub fn update(&mut self, renderer: &mut Renderer, pixels: &mut [u32]) -> Result<Vec<PixelRect>> {
        let geometry = renderer.geometry();
        self.readback.take_if(|(size, _)| *size != geometry.size);
        let (_, readback) = self.readback.get_or_insert_with(|| {
            renderer.forget_frame();
            (geometry.size, Readback::new(&renderer.gpu.device, geometry.size))
        });
        let (FrameDiff { shifts, damage }, is_whole) = renderer.begin(FrameOwner::CpuFramebuffer);
        for shift in &shifts {
            shift.in_memory(pixels, geometry.size[0] as usize);
        }
        let areas = |damage: &Damage| if is_whole { vec![geometry.whole()] } else { damage.areas(geometry) };
        let changed = shifts.iter().map(|shift| shift.area).chain(areas(&damage)).collect();

        let rest = if is_whole { damage } else { self.pixel_cache.apply(&damage, renderer, pixels) };
        if is_whole || !rest.is_empty() {
            let mut encoder = renderer.gpu.device.create_command_encoder(&Default::default());
            let is_complete = renderer.paint(&mut encoder, &rest, is_whole);
            readback.read(&renderer.gpu, encoder, &renderer.kept, &areas(&rest), pixels)?;
            if is_complete {
                self.pixel_cache.keep(&rest, renderer, pixels);
            }
        }
        Ok(changed)
    }
}
