//! Draws damaged cells on a texture: a few as they are, and many by way of tiles.

use super::copies::Copies;
use super::damage::Damage;
use super::fills::Fills;
use super::geometry::Geometry;
use super::glyphs::Glyphs;
use super::patch::{Patch, patches};
use super::scene::Scene;
use super::shaper::Waker;
use super::tiles::{MOST_TILES, Tiles, Tiling};
use super::{Gpu, Typeface, Work, pipeline};
use crate::ui::grid::{Pane, Rgb};

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub texture: &'a wgpu::Texture,
    pub geometry: Geometry,
    /// The colour to clear it to first.
    pub cleared: Option<Rgb>,
}

pub struct Painter {
    pub glyphs: Glyphs,
    fills: Fills,
    /// These are made by the first large frame, so a window of the usual size never pays for them.
    tiles: Option<Tiles>,
    copies: Option<Copies>,
}

impl Painter {
    pub fn new(gpu: &Gpu, format: wgpu::TextureFormat, typeface: &Typeface, waker: Waker) -> Self {
        Self {
            glyphs: Glyphs::new(gpu, format, typeface, waker),
            fills: Fills::new(&gpu.device, format),
            tiles: None,
            copies: None,
        }
    }

    /// `false` if text is missing.
    pub fn paint(
        &mut self,
        gpu: &Gpu,
        encoder: &mut wgpu::CommandEncoder,
        panes: &[Pane],
        damage: &Damage,
        target: Target,
        work: &mut Work,
    ) -> bool {
        let (patches, mut scene) = (patches(panes, damage, target.geometry), Scene::on(target.cleared));
        let is_large = damage.cells() > MOST_TILES;
        let has_tiles = match is_large {
            true => self.prepare_copies(gpu, &patches, target, &mut scene, work),
            false => {
                patches.iter().for_each(|patch| scene.add(patch));
                true
            }
        };
        let has_text = self.draw(gpu, encoder, &scene, target, is_large, work);
        work.clusters_shaped = self.glyphs.clusters_shaped();
        has_tiles && has_text
    }

    /// What cannot be copied goes to `rest`.
    fn prepare_copies<'a>(
        &mut self,
        gpu: &Gpu,
        patches: &[Patch<'a>],
        target: Target,
        rest: &mut Scene<'a>,
        work: &mut Work,
    ) -> bool {
        let (epoch, format, mut tiling) = (self.glyphs.epoch, target.texture.format(), Tiling::default());
        let tiles = self.tiles.take().filter(|tiles| !tiles.is_spent(epoch));
        let mut tiles = tiles.unwrap_or_else(|| Tiles::new(&gpu.device, format, target.geometry, epoch));
        tiling.copies.reserve(patches.iter().map(|patch| patch.cells.len()).sum());
        rest.glyphs.reserve(patches.iter().map(|patch| patch.row.runs.len()).sum());
        patches.iter().for_each(|patch| tiles.add(patch, &mut self.glyphs, &mut tiling, rest));

        let mut has_text = true;
        if !tiling.new.fills.is_empty() {
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            let sheet = Target { texture: &tiles.texture, geometry: tiles.geometry, cleared: None };
            has_text = self.draw(gpu, &mut encoder, &tiling.new, sheet, false, work);
            // That frees the buffers of fills and glyphs for the rest.
            gpu.queue.submit([encoder.finish()]);
        }
        let copies = self.copies.get_or_insert_with(|| Copies::new(&gpu.device, format));
        work.bytes_uploaded += copies.prepare(gpu, &tiles.texture, &tiling.copies, target.geometry.size);
        self.tiles = has_text.then_some(tiles);
        has_text
    }

    /// `false` if text is missing.
    fn draw(
        &mut self,
        gpu: &Gpu,
        encoder: &mut wgpu::CommandEncoder,
        scene: &Scene,
        target: Target,
        with_copies: bool,
        work: &mut Work,
    ) -> bool {
        work.bytes_uploaded += self.fills.prepare(gpu, &scene.fills, target.geometry.size);
        let is_prepared = self.glyphs.prepare(gpu, &scene.glyphs, target.geometry, work);
        let load = target.cleared.map_or(wgpu::LoadOp::Load, |Rgb(bytes)| {
            let [r, g, b] = bytes.map(|byte| f64::from(byte) / 255.0);
            wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a: 1.0 })
        });
        let mut pass = pipeline::pass(encoder, target.texture, load);
        self.fills.render(&mut pass);
        if let Some(copies) = self.copies.as_ref().filter(|_| with_copies) {
            copies.render(&mut pass);
        }
        is_prepared && self.glyphs.render(&mut pass)
    }
}
