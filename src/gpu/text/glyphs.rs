//! Draws a scene's glyphs with glyphon.

use std::ops::Range;

use cosmic_text::{Buffer, FontSystem, Metrics, SwashCache, SwashContent, SwashImage};
use glyphon::{
    ColorMode, ContentType, CustomGlyph, CustomGlyphId, RasterizeCustomGlyphRequest, RasterizedCustomGlyph, TextArea,
    TextAtlas, TextBounds, TextRenderer,
};

use super::shaper::{Letters, Shape, Shaped, Shaper, Text};
use super::sprites;
use crate::gpu::damage::Damage;
use crate::gpu::draw::scene::Glyph;
use crate::gpu::geometry::{CellMetrics, Geometry, PixelRect};
use crate::gpu::{Gpu, RenderStats, Typeface};
use crate::ui::canvas::grid::Rgb;
use crate::util::Waker;

/// The size of glyphon's vertex data for one glyph.
const BYTES_PER_GLYPH: usize = 28;
/// A distance in pixels that is beyond any window.
const FAR_PIXELS: i32 = 1 << 14;

/// Whether a cluster's ink reaches into the cells beside its own.
#[derive(Clone, Copy, Default)]
pub struct Overhang {
    pub left: bool,
    pub right: bool,
}

/// The text renderer: the shaper, and glyphon with its atlas.
pub struct GlyphRenderer {
    /// Cells left blank until their font is found.
    pub waiting: Damage,
    /// The fonts from which glyphs are rasterised: the typeface, and the system's once the shaper has needed them.
    pub raster_fonts: FontSystem,
    /// A count that rises when shapes are forgotten, after which a glyph may have to wait for its font again.
    pub epoch: usize,
    shaper: Shaper,
    metrics: CellMetrics,
    swash: SwashCache,
    cache: glyphon::Cache,
    format: wgpu::TextureFormat,
    atlas: TextAtlas,
    viewport: glyphon::Viewport,
    text: TextRenderer,
}

fn sprite_of(text: &Text) -> Option<CustomGlyphId> {
    if let Letters::One(character) = text.letters { sprites::id(character) } else { None }
}

/// Returns a custom glyph that fills `area`, which is measured from the top left of its first cell.
fn custom(id: CustomGlyphId, area: PixelRect) -> CustomGlyph {
    let [width, height] = area.size().map(|side| side as f32);
    let left = area.left as f32;
    let top = area.top as f32;
    CustomGlyph { id, left, top, width, height, snap_to_physical_pixel: true, ..CustomGlyph::default() }
}

/// Rasterises a custom glyph. The ids after those of the sprites are the shaper's narrowed words.
fn rasterise(request: RasterizeCustomGlyphRequest, shapes: &[Shape]) -> Option<RasterizedCustomGlyph> {
    let data = match request.id.checked_sub(sprites::END) {
        None => sprites::coverage(request.id, request.width, request.height),
        Some(index) if let Shape::Narrowed(word) = shapes.get(usize::from(index))? => word.coverage.clone(),
        Some(_) => return None,
    };
    Some(RasterizedCustomGlyph { data, content_type: ContentType::Mask })
}

/// Returns, for each pixel that has ink, how far it is to the right of the glyph's origin.
fn inked_columns(image: &SwashImage) -> impl Iterator<Item = i32> {
    let left = image.placement.left;
    let width = image.placement.width as usize;
    let pixels = image.data.chunks(if image.content == SwashContent::Mask { 1 } else { 4 }).enumerate();
    pixels.filter(|(_, bytes)| bytes.iter().any(|byte| *byte > 0)).map(move |(index, _)| left + (index % width) as i32)
}

/// Returns how far the ink reaches from the left of the first cell, if that is the same in every place.
fn ink_extent(shaped: &Shaped, fonts: &mut FontSystem, swash: &mut SwashCache) -> Option<Range<i32>> {
    shaped.buffer.layout_runs().flat_map(|run| run.glyphs).try_fold(0..0, |inked, glyph| {
        let at = |[x, y]: [i32; 2]| {
            let glyph = glyph.physical((shaped.offset[0] + x as f32, shaped.offset[1] + y as f32), shaped.scale);
            (glyph.cache_key, glyph.x - x, glyph.y - y)
        };
        let near @ (key, left, _) = at([0, 0]);
        // A fraction of a pixel can be rounded differently from place to place, and most so far away.
        let is_steady = [[FAR_PIXELS, FAR_PIXELS], [-FAR_PIXELS, 0]].map(at) == [near; 2];
        let image = swash.get_image_uncached(fonts, key);
        let widen = |inked: Range<i32>, x: i32| inked.start.min(left + x)..inked.end.max(left + x + 1);
        is_steady.then(|| image.iter().flat_map(inked_columns).fold(inked, widen))
    })
}

impl GlyphRenderer {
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
            swash: SwashCache::new(),
            viewport: glyphon::Viewport::new(device, &cache),
            text: TextRenderer::new(&mut atlas, device, wgpu::MultisampleState::default(), None),
            cache,
            format,
            atlas,
        }
    }

    /// Takes in the fallback thread's results, and returns whether some waiting cells can now be drawn.
    pub fn fonts_have_arrived(&mut self) -> bool {
        self.shaper.collect(&mut self.raster_fonts)
    }

    pub fn begin_frame(&mut self, Gpu { device, queue, .. }: &Gpu, metrics: CellMetrics) {
        if self.shaper.begin_frame(metrics) {
            self.epoch += 1;
            // The atlas knows narrowed words by their indices, which will now be given out again.
            self.atlas = TextAtlas::with_color_mode(device, queue, &self.cache, self.format, ColorMode::Web);
        }
        self.metrics = metrics;
    }

    /// Returns a text's overhang, or `None` while it waits for its font or if its pixels can depend on its place.
    pub fn overhang(&mut self, text: Text) -> Option<Overhang> {
        if sprite_of(&text).is_some() {
            return Some(Overhang::default());
        }
        let index = self.shaper.find(&text)?;
        let ink = match &self.shaper.shapes[index] {
            Shape::Glyphs(shaped) => {
                shaped.ink.get_or_init(|| ink_extent(shaped, &mut self.raster_fonts, &mut self.swash)).clone()?
            }
            Shape::Narrowed(word) => word.area.left..word.area.right,
        };
        Some(Overhang { left: ink.start < 0, right: ink.end > text.cells as i32 * self.metrics.width })
    }

    /// Prepares the glyphs for drawing. Returns `false` only if they do not fit the largest texture there can be.
    pub fn prepare(&mut self, gpu: &Gpu, glyphs: &[Glyph], geometry: Geometry, stats: &mut RenderStats) -> bool {
        let cell = geometry.cell;
        let mut ready = Vec::with_capacity(glyphs.len());
        for glyph in glyphs {
            if let Some(id) = sprite_of(&glyph.text) {
                let area = PixelRect { left: 0, top: 0, right: cell.width, bottom: cell.height };
                ready.push((glyph, None, Some(custom(id, area))));
            } else if let Some(index) = self.shaper.find(&glyph.text) {
                ready.push(match &self.shaper.shapes[index] {
                    Shape::Glyphs(_) => (glyph, Some(index), None),
                    // The shaper forgets long before the ids run out, unless two frames have 38,000 new shapes.
                    Shape::Narrowed(word) => (
                        glyph,
                        None,
                        u16::try_from(index + usize::from(sprites::END)).ok().map(|id| custom(id, word.area)),
                    ),
                });
            } else {
                self.waiting.add_pixels(glyph.bounds, geometry);
            }
        }
        stats.clusters_shaped = self.shaper.clusters_shaped;
        stats.glyphs_drawn += glyphs.len();
        stats.bytes_uploaded += glyphs.len() * BYTES_PER_GLYPH;

        let no_text = Buffer::new_empty(Metrics::new(1.0, 1.0));
        let shapes = &self.shaper.shapes;
        let areas = ready.iter().map(|(glyph, index, custom)| {
            let (buffer, [x, y], scale) = match index.map(|index| &shapes[index]) {
                Some(Shape::Glyphs(shaped)) => (&shaped.buffer, shaped.offset, shaped.scale),
                _ => (&no_text, [0.0; 2], 1.0),
            };
            let PixelRect { left, top, right, bottom } = glyph.bounds;
            let Rgb([red, green, blue]) = glyph.fg;
            TextArea {
                buffer,
                left: glyph.corner[0] as f32 + x,
                top: glyph.corner[1] as f32 + y,
                scale,
                bounds: TextBounds { left, top, right, bottom },
                default_color: glyphon::Color::rgb(red, green, blue),
                custom_glyphs: custom.as_slice(),
            }
        });
        let Gpu { device, queue, .. } = gpu;
        let [width, height] = geometry.size;
        self.viewport.update(queue, glyphon::Resolution { width, height });
        // What was prepared earlier has been submitted by now, so the atlas may drop it.
        self.atlas.trim();
        let fonts = &mut self.raster_fonts;
        let atlas = &mut self.atlas;
        let swash = &mut self.swash;
        let rasterise = |request| rasterise(request, shapes);
        self.text.prepare_with_custom(device, queue, fonts, atlas, &self.viewport, areas, swash, rasterise).is_ok()
    }

    pub fn render(&self, pass: &mut wgpu::RenderPass) -> bool {
        self.text.render(&self.atlas, &self.viewport, pass).is_ok()
    }
}
