//! Saved sessions, also after crashes and from earlier releases.

mod crashes;
mod released_formats;
mod released_home;
mod sessions;
