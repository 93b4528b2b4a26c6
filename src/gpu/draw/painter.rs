//! Draws damaged cells on a texture: a few as they are, and many by way of tiles.

use super::copies::Copies;
use super::fills::Fills;
use super::scene::Scene;
use super::{pictures, pipeline};
use crate::gpu::cache::tile_atlas::{MAX_TILES, TileAtlas, Tiling};
use crate::gpu::damage::Damage;
use crate::gpu::geometry::Geometry;
use crate::gpu::row_span::{RowSpan, row_spans};
use crate::gpu::text::glyphs::GlyphRenderer;
use crate::gpu::text::shaper::Waker;
use crate::gpu::{Gpu, RenderStats, Typeface};
use crate::ui::canvas::grid::{Pane, Rgb};

/// A texture to draw on, with its grid.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub texture: &'a wgpu::Texture,
    pub geometry: Geometry,
    /// The colour to clear the texture to first, if any.
    pub cleared: Option<Rgb>,
}

/// The pipelines and caches with which cells are drawn.
pub struct Painter {
    pub glyphs: GlyphRenderer,
    fills: Fills,
    /// The tiles and their copier are made by the first large frame, so a window of the usual size never pays for them.
    tiles: Option<TileAtlas>,
    copies: Option<Copies>,
}

impl Painter {
    pub fn new(gpu: &Gpu, format: wgpu::TextureFormat, typeface: &Typeface, waker: Waker) -> Self {
        Self {
            glyphs: GlyphRenderer::new(gpu, format, typeface, waker),
            fills: Fills::new(&gpu.device, format),
            tiles: None,
            copies: None,
        }
    }

    /// Draws the damaged cells of `panes`. Returns `false` if some text could not be drawn.
    pub fn paint(
        &mut self,
        gpu: &Gpu,
        encoder: &mut wgpu::CommandEncoder,
        panes: &[Pane],
        damage: &Damage,
        target: Target,
        work: &mut RenderStats,
    ) -> bool {
        let row_spans = row_spans(panes, damage, target.geometry);
        let mut scene = Scene::on(target.cleared);
        let is_large = damage.cells() > MAX_TILES;
        let has_tiles = if is_large {
            self.prepare_copies(gpu, &row_spans, target, &mut scene, work)
        } else {
            for row_span in &row_spans {
                scene.add(row_span);
            }
            true
        };
        let has_text = self.draw(gpu, encoder, &scene, target, is_large, work);
        work.bytes_uploaded += pictures::copy(gpu, encoder, &row_spans, target.texture);
        work.clusters_shaped = self.glyphs.clusters_shaped();
        has_tiles && has_text
    }

    /// Draws any new tiles and prepares the copies; what cannot be copied goes to `rest`. Returns `false` if some text
    /// could not be drawn.
    fn prepare_copies<'a>(
        &mut self,
        gpu: &Gpu,
        row_spans: &[RowSpan<'a>],
        target: Target,
        rest: &mut Scene<'a>,
        work: &mut RenderStats,
    ) -> bool {
        let epoch = self.glyphs.epoch;
        let format = target.texture.format();
        let mut tiling = Tiling::default();
        let tiles = self.tiles.take().filter(|tiles| !tiles.is_spent(epoch));
        let mut tiles = tiles.unwrap_or_else(|| TileAtlas::new(&gpu.device, format, target.geometry, epoch));
        tiling.copies.reserve(row_spans.iter().map(|row_span| row_span.cells.len()).sum());
        rest.glyphs.reserve(row_spans.iter().map(|row_span| row_span.row.runs.len()).sum());
        for row_span in row_spans {
            tiles.add(row_span, &mut self.glyphs, &mut tiling, rest);
        }

        let mut has_text = true;
        if !tiling.new.fills.is_empty() {
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            let sheet = Target { texture: &tiles.texture, geometry: tiles.geometry, cleared: None };
            has_text = self.draw(gpu, &mut encoder, &tiling.new, sheet, false, work);
            // Submitting now frees the buffers of fills and glyphs for the rest of the frame.
            gpu.queue.submit([encoder.finish()]);
        }
        let copies = self.copies.get_or_insert_with(|| Copies::new(&gpu.device, format));
        work.bytes_uploaded += copies.prepare(gpu, &tiles.texture, &tiling.copies, target.geometry.size);
        self.tiles = has_text.then_some(tiles);
        has_text
    }

    /// Draws a scene in one pass. Returns `false` if some text could not be drawn.
    fn draw(
        &mut self,
        gpu: &Gpu,
        encoder: &mut wgpu::CommandEncoder,
        scene: &Scene,
        target: Target,
        with_copies: bool,
        work: &mut RenderStats,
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
