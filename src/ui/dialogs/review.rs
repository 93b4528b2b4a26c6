//! Diffs or a command as highlighted rows, for an approval and for `/diff`.

use std::collections::HashMap;
use std::ops::Range;

use super::{Handled, Layer, dialog, dismiss};
use crate::protocol::{Changes, FileDiff};
use crate::text::highlight::Framing;
use crate::text::line::Line;
use crate::text::masking::{DOT, Masker, Secrets, hide};
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, hang, plain};
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::canvas::highlights::{BlockKey, Code};
use crate::ui::context::Context;
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::views::entry_list::{file_rows, file_title};
use crate::ui::widgets::pager::Pager;
use crate::util::counted;

/// What the user is asked to read: changes to files, a command or other text.
pub enum ReviewContent {
    Changes(Changes),
    Command { command: String, directory: String, rules: Vec<String>, caution: Option<String> },
    Text { text: String, is_json: bool, caution: String },
}

impl ReviewContent {
    fn source(&self, file: usize) -> &str {
        match self {
            Self::Changes(changes) => changes.files[file].hunks.as_str(),
            Self::Command { command: text, .. } | Self::Text { text, .. } => text,
        }
    }
}

/// Content under review, laid out as highlighted rows.
pub struct Review {
    content: ReviewContent,
    /// The number under which the highlighter knows the content.
    text: u64,
    /// The rows, laid out for `cells`, each with the index of its file.
    rows: Vec<(usize, Line)>,
    /// The first row of each file or warning.
    starts: Vec<usize>,
    cells: Option<usize>,
    /// Whether only the names of the files show.
    folded: bool,
    /// The secrets found in each file, or in the command.
    secrets: HashMap<usize, Secrets>,
}

impl Review {
    pub fn new(mut content: ReviewContent, context: &mut Context) -> Self {
        if let ReviewContent::Command { command: text, .. } | ReviewContent::Text { text, .. } = &mut content {
            *text = with_false_spaces_spelled(text);
        }
        Self {
            content,
            text: context.highlights.new_text(),
            rows: Vec::new(),
            starts: Vec::new(),
            cells: None,
            folded: false,
            secrets: HashMap::new(),
        }
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    pub fn files(&self) -> usize {
        if let ReviewContent::Changes(changes) = &self.content { changes.files.len() } else { 0 }
    }

    /// Returns whether the content is a command or other text of which no row may be skipped.
    pub fn is_exact_text(&self) -> bool {
        !matches!(self.content, ReviewContent::Changes(_))
    }

    pub fn is_folded(&self) -> bool {
        self.folded
    }

    /// Folds the diffs down to their file names, or unfolds them.
    pub fn toggle_fold(&mut self) {
        self.folded = !self.folded;
        self.cells = None;
    }

    pub fn lay_out(&mut self, cells: usize) {
        if self.cells.replace(cells) == Some(cells) {
            return;
        }
        let warning = |text: &String| plain(&format!("⚠ {text}"), Style::fg(Role::Warning), cells, Breaks::Words);
        let blocks: Vec<_> = match &self.content {
            ReviewContent::Changes(Changes { files, caveats }) => {
                let rows = |file| if self.folded { file_title(file, cells) } else { file_rows(file, cells) };
                caveats.iter().map(|text| (0, warning(text))).chain(files.iter().map(rows).enumerate()).collect()
            }
            ReviewContent::Text { text, is_json, caution } => {
                let rows = plain(text, Style::TEXT, cells, if *is_json { Breaks::Anywhere } else { Breaks::Words })
                    .into_iter()
                    .map(|row| Line { code: Some(0), ..row });
                vec![(0, rows.collect()), (0, warning(caution))]
            }
            ReviewContent::Command { command, directory, rules, caution } => {
                let rule_rows = |rule: &String| {
                    plain(&format!("Rule to save: {rule} …"), Style::fg(Role::Info), cells, Breaks::Anywhere)
                };
                let rows = command_rows(command, directory, cells)
                    .into_iter()
                    .chain(rules.iter().flat_map(rule_rows))
                    .collect();
                [(0, rows)].into_iter().chain(caution.iter().map(|text| (0, warning(text)))).collect()
            }
        };
        (self.rows, self.starts) = Default::default();
        for (file, rows) in blocks {
            self.rows.extend((!self.rows.is_empty() && !self.folded).then(|| (file, Line::default())));
            self.starts.push(self.rows.len());
            self.rows.extend(rows.into_iter().map(|row| (file, row)));
        }
    }

    pub fn holds_secrets(&mut self, masker: &Masker) -> bool {
        let names = match &self.content {
            ReviewContent::Changes(Changes { files, caveats }) => {
                files.iter().map(|file| &file.path).chain(caveats).collect::<Vec<_>>()
            }
            ReviewContent::Command { directory, .. } => vec![directory],
            ReviewContent::Text { .. } => Vec::new(),
        };
        names.iter().any(|name| !masker.ranges(name).is_empty())
            || (0..self.files().max(self.is_exact_text().into()))
                .any(|file| !self.secrets.entry(file).or_default().of(self.content.source(file), masker).is_empty())
    }

    pub fn paint(&mut self, frame: &mut Frame, mut area: Rect, shown: Range<usize>, context: &mut Context) {
        for (file, line) in &self.rows[shown] {
            let tokens = line
                .code
                .map_or(&[][..], |_| context.highlights.tokens(self.code(*file), line.anchor, &mut context.outbox));
            let masker = frame.masker.as_ref().filter(|_| line.code.is_some());
            let hidden = masker.map_or(&[][..], |masker| {
                self.secrets.entry(*file).or_default().of(self.content.source(*file), masker)
            });
            frame.line(area.take_top(1), &hide(line, hidden, DOT), tokens);
        }
    }

    fn code(&self, file: usize) -> Code<'_> {
        let (language, framing) = match &self.content {
            ReviewContent::Changes(Changes { files, .. }) => (files[file].path.as_str(), Framing::Diff),
            ReviewContent::Command { .. } => ("sh", Framing::Bare),
            ReviewContent::Text { is_json, .. } => (if *is_json { "json" } else { "txt" }, Framing::Bare),
        };
        let source = self.content.source(file);
        Code { key: BlockKey { text: self.text, start: file }, language, framing, source, bytes: 0..source.len() }
    }

    pub fn file_starts(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.starts.iter().copied()
    }
}

/// Spells out characters that only look like spaces. The shell takes them for letters, so a `#` after one starts no
/// comment.
fn with_false_spaces_spelled(command: &str) -> String {
    let is_false = |character: char| {
        (character.is_whitespace() && !character.is_ascii())
            || "\u{115f}\u{1160}\u{2800}\u{3164}\u{ffa0}".contains(character)
    };
    command
        .chars()
        .map(
            |character| {
                if is_false(character) { format!("<U+{:04X}>", u32::from(character)) } else { character.into() }
            },
        )
        .collect()
}

fn command_rows(command: &str, directory: &str, cells: usize) -> Vec<Line> {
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
    let place = if directory.is_empty() {
        "in the workspace".to_owned()
    } else {
        format!("in {}/", directory.trim_end_matches('/'))
    };
    rows.extend(plain(&place, Style::MUTED, cells, Breaks::Anywhere));
    rows
}

/// The dialog of `/diff`, which shows all that the session has changed.
pub struct DiffDialog {
    title: String,
    unified: String,
    review: Review,
    pager: Pager,
}

impl DiffDialog {
    pub fn new(changes: Changes, context: &mut Context) -> Self {
        let (added, removed) = FileDiff::totals(&changes.files);
        Self {
            title: format!("Changed by this session: {}, +{added} -{removed}", counted(changes.files.len(), "file")),
            unified: changes.files.iter().map(FileDiff::unified).collect(),
            review: Review::new(ReviewContent::Changes(changes), context),
            pager: Pager::default(),
        }
    }
}

impl Layer for DiffDialog {
    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        match bindings::action(input, &[Scope::Sheet, Scope::Anywhere]) {
            Some(Action::Escape) => return Handled::Closed,
            Some(Action::Copy) => context.copy(self.unified.clone(), "the diff"),
            Some(step @ (Action::Next | Action::Previous)) => {
                self.pager.step(self.review.file_starts(), step == Action::Next)
            }
            _ if self.pager.input(input) => {}
            _ => return dismiss(input, context),
        }
        Handled::Taken
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        self.review.lay_out(context.panels.overlay(usize::MAX, usize::MAX).inset(2, 1).width);
        let area = context.panels.overlay(usize::MAX, self.review.height() + 2);
        dialog(frame, area, &self.title, Role::Accent, |frame, body| {
            let shown = self.pager.rows(frame, area, body.height, self.review.height());
            self.review.paint(frame, body, shown, context);
            frame.hints(area, &[("Esc", "close"), ("↑↓", "scroll"), ("[ ]", "file"), ("Ctrl+Y", "copy")]);
        });
    }
}
