//! The changes at an approval, with a cursor and a box to tick for each part that can be left out.

use std::ops::Range;

use super::choice::{Choice, Taken};
use crate::protocol::{Changes, EditPart, FileDiff};
use crate::text::line::escape_controls;
use crate::text::style::{Role, Style};
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::changes::{ChangeRows, ChangeTarget, PaintOptions};
use crate::ui::context::Context;
use crate::ui::input::bindings::Action;
use crate::ui::screen_reader::speech::part_name;
use crate::ui::widgets::navigation::neighbour;

/// A click on a part is the choice of this number plus the part's index. Lower numbers are the dialog's buttons.
pub const FIRST_PART: usize = 100;
/// The cells of the cursor and the box before a file's name.
const BOX_CELLS: usize = "> [x] ".len();

/// Changes that wait for approval.
pub struct ChangeList {
    pub rows: ChangeRows,
    choice: Choice,
    /// The part that the keys act on, by its index. Painting keeps it in view.
    cursor: usize,
    /// The first row that was last painted.
    top: usize,
    /// The user has moved the cursor or toggled a box.
    has_used_boxes: bool,
}

impl ChangeList {
    pub fn new(changes: Changes, context: &mut Context) -> Self {
        let choice = Choice::new(&changes.files);
        let margin = if choice.is_offered() { BOX_CELLS } else { 0 };
        Self { rows: ChangeRows::new(changes, [margin, 0], context), choice, cursor: 0, top: 0, has_used_boxes: false }
    }

    pub fn files(&self) -> &[FileDiff] {
        self.rows.files()
    }

    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    /// Returns the cursor's place among several files, such as "3 of 8".
    pub fn position(&self) -> Option<String> {
        (self.files().len() > 1).then(|| format!("{} of {}", self.part().file + 1, self.files().len()))
    }

    /// Returns the name of the part at the cursor, if the row with its file's name has been scrolled away.
    pub fn hidden_cursor(&self) -> Option<String> {
        let part = self.part();
        let diff =
            self.files().get(part.file).filter(|_| self.rows.rows_of(EditPart::whole(part.file)).start < self.top)?;
        let tick =
            if self.choice.is_offered() { format!("› {} ", tick(self.choice.taken(part))) } else { String::new() };
        let hunks = self.choice.hunks_of(part.file).len();
        let hunk = part.hunk.map(|hunk| format!("hunk {} of {hunks} in ", hunk + 1)).unwrap_or_default();
        Some(format!("{tick}{hunk}{}", escape_controls(&diff.path)))
    }

    /// Carries out an action that changes how the diffs are shown, or goes to another file. Returns the row to scroll to.
    pub fn act(&mut self, action: Action) -> Option<usize> {
        let part = self.part();
        let count = self.files().len();
        match action {
            Action::NextFile | Action::PreviousFile if count > 1 => {
                Some(self.go_to_file(neighbour(part.file, count, action == Action::NextFile)))
            }
            Action::MoreContext if !self.files().is_empty() => Some(self.rearrange(|rows| rows.reveal_around(part))),
            Action::FoldDiff => {
                self.rearrange(|rows| _ = rows.present(action));
                Some(self.go_to_file(part.file))
            }
            Action::ToggleSplit => Some(self.rearrange(|rows| _ = rows.present(action))),
            _ => None,
        }
    }

    /// Follows a click, and returns the row to scroll to.
    pub fn click(&mut self, target: ChangeTarget) -> usize {
        match target {
            ChangeTarget::File(file) => self.go_to_file(file),
            ChangeTarget::Gap { file, gap } => self.rearrange(|rows| rows.reveal(file, gap..gap + 1)),
        }
    }

    /// Moves the cursor to the next or the previous file or hunk. Returns the rows that its box stands for.
    pub fn step_part(&mut self, forwards: bool) -> Range<usize> {
        let is_shown = |index: &usize| !self.rows.is_folded() || self.choice.parts()[*index].hunk.is_none();
        let next = if forwards {
            (self.cursor + 1..self.choice.parts().len()).find(is_shown)
        } else {
            (0..self.cursor).rfind(is_shown)
        };
        self.cursor = next.unwrap_or(self.cursor);
        self.has_used_boxes = true;
        self.rows.rows_of(self.part())
    }

    /// Takes or leaves the part with this index, or else the one at the cursor.
    pub fn toggle(&mut self, index: Option<usize>) {
        let index = index.unwrap_or(self.cursor);
        if let Some(part) = self.choice.parts().get(index).copied() {
            self.cursor = index;
            self.choice.toggle(part);
            self.has_used_boxes = true;
        }
    }

    fn part(&self) -> EditPart {
        self.choice.parts().get(self.cursor).copied().unwrap_or(EditPart::whole(0))
    }

    fn go_to_file(&mut self, file: usize) -> usize {
        self.cursor = self.choice.index_of(EditPart::whole(file)).unwrap_or(0);
        // The caveats above the first file come into view with it.
        if file == 0 { 0 } else { self.rows.rows_of(self.part()).start }
    }

    /// Returns the rows of the part with this index. Those of a file end where its first hunk with a box begins.
    fn own_rows(&self, index: usize) -> Range<usize> {
        let rows = self.rows.rows_of(self.choice.parts()[index]);
        let next = self.choice.parts().get(index + 1).map_or(rows.end, |next| self.rows.rows_of(*next).start);
        rows.start..next.min(rows.end)
    }

    /// Changes the layout, and returns the row that now shows what was at the top.
    fn rearrange(&mut self, change: impl FnOnce(&mut ChangeRows)) -> usize {
        let top = self.rows.anchor_at(self.top);
        change(&mut self.rows);
        self.rows.lay_out(self.rows.cells());
        self.top = self.rows.row_of(top.as_ref());
        self.top
    }

    /// Lays the rows out for a width. If that moves them, returns the row to scroll to.
    pub fn lay_out(&mut self, cells: usize) -> Option<usize> {
        if cells == self.rows.cells() {
            return None;
        }
        let top = self.rows.anchor_at(self.top).filter(|_| self.top > 0);
        self.rows.lay_out(cells);
        top.map(|top| self.rows.row_of(Some(&top)))
    }

    /// Returns the indices of the parts that have rows among the `shown`, with those rows.
    fn parts_in(&self, shown: &Range<usize>) -> Vec<(usize, Range<usize>)> {
        let first = self.choice.index_of(EditPart::whole(self.rows.file_at(shown.start))).unwrap_or(0);
        let parts = (first..self.choice.parts().len()).map(|index| (index, self.own_rows(index)));
        let reached = parts.take_while(|(_, rows)| rows.start < shown.end || rows.is_empty());
        reached.filter(|(_, rows)| !rows.is_empty() && shown.start < rows.end).collect()
    }

    pub fn paint(&mut self, frame: &mut Frame, area: Rect, shown: Range<usize>, context: &mut Context) {
        self.top = shown.start;
        let in_view = self.parts_in(&shown);
        // A cursor that has been scrolled away goes to the nearest box in view, or else to the part that fills the view.
        let nearest =
            in_view.iter().min_by_key(|(index, rows)| (rows.start < shown.start, index.abs_diff(self.cursor)));
        self.cursor = nearest.map_or(self.cursor, |(index, _)| *index);
        let mark = |file| match self.choice.taken(EditPart::whole(file)) {
            _ if !self.choice.is_offered() => "",
            Taken::All => "✓",
            Taken::Some => "-",
            Taken::None => " ",
        };
        let area = self.rows.paint_list(frame, area, self.part().file, mark);
        for (index, rows) in in_view.iter().filter(|(_, rows)| self.choice.is_offered() && shown.contains(&rows.start))
        {
            self.paint_box(frame, area.row(rows.start - shown.start), *index);
        }
        let is_left_out = |part| self.choice.taken(part) == Taken::None;
        self.rows.paint(frame, area, shown, &PaintOptions { is_left_out: &is_left_out, pattern: None }, context);
    }

    /// Paints the cursor and the box of a part, and lets a click on its row toggle it.
    fn paint_box(&self, frame: &mut Frame, row: Rect, index: usize) {
        let part = self.choice.parts()[index];
        let taken = self.choice.taken(part);
        frame.control(row, Target::Choice(FIRST_PART + index), || {
            let name = part_name(part, self.files());
            let node = Node::new(NodeKind::CheckBox, &name, row).with_state(taken != Taken::None);
            let state = match taken {
                Taken::All => "taken",
                Taken::Some => "partly taken",
                Taken::None => "left out",
            };
            // The focus stays on the dialog, so the cursor is told of once the user has turned to the boxes.
            let is_in_use = self.has_used_boxes;
            if index == self.cursor && is_in_use {
                node.with_value(format!("{name}, {state}")).announced()
            } else {
                node
            }
        });
        let role = if taken == Taken::All { Role::Success } else { Role::Warning };
        let is_at_cursor = index == self.cursor;
        let rest = frame.write(row, if is_at_cursor { "› " } else { "  " }, Style::ACCENT.bold());
        frame.write(rest, tick(taken), if is_at_cursor { Style::SELECTED.bold() } else { Style::fg(role) });
    }
}

fn tick(taken: Taken) -> &'static str {
    match taken {
        Taken::All => "[x]",
        Taken::Some => "[-]",
        Taken::None => "[ ]",
    }
}
