//! The interface, driven by keys and compared as text.

mod answers;
mod cards;
mod dialogs;
mod documents;
mod graphemes;
mod interface;
mod joining;
mod mac_keys;
mod modes;
mod presenting;
mod prompt;
mod rebinding;
mod review;
mod review_tab;
mod screen_reader;
mod screens;
mod selection;
mod source;
mod tabs;
pub mod themes;
mod walks;
