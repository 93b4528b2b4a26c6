//! Turns the text of cells into glyphs: fonts, shaping, and the characters that we draw ourselves.

pub(super) mod caption;
pub(super) mod fonts;
pub(super) mod glyphs;
mod narrowed_word;
pub(super) mod shaper;
mod sprites;
pub(super) mod typeface;
