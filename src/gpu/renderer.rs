//! Keeps the last frame in a texture, and redraws only the cells that have changed since.

use cosmic_text::{Buffer, FontSystem, Metrics, SwashCache};
use glyphon::{ColorMode, CustomGlyph, TextArea, TextAtlas, TextBounds, TextRenderer};

use super::damage::Damage;
use super::fills::Fills;
use super::geometry::{Geometry, Pixels};
use super::scene::{Glyph, Scene};
use super::shaper::{Shaper, Waker};
use super::{Gpu, Typeface, fonts, pipeline, sprites};
use crate::ui::grid::{Pane, Rgb, Symbol};

/// Totals since the start, for tests that guard the cost of a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub rows_drawn: usize,
    pub clusters_shaped: usize,
}

pub struct Renderer {
    pub gpu: Gpu,
    pub work: Work,
    pub typeface: Typeface,
    pub(super) kept: wgpu::Texture,
    geometry: Geometry,
    panes: Vec<Pane>,
    background: Rgb,
    /// `None` when everything, the margins included, has to be drawn.
    damage: Option<Damage>,
    /// Cells left blank until their font is found.
    waiting: Damage,
    fills: Fills,
    shaper: Shaper,
    raster_fonts: FontSystem,
    swash: SwashCache,
    atlas: TextAtlas,
    viewport: glyphon::Viewport,
    text: TextRenderer,
}

impl Renderer {
    pub fn new(gpu: Gpu, waker: Waker, typeface: Typeface) -> Self {
        // Each back end's usual surface order. A format that is not sRGB, with glyphon's `Web`
        // mode, keeps every colour's bytes as they are from the theme to the screen.
        let is_gl = gpu.adapter.get_info().backend == wgpu::Backend::Gl;
        let format = if is_gl { wgpu::TextureFormat::Rgba8Unorm } else { wgpu::TextureFormat::Bgra8Unorm };
        let (geometry, cache) = (Geometry::new([1, 1], typeface.cell(1.0)), glyphon::Cache::new(&gpu.device));
        let mut atlas = TextAtlas::with_color_mode(&gpu.device, &gpu.queue, &cache, format, ColorMode::Web);
        Self {
            work: Work::default(),
            kept: pipeline::texture(&gpu.device, geometry.size, format),
            geometry,
            panes: Vec::new(),
            background: Rgb::hex(0),
            damage: None,
            waiting: Damage::default(),
            fills: Fills::new(&gpu.device, format),
            shaper: Shaper::new(&typeface, waker),
            raster_fonts: typeface.fonts(),
            typeface,
            swash: SwashCache::new(),
            viewport: glyphon::Viewport::new(&gpu.device, &cache),
            text: TextRenderer::new(&mut atlas, &gpu.device, wgpu::MultisampleState::default(), None),
            atlas,
            gpu,
        }
    }

    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    pub fn resize(&mut self, size: [u32; 2], scale: f64) {
        let largest = self.gpu.device.limits().max_texture_dimension_2d;
        let geometry = Geometry::new(size.map(|side| side.min(largest)), self.typeface.cell(scale));
        if geometry != self.geometry {
            self.kept = pipeline::texture(&self.gpu.device, geometry.size, self.kept.format());
            (self.geometry, self.damage, self.waiting) = (geometry, None, Damage::default());
        }
    }

    /// Takes the next frame, and says whether it differs from what was last drawn.
    pub fn update(&mut self, panes: Vec<Pane>, background: Rgb) -> bool {
        let fonts_arrived = self.shaper.collect(&mut self.raster_fonts);
        if std::mem::replace(&mut self.background, background) != background {
            self.damage = None;
        }
        if let Some(damage) = &mut self.damage {
            damage.add_changes(&self.panes, &panes);
            if fonts_arrived {
                std::mem::take(&mut self.waiting).rows().for_each(|(row, columns)| damage.add(row, columns));
            }
        }
        self.panes = panes;
        self.damage.as_ref().is_none_or(|damage| !damage.is_empty())
    }

    /// The next frame is drawn whole.
    pub(super) fn forget_frame(&mut self) {
        self.damage = None;
    }

    pub fn describe_fonts(&self) -> String {
        fonts::describe(&self.typeface.family, self.raster_fonts.db())
    }

    pub fn is_waiting_for_fonts(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Commands that bring the kept texture up to date, which must be submitted, and what they change.
    pub(super) fn draw(&mut self) -> (wgpu::CommandEncoder, Vec<Pixels>) {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let (damage, cleared) = match self.damage.replace(Damage::default()) {
            Some(damage) if damage.is_empty() => return (encoder, Vec::new()),
            Some(damage) => (damage, None),
            None => {
                let mut damage = Damage::default();
                self.panes.iter().for_each(|pane| damage.add_pane(pane));
                self.waiting = Damage::default();
                (damage, Some(self.background))
            }
        };
        self.work.rows_drawn += damage.rows().count();
        let scene = Scene::new(&self.panes, &damage, self.geometry, cleared);
        self.fills.prepare(&self.gpu, &scene.fills, self.geometry.size);
        let has_text = self.prepare_text(&scene.glyphs);

        let load = cleared.map_or(wgpu::LoadOp::Load, |Rgb(bytes)| {
            let [r, g, b] = bytes.map(|byte| f64::from(byte) / 255.0);
            wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a: 1.0 })
        });
        let mut pass = pipeline::pass(&mut encoder, &self.kept, load);
        self.fills.render(&mut pass);
        if !has_text || self.text.render(&self.atlas, &self.viewport, &mut pass).is_err() {
            self.damage = None;
        }
        drop(pass);
        let rows = damage.rows().map(|(row, columns)| self.geometry.pixels(columns, row..row + 1));
        (encoder, if cleared.is_some() { vec![self.geometry.whole()] } else { rows.collect() })
    }

    /// Fails only if one frame's glyphs do not fit the largest texture there can be.
    fn prepare_text(&mut self, glyphs: &[Glyph]) -> bool {
        self.shaper.begin_frame(self.geometry.cell);
        let sprite = |glyph: &Glyph| {
            let Symbol::Char(character) = glyph.text.symbol else { return None };
            let (width, height) = (self.geometry.cell.width as f32, self.geometry.cell.height as f32);
            Some(CustomGlyph {
                id: sprites::id(character)?,
                width,
                height,
                snap_to_physical_pixel: true,
                ..CustomGlyph::default()
            })
        };
        let sprites: Vec<_> = glyphs.iter().map(sprite).collect();
        for (glyph, _) in glyphs.iter().zip(&sprites).filter(|(_, sprite)| sprite.is_none()) {
            self.work.clusters_shaped += usize::from(self.shaper.require(&glyph.text));
        }

        let no_text = Buffer::new_empty(Metrics::new(1.0, 1.0));
        let areas = glyphs.iter().zip(&sprites).filter_map(|(glyph, sprite)| {
            let (buffer, [x, y], scale) = match (sprite, self.shaper.shapes.get(&glyph.text)) {
                (Some(_), _) => (&no_text, [0.0; 2], 1.0),
                (None, Some(Some(shape))) => (&shape.buffer, shape.offset, shape.scale),
                (None, _) => {
                    self.waiting.add(glyph.patch.0, glyph.patch.1.clone());
                    return None;
                }
            };
            let (Pixels { left, top, right, bottom }, Rgb([red, green, blue])) = (glyph.bounds, glyph.ink);
            Some(TextArea {
                buffer,
                left: glyph.place.left as f32 + x,
                top: glyph.place.top as f32 + y,
                scale,
                bounds: TextBounds { left, top, right, bottom },
                default_color: glyphon::Color::rgb(red, green, blue),
                custom_glyphs: sprite.as_slice(),
            })
        });
        let (Gpu { device, queue, .. }, [width, height]) = (&self.gpu, self.geometry.size);
        self.viewport.update(queue, glyphon::Resolution { width, height });
        // What earlier frames used is in the kept texture by now, so the atlas may drop it.
        self.atlas.trim();
        let (fonts, atlas) = (&mut self.raster_fonts, &mut self.atlas);
        self.text
            .prepare_with_custom(
                device,
                queue,
                fonts,
                atlas,
                &self.viewport,
                areas,
                &mut self.swash,
                sprites::rasterise,
            )
            .is_ok()
    }
}
