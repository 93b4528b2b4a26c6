//! Draws damaged cells on a texture.

pub(super) mod copies;
mod fills;
pub(super) mod painter;
pub(super) mod pictures;
pub(super) mod pipeline;
pub(super) mod scene;
