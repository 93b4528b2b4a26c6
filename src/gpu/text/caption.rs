//! Draws a window's title in main memory, in the system's fonts.

use cosmic_text::{
    Align, Attrs, Buffer, Color, Ellipsize, EllipsizeHeightLimit, Family, FontSystem, Metrics, Shaping, SwashCache,
    Weight, Wrap,
};

use super::fonts;
use crate::ui::canvas::grid::Rgb;

/// A line of text that is centred in a box. Its measures are in physical pixels.
#[derive(Clone, PartialEq)]
pub struct Caption {
    pub text: String,
    pub size: [u32; 2],
    pub font_size: f32,
    pub colour: Rgb,
}

/// The fonts with which captions are drawn.
pub struct CaptionPainter {
    fonts: FontSystem,
}

impl CaptionPainter {
    /// Scans the disk for fonts, which can take seconds.
    pub fn load() -> Self {
        Self { fonts: fonts::with_system_fonts(fonts::bundled()) }
    }

    /// Returns the caption's pixels row by row, as blue, green, red and alpha with the alpha premultiplied.
    pub fn paint(&mut self, caption: &Caption) -> Vec<[u8; 4]> {
        let [width, height] = caption.size;
        let mut buffer = Buffer::new_empty(Metrics::new(caption.font_size, height as f32));
        buffer.set_size(Some(width as f32), None);
        buffer.set_wrap(Wrap::None);
        buffer.set_ellipsize(Ellipsize::End(EllipsizeHeightLimit::Lines(1)));
        let family = Family::Name(fonts::desktop_family(self.fonts.db()));
        let attributes = Attrs::new().family(family).weight(Weight::BOLD);
        buffer.set_text(&caption.text, &attributes, Shaping::Advanced, Some(Align::Center));

        let mut pixels = vec![[0_u8; 4]; (width * height) as usize];
        let Rgb([red, green, blue]) = caption.colour;
        buffer.draw(&mut self.fonts, &mut SwashCache::new(), Color::rgb(red, green, blue), |x, y, _, _, ink| {
            if !(0..width as i32).contains(&x) || !(0..height as i32).contains(&y) {
                return;
            }
            let alpha = u32::from(ink.a());
            let pixel = &mut pixels[y as usize * width as usize + x as usize];
            for (below, above) in pixel.iter_mut().zip([ink.b(), ink.g(), ink.r(), u8::MAX]) {
                *below = ((u32::from(above) * alpha + u32::from(*below) * (255 - alpha)) / 255) as u8;
            }
        });
        pixels
    }
}
