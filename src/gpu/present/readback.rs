//! Brings parts of a texture back to memory.

use anyhow::Result;

use super::transfer::{Transfer, is_linear};
use crate::gpu::draw::pipeline;
use crate::gpu::geometry::PixelRect;
use crate::gpu::{Gpu, Renderer};
use crate::ui::canvas::grid::Rgb;

/// A buffer laid out like the texture, of which only the parts asked for are current.
pub(crate) struct Readback {
    buffer: wgpu::Buffer,
    stride: u32,
}

impl Readback {
    pub fn new(device: &wgpu::Device, [width, height]: [u32; 2]) -> Self {
        let stride = (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let size = u64::from(stride) * u64::from(height);
        let usage = wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ;
        Self {
            buffer: device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            }),
            stride,
        }
    }

    /// Submits `encoder`, then writes `areas` of `texture` to the same places in `target` as `0x00RRGGBB`.
    pub fn read(
        &self,
        gpu: &Gpu,
        mut encoder: wgpu::CommandEncoder,
        texture: &wgpu::Texture,
        areas: &[PixelRect],
        target: &mut [u32],
    ) -> Result<()> {
        let offset = |x: i32, y: i32| y as usize * self.stride as usize + 4 * x as usize;
        for area in areas {
            let layout = wgpu::TexelCopyBufferLayout {
                offset: offset(area.left, area.top) as u64,
                bytes_per_row: Some(self.stride),
                rows_per_image: None,
            };
            let place = wgpu::TexelCopyBufferInfo { buffer: &self.buffer, layout };
            encoder.copy_texture_to_buffer(area.corner_in(texture), place, area.extent());
        }
        gpu.queue.submit([encoder.finish()]);
        self.buffer.map_async(wgpu::MapMode::Read, .., drop);
        gpu.device.poll(wgpu::PollType::wait_indefinitely())?;

        let bytes = self.buffer.get_mapped_range(..)?;
        let blue_first = texture.format() == wgpu::TextureFormat::Bgra8Unorm;
        for (area, y) in areas.iter().flat_map(|area| (area.top..area.bottom).map(move |y| (area, y))) {
            let (source, _) = bytes[offset(area.left, y)..offset(area.right, y)].as_chunks();
            let row = &mut target[y as usize * texture.width() as usize + area.left as usize..];
            for (pixel, bytes) in row.iter_mut().zip(source) {
                *pixel =
                    if blue_first { u32::from_le_bytes(*bytes) & 0xff_ffff } else { u32::from_be_bytes(*bytes) >> 8 };
            }
        }
        drop(bytes);
        self.buffer.unmap();
        Ok(())
    }
}

/// A whole frame's pixels in main memory.
#[derive(PartialEq)]
pub struct Image {
    pub width: usize,
    /// The pixels row by row, as `0x00RRGGBB`.
    pub pixels: Vec<u32>,
}

impl Image {
    pub fn at(&self, x: i32, y: i32) -> Rgb {
        Rgb::hex(self.pixels[y as usize * self.width + x as usize])
    }
}

impl Renderer {
    /// Draws the frame off screen, and returns its pixels.
    pub fn image(&mut self) -> Result<Image> {
        let encoder = self.record();
        self.read(encoder, &self.kept)
    }

    /// Like [`image`](Self::image), for a renderer with a window. That has not been shown what this draws, so the next
    /// frame is drawn whole.
    pub fn peek(&mut self) -> Result<Image> {
        let image = self.image();
        self.forget_frame();
        image
    }

    /// Returns what a surface of this format would show, as sRGB bytes.
    pub fn image_through(&mut self, format: wgpu::TextureFormat) -> Result<Image> {
        let mut encoder = self.record();
        let device = &self.gpu.device;
        let size = self.geometry().size;
        let surface = pipeline::texture(device, size, format);
        let shown = wgpu::TextureFormat::Rgba8Unorm;
        let screen = pipeline::texture(device, size, if is_linear(format) { shown.add_srgb_suffix() } else { shown });
        Transfer::default().blit(device, &mut encoder, &self.kept, &surface, is_linear(format));
        Transfer::default().blit(device, &mut encoder, &surface, &screen, false);
        self.read(encoder, &screen)
    }

    fn read(&self, encoder: wgpu::CommandEncoder, texture: &wgpu::Texture) -> Result<Image> {
        let geometry = self.geometry();
        let [width, height] = geometry.size.map(|side| side as usize);
        let mut pixels = vec![0; width * height];
        Readback::new(&self.gpu.device, geometry.size).read(
            &self.gpu,
            encoder,
            texture,
            &[geometry.whole()],
            &mut pixels,
        )?;
        Ok(Image { width, pixels })
    }
}
