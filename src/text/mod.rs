//! Pure text work: widths, wrapping, editing, Markdown, highlighting and diff layout.

pub mod bidi;
pub mod copy;
pub mod diff;
pub mod editor;
pub mod highlight;
pub mod letters;
pub mod line;
pub mod links;
pub mod markdown;
pub mod masking;
pub mod places;
pub mod style;
pub mod units;
pub mod visual;
pub mod width;
mod word_diff;
pub mod words;
pub mod wrap;
