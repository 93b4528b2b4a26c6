//! Immediate-mode views: state and input in; cells, hit areas, effects and a wake time out.
//!
//! Nothing here knows the window system or the GPU, and nothing here waits.

mod app;
pub mod appearance;
pub mod canvas;
mod changes;
pub mod commands;
mod context;
mod dialogs;
pub mod effect;
mod hit_map;
pub mod input;
mod notices;
mod other_sessions;
mod panels;
mod parked_sessions;
mod pictures;
mod replay;
pub mod screen_reader;
mod session_view;
mod views;
mod widgets;

pub use app::App;
