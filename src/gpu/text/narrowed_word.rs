//! Narrows an Indic word to fit its cells.
//!
//! Such words differ so much in width that shrinking would give each a size of its own. glyphon scales both ways alike,
//! so the word's glyphs are put together here as one mask.

use cosmic_text::{FontSystem, SwashCache, SwashContent};

use super::shaper::Shaped;
use crate::gpu::geometry::{CellMetrics, PixelRect};

/// No word has more glyphs. This limit and the next keep a mask quick to make, and small enough for any atlas.
const MAX_GLYPHS: usize = 64;
const MAX_WIDTH_PIXELS: i32 = 1024;

/// The ink of several glyphs as one coverage mask.
pub struct NarrowedWord {
    /// The mask's place from the top left of the first cell. It is no larger than the ink.
    pub area: PixelRect,
    pub coverage: Vec<u8>,
}

impl NarrowedWord {
    /// Draws `shaped` at its full height and its fitted width. Returns `None` for too many glyphs, and for any in colour.
    pub fn of(
        shaped: &Shaped,
        cells: usize,
        cell: CellMetrics,
        fonts: &mut FontSystem,
        swash: &mut SwashCache,
    ) -> Option<Self> {
        let line = shaped.buffer.layout_runs().next()?;
        let right = (cells as i32 + 1) * cell.width;
        if line.glyphs.len() > MAX_GLYPHS || right > MAX_WIDTH_PIXELS {
            return None;
        }
        let narrowing = shaped.scale;
        let baseline = line.line_y.round();
        let offset = ((shaped.offset[0] / narrowing).round(), cell.baseline as f32 - baseline);
        let right = (right as f32 / narrowing) as i32;
        let mut pixels = Vec::new();
        for glyph in line.glyphs.iter().map(|glyph| glyph.physical(offset, 1.0)) {
            let Some(image) = swash.get_image_uncached(fonts, glyph.cache_key) else { continue };
            if image.content != SwashContent::Mask {
                return None;
            }
            let left = glyph.x + image.placement.left;
            let width = image.placement.width as i32;
            let top = glyph.y + baseline as i32 - image.placement.top;
            pixels.extend((0..).zip(&image.data).map(|(index, ink)| (left + index % width, top + index / width, *ink)));
        }
        pixels.retain(|(x, y, ink)| *ink > 0 && (-cell.width..right).contains(x) && (0..cell.height).contains(y));
        let across = pixels.iter().map(|(x, ..)| *x);
        let down = pixels.iter().map(|(_, y, _)| *y);
        let left = across.clone().min()?;
        let top = down.clone().min()?;
        let area = PixelRect { left, top, right: across.max()? + 1, bottom: down.max()? + 1 };
        let width = area.right - left;
        let mut coverage = vec![0; (width * (area.bottom - top)) as usize];
        for (x, y, ink) in pixels {
            // Coverage adds up as if one glyph were drawn over the other.
            let below = &mut coverage[((y - top) * width + x - left) as usize];
            *below += ((u16::from(u8::MAX - *below) * u16::from(ink) + 127) / 255) as u8;
        }
        Some(Self { area, coverage }.narrowed(narrowing))
    }

    /// Returns the mask with its width multiplied by `factor`. Each pixel's ink is shared by the two that it falls on.
    fn narrowed(&self, factor: f32) -> Self {
        let left = (self.area.left as f32 * factor).floor() as i32;
        let area = PixelRect { left, right: (self.area.right as f32 * factor).ceil() as i32, ..self.area };
        let mut coverage = Vec::new();
        for row in self.coverage.chunks((self.area.right - self.area.left) as usize) {
            let mut sums = vec![0.0; (area.right - left) as usize + 1];
            for (x, ink) in (self.area.left..).zip(row) {
                let start = x as f32 * factor - left as f32;
                let first_share = (1.0 - start.fract()).min(factor);
                for (sum, share) in sums.iter_mut().skip(start as usize).zip([first_share, factor - first_share]) {
                    *sum += f32::from(*ink) * share;
                }
            }
            sums.pop();
            coverage.extend(sums.iter().map(|sum| sum.round() as u8));
        }
        Self { area, coverage }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_keeps_the_height_and_solid_ink_solid() {
        let wide = NarrowedWord { area: PixelRect { left: 0, top: 3, right: 5, bottom: 5 }, coverage: vec![255; 10] };
        let narrow = wide.narrowed(0.6);
        assert_eq!((narrow.area.size(), narrow.coverage), ([3, 2], vec![255; 6]));
    }
}
