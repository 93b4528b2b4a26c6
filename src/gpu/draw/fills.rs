//! Draws solid rectangles with `fills.wgsl`.

use super::pipeline::{buffer, pipeline};
use crate::gpu::Gpu;
use crate::gpu::geometry::PixelRect;
use crate::ui::canvas::grid::Rgb;

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Instance {
    edges: [f32; 4],
    colour: [u8; 4],
}

/// The pipeline that draws backgrounds, underlines, strikes and the cursor.
pub struct Fills {
    pipeline: wgpu::RenderPipeline,
    instances: wgpu::Buffer,
    count: u32,
}

impl Fills {
    pub fn new(device: &wgpu::Device, format: wgpu::TextureFormat) -> Self {
        let layout = wgpu::VertexBufferLayout {
            array_stride: size_of::<Instance>() as u64,
            step_mode: wgpu::VertexStepMode::Instance,
            attributes: &wgpu::vertex_attr_array![0 => Float32x4, 1 => Unorm8x4],
        };
        let pipeline =
            pipeline(device, wgpu::include_wgsl!("../../../shaders/fills.wgsl"), "solid", &[Some(layout)], format);
        Self { pipeline, instances: buffer(device, 4096, wgpu::BufferUsages::VERTEX), count: 0 }
    }

    /// Uploads the rectangles, and returns how many bytes that took.
    pub fn prepare(&mut self, gpu: &Gpu, fills: &[(PixelRect, Rgb)], size: [u32; 2]) -> usize {
        let [width, height] = size.map(|side| side as f32);
        let instance = |(area, Rgb([red, green, blue])): &(PixelRect, Rgb)| Instance {
            edges: [
                area.left as f32 / width,
                area.top as f32 / height,
                area.right as f32 / width,
                area.bottom as f32 / height,
            ],
            colour: [*red, *green, *blue, u8::MAX],
        };
        let instances: Vec<_> = fills.iter().map(instance).collect();
        let bytes: &[u8] = bytemuck::cast_slice(&instances);
        if bytes.len() as u64 > self.instances.size() {
            self.instances = buffer(&gpu.device, bytes.len().next_power_of_two(), wgpu::BufferUsages::VERTEX);
        }
        gpu.queue.write_buffer(&self.instances, 0, bytes);
        self.count = instances.len() as u32;
        bytes.len()
    }

    pub fn render(&self, pass: &mut wgpu::RenderPass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_vertex_buffer(0, self.instances.slice(..));
        pass.draw(0..4, 0..self.count);
    }
}
