//! Draws a scene's glyphs with glyphon.

use cosmic_text::{Buffer, FontSystem, Metrics, SwashCache, SwashContent, SwashImage};
use foldhash::HashMap;
use glyphon::{ColorMode, CustomGlyph, CustomGlyphId, TextArea, TextAtlas, TextBounds, TextRenderer};

use super::damage::Damage;
use super::geometry::{CellMetrics, Geometry, Pixels};
use super::scene::Glyph;
use super::shaper::{Letters, Shaper, Text, Waker};
use super::{Gpu, Typeface, Work, sprites};
use crate::ui::grid::Rgb;

/// Of glyphon's vertex data.
const BYTES_PER_GLYPH: usize = 28;
/// In pixels, beyond any window.
const FAR: i32 = 1 << 14;

/// Whether a cluster's ink reaches into the cells beside its own.
#[derive(Clone, Copy, Default)]
pub struct Spill {
    pub left: bool,
    pub right: bool,
}

pub struct Glyphs {
    /// Cells left blank until their font is found.
    pub waiting: Damage,
    pub raster_fonts: FontSystem,
    /// It rises when shapes are forgotten, after which a glyph may have to wait for its font again.
    pub epoch: usize,
    shaper: Shaper,
    metrics: CellMetrics,
    /// Only of what the shaper has ready.
    spills: HashMap<Text, Option<Spill>>,
    swash: SwashCache,
    atlas: TextAtlas,
    viewport: glyphon::Viewport,
    text: TextRenderer,
}

fn sprite_of(text: &Text) -> Option<CustomGlyphId> {
    if let Letters::One(character) = text.letters { sprites::id(character) } else { None }
}

/// For each pixel that has ink, how far it is to the right of the glyph's origin.
fn inked_columns(image: &SwashImage) -> impl Iterator<Item = i32> {
    let (left, width) = (image.placement.left, image.placement.width as usize);
    let pixels = image.data.chunks(if image.content == SwashContent::Mask { 1 } else { 4 }).enumerate();
    pixels.filter(|(_, bytes)| bytes.iter().any(|byte| *byte > 0)).map(move |(index, _)| left + (index % width) as i32)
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
            epoch: 0,
            shaper: Shaper::new(typeface, waker),
            metrics: typeface.cell(1.0),
            spills: HashMap::default(),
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

    pub fn clusters_shaped(&self) -> usize {
        self.shaper.shaped
    }

    pub fn begin_frame(&mut self, metrics: CellMetrics) {
        if self.shaper.begin_frame(metrics) {
            self.spills.clear();
            self.epoch += 1;
        }
        self.metrics = metrics;
    }

    /// `None` while it waits for its font, or if its pixels can depend on its place.
    pub fn spill(&mut self, text: Text) -> Option<Spill> {
        if let Some(known) = self.spills.get(&text) {
            return *known;
        }
        let (mut spill, width) = (Some(Spill::default()), text.cells as i32 * self.metrics.width);
        if text.letters != Letters::One(' ') && sprite_of(&text).is_none() {
            self.shaper.require(&text);
            let shape = self.shaper.get(&text)?;
            for glyph in shape.buffer.layout_runs().flat_map(|run| run.glyphs) {
                let at = |[x, y]: [i32; 2]| {
                    let glyph = glyph.physical((shape.offset[0] + x as f32, shape.offset[1] + y as f32), shape.scale);
                    (glyph.cache_key, glyph.x - x, glyph.y - y)
                };
                let near @ (key, left, _) = at([0, 0]);
                // A fraction of a pixel can be rounded differently from place to place, and most so far away.
                let is_steady = [[FAR, FAR], [-FAR, 0]].map(at) == [near; 2];
                let image = self.swash.get_image_uncached(&mut self.raster_fonts, key);
                let inked = image.iter().flat_map(inked_columns).map(|x| left + x);
                let widen =
                    |spill: Spill, x: i32| Spill { left: spill.left || x < 0, right: spill.right || x >= width };
                spill = spill.filter(|_| is_steady).map(|spill| inked.fold(spill, widen));
            }
        }
        self.spills.insert(text, spill);
        spill
    }

    /// Fails only if the glyphs do not fit the largest texture there can be.
    pub fn prepare(&mut self, gpu: &Gpu, glyphs: &[Glyph], geometry: Geometry, work: &mut Work) -> bool {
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
                None => self.shaper.require(&glyph.text),
            }
        }
        work.glyphs_drawn += glyphs.len();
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
        // What was prepared earlier has been submitted by now, so the atlas may drop it.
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
