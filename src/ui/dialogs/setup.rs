//! The set-up panel, with ways to get a working model. It comes unasked, so it takes no key meant for the draft.

use std::time::Instant;

use super::guard::Guard;
use super::{Handled, Layer, LayerKind, dialog};
use crate::protocol::{EventKind, SetupPrompt};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, plain};
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::context::{Context, Intent};
use crate::ui::input::bindings::{Action, Scope, key_for};
use crate::ui::input::{Input, Key};
use crate::ui::widgets::menu::{Item, Menu};

const MAX_ROWS: usize = 9;
const MAX_TEXT_ROWS: usize = 7;

/// A docked menu of set-up options, each of which runs a slash command.
pub struct SetupPanel {
    title: String,
    text: String,
    menu: Menu,
    area: Rect,
    guard: Guard,
}

impl SetupPanel {
    pub fn new(SetupPrompt { title, text, options }: SetupPrompt, now: Instant) -> Self {
        let mut menu = Menu::default();
        menu.show(options.into_iter().map(Item::from).collect());
        Self { title, text, menu, area: Rect::default(), guard: Guard::new(now) }
    }

    /// Runs the selected option. The panel stays until the agent's next set-up prompt, in case the step is called off.
    fn choose(&mut self, context: &mut Context) {
        context.intents.extend(self.menu.chosen());
        self.guard.restart(context.now);
    }

    fn wants_key(&self, context: &Context) -> bool {
        let is_marked = matches!(self.menu.chosen(), Some(Intent::Run(command, _)) if command == "key");
        is_marked && self.guard.is_on_top() && context.prompt_has_focus && context.draft_is_empty
    }
}

fn rows(text: &str, cells: usize) -> Vec<Line> {
    plain(text, Style::TEXT, cells, Breaks::Words)
        .into_iter()
        .take(if text.is_empty() { 0 } else { MAX_TEXT_ROWS })
        .collect()
}

impl Layer for SetupPanel {
    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        if let Some(index) = self.guard.click(input, context) {
            self.menu.selected = index;
            self.choose(context);
            return Handled::Taken;
        }
        match input {
            // A pasted API key goes to its own dialog: in the draft it would be shown, saved and sent.
            Input::Paste(key) if self.wants_key(context) => {
                context.intents.push(Intent::Act(Action::EnterKey, key.clone()));
                return Handled::Taken;
            }
            Input::Wheel { .. } if self.menu.input(input, context).is_some() => return Handled::Taken,
            // Plain keys move about in whichever panel has the focus.
            Input::Key(chord) if !context.prompt_has_focus && !chord.alt && chord.key != Key::Escape => {
                return Handled::Passed;
            }
            _ => {}
        }
        match self.guard.action(input, &[Scope::Form, Scope::Approval], context) {
            Some(Action::Escape | Action::Refuse) => return Handled::Closed,
            Some(Action::Approve | Action::Activate) => self.choose(context),
            Some(step @ (Action::Previous | Action::Next)) => {
                self.menu.selected = self.menu.neighbour(step == Action::Next);
            }
            _ => return Handled::Passed,
        }
        Handled::Taken
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Handled {
        if matches!(event, EventKind::SetupPrompt(_)) { Handled::Closed } else { Handled::Passed }
    }

    fn kind(&self) -> LayerKind {
        LayerKind::SetupPrompt
    }

    fn user_returned(&mut self, now: Instant) {
        self.guard.restart(now);
    }

    fn is_visible(&self) -> bool {
        self.area.height >= 3
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock_beside(|cells| {
            let lines = rows(&self.text, cells).len();
            lines + usize::from(lines > 0) + self.menu.items.len().min(MAX_ROWS)
        });
    }

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context) {
        self.guard.paint(frame, on_top && self.is_visible(), context);
        if !self.is_visible() {
            return;
        }
        let has_arrows = context.prompt_has_focus && context.draft_is_empty;
        let has_enter = has_arrows && self.guard.has_enter(context);
        let choose = if has_enter { "Enter".to_owned() } else { key_for(Action::Approve) };
        let hints = &[(if has_arrows { "↑↓" } else { "Alt+↑↓" }, "select"), (&choose, "choose"), ("Esc", "close")];
        dialog(
            frame,
            self.area,
            &self.title,
            if self.guard.is_armed(context) { Role::Accent } else { Role::Border },
            |frame, mut body| {
                let lines = rows(&frame.masked(&self.text), body.width);
                for line in lines.iter().take(body.height.saturating_sub(self.menu.items.len().min(2))) {
                    frame.line(body.take_top(1), line, &[]);
                }
                body.take_top(usize::from(!lines.is_empty() && body.height > self.menu.items.len().min(MAX_ROWS)));
                self.menu.paint(frame, self.area, body);
                frame.hints(self.area, hints);
            },
        );
    }
}
