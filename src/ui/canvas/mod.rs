//! The grid of cells, and the ways to paint on it.

pub mod frame;
pub mod grid;
pub(super) mod highlights;
pub mod joining;
mod lines;
mod nodes;
mod paint;
mod row_writer;
pub(super) mod style_runs;
pub mod theme;
