//! Small parts that dialogs and views share.

pub(super) mod buttons;
pub(super) mod field;
pub(super) mod menu;
pub(super) mod navigation;
pub(super) mod pager;
pub(super) mod text_area;
pub(super) mod toolbar;
