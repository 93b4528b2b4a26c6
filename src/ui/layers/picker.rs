//! A list that typing narrows by fuzzy match: the models, and the command palette.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32String};

use super::field::Field;
use super::menu::{Item, Menu, Use};
use super::{Layer, Response, dialog, dismiss};
use crate::protocol::{EventKind, Op};
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, plain};
use crate::ui::commands::COMMANDS;
use crate::ui::context::{Context, Intent};
use crate::ui::frame::Frame;
use crate::ui::input::Input;
use crate::ui::keys::{Action, key_for};

pub struct Picker {
    title: &'static str,
    items: Vec<Item>,
    /// Shown while no item is: why not.
    message: (String, Role),
    filter: Field,
    menu: Menu,
    /// Set in the model picker, which waits for its items.
    current_model: Option<String>,
}

impl Picker {
    fn new(title: &'static str, items: Vec<Item>, message: &str, current_model: Option<String>) -> Self {
        let mut picker = Self {
            title,
            items,
            message: (message.to_owned(), Role::Muted),
            filter: Field::default(),
            menu: Menu::default(),
            current_model,
        };
        picker.refilter();
        picker
    }

    pub fn models(current: &str, context: &mut Context) -> Self {
        context.outbox.send(Op::ListModels);
        Self::new("Choose a model", Vec::new(), "Asking the server for its models…", Some(current.to_owned()))
    }

    pub fn palette() -> Self {
        let items = COMMANDS.iter().filter(|command| command.action != Action::Palette).map(|command| Item {
            name: format!("/{}", command.names[0]),
            description: command.help.to_owned(),
            remark: key_for(command.action).unwrap_or_default().to_owned(),
            intent: if command.needs_argument() {
                Intent::Prefix(format!("/{} ", command.names[0]))
            } else {
                Intent::Act(command.action, String::new())
            },
        });
        Self::new("Commands", items.collect(), "No command matches.", None)
    }

    /// A match in the name ranks above any in the description.
    fn refilter(&mut self) {
        let (pattern, mut matcher) = (
            Pattern::new(self.filter.text(), CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy),
            Matcher::default(),
        );
        let mut score = |text: &str| pattern.score(Utf32String::from(text).slice(..), &mut matcher);
        let mut ranked: Vec<_> = self
            .items
            .iter()
            .map(|item| ((score(&item.name), score(&item.description)), item))
            .filter(|(scores, _)| *scores != (None, None))
            .collect();
        ranked.sort_by_key(|(scores, _)| std::cmp::Reverse(*scores));
        self.menu.show(ranked.into_iter().map(|(_, item)| item.clone()).collect());
    }
}

impl Layer for Picker {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        match self.menu.input(input, context) {
            Some(Use::Chosen) if !self.menu.items.is_empty() => {
                context.intents.extend(self.menu.chosen());
                return Response::Closed;
            }
            Some(_) => {}
            None if self.filter.input(input) => self.refilter(),
            None => return dismiss(input, context),
        }
        Response::Taken
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Response {
        match (event, &self.current_model) {
            (EventKind::Models(Ok(models)), Some(current)) => {
                let items = models.iter().map(|model| {
                    let in_use = model.name == *current || model.name.strip_suffix(":latest") == Some(current);
                    let (remark, intent) = (
                        if in_use { "in use" } else { "" }.to_owned(),
                        Intent::Act(Action::PickModel, model.name.clone()),
                    );
                    Item { name: model.name.clone(), description: model.description.clone(), remark, intent }
                });
                self.items = items.collect();
                self.message.0 = if models.is_empty() {
                    "No model is installed. Get one with `ollama pull NAME`."
                } else {
                    "No model matches."
                }
                .to_owned();
                self.refilter();
                self.menu.selected = self
                    .menu
                    .items
                    .iter()
                    .position(|item| !item.remark.is_empty())
                    .filter(|_| self.filter.text().is_empty())
                    .unwrap_or(0);
            }
            (EventKind::Models(Err(reason)), Some(_)) => self.message = (format!("✗ {reason}"), Role::Error),
            _ => {}
        }
        Response::Passed
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        let area = context.panels.overlay(80, self.items.len().clamp(4, 16) + 4);
        dialog(frame, area, self.title, Role::Accent, |frame, mut body| {
            self.filter.paint(frame, body.take_top(1), "Type to filter");
            body.take_top(usize::from(body.height > 2));
            frame.hints(area, &[("↑↓", "select"), ("Enter", "choose"), ("Esc", "close")]);
            self.menu.paint(frame, area, body);
            if self.menu.items.is_empty() {
                for line in plain(&self.message.0, Style::ink(self.message.1), body.width, Breaks::Words) {
                    frame.line(body.take_top(1), &line, &[]);
                }
            }
        });
    }
}
