//! Keeps the pixels of cells that have been drawn, so that equal cells can be copied.

mod cell_key;
pub(super) mod cell_pixels;
pub(super) mod tile_atlas;
