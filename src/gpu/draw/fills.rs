//! Draws solid rectangles with `fills.wgsl`.

use super::pipeline::{Instances, pipeline};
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
    instances: Instances,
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
        Self { pipeline, instances: Instances::new(device) }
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
        self.instances.write(gpu, &fills.iter().map(instance).collect::<Vec<_>>())
    }

    pub fn render(&self, pass: &mut wgpu::RenderPass) {
        pass.set_pipeline(&self.pipeline);
        self.instances.draw(pass);
    }
}
