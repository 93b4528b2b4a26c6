//! Brings a finished frame to the window, or back to main memory.

mod cell_key;
mod cell_pixels;
pub(super) mod cpu_framebuffer;
pub(super) mod presenter;
pub(super) mod readback;
pub(super) mod shared_memory;
pub(super) mod swapchain;
mod transfer;
