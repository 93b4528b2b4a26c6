//! Pictures and attachments, from a file's bytes to the model and the screen.

mod decoding;
mod draft;
mod on_screen;
mod sending;
mod window;
