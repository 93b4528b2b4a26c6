//! What the user is asked to read, as highlighted rows: changes to files, a command or other text.

use std::ops::Range;

use super::change_list::ChangeList;
use super::exact_text::ExactText;
use crate::text::masking::Masker;
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::context::Context;
use crate::ui::screen_reader::speech::Speech;

/// The content of an approval.
pub enum Content {
    Changes(ChangeList),
    Text(ExactText),
}

impl Content {
    pub fn changes(&self) -> Option<&ChangeList> {
        if let Self::Changes(changes) = self { Some(changes) } else { None }
    }

    /// Returns whether the content is a command or other text of which no row may be skipped.
    pub fn is_exact_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    pub fn height(&self) -> usize {
        match self {
            Self::Changes(changes) => changes.rows.height(),
            Self::Text(text) => text.height(),
        }
    }

    /// Lays the rows out for a width. Returns the row to scroll to, if the place that was read has moved.
    pub fn lay_out(&mut self, cells: usize) -> Option<usize> {
        match self {
            Self::Changes(changes) => changes.lay_out(cells),
            Self::Text(text) => {
                text.lay_out(cells);
                None
            }
        }
    }

    /// Returns all of the content as a screen reader speaks it.
    pub fn in_words(&self, speech: Speech) -> String {
        match self {
            Self::Changes(changes) => {
                let caveats = changes.rows.changes().caveats.iter().map(|caveat| speech.exact(caveat));
                caveats.chain(changes.files().iter().map(|file| speech.diff(file))).collect::<Vec<_>>().join("\n")
            }
            Self::Text(text) => text.in_words(speech),
        }
    }

    pub fn holds_secrets(&mut self, masker: &Masker) -> bool {
        match self {
            Self::Changes(changes) => changes.rows.holds_secrets(masker),
            Self::Text(text) => text.holds_secrets(masker),
        }
    }

    pub fn paint(&mut self, frame: &mut Frame, area: Rect, shown: Range<usize>, context: &mut Context) {
        match self {
            Self::Changes(changes) => changes.paint(frame, area, shown, context),
            Self::Text(text) => text.paint(frame, area, shown, context),
        }
    }
}
