//! The interface, driven by keys and compared as text.

mod answers;
mod dialogs;
mod documents;
mod graphemes;
mod interface;
mod presenting;
mod prompt;
mod rebinding;
mod review;
mod screens;
mod selection;
mod source;
pub mod themes;
mod walks;
