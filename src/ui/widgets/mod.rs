//! Small parts that several dialogs share.

pub(super) mod buttons;
pub(super) mod field;
pub(super) mod menu;
pub(super) mod pager;
