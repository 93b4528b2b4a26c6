//! All integration tests. Only the model is faked, at its socket.

mod agent;
mod architecture;
mod command_line;
mod commands;
mod context;
mod dialogs;
mod documents;
mod edits;
mod faults;
mod graphemes;
mod interface;
mod patches;
mod prompt;
mod reading;
mod reference;
mod renderer;
mod screens;
mod selection;
mod services;
mod sessions;
mod steering;
mod support;
mod undo;
mod window;
