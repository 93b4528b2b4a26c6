//! What is said to a screen reader: the words for entries and diffs, and when they are announced.

mod announcer;
pub mod speech;

pub use announcer::Announcer;
