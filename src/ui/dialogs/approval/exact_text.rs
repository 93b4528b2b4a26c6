//! A command or other text that is shown exactly, to be allowed or refused.

use std::ops::Range;

use crate::text::highlight::Framing;
use crate::text::line::Line;
use crate::text::masking::{DOT, Masker, Secrets, hide};
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, hang, plain};
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::canvas::highlights::{BlockKey, Code};
use crate::ui::changes::warning_rows;
use crate::ui::context::Context;
use crate::ui::screen_reader::speech::Speech;

/// A text under review, laid out as highlighted rows.
pub struct ExactText {
    text: String,
    kind: Kind,
    caution: Option<String>,
    /// The number under which the highlighter knows the text.
    text_id: u64,
    /// The rows, laid out for `cells`.
    rows: Vec<Line>,
    cells: Option<usize>,
    secrets: Secrets,
}

enum Kind {
    /// `place` says in words where the command runs.
    Command {
        place: String,
        rules: Vec<String>,
    },
    Json,
    Prose,
}

impl ExactText {
    pub fn command(
        command: &str,
        place: String,
        rules: Vec<String>,
        caution: Option<String>,
        context: &mut Context,
    ) -> Self {
        Self::new(command, Kind::Command { place, rules }, caution, context)
    }

    pub fn other(text: &str, is_json: bool, caution: String, context: &mut Context) -> Self {
        Self::new(text, if is_json { Kind::Json } else { Kind::Prose }, Some(caution), context)
    }

    fn new(text: &str, kind: Kind, caution: Option<String>, context: &mut Context) -> Self {
        Self {
            text: with_lookalike_spaces_spelled(text),
            kind,
            caution,
            text_id: context.highlights.new_text(),
            rows: Vec::new(),
            cells: None,
            secrets: Secrets::default(),
        }
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    pub fn lay_out(&mut self, cells: usize) {
        if self.cells.replace(cells) == Some(cells) {
            return;
        }
        let as_code = |breaks| {
            let rows = plain(&self.text, Style::TEXT, cells, breaks);
            rows.into_iter().map(|row| Line { code: Some(0), ..row }).collect()
        };
        self.rows = match &self.kind {
            Kind::Json => as_code(Breaks::Anywhere),
            Kind::Prose => as_code(Breaks::Words),
            Kind::Command { place, rules } => {
                let rule_rows = |rule: &String| {
                    plain(&format!("Rule to save: {rule} …"), Style::fg(Role::Info), cells, Breaks::Anywhere)
                };
                command_rows(&self.text, place, cells).into_iter().chain(rules.iter().flat_map(rule_rows)).collect()
            }
        };
        if let Some(caution) = &self.caution {
            self.rows.extend((!self.rows.is_empty()).then(Line::default));
            self.rows.extend(warning_rows(caution, cells));
        }
    }

    pub fn in_words(&self, speech: Speech) -> String {
        // A line break is only a pause to the ear, and two commands would pass for one.
        let mark = if matches!(self.kind, Kind::Command { .. }) { "\nNext line: " } else { "\n" };
        let mut lines = vec![speech.exact(&self.text).replace('\n', mark)];
        if let Kind::Command { place, rules } = &self.kind {
            lines.push(speech.exact(&format!("Runs {place}.")));
            lines.extend(rules.iter().map(|rule| speech.exact(&format!("Rule to save: {rule} …"))));
        }
        lines.extend(self.caution.iter().map(|caution| format!("Warning: {}", speech.exact(caution))));
        lines.join("\n")
    }

    pub fn holds_secrets(&mut self, masker: &Masker) -> bool {
        matches!(&self.kind, Kind::Command { place, .. } if !masker.ranges(place).is_empty())
            || !self.secrets.of(&self.text, masker).is_empty()
    }

    pub fn paint(&mut self, frame: &mut Frame, mut area: Rect, shown: Range<usize>, context: &mut Context) {
        let language = match self.kind {
            Kind::Command { .. } => "sh",
            Kind::Json => "json",
            Kind::Prose => "txt",
        };
        for line in &self.rows[shown] {
            if line.code.is_none() {
                frame.line(area.take_top(1), line, &[]);
                continue;
            }
            let key = BlockKey { text: self.text_id, start: 0 };
            let code = Code { key, language, framing: Framing::Bare, source: &self.text, bytes: 0..self.text.len() };
            let tokens = context.highlights.tokens(code, line, &mut context.outbox);
            let hidden = frame.masker.as_ref().map_or(&[][..], |masker| self.secrets.of(&self.text, masker));
            frame.line(area.take_top(1), &hide(line, hidden, DOT), tokens);
        }
    }
}

/// Spells out characters that only look like spaces. The shell takes them for letters, so a `#` after one starts no
/// comment.
fn with_lookalike_spaces_spelled(command: &str) -> String {
    let looks_like_space = |character: char| {
        (character.is_whitespace() && !character.is_ascii())
            || "\u{115f}\u{1160}\u{2800}\u{3164}\u{ffa0}".contains(character)
    };
    command
        .chars()
        .map(
            |character| {
                if looks_like_space(character) { format!("<U+{:04X}>", u32::from(character)) } else { character.into() }
            },
        )
        .collect()
}

fn command_rows(command: &str, place: &str, cells: usize) -> Vec<Line> {
    let mut rows = plain(command, Style::TEXT, cells.saturating_sub(2), Breaks::Anywhere);
    // A wrapped row must not pass for a new line of the script, nor the other way round.
    for row in &mut rows {
        let mark = match command.as_bytes().get(row.anchor.wrapping_sub(1)) {
            None => "$ ",
            Some(b'\n') => "> ",
            Some(_) => "  ",
        };
        row.code = Some(0);
        hang(std::slice::from_mut(row), &Line::default().with(mark, Style::MUTED), &Line::default());
    }
    rows.extend(plain(place, Style::MUTED, cells, Breaks::Anywhere));
    rows
}

/// Returns where a command runs, in words. `directory` is relative to the session's worktree, if it has one.
pub fn place_of(directory: &str, worktree: Option<&str>) -> String {
    match (directory.trim_end_matches('/'), worktree) {
        (_, None) if directory.is_empty() => "in the workspace".to_owned(),
        (_, Some(name)) if directory.is_empty() => format!("in the worktree {name}"),
        (folder, None) => format!("in {folder}/"),
        (folder, Some(name)) => format!("in {folder}/ of the worktree {name}"),
    }
}
