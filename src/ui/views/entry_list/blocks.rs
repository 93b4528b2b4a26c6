//! How each kind of entry looks: its parts, as rows.

use super::card_heading::heading;
use super::layout::{Block, Flow};
use super::runs::RunHeading;
use crate::protocol::*;
use crate::text::diff::{DiffLayout, DiffOptions, Listing};
use crate::text::highlight::Framing;
use crate::text::line::{Line, escape_controls};
use crate::text::markdown::{Options, Syntax};
use crate::text::style::{Role, Style};
use crate::text::units::duration;
use crate::text::width::{clip, width};
use crate::text::wrap::{Breaks, hang, plain, wrap};
use crate::ui::panels::header::level_mark;
use crate::ui::panels::progress::wanted_input_text;
use crate::util::counted;

/// The indent of everything, in cells, but for the marks that start a request or a card.
pub const MARGIN: usize = 2;
pub const DETAIL_MARGIN: usize = 4;
const OUTPUT_PREVIEW_ROWS: usize = 8;
const DIFF_PREVIEW_ROWS: usize = 40;

pub fn blocks(body: &Body, folds: Folds, cells: usize) -> Vec<Block> {
    let open = folds.shows_body(body);
    let markdown = |part, base, syntax| {
        Block::markdown(part, MARGIN, Options { cells: cells.saturating_sub(MARGIN), base, syntax })
    };
    let mut blocks = match body {
        Body::Request(text) if open => {
            vec![Block {
                mark: "›", band: Some(Role::Raised), ..markdown(Part::Text, Style::TEXT, Syntax::OnlyFences)
            }]
        }
        Body::Request(text) => vec![folded(text, cells)],
        Body::Reply(reply) => {
            let mut blocks = Vec::new();
            if !reply.reasoning.is_empty() {
                let title =
                    reply.thought_for.map_or("Thinking".to_owned(), |time| format!("Thought for {}", duration(time)));
                let heading = Line::default()
                    .with(fold_mark(folds.reasoning_open), Style::MUTED)
                    .with(title, Style::MUTED.italic());
                blocks.push(Block::rows(Part::ReasoningHeading, 0, vec![heading]));
                blocks.extend(folds.reasoning_open.then(|| markdown(Part::Reasoning, Style::MUTED, Syntax::KeptLines)));
                blocks.extend(
                    (!reply.text.is_empty()).then(|| Block::rows(Part::ReasoningEnd, 0, vec![Line::default()])),
                );
            }
            blocks.push(if open {
                markdown(Part::Text, Style::TEXT, Syntax::Full)
            } else {
                folded(&reply.text, cells)
            });
            blocks.extend(
                reply.state.label().map(|label| marked(Part::Label, level_mark(Level::Warning), label, 0, cells)),
            );
            blocks
        }
        Body::Quote(quote) => {
            let role = if quote.role == QuoteRole::Relay { Role::Syntax } else { Role::Info };
            let heading = marked(Part::Heading, (fold_mark(open).trim_end(), role), &quote.heading, 0, cells);
            let band = (quote.role == QuoteRole::Relay).then_some(Role::Raised);
            let syntax = if band.is_some() { Syntax::OnlyFences } else { Syntax::Full };
            let text = Block { mark: "»", band, ..markdown(Part::Text, Style::TEXT, syntax) };
            [heading].into_iter().chain(open.then_some(text)).collect()
        }
        Body::Tool(card) => tool(card, open, folds.body_open.is_none(), cells),
        Body::Notice(notice) => vec![marked(Part::Text, level_mark(notice.level), &notice.text, 0, cells)],
        Body::Summary(summary) => vec![Block::rows(Part::Label, MARGIN, summary_rows(summary, cells))],
    };
    blocks.push(Block::rows(Part::End, 0, vec![Line::default()]));
    blocks
}

/// Returns the blocks of the entry that starts a run. Its `own` blocks show only while the run is open.
pub fn run_blocks(run: &RunHeading, cells: usize, own: impl FnOnce() -> Vec<Block>) -> Vec<Block> {
    let line = run.line(Line::default().with(fold_mark(run.is_open), Style::MUTED), cells);
    // A card has no reasoning, so that part is free for the heading, and comes before all the card's own.
    let heading = Block::rows(Part::ReasoningHeading, 0, vec![line]);
    let rest = if run.is_open { own() } else { vec![Block::rows(Part::End, 0, vec![Line::default()])] };
    [heading].into_iter().chain(rest).collect()
}

pub fn fold_mark(open: bool) -> &'static str {
    if open { "▾ " } else { "▸ " }
}

fn folded(text: &str, cells: usize) -> Block {
    let size = format!(" · {}", counted(text.lines().count(), "line"));
    let first = clip(text.trim().lines().next().unwrap_or_default(), cells.saturating_sub(MARGIN + width(&size)));
    Block::rows(
        Part::Heading,
        0,
        vec![Line::default().with(fold_mark(false), Style::MUTED).with(first, Style::TEXT).with(size, Style::MUTED)],
    )
}

/// Returns a block of wrapped text that hangs from a mark.
fn marked(part: Part, (mark, role): (&str, Role), text: &str, indent: usize, cells: usize) -> Block {
    let style = Style::fg(role);
    let mut rows = plain(text, style, cells.saturating_sub(indent + MARGIN), Breaks::Words);
    hang(&mut rows, &Line::default().with(format!("{mark} "), style), &Line::default().with("  ", style));
    Block::rows(part, indent, rows)
}

/// Returns the rows of a turn's summary. The record has a row of its own if it does not fit beside the cost.
fn summary_rows(summary: &TurnSummary, cells: usize) -> Vec<Line> {
    let cells = cells.saturating_sub(MARGIN);
    let is_alarming = summary.record.as_ref().is_some_and(TurnRecord::is_alarming);
    let text = match &summary.record {
        Some(record) if has_no_cost(summary) => {
            if record.file_count == 0 && !record.is_incomplete && !is_alarming {
                return Vec::new();
            }
            record.line()
        }
        Some(record) => {
            let cost = cost_text(summary);
            let line = record.line();
            let separator = if width(&cost) + width(&line) + 3 <= cells { " · " } else { "\n" };
            format!("{cost}{separator}{line}")
        }
        None => cost_text(summary),
    };
    plain(&text, if is_alarming { Style::fg(Role::Warning) } else { Style::MUTED }, cells, Breaks::Words)
}

/// Returns whether a turn has ended by itself at once and without a model, as a revert or a commit does.
fn has_no_cost(summary: &TurnSummary) -> bool {
    matches!(summary.outcome, Outcome::Complete | Outcome::Failed)
        && summary.usage == Usage::default()
        && summary.elapsed.as_secs() == 0
}

/// Returns how a turn has ended, and what it took.
pub fn cost_text(TurnSummary { outcome, elapsed, usage, .. }: &TurnSummary) -> String {
    let ending = match outcome {
        Outcome::Complete => "Worked for",
        Outcome::Blocked => "Blocked after",
        Outcome::Stopped => "Stopped after",
        Outcome::Failed => "Failed after",
        Outcome::Interrupted => return "Interrupted: the program ended during this turn".to_owned(),
    };
    let tokens = (*usage != Usage::default()).then(|| format!(" · {usage}"));
    format!("{ending} {}{}", duration(*elapsed), tokens.unwrap_or_default())
}

/// Returns a tool card's blocks. One that opened by itself shows a `preview`: its output's end and each diff's start.
fn tool(card: &ToolCard, open: bool, preview: bool, cells: usize) -> Vec<Block> {
    let wanted = card.wanted.map(wanted_input_text);
    let (mark, outcome) = match card.state {
        ToolState::Running if let Some(wanted) = &wanted => (("●", Role::Warning), wanted.as_str()),
        ToolState::Pending => (("◌", Role::Muted), "pending"),
        ToolState::Running => (("●", Role::Accent), "running"),
        ToolState::Done => (level_mark(Level::Info), card.outcome.as_str()),
        ToolState::Interrupted => (level_mark(Level::Warning), card.outcome.as_str()),
        ToolState::Failed if card.is_model_mistake => (("↻", Role::Muted), card.outcome.as_str()),
        ToolState::Failed => (level_mark(Level::Error), card.outcome.as_str()),
    };
    let mut status = marked(Part::Outcome, mark, &clip(outcome, 300), MARGIN, cells);
    if let (Flow::Rows(rows), Some(elapsed)) = (&mut status.flow, card.elapsed.filter(|time| time.as_secs() > 0)) {
        let time =
            if card.state == ToolState::Running { duration(elapsed).replace(".0s", "s") } else { duration(elapsed) };
        if let Some(row) = rows.last_mut() {
            row.decorate(format!(" · {time}"), Style::MUTED);
        }
    }
    let mut blocks = vec![Block::rows(Part::Heading, 0, heading(card, open, open && !preview, cells)), status];
    if !open {
        return blocks;
    }

    let room = cells.saturating_sub(DETAIL_MARGIN);
    let more = |anchor, hidden: usize| {
        Line::at(anchor).with(format!("… {}", counted(hidden, "more row")), Style::MUTED.italic())
    };
    let Some(detail) = &card.detail else { return blocks };
    // What comes from no file or program, such as the answers to a question, is prose.
    let is_prose = card.kind() == ToolKind::Other && detail.excerpt.is_none();
    let breaks = if is_prose { Breaks::Words } else { Breaks::Anywhere };
    let style = if detail.excerpt.is_some() { Style::TEXT } else { Style::MUTED };
    let mut output = plain(&detail.output, style, room, breaks);
    if let Some(excerpt) = &detail.excerpt {
        for row in &mut output {
            mark_as_code(row, excerpt.numbered);
        }
    }
    let clipped = preview && output.len() > OUTPUT_PREVIEW_ROWS + 1;
    if clipped {
        let hidden = output.len() - OUTPUT_PREVIEW_ROWS;
        output.splice(..hidden, [more(0, hidden)]);
    }
    blocks.push(Block { clipped, ..Block::rows(Part::Output, DETAIL_MARGIN, output) });
    for (index, file) in detail.diffs.iter().enumerate() {
        let mut rows = file_title(file, room);
        let listing = Listing::of_hunks(&file.hunks);
        let layout = DiffLayout::new(&listing, &DiffOptions { cells: room, ..DiffOptions::default() });
        let height = rows.len() + layout.height();
        let clipped = preview && height > DIFF_PREVIEW_ROWS + 1;
        rows.extend(layout.into_lines(&listing, if clipped { DIFF_PREVIEW_ROWS + 1 } else { height }));
        if clipped {
            let last = more(rows[DIFF_PREVIEW_ROWS].anchor, height - DIFF_PREVIEW_ROWS);
            rows.splice(DIFF_PREVIEW_ROWS.., [last]);
        }
        blocks.push(Block { clipped, ..Block::rows(Part::Diff(index), DETAIL_MARGIN, rows) });
    }
    blocks
}

/// Marks a row of output as code. Line numbers become a gutter, which is neither highlighted nor copied.
fn mark_as_code(row: &mut Line, numbered: bool) {
    row.code = Some(0);
    row.bg = Some((0, Role::Raised));
    let text = row.text();
    if let Some(code) = Framing::Numbered.code(&text).filter(|_| numbered && row.continues.is_none()) {
        row.restyle(std::slice::from_ref(&(0..text.len() - code.len())), |span, _| {
            span.style = Style::MUTED;
            span.source = None;
        });
    }
}

/// Returns the rows with a file's name and its counts of added and removed lines.
pub fn file_title(file: &FileDiff, cells: usize) -> Vec<Line> {
    let mut title = Line::default();
    title.push(&file.path, Style::TEXT.bold(), 0);
    for span in &mut title.spans {
        span.source = None;
    }
    let kind = match file.kind {
        ChangeKind::Create => Some("new file"),
        ChangeKind::Delete => Some("deleted"),
        ChangeKind::Modify => None,
    };
    for remark in kind.into_iter().chain(file.remark.as_deref()) {
        title.decorate(format!(" · {}", escape_controls(remark)), Style::fg(Role::Warning));
    }
    if file.added + file.removed > 0 {
        title.decorate(format!("  +{}", file.added), Style::fg(Role::Success));
        title.decorate(format!(" -{}", file.removed), Style::fg(Role::Error));
    }
    wrap(title, cells, Breaks::Anywhere)
}
