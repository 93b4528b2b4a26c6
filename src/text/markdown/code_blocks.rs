//! Lays out a fenced or indented block of code.

use std::ops::Range;

use pulldown_cmark::CodeBlockKind;

use super::CodeBlock;
use super::checkpoints::{Checkpoint, CheckpointTracker, Inside};
use super::inlines::push_with_source;
use super::prepare::holds_fences;
use super::rows::RowWriter;
use crate::text::line::{Line, source_lines};
use crate::text::style::{Role, Style};
use crate::text::width::clip;

/// Appends code blocks to a layout's list of them, and makes the rows of the one that is open.
pub struct CodeWriter<'a> {
    blocks: &'a mut Vec<CodeBlock>,
    is_open: bool,
    /// The opening line of the open block, if that is a top-level fence.
    fence: Option<String>,
    line: Option<Line>,
}

impl<'a> CodeWriter<'a> {
    pub fn new(blocks: &'a mut Vec<CodeBlock>) -> Self {
        Self { blocks, is_open: false, fence: None, line: None }
    }

    pub fn count(&self) -> usize {
        self.blocks.len()
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Opens the block at some bytes of the source, and adds the row that names its language.
    pub fn begin(&mut self, kind: &CodeBlockKind, source: &str, bytes: Range<usize>, rows: &mut RowWriter) {
        self.is_open = true;
        let (language, start) = match kind {
            CodeBlockKind::Indented => ("", bytes.start),
            CodeBlockKind::Fenced(info) => {
                let content = source[bytes.clone()].find('\n').map_or(bytes.end, |newline| bytes.start + newline + 1);
                // Laying out from a line inside would not know of the inner fences before it.
                if rows.is_top_level() && !holds_fences(info) {
                    let line_start = source[..bytes.start].trim_end_matches(' ').len();
                    self.fence = Some(source[line_start..content].to_owned());
                }
                (info.split([' ', ',', '{']).next().unwrap_or_default(), content)
            }
        };
        self.blocks.push(CodeBlock { language: language.to_owned(), bytes: start..start });
        let heading =
            Line { bg: Some((0, Role::Raised)), code: Some(start), heads_code: true, ..Line::at(bytes.start) };
        let name = clip(if language.is_empty() { "text" } else { language }, rows.room().saturating_sub(1));
        rows.add(vec![heading.with(format!(" {name}"), Style::MUTED.italic())]);
    }

    /// Opens the last block again, to go on at `byte`.
    pub fn resume(&mut self, opening: String, byte: usize) {
        self.is_open = true;
        self.fence = Some(opening);
        if let Some(block) = self.blocks.last_mut() {
            block.bytes.end = byte;
        }
    }

    /// Adds text to the open block. The parser hands it over in pieces that need not be whole lines.
    pub fn add(&mut self, text: &str, bytes: Range<usize>, rows: &mut RowWriter, checkpoints: &mut CheckpointTracker) {
        let Some(block) = self.blocks.last_mut() else { return };
        block.bytes.end = block.bytes.end.max(bytes.end);
        let code = Some(block.bytes.start);
        for (offset, piece) in source_lines(text) {
            let start = bytes.end.min(bytes.start + offset);
            if self.line.is_none()
                && let Some(opening) = &self.fence
            {
                let inside = Inside::Fence(opening.clone());
                checkpoints.pass(Checkpoint { byte: start, rows: rows.count(), code_blocks: self.count(), inside });
            }
            let line = self.line.get_or_insert_with(|| Line { code, ..Line::at(start) });
            push_with_source(line, piece, Style::TEXT, start..bytes.end.min(start + piece.len()));
            if offset + piece.len() < text.len() {
                self.end_line(rows);
            }
        }
    }

    pub fn end(&mut self, rows: &mut RowWriter) {
        self.end_line(rows);
        self.is_open = false;
        self.fence = None;
    }

    fn end_line(&mut self, rows: &mut RowWriter) {
        if let Some(line) = self.line.take() {
            rows.add_code(line);
        }
    }
}
