//! Frames to pixels, on a surface or off screen.

mod copies;
mod damage;
mod device;
mod fills;
mod fonts;
mod geometry;
mod glyphs;
mod likeness;
mod mirror;
mod painter;
mod patch;
mod pipeline;
mod readback;
mod renderer;
mod scene;
mod screen;
mod shaper;
mod shared_memory;
mod shift;
mod sprites;
mod stamps;
mod swapchain;
mod tiles;
mod transfer;
mod typeface;

pub use device::{Gpu, PREFERRED_BACKENDS};
pub use fonts::survey as survey_fonts;
pub use geometry::Geometry;
pub use mirror::Mirror;
pub use readback::Image;
pub use renderer::{Renderer, Work};
pub use screen::{Presented, Screen};
pub use shaper::Waker;
pub use shared_memory::SharedMemory;
pub use swapchain::Swapchain;
pub use typeface::Typeface;
