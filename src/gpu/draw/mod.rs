//! Draws damaged cells on a texture.

pub(super) mod fills;
pub(super) mod pictures;
pub(super) mod pipeline;
pub(super) mod scene;
