//! Puts the damaged parts of pictures on a texture, or in a frame in main memory.
//!
//! They are copied, with no shader, sampler or texture of their own. So their bytes arrive as they are, and a picture
//! may be larger than any texture.

use crate::gpu::Gpu;
use crate::gpu::geometry::PixelRect;
use crate::gpu::row_span::RowSpan;
use crate::ui::canvas::grid::{Backdrop, PictureRow, Rgb};

const CHECKER_PIXELS: i64 = 8;
const CHECKER_GREYS: [u8; 2] = [0x99, 0x66];

/// The part of a picture that shows in one row span.
struct Piece<'a> {
    picture: &'a PictureRow,
    area: PixelRect,
    /// Where the picture's top left corner is in the window.
    corner: [i64; 2],
    background: Rgb,
}

impl<'a> Piece<'a> {
    fn new(picture: &'a PictureRow, row_span: &RowSpan) -> Option<Self> {
        let cells = row_span.place(picture.columns.clone());
        let corner = [i64::from(cells.left) + picture.corner[0], i64::from(cells.top) + picture.corner[1]];
        let edge = |axis: usize, offset: u32| (corner[axis] + i64::from(offset)).clamp(0, i32::MAX.into()) as i32;
        let [width, height] = picture.size;
        let whole = PixelRect { left: edge(0, 0), top: edge(1, 0), right: edge(0, width), bottom: edge(1, height) };
        let area = whole.within(cells)?.within(row_span.bounds)?;
        Some(Self { picture, area, corner, background: row_span.row.cells.get(picture.columns.start)?.bg })
    }

    /// Returns a pixel's distance from the picture's corner along an axis, and the bitmap's column or row that it shows.
    fn along(&self, axis: usize, pixel: i32) -> (i64, u32) {
        let offset = i64::from(pixel) - self.corner[axis];
        let PictureRow { bitmap, size, .. } = self.picture;
        (offset, (offset * i64::from(bitmap.size()[axis]) / i64::from(size[axis])) as u32)
    }

    /// Writes the piece's opaque pixels to `target`, which starts at its corner and has `stride` pixels in a row.
    fn write<P>(&self, target: &mut [P], stride: usize, encode: impl Fn([u8; 3]) -> P) {
        let columns: Vec<_> = (self.area.left..self.area.right).map(|x| self.along(0, x)).collect();
        let rows = (self.area.top..self.area.bottom).map(|y| self.along(1, y));
        for (target_row, (down, y)) in target.chunks_mut(stride).zip(rows) {
            let source = self.picture.bitmap.row(y);
            for (target, (across, x)) in target_row.iter_mut().zip(&columns) {
                *target = encode(match (source[*x as usize], self.picture.backdrop) {
                    ([colour @ .., u8::MAX], _) => colour,
                    (pixel, Backdrop::Background) => over(pixel, self.background.0),
                    (pixel, Backdrop::Checkers) => {
                        over(pixel, [CHECKER_GREYS[(across / CHECKER_PIXELS + down / CHECKER_PIXELS) as usize % 2]; 3])
                    }
                });
            }
        }
    }
}

fn pieces<'a>(row_span: &'a RowSpan) -> impl Iterator<Item = Piece<'a>> {
    row_span.row.pictures.iter().filter_map(|picture| Piece::new(picture, row_span))
}

/// Writes the pictures of a row span over a frame in main memory, which has `width` pixels in a row.
pub fn write(row_span: &RowSpan, pixels: &mut [u32], width: usize) {
    for piece in pieces(row_span) {
        let corner = piece.area.top as usize * width + piece.area.left as usize;
        piece.write(&mut pixels[corner..], width, |[red, green, blue]| u32::from_be_bytes([0, red, green, blue]));
    }
}

fn over(pixel: [u8; 4], behind: [u8; 3]) -> [u8; 3] {
    let alpha = u32::from(pixel[3]);
    [0, 1, 2].map(|channel| {
        ((u32::from(pixel[channel]) * alpha + u32::from(behind[channel]) * (255 - alpha) + 127) / 255) as u8
    })
}

/// Copies the pictures in some row spans over what has been drawn there, and returns how many bytes that took.
pub fn copy(gpu: &Gpu, encoder: &mut wgpu::CommandEncoder, row_spans: &[RowSpan], target: &wgpu::Texture) -> usize {
    let mut bytes = Vec::new();
    let mut copies = Vec::new();
    let is_bgra = target.format() == wgpu::TextureFormat::Bgra8Unorm;
    let encode =
        |[red, green, blue]: [u8; 3]| if is_bgra { [blue, green, red, u8::MAX] } else { [red, green, blue, u8::MAX] };
    for piece in row_spans.iter().flat_map(pieces) {
        let start = bytes.len();
        let bytes_per_row = piece.area.bytes_per_row();
        bytes.resize(start + (bytes_per_row * piece.area.size()[1]) as usize, 0);
        piece.write(bytes[start..].as_chunks_mut().0, bytes_per_row as usize / 4, encode);
        let layout = wgpu::TexelCopyBufferLayout {
            offset: start as u64,
            bytes_per_row: Some(bytes_per_row),
            rows_per_image: None,
        };
        copies.push((layout, piece.area));
    }
    if !bytes.is_empty() {
        let buffer = super::pipeline::buffer(&gpu.device, bytes.len(), wgpu::BufferUsages::COPY_SRC);
        gpu.queue.write_buffer(&buffer, 0, &bytes);
        for (layout, area) in copies {
            let source = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
            encoder.copy_buffer_to_texture(source, area.corner_in(target), area.extent());
        }
    }
    bytes.len()
}
