//! The menu that a right click opens.

use super::{Handled, Layer, dialog, dismiss};
use crate::text::style::Role;
use crate::text::width::width;
use crate::ui::canvas::frame::{Frame, Point};
use crate::ui::canvas::grid::Rect;
use crate::ui::context::Context;
use crate::ui::input::Input;
use crate::ui::widgets::menu::{Item, Menu, MenuEvent};

/// A short list of what can be done at a point, shown beside it.
pub struct ContextMenu {
    menu: Menu,
    point: Point,
}

impl ContextMenu {
    pub fn new(items: Vec<Item>, point: Point) -> Self {
        let mut menu = Menu::default();
        menu.show(items);
        Self { menu, point }
    }

    /// Returns the place under the point, or above it if the window ends too soon.
    fn area(&self, frame: &Frame) -> Rect {
        let widest = |text: fn(&Item) -> &str| self.menu.items.iter().map(|item| width(text(item))).max().unwrap_or(0);
        let window = frame.area();
        let width = (widest(|item| &item.name) + widest(|item| &item.remark) + 8).min(window.width);
        let height = (self.menu.items.len() + 2).min(window.height);
        let row = self.point.y.max(0).cast_unsigned() / frame.viewport.row_height.max(1);
        let y = if row + height < window.height { row + 1 } else { row.min(window.height).saturating_sub(height) };
        Rect { x: self.point.column.min(window.width - width), y, width, height }
    }
}

impl Layer for ContextMenu {
    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        match self.menu.input(input, context) {
            Some(MenuEvent::Chosen) => {
                context.intents.extend(self.menu.chosen());
                Handled::Closed
            }
            Some(MenuEvent::Moved) => Handled::Taken,
            None if matches!(input, Input::RightPress(_)) => Handled::Closed,
            None => dismiss(input, context),
        }
    }

    fn hover(&mut self, choice: usize) {
        self.menu.selected = choice;
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, _: &mut Context) {
        let area = self.area(frame);
        dialog(frame, area, "", Role::Accent, |frame, _| self.menu.paint(frame, area, area.inset(1, 1)));
    }
}
