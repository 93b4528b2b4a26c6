//! The little HTML that Markdown is written with. Any other is shown as it is, since it may be the code under discussion.

mod grid;
mod intent;
mod open_tags;
mod pieces;
mod writer;

pub use intent::{first_line, inline_tag, is_layout};
pub use open_tags::OpenTags;
pub use pieces::{Piece, Tag, block_text, pieces};
pub use writer::HtmlWriter;
