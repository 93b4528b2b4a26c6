//! Frames to pixels, on a surface or off screen.

mod damage;
mod device;
mod fills;
mod fonts;
mod geometry;
mod pipeline;
mod renderer;
mod scene;
mod shaper;
mod sprites;
mod surface;
mod transfer;

pub use device::{Gpu, PREFERRED_BACKENDS};
pub use geometry::Geometry;
pub use renderer::{Renderer, Work};
pub use shaper::Waker;
pub use surface::{Presented, Screen};
pub use transfer::Image;
