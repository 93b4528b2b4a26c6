//! A dialog's buttons, each a key with its meaning.

use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::Rect;

const GAP: &str = "   ";

/// Something to click, which names the key that does the same.
pub struct Button {
    pub key: String,
    pub label: String,
    pub is_enabled: bool,
}

impl Button {
    /// Returns a button that is only its key.
    pub fn bare(key: &str) -> Self {
        Self { key: key.to_owned(), label: String::new(), is_enabled: true }
    }

    fn node(&self, area: Rect) -> Node {
        let name = match (self.label.as_str(), self.key.as_str()) {
            ("", "↑") => "Previous",
            ("", "↓") => "Next",
            ("", "Esc") => "Close",
            ("", key) => key,
            (label, _) => label,
        };
        Node::new(NodeKind::Button, name, area).with_value(self.key.clone()).enabled(self.is_enabled)
    }

    fn text_after_key(&self, is_labelled: bool) -> String {
        if is_labelled && !self.label.is_empty() { format!(" {}{GAP}", self.label) } else { " ".to_owned() }
    }
}

/// Returns whether the buttons fit on a row of `cells`, with labels on the first `labelled` of them.
fn fit(buttons: &[Button], labelled: usize, cells: usize) -> bool {
    let cells_of =
        |(index, button): (usize, &Button)| width(&button.key) + 2 + width(&button.text_after_key(index < labelled));
    buttons.iter().enumerate().map(cells_of).sum::<usize>() <= cells + GAP.len()
}

/// Returns how many rows of `cells` the buttons want: one, or else two.
pub fn rows(buttons: &[Button], cells: usize) -> usize {
    if fit(buttons, buttons.len(), cells) { 1 } else { 2 }
}

/// Shares the buttons among the rows of `area`. The last labels of a row go first when room is short.
pub fn paint(frame: &mut Frame, mut area: Rect, buttons: &[Button]) {
    let per_row = buttons.len().div_ceil(area.height.max(1)).max(1);
    for (row_index, row_buttons) in buttons.chunks(per_row).enumerate() {
        let mut row = area.take_top(1);
        let labelled = (0..=row_buttons.len()).rfind(|count| fit(row_buttons, *count, row.width)).unwrap_or(0);
        for (index, button) in row_buttons.iter().enumerate() {
            let (key_style, text_style) = if button.is_enabled {
                (Style::SELECTED.bold(), Style::TEXT)
            } else {
                (Style::MUTED.on(Role::Raised), Style::MUTED)
            };
            let start = row;
            let text = button.text_after_key(index < labelled);
            row = frame.write(row, &format!(" {} ", button.key), key_style);
            let hit = Rect { width: row.x - start.x + width(text.trim_end()), ..start };
            frame.control(hit, Target::Choice(row_index * per_row + index), || button.node(hit));
            row = frame.write(row, &text, text_style);
        }
    }
}
