//! The renderer, judged by its pixels.

mod renderer;
mod screenshots;
