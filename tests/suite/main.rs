//! All integration tests. Only the model is faked, at its socket.

mod agent;
mod architecture;
mod command_line;
mod commands;
mod edits;
mod interface;
mod patches;
mod reading;
mod reference;
mod renderer;
mod support;
mod window;
