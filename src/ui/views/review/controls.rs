//! The buttons and marks that a review paints around its rows.

use crate::protocol::{Changes, DiffScope, EditPart, FileDiff, Staging};
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::changes::ChangeRows;
use crate::ui::input::bindings::Action;
use crate::ui::widgets::toolbar::{self, ToolbarButton};
use crate::util::counted;

/// The cells at the right of a file's name or a hunk's heading, for its state and its two buttons.
pub const PART_CELLS: usize = " in part  Unstage   Revert ".len();
/// The cells of the Revert button and the gap before it.
const REVERT_CELLS: usize = "  Revert ".len();
/// In a narrower view, the right-click menu stands in for those buttons.
pub const PART_NEEDS_CELLS: usize = 64;
/// The header takes a second row only if so many are left for the diffs: more for a blank row than for one of buttons.
const MIN_ROWS_UNDER_BLANK: usize = 16;
const MIN_ROWS_UNDER_BUTTONS: usize = 4;

/// Returns how much of a part is staged, or `None` if the agent does not let it be reverted or staged.
fn staging_of(changes: &Changes, part: EditPart) -> Option<Staging> {
    Some(changes.review.as_ref()?.files.get(part.file)?.staging_of(part.hunk))
}

pub fn staging_mark(changes: &Changes, file: usize) -> &'static str {
    match staging_of(changes, EditPart::whole(file)) {
        Some(Staging::Staged) => "✓",
        Some(Staging::Partial) => "-",
        _ => " ",
    }
}

/// Returns the buttons of a file or a hunk.
pub fn part_buttons(changes: &Changes, part: EditPart) -> Vec<ToolbarButton> {
    let Some(state) = changes.review.as_ref().and_then(|review| review.files.get(part.file)) else { return Vec::new() };
    let stage = match state.staging_of(part.hunk) {
        Staging::NotApplicable => None,
        Staging::Staged => Some("Unstage"),
        Staging::Unstaged | Staging::Partial => Some("Stage"),
    };
    let stage = stage.map(|label| ToolbarButton::new(Action::Stage, label));
    stage.into_iter().chain(state.can_revert.then(|| ToolbarButton::new(Action::Revert, "Revert"))).collect()
}

pub fn paint_part(frame: &mut Frame, mut row: Rect, changes: &Changes, part: EditPart) {
    if row.width >= PART_NEEDS_CELLS {
        let buttons = part_buttons(changes, part);
        // The last column is Revert's alone, so that clicking down a column of Stage buttons never reverts a part.
        if buttons.last().is_some_and(|button| button.action != Action::Revert) {
            row.take_right(REVERT_CELLS);
        }
        toolbar::paint_right(frame, &mut row, &buttons);
    }
    match staging_of(changes, part).unwrap_or_default() {
        Staging::Staged => frame.label_right(row, " staged ", Style::fg(Role::Success)),
        Staging::Partial => frame.label_right(row, " in part ", Style::fg(Role::Warning)),
        Staging::NotApplicable | Staging::Unstaged => {}
    }
}

/// What the rows above the diffs tell and offer.
pub struct Header<'a> {
    pub scope: DiffScope,
    pub offers_scopes: bool,
    pub rows: &'a ChangeRows,
    pub current_file: usize,
    pub comments: usize,
}

impl Header<'_> {
    /// Paints the header at the top of `area`, in two rows if one is too short, and returns what is left below.
    pub fn paint(&self, frame: &mut Frame, mut area: Rect) -> Rect {
        let scope_button = |scope| {
            let label = match scope {
                DiffScope::Turn => "Last turn",
                DiffScope::Session => "Session",
                DiffScope::Uncommitted => "Uncommitted",
            };
            ToolbarButton { is_chosen: scope == self.scope, ..ToolbarButton::new(Action::ShowScope(scope), label) }
        };
        let scopes = DiffScope::ALL.into_iter().filter(|scope| self.offers_scopes || *scope == self.scope);
        let scopes: Vec<_> = scopes.map(scope_button).collect();
        let totals = self.totals();
        let buttons = self.buttons();
        let fits_one_row = toolbar::cells(&scopes) + width(&totals) + toolbar::cells(&buttons) + 4 <= area.width;
        let mut row = toolbar::paint(frame, area.take_top(usize::from(area.height > 1)), &scopes);
        // The buttons move into a row that is otherwise blank, so that a new one does not shift what is under the pointer.
        let rows_to_keep = if fits_one_row { MIN_ROWS_UNDER_BLANK } else { MIN_ROWS_UNDER_BUTTONS };
        let second_row = area.take_top(usize::from(area.height > rows_to_keep));
        if fits_one_row {
            toolbar::paint_right(frame, &mut row, &buttons);
        } else if second_row.height > 0 {
            toolbar::paint(frame, second_row, &buttons);
        }
        frame.label(row, &totals, Style::MUTED);
        area
    }

    fn totals(&self) -> String {
        let files = self.rows.files();
        let (added, removed) = FileDiff::totals(files);
        match files.len() {
            0 => String::new(),
            1 => format!(" 1 file, +{added} -{removed}"),
            count => format!(" file {} of {count}, +{added} -{removed} in all", self.current_file + 1),
        }
    }

    fn buttons(&self) -> Vec<ToolbarButton> {
        let mut buttons = Vec::new();
        if self.comments > 0 {
            buttons
                .push(ToolbarButton::new(Action::SendComments, format!("Send {}", counted(self.comments, "comment"))));
        }
        if let Some(review) = &self.rows.changes().review
            && let Some(staged) = &review.staged
        {
            if review.files.iter().any(|file| matches!(file.staging, Staging::Unstaged | Staging::Partial)) {
                buttons.push(ToolbarButton::new(Action::StageAll, "Stage all"));
            }
            if !staged.is_empty() {
                buttons.push(ToolbarButton::new(Action::Commit, format!("Commit {}…", counted(staged.len(), "file"))));
            }
        }
        buttons.extend(self.rows.buttons());
        buttons
    }
}
