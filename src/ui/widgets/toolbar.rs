//! Small buttons for a view's or a dialog's own actions.

use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::input::bindings::Action;

/// A button that carries out an action.
pub struct ToolbarButton {
    pub action: Action,
    pub label: String,
    /// The button stands for the choice in force.
    pub is_chosen: bool,
}

impl ToolbarButton {
    pub fn new(action: Action, label: impl Into<String>) -> Self {
        Self { action, label: label.into(), is_chosen: false }
    }

    fn text(&self) -> String {
        if self.is_chosen { format!("[{}]", self.label) } else { format!(" {} ", self.label) }
    }
}

/// Returns the cells that the buttons take in one row.
pub fn cells(buttons: &[ToolbarButton]) -> usize {
    buttons.iter().map(|button| width(&button.text()) + 1).sum::<usize>().saturating_sub(1)
}

/// Paints as many buttons as fit on the first row of `area`, and returns what is left of it.
pub fn paint(frame: &mut Frame, mut area: Rect, buttons: &[ToolbarButton]) -> Rect {
    for button in buttons {
        let text = button.text();
        if width(&text) > area.width {
            break;
        }
        let place = area.row(0).take_left(width(&text));
        let style = if button.is_chosen { Style::SELECTED.bold() } else { Style::fg(Role::Info).on(Role::Raised) };
        frame.write(place, &text, style);
        frame.control(place, Target::Toolbar(button.action), || {
            let node = Node::new(NodeKind::Button, &button.label, place);
            if button.is_chosen { node.with_state(true) } else { node }
        });
        area.take_left(place.width + 1);
    }
    area
}

/// Like [`paint`], against the right edge.
pub fn paint_right(frame: &mut Frame, area: &mut Rect, buttons: &[ToolbarButton]) {
    paint(frame, area.take_right(cells(buttons)), buttons);
}
