//! The modules of the `zcoder-gui` binary, exposed for its tests only. This is not an API.
#![doc(hidden)]

pub mod agent;
pub mod cli;
pub mod config;
pub mod extensions;
pub mod frontends;
pub mod gpu;
pub mod model;
mod network;
pub mod picture;
pub mod protocol;
pub mod store;
pub mod terminal;
pub mod text;
pub mod tools;
pub mod ui;
pub mod util;
pub mod web;
pub mod window;
pub mod workspace;
