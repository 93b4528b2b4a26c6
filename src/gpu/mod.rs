//! Frames to pixels, on a surface or off screen.

mod damage;
mod device;
mod draw;
mod geometry;
mod present;
mod renderer;
mod row_span;
mod scroll_blit;
mod text;

pub use device::{Gpu, PREFERRED_BACKENDS};
pub use geometry::Geometry;
pub use present::cpu_framebuffer::CpuFramebuffer;
pub use present::presenter::{Presented, Presenter};
pub use present::shared_memory::SharedMemory;
pub use present::swapchain::Swapchain;
pub use renderer::{RenderStats, Renderer};
pub use text::caption::{Caption, CaptionPainter};
pub use text::fonts::survey as survey_fonts;
pub use text::typeface::Typeface;
