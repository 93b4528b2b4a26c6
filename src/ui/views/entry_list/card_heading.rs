//! A tool card's heading in plain words, such as `Read signer.py:310-335`.
//!
//! The words stand in for parts of the card's headline, which stays the source for searches, copies and masks.

use std::ops::Range;

use super::blocks::{MARGIN, fold_mark};
use crate::protocol::{ToolCard, ToolKind};
use crate::text::line::{Line, Span, source_lines};
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, hang, wrap};

/// Some bytes of the headline, and the words that are shown for them if they are not shown as they are.
struct Piece {
    bytes: Range<usize>,
    words: Option<String>,
    style: Style,
}

/// Returns a card's heading, in one row unless `whole`. A line break in the subject is shown, or two commands would
/// read as one.
pub fn heading(card: &ToolCard, open: bool, whole: bool, cells: usize) -> Vec<Line> {
    let headline = card.headline();
    let shown = if whole { &headline } else { &headline[..headline.floor_char_boundary(4 * cells)] };
    let pieces = pieces(card, headline.len());
    let mut line = Line::default();
    let mut rows = Vec::new();
    for (offset, text) in source_lines(shown) {
        match offset {
            0 => {}
            _ if whole => {
                let ended = std::mem::replace(&mut line, Line::at(offset));
                rows.extend(wrap(ended, cells.saturating_sub(MARGIN), Breaks::Anywhere));
            }
            _ => line.spans.push(Span::new(" ␤ ", Style::fg(Role::Warning), Some(offset - 1..offset))),
        }
        for piece in &pieces {
            let bytes = piece.bytes.start.max(offset)..piece.bytes.end.min(offset + text.len());
            match &piece.words {
                _ if bytes.is_empty() => {}
                Some(words) => line.spans.push(Span::new(words, piece.style, Some(bytes))),
                None => line.push(&shown[bytes.clone()], piece.style, bytes.start),
            }
        }
    }
    rows.extend(wrap(line, cells.saturating_sub(MARGIN + usize::from(!whole)), Breaks::Anywhere));
    if !whole && rows.drain(1..).count() > 0 {
        rows[0].decorate("…", Style::MUTED);
    }
    hang(&mut rows, &Line::default().with(fold_mark(open), Style::MUTED), &Line::default().with("  ", Style::MUTED));
    rows
}

/// Returns the line at which a read has started, if it names one.
pub fn first_line(card: &ToolCard) -> Option<usize> {
    card.arguments.iter().find(|(name, _)| name == "start_line")?.1.parse().ok()
}

fn pieces(card: &ToolCard, length: usize) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    let mut add = |bytes: usize, words, style| {
        let start = pieces.last().map_or(0, |last| last.bytes.end);
        pieces.push(Piece { bytes: start..length.min(start + bytes), words, style });
    };
    add(card.name.len(), verb(&card.name), Style::TEXT.bold());
    add(1 + card.subject.len(), None, Style::ACCENT);
    let label_bytes = |name: &str| " · ".len() + name.len() + 1;
    let mut arguments = &card.arguments[..];
    if card.kind() == ToolKind::Read {
        let is_line = |(name, value): &&(String, String)| {
            matches!(name.as_str(), "start_line" | "end_line") && value.parse::<usize>().is_ok()
        };
        let (lines, rest) = arguments.split_at(arguments.iter().take_while(is_line).count());
        let number = |wanted| lines.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str());
        let words = match (number("start_line").unwrap_or("1"), number("end_line")) {
            (first, Some(last)) if first == last => format!(":{first}"),
            (first, Some(last)) => format!(":{first}-{last}"),
            (first, None) => format!(" from line {first}"),
        };
        add(lines.iter().map(|(name, value)| label_bytes(name) + value.len()).sum(), Some(words), Style::ACCENT);
        arguments = rest;
    }
    for (name, value) in arguments {
        if card.kind() == ToolKind::Execute && name == "background" && value == "true" {
            add(label_bytes(name) + value.len(), Some(" in the background".to_owned()), Style::MUTED);
            continue;
        }
        let label = match (card.kind(), name.as_str()) {
            (ToolKind::Search, "path") | (ToolKind::Execute, "cwd") => Some(" in "),
            (ToolKind::Execute, "timeout_seconds") => Some(" · seconds allowed: "),
            _ => None,
        };
        add(label_bytes(name), label.map(str::to_owned), Style::MUTED);
        add(value.len(), None, Style::MUTED);
    }
    pieces
}

/// Returns what a tool's name says in words. An MCP server's tool keeps its name, which tells whose it is.
pub fn verb(name: &str) -> Option<String> {
    let verb = match name {
        "read_file" | "read_file_range" => "Read",
        "list_files" => "List",
        "run_command" => "Run",
        "write_file" => "Write",
        "replace_text" | "apply_patch" => "Edit",
        "delete_file" => "Delete",
        "web_fetch" => "Fetch",
        _ if name.contains("__") || !name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') => return None,
        _ => return Some(name.get(..1)?.to_uppercase() + &name[1..].replace('_', " ")),
    };
    Some(verb.to_owned())
}
