//! All integration tests. Only the model and the desktop's bus services are faked, at their sockets.

mod acp;
mod agent;
mod architecture;
mod cli;
mod desktop;
mod fuzz;
mod gpu;
mod hooks;
mod mcp;
mod model;
mod pictures;
mod remote;
mod replay;
mod sessions;
mod store;
mod support;
mod terminal;
mod tools;
mod ui;
