//! The real binary in a real window, and the desktop's services.

mod clipboard;
mod integration;
mod lost_resources;
mod screen_reader;
mod services;
mod toggle;
mod wayland;
mod x11;
