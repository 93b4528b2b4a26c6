//! Brings parts of a texture back to memory.

use anyhow::Result;

use super::transfer::{Transfer, is_linear};
use crate::gpu::draw::pipeline;
use crate::gpu::geometry::PixelRect;
use crate::gpu::{Gpu, Renderer};
use crate::ui::canvas::grid::Image;

/// The most bytes that are read at once. A driver keeps the memory of a buffer, and a whole window's is megabytes.
const BATCH_BYTES: usize = 512 << 10;

/// Submits `encoder`, then writes `areas` of `texture` to the same places in `target` as `0x00RRGGBB`.
pub(super) fn read_back(
    gpu: &Gpu,
    encoder: wgpu::CommandEncoder,
    texture: &wgpu::Texture,
    areas: &[PixelRect],
    target: &mut [u32],
) -> Result<()> {
    let mut encoder = Some(encoder);
    for batch in batches(areas) {
        let encoder = encoder.take().unwrap_or_else(|| gpu.device.create_command_encoder(&Default::default()));
        read_batch(gpu, encoder, texture, &batch, target)?;
    }
    Ok(())
}

fn buffer_bytes(area: &PixelRect) -> usize {
    area.bytes_per_row() as usize * area.size()[1] as usize
}

/// Cuts the areas into bands, and groups those so that each group fits one buffer.
fn batches(areas: &[PixelRect]) -> Vec<Vec<PixelRect>> {
    let mut batches: Vec<Vec<PixelRect>> = Vec::new();
    for area in areas {
        let rows = BATCH_BYTES / area.bytes_per_row() as usize;
        for top in (area.top..area.bottom).step_by(rows) {
            let band = PixelRect { top, bottom: area.bottom.min(top + rows as i32), ..*area };
            match batches.last_mut() {
                Some(batch) if batch.iter().map(buffer_bytes).sum::<usize>() + buffer_bytes(&band) <= BATCH_BYTES => {
                    batch.push(band)
                }
                _ => batches.push(vec![band]),
            }
        }
    }
    batches
}

fn read_batch(
    gpu: &Gpu,
    mut encoder: wgpu::CommandEncoder,
    texture: &wgpu::Texture,
    areas: &[PixelRect],
    target: &mut [u32],
) -> Result<()> {
    let buffer = pipeline::buffer(&gpu.device, areas.iter().map(buffer_bytes).sum(), wgpu::BufferUsages::MAP_READ);
    let mut offset = 0;
    for area in areas {
        let layout =
            wgpu::TexelCopyBufferLayout { offset, bytes_per_row: Some(area.bytes_per_row()), rows_per_image: None };
        let place = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
        encoder.copy_texture_to_buffer(area.corner_in(texture), place, area.extent());
        offset += buffer_bytes(area) as u64;
    }
    gpu.queue.submit([encoder.finish()]);
    buffer.map_async(wgpu::MapMode::Read, .., drop);
    gpu.device.poll(wgpu::PollType::wait_indefinitely())?;

    let bytes = buffer.get_mapped_range(..)?;
    let mut rest = &bytes[..];
    let is_bgra = texture.format() == wgpu::TextureFormat::Bgra8Unorm;
    for area in areas {
        let source;
        (source, rest) = rest.split_at(buffer_bytes(area));
        for (y, source) in (area.top as usize..).zip(source.chunks(area.bytes_per_row() as usize)) {
            let row = &mut target[y * texture.width() as usize..][area.left as usize..area.right as usize];
            for (pixel, bytes) in row.iter_mut().zip(source.as_chunks().0) {
                *pixel = if is_bgra { u32::from_le_bytes(*bytes) & 0xff_ffff } else { u32::from_be_bytes(*bytes) >> 8 };
            }
        }
    }
    Ok(())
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
        read_back(&self.gpu, encoder, texture, &[geometry.whole()], &mut pixels)?;
        Ok(Image { width, pixels })
    }
}
