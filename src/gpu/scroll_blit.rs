//! Moves pixels that have scrolled, which is far cheaper than drawing their text again.

use super::geometry::PixelRect;

/// A vertical move of a rectangle of pixels.
#[derive(Clone, Copy, Debug)]
pub struct ScrollBlit {
    /// Where the pixels end up.
    pub area: PixelRect,
    /// How many pixels they move up, or if negative down.
    pub up: i32,
}

impl ScrollBlit {
    /// Moves the pixels in a texture. A copy within one texture is not allowed, so they go through `spare`.
    pub fn in_texture(self, encoder: &mut wgpu::CommandEncoder, texture: &wgpu::Texture, spare: &wgpu::Texture) {
        let size = self.area.extent();
        let source = self.area.lowered(self.up);
        encoder.copy_texture_to_texture(source.corner_in(texture), spare.as_image_copy(), size);
        encoder.copy_texture_to_texture(spare.as_image_copy(), self.area.corner_in(texture), size);
    }

    pub fn in_memory(self, pixels: &mut [u32], width: usize) {
        let PixelRect { left, top, right, bottom } = self.area;
        let start = |y: i32| y as usize * width + left as usize;
        for count in 0..bottom - top {
            // No row is written before it has been read.
            let y = if self.up > 0 { top + count } else { bottom - 1 - count };
            pixels.copy_within(start(y + self.up)..start(y + self.up) + (right - left) as usize, start(y));
        }
    }
}
