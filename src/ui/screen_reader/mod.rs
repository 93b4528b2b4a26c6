//! What is said to a screen reader: the words for entries and diffs, and when they are announced.

mod announcer;
mod at_focus;
mod echo;
pub mod speech;

pub use announcer::Announcer;
pub use at_focus::AtFocus;
