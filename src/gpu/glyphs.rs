//! Draws a scene's glyphs with glyphon.

use cosmic_text::{Buffer, FontSystem, LayoutGlyph, Metrics, SwashCache, SwashContent};
use glyphon::{ColorMode, CustomGlyph, CustomGlyphId, TextArea, TextAtlas, TextBounds, TextRenderer};

use super::damage::Damage;
use super::geometry::{Geometry, Pixels};
use super::scene::Glyph;
use super::shaper::{Shaper, Text, Waker};
use super::{Gpu, Typeface, Work, sprites};
use crate::ui::grid::{Rgb, Symbol};

/// Of glyphon's vertex data.
const BYTES_PER_GLYPH: usize = 28;

pub struct Glyphs {
    /// Cells left blank until their font is found.
    pub waiting: Damage,
    pub raster_fonts: FontSystem,
    shaper: Shaper,
    swash: SwashCache,
    atlas: TextAtlas,
    viewport: glyphon::Viewport,
    text: TextRenderer,
}

fn sprite_of(text: &Text) -> Option<CustomGlyphId> {
    if let Symbol::Char(character) = text.symbol { sprites::id(character) } else { None }
}

impl Glyphs {
    pub fn new(
        Gpu { device, queue, .. }: &Gpu,
        format: wgpu::TextureFormat,
        typeface: &Typeface,
        waker: Waker,
    ) -> Self {
        let cache = glyphon::Cache::new(device);
        let mut atlas = TextAtlas::with_color_mode(device, queue, &cache, format, ColorMode::Web);
        Self {
            waiting: Damage::default(),
            raster_fonts: typeface.fonts(),
            shaper: Shaper::new(typeface, waker),
            swash: SwashCache::new(),
            viewport: glyphon::Viewport::new(device, &cache),
            text: TextRenderer::new(&mut atlas, device, wgpu::MultisampleState::default(), None),
            atlas,
        }
    }

    /// Whether some of those that wait can now be drawn.
    pub fn fonts_have_arrived(&mut self) -> bool {
        self.shaper.collect(&mut self.raster_fonts)
    }

    /// Whether all its ink is within so many pixels of its left edge. `None` until it has been shaped.
    pub fn stays_within(&mut self, text: &Text, width: i32) -> Option<bool> {
        if sprite_of(text).is_some() {
            return Some(true);
        }
        let shape = self.shaper.get(text)?;
        let is_within = |glyph: &LayoutGlyph| {
            let glyph = glyph.physical(shape.offset.into(), shape.scale);
            self.swash.get_image_uncached(&mut self.raster_fonts, glyph.cache_key).is_none_or(|image| {
                let (left, columns) = (glyph.x + image.placement.left, image.placement.width as usize);
                let mut inked = image.data.iter().enumerate().filter(|(_, coverage)| **coverage > 0);
                image.content == SwashContent::Mask
                    && inked.all(|(index, _)| (0..width).contains(&(left + (index % columns) as i32)))
            })
        };
        Some(shape.scale == 1.0 && shape.buffer.layout_runs().flat_map(|run| run.glyphs).all(is_within))
    }

    /// Fails only if one frame's glyphs do not fit the largest texture there can be.
    pub fn prepare(&mut self, gpu: &Gpu, glyphs: &[Glyph], geometry: Geometry, work: &mut Work) -> bool {
        self.shaper.begin_frame(geometry.cell);
        let (width, height, mut customs) = (geometry.cell.width as f32, geometry.cell.height as f32, Vec::new());
        for glyph in glyphs {
            match sprite_of(&glyph.text) {
                Some(id) => customs.push(CustomGlyph {
                    id,
                    width,
                    height,
                    snap_to_physical_pixel: true,
                    ..CustomGlyph::default()
                }),
                None => work.clusters_shaped += usize::from(self.shaper.require(&glyph.text)),
            }
        }
        work.bytes_uploaded += glyphs.len() * BYTES_PER_GLYPH;

        let (no_text, mut customs) = (Buffer::new_empty(Metrics::new(1.0, 1.0)), customs.chunks(1));
        let areas = glyphs.iter().filter_map(|glyph| {
            let (buffer, [x, y], scale, custom_glyphs) = match sprite_of(&glyph.text) {
                Some(_) => (&no_text, [0.0; 2], 1.0, customs.next()?),
                None if let Some(shape) = self.shaper.get(&glyph.text) => {
                    (&shape.buffer, shape.offset, shape.scale, &[][..])
                }
                None => {
                    self.waiting.add_pixels(glyph.bounds, geometry);
                    return None;
                }
            };
            let (Pixels { left, top, right, bottom }, Rgb([red, green, blue])) = (glyph.bounds, glyph.ink);
            Some(TextArea {
                buffer,
                left: glyph.corner[0] as f32 + x,
                top: glyph.corner[1] as f32 + y,
                scale,
                bounds: TextBounds { left, top, right, bottom },
                default_color: glyphon::Color::rgb(red, green, blue),
                custom_glyphs,
            })
        });
        let (Gpu { device, queue, .. }, [width, height]) = (gpu, geometry.size);
        self.viewport.update(queue, glyphon::Resolution { width, height });
        // What earlier frames used has been drawn by now, so the atlas may drop it.
        self.atlas.trim();
        let (fonts, atlas, swash) = (&mut self.raster_fonts, &mut self.atlas, &mut self.swash);
        self.text
            .prepare_with_custom(device, queue, fonts, atlas, &self.viewport, areas, swash, sprites::rasterise)
            .is_ok()
    }

    pub fn render(&self, pass: &mut wgpu::RenderPass) -> bool {
        self.text.render(&self.atlas, &self.viewport, pass).is_ok()
    }
}
