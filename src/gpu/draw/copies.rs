//! Copies rectangles of a texture to the target with `copies.wgsl`.

use super::pipeline::{Instances, buffer, pipeline};
use crate::gpu::Gpu;
use crate::gpu::geometry::PixelRect;

/// One rectangle to copy. Sixteen bits do for the largest window, which the renderer limits.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct CellCopy {
    edges: [u16; 4],
    offset: [i16; 2],
}

impl CellCopy {
    /// Returns a copy to `to`, from a source that is `offset` pixels to the right of it and below it.
    pub fn new(to: PixelRect, offset: [i32; 2]) -> Self {
        Self {
            edges: [to.left, to.top, to.right, to.bottom].map(|edge| edge as u16),
            offset: offset.map(|by| by as i16),
        }
    }
}

/// The pipeline that copies tiles from the atlas to the target.
pub struct Copies {
    pipeline: wgpu::RenderPipeline,
    instances: Instances,
    target_size: wgpu::Buffer,
    bindings: Option<wgpu::BindGroup>,
}

impl Copies {
    pub fn new(device: &wgpu::Device, format: wgpu::TextureFormat) -> Self {
        let layout = wgpu::VertexBufferLayout {
            array_stride: size_of::<CellCopy>() as u64,
            step_mode: wgpu::VertexStepMode::Instance,
            attributes: &wgpu::vertex_attr_array![0 => Uint16x4, 1 => Sint16x2],
        };
        let shader = wgpu::include_wgsl!("../../../shaders/copies.wgsl");
        Self {
            pipeline: pipeline(device, shader, "copied", &[Some(layout)], format),
            instances: Instances::new(device),
            target_size: buffer(device, size_of::<[f32; 4]>(), wgpu::BufferUsages::UNIFORM),
            bindings: None,
        }
    }

    /// Uploads the copies, and returns how many bytes that took.
    pub fn prepare(&mut self, gpu: &Gpu, source: &wgpu::Texture, copies: &[CellCopy], target_size: [u32; 2]) -> usize {
        gpu.queue.write_buffer(&self.target_size, 0, bytemuck::cast_slice(&target_size.map(|side| side as f32)));
        let view = source.create_view(&Default::default());
        self.bindings = Some(gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.pipeline.get_bind_group_layout(0),
            entries: &[
                wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::TextureView(&view) },
                wgpu::BindGroupEntry { binding: 1, resource: self.target_size.as_entire_binding() },
            ],
        }));
        self.instances.write(gpu, copies)
    }

    pub fn render(&self, pass: &mut wgpu::RenderPass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        self.instances.draw(pass);
    }
}
