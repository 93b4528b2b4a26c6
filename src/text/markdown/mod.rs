//! Markdown as rows, laid out again only from the last line that more text cannot change.

mod blocks;
mod checkpoints;
mod code_blocks;
mod emphasis;
mod html;
mod inlines;
mod maths;
mod pictures;
mod prepare;
mod rows;
mod table;
#[cfg(test)]
mod tests;

use std::ops::Range;

use checkpoints::Checkpoint;
pub use pictures::{LinkedPicture, linked_pictures};
use pulldown_cmark::{HeadingLevel, Options as Extensions};

use super::line::Line;
use super::style::{Role, Style};

const LARGE_BLOCK_BYTES: usize = 2048;
/// Footnotes are of the older kind, whose references need no definition, since that comes later in a stream.
const EXTENSIONS: Extensions = Extensions::ENABLE_TABLES
    .union(Extensions::ENABLE_STRIKETHROUGH)
    .union(Extensions::ENABLE_TASKLISTS)
    .union(Extensions::ENABLE_OLD_FOOTNOTES)
    .union(Extensions::ENABLE_GFM)
    .union(Extensions::ENABLE_MATH);

/// The width and base style of a Markdown layout, and its syntax.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    pub cells: usize,
    pub base: Style,
    pub syntax: Syntax,
}

/// How much of Markdown a text is taken to use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Full,
    /// Line breaks, formulas and tags stay as they are, as in a model's reasoning.
    KeptLines,
    /// All but fenced code is shown as it was typed, since people paste code and logs into a request.
    OnlyFences,
}

/// The language of a fenced or indented block, and where its code is.
#[derive(Clone, Debug, PartialEq)]
pub struct CodeBlock {
    pub language: String,
    /// The bytes of the source that hold the block's code.
    pub bytes: Range<usize>,
}

/// The layout of a Markdown text that may still be growing.
#[derive(Debug)]
pub struct Markdown {
    options: Options,
    rows: Vec<Line>,
    code_blocks: Vec<CodeBlock>,
    checkpoint: Checkpoint,
    /// The length of the source at the last layout, and whether it was still growing.
    seen: Option<(usize, bool)>,
    bytes_parsed: usize,
}

impl Markdown {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            rows: Vec::new(),
            code_blocks: Vec::new(),
            checkpoint: Checkpoint::default(),
            seen: None,
            bytes_parsed: 0,
        }
    }

    /// Catches up with `source`, which must extend the last one.
    ///
    /// A source that has stopped `growing` is laid out once more from its start, which settles
    /// what reaches backwards, such as a link's definition.
    pub fn update(&mut self, source: &str, growing: bool) {
        // A huge table or paragraph has no stable line. It waits for growth in proportion to its
        // size, which keeps the cost per byte flat.
        let unstable = source.len().saturating_sub(self.checkpoint.byte);
        let step = if growing && unstable > LARGE_BLOCK_BYTES { unstable / 64 } else { 1 };
        if self.seen.is_some_and(|(length, grew)| grew == growing && source.len() < length + step) {
            return;
        }
        self.seen = Some((source.len(), growing));
        let from = if growing { self.checkpoint.clone() } else { Checkpoint::default() };
        let source = if growing { without_unfinished_fence(source, from.byte) } else { source };
        self.rows.truncate(from.rows);
        self.code_blocks.truncate(from.code_blocks);
        self.bytes_parsed += source.len() - from.byte;
        self.checkpoint = blocks::lay_out(source, &from, self.options, &mut self.rows, &mut self.code_blocks);
    }

    pub fn rows(&self) -> &[Line] {
        &self.rows
    }

    pub fn code_block(&self, start: usize) -> Option<&CodeBlock> {
        let index = self.code_blocks.binary_search_by_key(&start, |block| block.bytes.start).ok()?;
        Some(&self.code_blocks[index])
    }

    /// Returns how many bytes have been parsed so far, for tests that guard the growth of that work.
    pub fn bytes_parsed(&self) -> usize {
        self.bytes_parsed
    }
}

fn code_style(base: Style) -> Style {
    Style { fg: Role::Accent, ..base }.on(Role::Raised)
}

fn heading_style(level: HeadingLevel, base: Style) -> Style {
    let fg = if level <= HeadingLevel::H2 { Role::Accent } else { Role::Info };
    Style { fg, underline: level == HeadingLevel::H1, ..base.bold() }
}

/// Holds back a last line that may become a fence, also in a quote or a list, so that its backticks never flash up.
fn without_unfinished_fence(source: &str, from: usize) -> &str {
    let line_start = source[from..].rfind('\n').map_or(from, |newline| from + newline + 1);
    let line = source[line_start..].trim_start();
    let inside = line.trim_start_matches(|mark: char| mark.is_ascii_digit() || " \t>-+*.)".contains(mark));
    let line = if inside.is_empty() { line } else { inside };
    let is_fence = |mark: &str| mark.starts_with(line) || line.starts_with(mark);
    if is_fence("```") || is_fence("~~~") { &source[..line_start] } else { source }
}
