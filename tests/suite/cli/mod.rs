//! The binary without a display.

mod command_line;
mod installing;
mod limits;
mod logging;
mod reference;
mod repl;
