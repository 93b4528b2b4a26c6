//! Takes the kept texture's bytes, unchanged, to another texture.

use crate::gpu::draw::pipeline;

/// A copier of the kept texture to targets of one format and usage.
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
        self.blit(device, encoder, kept, target, is_linear(target.format()));
    }

    /// Copies `kept` to `target` with a shader. `decodes` turns the sRGB bytes into linear light.
    pub fn blit(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        kept: &wgpu::Texture,
        target: &wgpu::Texture,
        decodes: bool,
    ) {
        let fragment = if decodes { "decoded" } else { "raw" };
        let blit = self.blit.get_or_insert_with(|| {
            pipeline::pipeline(
                device,
                wgpu::include_wgsl!("../../../shaders/blit.wgsl"),
                fragment,
                &[],
                target.format(),
            )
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

/// Returns whether a surface of this format takes what it is given for linear light.
pub fn is_linear(format: wgpu::TextureFormat) -> bool {
    format.is_srgb() || format == wgpu::TextureFormat::Rgba16Float
}
