//! Where cells fall in pixels. Everything is a whole number of physical pixels, at any scale.

use std::ops::Range;

use crate::ui::canvas::frame::{Point, Viewport};

/// The size of a cell and of the type in it, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellMetrics {
    pub font_size: i32,
    pub width: i32,
    pub height: i32,
    pub baseline: i32,
    /// The thickness of a light line.
    pub stroke: i32,
}

/// A rectangle, measured in physical pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PixelRect {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

impl PixelRect {
    pub fn size(self) -> [u32; 2] {
        [self.right.abs_diff(self.left), self.bottom.abs_diff(self.top)]
    }

    /// Returns the bytes from one row to the next in a buffer that is copied to or from a texture.
    pub fn bytes_per_row(self) -> u32 {
        (4 * self.size()[0]).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT)
    }

    pub fn lowered(self, by: i32) -> Self {
        Self { top: self.top + by, bottom: self.bottom + by, ..self }
    }

    pub fn extent(self) -> wgpu::Extent3d {
        let [width, height] = self.size();
        wgpu::Extent3d { width, height, depth_or_array_layers: 1 }
    }

    pub fn corner_in(self, texture: &wgpu::Texture) -> wgpu::TexelCopyTextureInfo<'_> {
        let origin = wgpu::Origin3d { x: self.left as u32, y: self.top as u32, z: 0 };
        wgpu::TexelCopyTextureInfo { origin, ..texture.as_image_copy() }
    }

    pub fn within(self, bounds: Self) -> Option<Self> {
        let left = self.left.max(bounds.left);
        let top = self.top.max(bounds.top);
        let right = self.right.min(bounds.right);
        let bottom = self.bottom.min(bounds.bottom);
        (left < right && top < bottom).then_some(Self { left, top, right, bottom })
    }
}

/// The size of a window and of its cells. The grid is centred in the pixels that are left over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub size: [u32; 2],
    pub cell: CellMetrics,
}

impl Geometry {
    pub fn new(size: [u32; 2], cell: CellMetrics) -> Self {
        Self { size: size.map(|side| side.max(1)), cell }
    }

    pub fn viewport(&self) -> Viewport {
        let [width, height] = self.size.map(|side| side as usize);
        let row_height = self.cell.height as usize;
        let column_width = self.cell.width as usize;
        Viewport { columns: width / column_width, rows: height / row_height, row_height, column_width }
    }

    pub fn whole(&self) -> PixelRect {
        PixelRect { left: 0, top: 0, right: self.size[0] as i32, bottom: self.size[1] as i32 }
    }

    fn origin(&self) -> [i32; 2] {
        [self.size[0] as i32 % self.cell.width / 2, self.size[1] as i32 % self.cell.height / 2]
    }

    pub fn pixels(&self, columns: Range<usize>, rows: Range<usize>) -> PixelRect {
        let [x, y] = self.origin();
        let across = |column| x + column as i32 * self.cell.width;
        let down = |row| y + row as i32 * self.cell.height;
        PixelRect {
            left: across(columns.start),
            top: down(rows.start),
            right: across(columns.end),
            bottom: down(rows.end),
        }
    }

    pub fn point(&self, x: f64, y: f64) -> Point {
        let [left, top] = self.origin().map(f64::from);
        let across = (x - left) / f64::from(self.cell.width);
        Point {
            column: across as usize,
            right_half: across.fract() >= 0.5,
            x: (x - left).floor() as isize,
            y: (y - top).floor() as isize,
        }
    }
}
