//! The renderer, judged by its pixels.

pub mod renderer;
mod screenshots;
