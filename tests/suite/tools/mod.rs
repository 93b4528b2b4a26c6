//! The tools, and the guards around files and commands.

mod commands;
mod edits;
mod partial_edits;
mod patches;
mod reading;
mod rules;
mod safe_defaults;
mod sandbox;
mod secrets;
mod web;
