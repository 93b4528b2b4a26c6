//! Ways to a model that works. It comes unasked, so it takes no key that was meant for the draft.

use std::time::Instant;

use super::menu::{Item, Menu, Use};
use super::{GUARD, Layer, Response, clicked_choice, dialog};
use crate::protocol::{EventKind, Offer};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, plain};
use crate::ui::context::{Context, Intent};
use crate::ui::frame::Frame;
use crate::ui::grid::Rect;
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, Scope};
use crate::ui::panels::Panels;

const MOST_ROWS: usize = 9;
const MOST_TEXT_ROWS: usize = 7;

pub struct OfferPanel {
    title: String,
    text: String,

    menu: Menu,
    area: Rect,
    /// An Enter before this ran on from something else.
    armed_at: Instant,
    /// The user has come here from a draft.
    is_entered: bool,
}

impl OfferPanel {
    pub fn new(Offer { title, text, ways }: Offer, now: Instant) -> Self {
        let mut menu = Menu::default();
        menu.show(ways.into_iter().map(Item::from).collect());
        Self { title, text, menu, area: Rect::default(), armed_at: now + GUARD, is_entered: false }
    }

    fn has_enter(&self, context: &Context) -> bool {
        context.prompt_has_focus && (context.draft_is_empty || self.is_entered)
    }
}

fn rows(text: &str, cells: usize) -> Vec<Line> {
    plain(text, Style::TEXT, cells, Breaks::Words)
        .into_iter()
        .take(if text.is_empty() { 0 } else { MOST_TEXT_ROWS })
        .collect()
}

impl Layer for OfferPanel {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        let is_ours = match (input, keys::action(input, &[Scope::Menu, Scope::Anywhere])) {
            _ if self.area.height < 3 => false,
            // In the draft it would be shown, saved and sent.
            (Input::Paste(key), _)
                if self.has_enter(context)
                    && matches!(self.menu.chosen(), Some(Intent::Run(command)) if command == "/key") =>
            {
                context.intents.push(Intent::Act(Action::EnterKey, key.clone()));
                return Response::Taken;
            }
            (Input::Text(_) | Input::Paste(_), _) => {
                self.is_entered = false;
                false
            }
            (Input::Press { .. } | Input::Wheel { .. }, _) => {
                clicked_choice(input, context).is_some() || matches!(input, Input::Wheel { .. })
            }
            (_, Some(Action::Escape)) => return Response::Closed,
            (_, Some(Action::Activate)) => self.has_enter(context) && context.now >= self.armed_at,
            (_, Some(Action::Previous | Action::Next)) if self.has_enter(context) => {
                self.armed_at = context.now;
                true
            }
            (_, Some(Action::Next)) if context.prompt_has_focus && context.down_is_free => {
                (self.is_entered, self.armed_at) = (true, context.now);
                return Response::Taken;
            }
            _ => false,
        };
        match is_ours.then(|| self.menu.input(input, context)).flatten() {
            // It stays until the agent has something else to say, in case the next step is called off.
            Some(Use::Chosen) => {
                context.intents.extend(self.menu.chosen());
                self.armed_at = context.now + GUARD;
                Response::Taken
            }
            Some(Use::Moved) => Response::Taken,
            None => Response::Passed,
        }
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Response {
        if matches!(event, EventKind::Offer(_)) { Response::Closed } else { Response::Passed }
    }

    fn is_backdrop(&self) -> bool {
        true
    }

    fn lets_typing_through(&self, _: Instant) -> bool {
        true
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock_beside(|cells| {
            let lines = rows(&self.text, cells).len();
            lines + usize::from(lines > 0) + self.menu.items.len().min(MOST_ROWS)
        });
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        if self.area.height < 3 {
            return;
        }
        let has_enter = self.has_enter(context);
        let hints: &[_] = match (has_enter, !context.down_is_free || !context.prompt_has_focus) {
            (true, _) => &[("↑↓", "select"), ("Enter", "choose"), ("Esc", "close")],
            (false, false) => &[("↓", "select"), ("Esc", "close")],
            (false, true) => &[("Click", "choose"), ("Esc", "close")],
        };
        dialog(
            frame,
            self.area,
            &self.title,
            if has_enter { Role::Accent } else { Role::Border },
            |frame, mut body| {
                let lines = rows(&frame.masked(&self.text), body.width);
                for line in lines.iter().take(body.height.saturating_sub(self.menu.items.len().min(2))) {
                    frame.line(body.take_top(1), line, &[]);
                }
                body.take_top(usize::from(!lines.is_empty() && body.height > self.menu.items.len().min(MOST_ROWS)));
                self.menu.hides_selection = !has_enter;
                self.menu.paint(frame, self.area, body);
                frame.hints(self.area, hints);
            },
        );
    }
}
