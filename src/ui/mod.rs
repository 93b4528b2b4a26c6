//! Immediate-mode views: state and input in; cells, hit areas, effects and a wake time out.
//!
//! Nothing here knows the window system or the GPU, and nothing here waits.

mod actions;
mod app;
pub mod commands;
mod completion;
mod compose;
mod context;
mod desk;
pub mod effect;
pub mod frame;
pub mod grid;
mod header;
mod highlights;
pub mod input;
mod keymap;
pub mod keys;
mod layers;
mod lines;
pub mod look;
mod paint;
mod panels;
mod pen;
mod plan;
mod pointer;
mod progress;
mod prompt;
mod queue;
mod recall;
mod routing;
mod saved_draft;
mod sessions;
mod sidebar;
mod stretch;
pub mod theme;
mod transcript;
mod typing;
mod views;
mod welcome;

pub use app::App;
