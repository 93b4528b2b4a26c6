//! Keeps the frame in main memory, where scrolling moves it. The texture then only holds what was drawn last.

use anyhow::Result;

use super::cell_pixels::CellPixelCache;
use super::readback::read_back;
use crate::gpu::Renderer;
use crate::gpu::damage::{Damage, FrameDiff};
use crate::gpu::geometry::PixelRect;
use crate::gpu::renderer::FrameOwner;

/// What keeps a frame in main memory up to date, from cached cells and by reading back the rest.
#[derive(Default)]
pub struct CpuFramebuffer {
    /// The size of the pixels that were last brought up to date.
    size: [u32; 2],
    /// What the last update has drawn, until it is in the cache.
    uncached: Damage,
    pixel_cache: CellPixelCache,
}

impl CpuFramebuffer {
    /// Brings `pixels` up to date, and returns the areas that have changed. Nothing else may write to `pixels` unless
    /// the size has changed.
    pub fn update(&mut self, renderer: &mut Renderer, pixels: &mut [u32]) -> Result<Vec<PixelRect>> {
        let geometry = renderer.geometry();
        self.uncached = Damage::default();
        if std::mem::replace(&mut self.size, geometry.size) != geometry.size {
            renderer.forget_frame();
        }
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
            read_back(&renderer.gpu, encoder, &renderer.kept, &areas(&rest), pixels)?;
            if is_complete {
                self.uncached = rest;
            }
        }
        Ok(changed)
    }

    /// Caches the cells that the last update has drawn. It is a step of its own so that they can be shown first.
    pub fn cache_cells(&mut self, renderer: &mut Renderer, pixels: &[u32]) {
        self.pixel_cache.keep(&std::mem::take(&mut self.uncached), renderer, pixels);
    }
}
