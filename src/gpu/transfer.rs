//! Takes the kept texture's bytes, unchanged, to another texture or to memory.

use anyhow::Result;

use super::{Renderer, pipeline};
use crate::ui::grid::Rgb;

/// The way to targets of one format and usage.
#[derive(Default)]
pub struct Transfer {
    blit: Option<wgpu::RenderPipeline>,
}

impl Transfer {
    pub fn encode(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        kept: &wgpu::Texture,
        target: &wgpu::Texture,
    ) {
        // In software, a copy takes a third of the time of a shader.
        if target.usage().contains(wgpu::TextureUsages::COPY_DST)
            && target.format().remove_srgb_suffix() == kept.format()
            && target.size() == kept.size()
        {
            return encoder.copy_texture_to_texture(kept.as_image_copy(), target.as_image_copy(), kept.size());
        }
        let blit = self.blit.get_or_insert_with(|| {
            let fragment = if target.format().is_srgb() { "decoded" } else { "raw" };
            pipeline::pipeline(device, wgpu::include_wgsl!("../../shaders/blit.wgsl"), fragment, &[], target.format())
        });
        let view = kept.create_view(&Default::default());
        let entries = [wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::TextureView(&view) }];
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &blit.get_bind_group_layout(0),
            entries: &entries,
        });
        let mut pass = pipeline::pass(encoder, target, wgpu::LoadOp::Clear(wgpu::Color::BLACK));
        pass.set_pipeline(blit);
        pass.set_bind_group(0, &bindings, &[]);
        pass.draw(0..3, 0..1);
    }
}

#[derive(PartialEq)]
pub struct Image {
    pub width: usize,
    /// Row by row.
    pub pixels: Vec<Rgb>,
}

impl Image {
    pub fn at(&self, x: i32, y: i32) -> Rgb {
        self.pixels[y as usize * self.width + x as usize]
    }
}

impl Renderer {
    /// Draws, and returns what a surface would show. `srgb` makes that a surface with an sRGB format.
    pub fn read_back(&mut self, srgb: bool) -> Result<Image> {
        let mut encoder = self.draw();
        let (device, [width, height]) = (&self.gpu.device, self.geometry().size);
        let format = if srgb { wgpu::TextureFormat::Rgba8UnormSrgb } else { wgpu::TextureFormat::Rgba8Unorm };
        let target = pipeline::texture(device, [width, height], format);
        Transfer::default().encode(device, &mut encoder, &self.kept, &target);

        let stride = (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let (size, usage) =
            (u64::from(stride) * u64::from(height), wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ);
        let buffer =
            device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        let layout = wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(stride), rows_per_image: None };
        encoder.copy_texture_to_buffer(
            target.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            target.size(),
        );
        self.gpu.queue.submit([encoder.finish()]);
        buffer.map_async(wgpu::MapMode::Read, .., drop);
        device.poll(wgpu::PollType::wait_indefinitely())?;

        let bytes = buffer.get_mapped_range(..)?;
        let pixels = bytes.chunks(stride as usize).flat_map(|row| row.chunks(4).take(width as usize));
        Ok(Image { width: width as usize, pixels: pixels.map(|pixel| Rgb([pixel[0], pixel[1], pixel[2]])).collect() })
    }
}
