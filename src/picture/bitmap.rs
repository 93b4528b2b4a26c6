//! Decoded pixels, and scaling them down.

use std::fmt;

use image::imageops::FilterType;
use image::{DynamicImage, RgbaImage};

use super::Size;

/// A picture as sRGB bytes, with an alpha that is not premultiplied. It is never empty.
#[derive(Clone, PartialEq)]
pub struct Bitmap(pub(super) RgbaImage);

impl fmt::Debug for Bitmap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Bitmap({}×{})", self.0.width(), self.0.height())
    }
}

/// Returns the largest size with the proportions of `size` that fits in `room`. Nothing is enlarged.
pub fn fit(size: Size, room: Size) -> Size {
    let [across, down] = [0, 1].map(|axis| f64::from(room[axis]) / f64::from(size[axis].max(1)));
    let factor = across.min(down).min(1.0);
    size.map(|side| ((f64::from(side) * factor).round() as u32).max(1))
}

impl Bitmap {
    pub fn size(&self) -> Size {
        self.0.dimensions().into()
    }

    pub fn byte_count(&self) -> usize {
        self.0.as_raw().len()
    }

    /// Returns the pixels of a row, which has to exist.
    pub fn row(&self, y: u32) -> &[[u8; 4]] {
        let width = self.0.width() as usize;
        &self.0.as_raw().as_chunks().0[y as usize * width..][..width]
    }

    pub(super) fn is_opaque(&self) -> bool {
        self.0.as_raw().as_chunks::<4>().0.iter().all(|pixel| pixel[3] == u8::MAX)
    }

    /// Returns the picture at a smaller size. An area of one colour keeps that colour exactly.
    pub fn scaled(mut self, [width, height]: Size) -> Self {
        if self.size() == [width, height] {
            return self;
        }
        // The colour of a transparent pixel would otherwise bleed into its neighbours.
        let is_opaque = self.is_opaque();
        if !is_opaque {
            self.change_colours(|value, alpha| (value * alpha + 127) / 255);
        }
        let mut image = DynamicImage::from(self.0);
        // A filter needs time and memory by the size of its source, so plain averaging does most of a long way.
        if image.width() > 3 * width && image.height() > 3 * height {
            image = image.thumbnail_exact(2 * width, 2 * height);
        }
        let mut scaled = Self(image.resize_exact(width, height, FilterType::CatmullRom).into_rgba8());
        if !is_opaque {
            scaled.change_colours(|value, alpha| (value * 255 + alpha / 2) / alpha.max(1));
        }
        scaled
    }

    /// Replaces each colour channel with what `change` makes of it and of the pixel's alpha.
    pub(super) fn change_colours(&mut self, change: impl Fn(u32, u32) -> u32) {
        for [colour @ .., alpha] in self.0.as_chunks_mut::<4>().0 {
            for value in colour {
                *value = change((*value).into(), (*alpha).into()).min(255) as u8;
            }
        }
    }
}
