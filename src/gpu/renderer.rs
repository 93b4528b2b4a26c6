//! Keeps the last frame's pixels, moves those that have scrolled, and draws only the cells that have changed.

use super::damage::{Damage, FrameDiff};
use super::draw::fills::Fills;
use super::draw::scene::Scene;
use super::draw::{pictures, pipeline};
use super::geometry::Geometry;
use super::row_span::row_spans;
use super::text::fonts;
use super::text::glyphs::GlyphRenderer;
use super::{Gpu, Typeface};
use crate::ui::canvas::grid::{Pane, Rgb};
use crate::util::Waker;

/// Totals since the start, for tests that guard the cost of a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RenderStats {
    pub frames_drawn: usize,
    pub rows_drawn: usize,
    pub clusters_shaped: usize,
    /// The glyphs drawn through glyphon. A cell that is copied needs none.
    pub glyphs_drawn: usize,
    /// The bytes uploaded for rectangles and glyphs, without those of the atlas.
    pub bytes_uploaded: usize,
}

/// Where the whole of the last frame is kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FrameOwner {
    Texture,
    CpuFramebuffer,
}

/// What turns panes of cells into pixels, keeping the last frame so that only changes are drawn.
pub struct Renderer {
    pub gpu: Gpu,
    pub work: RenderStats,
    pub typeface: Typeface,
    pub(super) kept: wgpu::Texture,
    /// The texture through which scrolled pixels are moved. The first scroll makes it.
    spare: Option<wgpu::Texture>,
    /// Where the last frame is, or `None` when everything, the margins included, has to be drawn.
    frame_owner: Option<FrameOwner>,
    geometry: Geometry,
    background: Rgb,
    pub(super) drawn: Vec<Pane>,
    /// The frame that has yet to be drawn, with its difference from `drawn`.
    next: Option<(Vec<Pane>, FrameDiff)>,
    /// Whether fallback fonts have arrived since the last drawing.
    fonts_have_arrived: bool,
    fills: Fills,
    pub(super) glyphs: GlyphRenderer,
}

impl Renderer {
    pub fn new(gpu: Gpu, waker: Waker, typeface: Typeface) -> Self {
        // Each back end's usual surface order. A format that is not sRGB, with glyphon's `Web`
        // mode, keeps every colour's bytes as they are from the theme to the screen.
        let is_gl = gpu.adapter.get_info().backend == wgpu::Backend::Gl;
        let format = if is_gl { wgpu::TextureFormat::Rgba8Unorm } else { wgpu::TextureFormat::Bgra8Unorm };
        let geometry = Geometry::new([1, 1], typeface.cell(1.0));
        Self {
            work: RenderStats::default(),
            kept: pipeline::texture(&gpu.device, geometry.size, format),
            spare: None,
            frame_owner: None,
            geometry,
            background: Rgb::hex(0),
            drawn: Vec::new(),
            next: None,
            fonts_have_arrived: false,
            fills: Fills::new(&gpu.device, format),
            glyphs: GlyphRenderer::new(&gpu, format, &typeface, waker),
            typeface,
            gpu,
        }
    }

    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    pub fn resize(&mut self, size: [u32; 2], scale: f64) {
        let largest = self.gpu.device.limits().max_texture_dimension_2d.min(i16::MAX as u32);
        let geometry = Geometry::new(size.map(|side| side.min(largest)), self.typeface.cell(scale));
        if geometry != self.geometry {
            self.kept = pipeline::texture(&self.gpu.device, geometry.size, self.kept.format());
            self.geometry = geometry;
            self.spare = None;
            self.frame_owner = None;
        }
    }

    /// Takes the next frame, and says whether it differs from what was last drawn.
    pub fn update(&mut self, panes: Vec<Pane>, background: Rgb) -> bool {
        self.fonts_have_arrived |= self.glyphs.fonts_have_arrived();
        if std::mem::replace(&mut self.background, background) != background {
            self.forget_frame();
        }
        // A blank that waits for its font is known by its place, so no pixels may be moved while there is one.
        let may_shift = !self.is_waiting_for_fonts();
        let frame_diff = self.frame_owner.map(|_| FrameDiff::between(&self.drawn, &panes, self.geometry, may_shift));
        let differs = frame_diff.as_ref().is_none_or(|frame_diff| !frame_diff.is_empty());
        self.next = Some((panes, frame_diff.unwrap_or_default()));
        differs || (self.fonts_have_arrived && self.is_waiting_for_fonts())
    }

    /// Makes the next frame be drawn whole.
    pub fn forget_frame(&mut self) {
        self.frame_owner = None;
    }

    pub fn describe_fonts(&self) -> String {
        fonts::describe(&self.typeface.family, self.glyphs.raster_fonts.db())
    }

    pub fn is_waiting_for_fonts(&self) -> bool {
        !self.glyphs.waiting.is_empty()
    }

    /// Returns the commands that bring the kept texture up to date. They must be submitted.
    pub fn record(&mut self) -> wgpu::CommandEncoder {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let (FrameDiff { shifts, damage }, is_whole) = self.begin(FrameOwner::Texture);
        for shift in shifts {
            let new = || pipeline::texture(&self.gpu.device, self.geometry.size, self.kept.format());
            shift.in_texture(&mut encoder, &self.kept, self.spare.get_or_insert_with(new));
        }
        if is_whole || !damage.is_empty() {
            self.paint(&mut encoder, &damage, is_whole);
        }
        encoder
    }

    /// Starts a frame. Returns what `frame_owner` has to do, and whether that is the whole frame, margins included.
    pub(super) fn begin(&mut self, frame_owner: FrameOwner) -> (FrameDiff, bool) {
        self.glyphs.begin_frame(&self.gpu, self.geometry.cell);
        let is_whole = self.frame_owner.replace(frame_owner) != Some(frame_owner);
        (self.take_frame_diff(is_whole), is_whole)
    }

    fn take_frame_diff(&mut self, is_whole: bool) -> FrameDiff {
        let mut frame_diff = self.next.take().map_or_else(FrameDiff::default, |(panes, frame_diff)| {
            self.drawn = panes;
            frame_diff
        });
        if std::mem::take(&mut self.fonts_have_arrived) || is_whole {
            for (row, columns) in std::mem::take(&mut self.glyphs.waiting).rows() {
                frame_diff.damage.add(row, columns);
            }
        }
        if is_whole {
            frame_diff = FrameDiff::default();
            for pane in &self.drawn {
                frame_diff.damage.add_pane(pane);
            }
        }
        frame_diff
    }

    /// Draws the damage on the kept texture. Returns `false` if text is missing; the next frame is then drawn whole.
    pub(super) fn paint(&mut self, encoder: &mut wgpu::CommandEncoder, damage: &Damage, is_whole: bool) -> bool {
        self.work.frames_drawn += 1;
        self.work.rows_drawn += damage.rows().count();
        let row_spans = row_spans(&self.drawn, damage, self.geometry);
        let cleared = is_whole.then_some(self.background);
        let scene = Scene::of(&row_spans, cleared);
        self.work.bytes_uploaded += self.fills.prepare(&self.gpu, &scene.fills, self.geometry.size);
        let is_prepared = self.glyphs.prepare(&self.gpu, &scene.glyphs, self.geometry, &mut self.work);

        let load = cleared.map_or(wgpu::LoadOp::Load, |Rgb(bytes)| {
            let [r, g, b] = bytes.map(|byte| f64::from(byte) / 255.0);
            wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a: 1.0 })
        });
        let mut pass = pipeline::pass(encoder, &self.kept, load);
        self.fills.render(&mut pass);
        if !(is_prepared && self.glyphs.render(&mut pass)) {
            self.frame_owner = None;
        }
        drop(pass);
        self.work.bytes_uploaded += pictures::copy(&self.gpu, encoder, &row_spans, &self.kept);
        self.frame_owner.is_some()
    }
}
