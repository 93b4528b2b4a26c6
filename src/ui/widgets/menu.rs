//! Rows of which one is selected, for pickers and suggestions.

use super::navigation::{neighbour, top_showing};
use crate::protocol::SetupOption;
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::context::{Context, Intent};
use crate::ui::dialogs::clicked_choice;
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope};

const WHEEL_STEP_PIXELS: isize = 20;

/// One row of a menu, with what choosing it does.
#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub description: String,
    /// The text at the right edge: a key, or that the item is in use.
    pub remark: String,
    pub intent: Intent,
}

impl Item {
    pub fn new(name: impl Into<String>, intent: Intent) -> Self {
        Self { name: name.into(), description: String::new(), remark: String::new(), intent }
    }

    /// Returns an item that carries out an action, and names its key.
    pub fn for_action(name: &str, action: Action) -> Self {
        Self { remark: bindings::key_for(action), ..Self::new(name, Intent::Act(action, String::new())) }
    }

    /// Names the key that the item's action has in a terminal, where most of the usual ones go to the program.
    pub fn name_terminal_key(&mut self) {
        self.remark = match self.intent {
            Intent::Act(action, _) => bindings::key_in(Scope::Terminal, action),
            Intent::Copy(..) if !self.remark.is_empty() => bindings::key_in(Scope::Terminal, Action::Copy),
            _ => return,
        };
    }
}

impl From<SetupOption> for Item {
    fn from(SetupOption { label, detail, command, argument }: SetupOption) -> Self {
        let intent = Intent::Run(command.to_owned(), argument.unwrap_or_default());
        Self { name: label, description: detail, remark: String::new(), intent }
    }
}

/// What an input did to a menu.
pub enum MenuEvent {
    Moved,
    Chosen,
}

/// A scrolling list of items, of which one is selected.
#[derive(Default)]
pub struct Menu {
    pub items: Vec<Item>,
    pub selected: usize,
    first: usize,
    wheeled: isize,
}

impl Menu {
    pub fn show(&mut self, items: Vec<Item>) {
        *self = Self { items, ..Self::default() };
    }

    /// Moves the selection or chooses an item. Returns `None` for other input, which includes all typed letters.
    pub fn input(&mut self, input: &Input, context: &Context) -> Option<MenuEvent> {
        let count = self.items.len().max(1);
        if let Some(clicked) = clicked_choice(input, context) {
            self.selected = clicked;
            return Some(MenuEvent::Chosen);
        }
        self.selected = match (input, bindings::action(input, &[Scope::Menu])) {
            (Input::Wheel { point, pixels }, _) if context.hits.is_on_dialog(*point) => {
                // A touchpad sends many small steps.
                self.wheeled += pixels;
                let is_enough = self.wheeled.abs() >= WHEEL_STEP_PIXELS;
                self.selected
                    .saturating_add_signed(if is_enough { std::mem::take(&mut self.wheeled).signum() } else { 0 })
                    .min(count - 1)
            }
            (Input::Key(chord), _) if chord.shift => return None,
            (_, Some(step @ (Action::Previous | Action::Next))) => self.neighbour(step == Action::Next),
            (_, Some(Action::Activate | Action::Complete)) => return Some(MenuEvent::Chosen),
            _ => return None,
        };
        Some(MenuEvent::Moved)
    }

    /// Returns the row after or before the selected one, going round at the ends.
    pub fn neighbour(&self, forwards: bool) -> usize {
        neighbour(self.selected, self.items.len(), forwards)
    }

    pub fn chosen(&self) -> Option<Intent> {
        self.items.get(self.selected).map(|item| item.intent.clone())
    }

    pub fn paint(&mut self, frame: &mut Frame, border: Rect, body: Rect) {
        frame.group(|| Node::new(NodeKind::Choices, "", body), |frame| self.paint_items(frame, border, body));
    }

    fn paint_items(&mut self, frame: &mut Frame, border: Rect, mut body: Rect) {
        let count = self.items.len();
        self.first = top_showing(self.selected, self.first, body.height);
        frame.scrollbar(border, self.first as f32 / count as f32, body.height as f32 / count as f32);
        let column = self.items.iter().map(|item| width(&item.name)).max().unwrap_or(0) + 4;
        for (index, item) in self.items.iter().enumerate().skip(self.first).take(body.height) {
            let mut row = body.take_top(1);
            let (mark, name, rest) = if index == self.selected {
                ("›", Style::SELECTED.bold(), Style::SELECTED)
            } else {
                (" ", Style::TEXT, Style::MUTED)
            };
            frame.fill(row, name.bg.unwrap_or(Role::Surface));
            frame.control(row, Target::Choice(index), || {
                let place = format!("{}, {} of {count}", item.name.trim_end(), index + 1);
                let parts = [place.as_str(), &item.description, &item.remark];
                let label = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(". ");
                let node = Node::new(NodeKind::Choice, label, row).keyed((&item.name, &item.description));
                node.with_state(index == self.selected).with_focus(index == self.selected)
            });
            frame.label(row.take_left(column), &format!("{mark} {}", item.name), name);
            frame.label_right(row.take_right(width(&item.remark) + 2), &format!("{} ", item.remark), rest);
            frame.label(row, &item.description, rest);
        }
    }
}
