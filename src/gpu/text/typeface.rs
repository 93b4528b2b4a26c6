//! The font that the grid is made for.

use cosmic_text::FontSystem;
use cosmic_text::fontdb::{Database, Family, Query};

use super::fonts;
use crate::config::Font;
use crate::gpu::geometry::CellMetrics;

/// The font size, in pixels, at which a light line is one pixel. It is the usual size.
const STROKE_SIZE: f64 = 15.0;

/// The chosen font family, with the measures from which a cell's size follows.
#[derive(Clone)]
pub struct Typeface {
    /// The bundled faces and those of `family`.
    faces: Database,
    pub family: String,
    font: Font,
    /// The width of a character, in ems like the ascent and descent.
    advance: f64,
    ascent: f64,
    descent: f64,
    /// Why this is not the family that was asked for, if it is not.
    pub problem: Option<String>,
}

impl Typeface {
    /// Loads the font in the settings, or else the bundled one. A named family costs a scan of the system's fonts.
    pub fn load(font: &Font) -> Self {
        let faces = fonts::bundled();
        let family = fonts::BUNDLED_FAMILY.to_owned();
        let bundled =
            Self { faces, family, font: font.clone(), advance: 0.6, ascent: 1.02, descent: 0.3, problem: None };
        match font.family.as_ref().filter(|family| !family.eq_ignore_ascii_case(fonts::BUNDLED_FAMILY)) {
            None => bundled,
            Some(family) => bundled.with_family(family).unwrap_or_else(|| Self {
                problem: Some(format!(
                    "The font {family:?} is not installed; `fc-list :mono family` lists those that are"
                )),
                ..bundled
            }),
        }
    }

    /// Returns this typeface with an installed family, unless that is missing or has measures that fit no cell.
    fn with_family(&self, wanted: &str) -> Option<Self> {
        let mut system = Database::new();
        let mut faces = self.faces.clone();
        let mut family = None;
        system.load_system_fonts();
        for face in system.faces() {
            if let Some((name, _)) = face.families.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)) {
                family = Some(name.clone());
                faces.push_face_info(face.clone());
            }
        }
        let family = family?;
        let mut fonts = fonts::font_system(faces.clone());
        let regular = faces.query(&Query { families: &[Family::Name(&family)], ..Query::default() })?;
        let font = fonts.get_font(regular, faces.face(regular)?.weight)?;
        let font = font.as_swash();
        let metrics = font.metrics(&[]).scale(1.0);
        let advance = font.glyph_metrics(&[]).scale(1.0).advance_width(font.charmap().map('0'));
        let [advance, ascent, descent] = [advance, metrics.ascent, metrics.descent.abs()].map(f64::from);
        let is_sane = (0.2..2.0).contains(&advance) && (0.5..3.0).contains(&(ascent + descent));
        is_sane.then(|| Self { faces, family, advance, ascent, descent, ..self.clone() })
    }

    pub fn fonts(&self) -> FontSystem {
        fonts::font_system(self.faces.clone())
    }

    pub fn cell(&self, scale: f64) -> CellMetrics {
        let size = (self.font.size * scale).round().clamp(6.0, 240.0);
        let height = (size * (self.ascent + self.descent) * self.font.line_height).ceil();
        CellMetrics {
            font_size: size as i32,
            width: (size * self.advance).round() as i32,
            height: height as i32,
            baseline: ((height + size * (self.ascent - self.descent)) / 2.0).round() as i32,
            stroke: (size / STROKE_SIZE).round().max(1.0) as i32,
        }
    }
}

impl Default for Typeface {
    fn default() -> Self {
        Self::load(&Font::default())
    }
}
