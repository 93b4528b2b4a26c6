//! The fixed parts of the window, around the transcript.

pub(super) mod draft_pictures;
pub(super) mod header;
pub(super) mod mode;
pub(super) mod notices;
pub(super) mod plan;
pub(super) mod pressed_keys;
pub(super) mod progress;
pub(super) mod prompt;
pub(super) mod queue;
pub(super) mod sidebar;
pub(super) mod welcome;
