//! Shows the renderer's kept texture through the driver's swap chain.

use anyhow::{Context, Result};
use wgpu::{CurrentSurfaceTexture, PresentMode, TextureFormat, TextureUsages};

use super::transfer::Transfer;
use crate::gpu::{Gpu, Presented, Presenter, Renderer};

/// The usual presenter, which copies each whole frame to the window's surface.
pub struct Swapchain {
    surface: wgpu::Surface<'static>,
    configuration: wgpu::SurfaceConfiguration,
    configured: bool,
    transfer: Transfer,
}

impl Swapchain {
    pub fn new(surface: wgpu::Surface<'static>, gpu: &Gpu) -> Result<Self> {
        let offered = surface.get_capabilities(&gpu.adapter);
        // Eight bits a channel, so that no driver rounds or dithers the theme.
        let exact = [
            TextureFormat::Bgra8Unorm,
            TextureFormat::Rgba8Unorm,
            TextureFormat::Bgra8UnormSrgb,
            TextureFormat::Rgba8UnormSrgb,
        ];
        let format = exact.iter().find(|format| offered.formats.contains(format)).or(offered.formats.first());
        let configuration = wgpu::SurfaceConfiguration {
            usage: offered.usages & (TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_DST),
            format: *format.with_context(|| format!("{} cannot draw on this display", gpu.adapter.get_info().name))?,
            // This is sRGB, with which Metal then tags the layer, or its linear form for floats.
            color_space: wgpu::SurfaceColorSpace::Auto,
            width: 0,
            height: 0,
            // Mailbox neither tears nor makes a key wait behind a queued frame.
            present_mode: if offered.present_modes.contains(&PresentMode::Mailbox) {
                PresentMode::Mailbox
            } else {
                PresentMode::Fifo
            },
            desired_maximum_frame_latency: 1,
            alpha_mode: wgpu::CompositeAlphaMode::Auto,
            view_formats: Vec::new(),
        };
        Ok(Self { surface, configuration, configured: false, transfer: Transfer::default() })
    }
}

impl Presenter for Swapchain {
    fn describe(&self) -> String {
        format!("swap chain, {:?}, {:?}", self.configuration.format, self.configuration.present_mode)
    }

    fn shows_changes_alone(&self) -> bool {
        false
    }

    fn present(&mut self, renderer: &mut Renderer, _: bool, about_to_show: &dyn Fn()) -> Presented {
        let [width, height] = renderer.geometry().size;
        if !self.configured || (self.configuration.width, self.configuration.height) != (width, height) {
            (self.configuration.width, self.configuration.height, self.configured) = (width, height, true);
            self.surface.configure(&renderer.gpu.device, &self.configuration);
            // On a lost device, configuring fails in silence, and only a poll reports the loss.
            let _ = renderer.gpu.device.poll(wgpu::PollType::Poll);
        }
        if renderer.gpu.failure().is_some() {
            return Presented::Lost;
        }
        let target = match self.surface.get_current_texture() {
            CurrentSurfaceTexture::Success(target) => target,
            CurrentSurfaceTexture::Suboptimal(target) => {
                self.configured = false;
                target
            }
            CurrentSurfaceTexture::Outdated => {
                self.configured = false;
                return Presented::NotNow;
            }
            CurrentSurfaceTexture::Timeout | CurrentSurfaceTexture::Occluded => return Presented::NotNow,
            CurrentSurfaceTexture::Lost | CurrentSurfaceTexture::Validation => return Presented::Lost,
        };
        let mut encoder = renderer.record();
        self.transfer.encode(&renderer.gpu.device, &mut encoder, &renderer.kept, &target.texture);
        renderer.gpu.queue.submit([encoder.finish()]);
        about_to_show();
        renderer.gpu.queue.present(target);
        Presented::Shown
    }
}
