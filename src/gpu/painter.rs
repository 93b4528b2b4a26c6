//! Draws damaged cells on a texture: a few as they are, and many by way of tiles.

use super::copies::Copies;
use super::damage::Damage;
use super::fills::Fills;
use super::geometry::Geometry;
use super::glyphs::Glyphs;
use super::patch::patches;
use super::scene::Scene;
use super::shaper::Waker;
use super::tiles::Tiles;
use super::{Gpu, Typeface, Work, pipeline};
use crate::ui::grid::{Pane, Rgb};

/// Tiles take another pass and pipeline, which a window of the usual size would not earn back.
const MOST_CELLS_UNTILED: usize = 8192;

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
    /// Made by the first frame that has tiles.
    copies: Option<Copies>,
}

impl Painter {
    pub fn new(gpu: &Gpu, format: wgpu::TextureFormat, typeface: &Typeface, waker: Waker) -> Self {
        Self { glyphs: Glyphs::new(gpu, format, typeface, waker), fills: Fills::new(&gpu.device, format), copies: None }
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
        let mut scene = Scene { cleared: target.cleared, ..Scene::default() };
        let mut tiles = (damage.cells() > MOST_CELLS_UNTILED).then(|| Tiles::new(target.geometry, damage.cells()));
        for patch in patches(panes, damage, target.geometry) {
            match &mut tiles {
                Some(tiles) => tiles.add(&patch, &mut self.glyphs, &mut scene),
                None => scene.add(&patch),
            }
        }
        let tiles = tiles.filter(|tiles| !tiles.copies.is_empty());
        let has_tiles = tiles.as_ref().is_none_or(|tiles| self.prepare_copies(gpu, tiles, target, work));
        let (mut pass, has_text) = self.draw(gpu, encoder, &scene, target, work);
        if let Some(copies) = self.copies.as_ref().filter(|_| tiles.is_some()) {
            copies.render(&mut pass);
        }
        work.clusters_shaped = self.glyphs.clusters_shaped();
        has_tiles && has_text
    }

    /// The tiles are submitted at once, which frees the buffers of fills and glyphs for the rest.
    fn prepare_copies(&mut self, gpu: &Gpu, tiles: &Tiles, target: Target, work: &mut Work) -> bool {
        let (geometry, format) = (Geometry::new(tiles.size(), target.geometry.cell), target.texture.format());
        let texture = &pipeline::texture(&gpu.device, geometry.size, format);
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let has_text = self.draw(gpu, &mut encoder, &tiles.scene, Target { texture, geometry, cleared: None }, work).1;
        gpu.queue.submit([encoder.finish()]);
        let copies = self.copies.get_or_insert_with(|| Copies::new(&gpu.device, format));
        work.bytes_uploaded += copies.prepare(gpu, texture, &tiles.copies, target.geometry.size);
        has_text
    }

    /// Gives the pass, and whether it has the text.
    fn draw<'a>(
        &mut self,
        gpu: &Gpu,
        encoder: &'a mut wgpu::CommandEncoder,
        scene: &Scene,
        target: Target,
        work: &mut Work,
    ) -> (wgpu::RenderPass<'a>, bool) {
        work.bytes_uploaded += self.fills.prepare(gpu, &scene.fills, target.geometry.size);
        let is_prepared = self.glyphs.prepare(gpu, &scene.glyphs, target.geometry, work);
        let load = target.cleared.map_or(wgpu::LoadOp::Load, |Rgb(bytes)| {
            let [r, g, b] = bytes.map(|byte| f64::from(byte) / 255.0);
            wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a: 1.0 })
        });
        let mut pass = pipeline::pass(encoder, target.texture, load);
        self.fills.render(&mut pass);
        let has_text = is_prepared && self.glyphs.render(&mut pass);
        (pass, has_text)
    }
}
