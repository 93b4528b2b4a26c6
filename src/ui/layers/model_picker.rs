//! Chooses among the server's models; typing narrows the list.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32String};

use super::{Layer, Response, clicked_choice, dialog, dismiss};
use crate::protocol::{EventKind, ModelChoice, Op};
use crate::text::editor::Editor;
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::text::wrap::{Breaks, plain};
use crate::ui::context::Context;
use crate::ui::frame::{Frame, Target};
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, Scope};

use crate::ui::prompt::edit;

pub struct ModelPicker {
    current: String,
    models: Vec<ModelChoice>,
    /// Shown while there is no list: why not.
    message: (String, Role),
    filter: Editor,
    /// Indices into `models`, best first.
    matches: Vec<usize>,
    selected: usize,
}

impl ModelPicker {
    pub fn new(current: &str, context: &mut Context) -> Self {
        context.outbox.send(Op::ListModels);
        let message = ("Asking the server for its models…".to_owned(), Role::Muted);
        Self {
            current: current.to_owned(),
            models: Vec::new(),
            message,
            filter: Editor::default(),
            matches: Vec::new(),
            selected: 0,
        }
    }

    fn is_current(&self, model: &ModelChoice) -> bool {
        model.name == self.current || model.name.strip_suffix(":latest") == Some(&self.current)
    }

    fn refilter(&mut self) {
        let (pattern, mut matcher) = (
            Pattern::new(self.filter.text(), CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy),
            Matcher::default(),
        );
        let score = |(index, model): (usize, &ModelChoice)| {
            Some((
                std::cmp::Reverse(pattern.score(Utf32String::from(model.name.as_str()).slice(..), &mut matcher)?),
                index,
            ))
        };
        let mut scored: Vec<_> = self.models.iter().enumerate().filter_map(score).collect();
        scored.sort();
        self.matches = scored.into_iter().map(|(_, index)| index).collect();
        let current = self.matches.iter().position(|index| self.is_current(&self.models[*index]));
        self.selected = current.filter(|_| self.filter.text().is_empty()).unwrap_or(0);
    }

    fn choose(&self, position: usize, context: &mut Context) -> Response {
        let Some(index) = self.matches.get(position) else { return Response::Taken };
        context.outbox.send(Op::SelectModel(self.models[*index].name.clone()));
        Response::Closed
    }
}

impl Layer for ModelPicker {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        let count = self.matches.len().max(1);
        match (input, keys::action(input, &[Scope::List, Scope::Prompt])) {
            (Input::Text(text) | Input::Paste(text), _) => {
                self.filter
                    .insert(&text.chars().filter(|character| !character.is_control()).take(200).collect::<String>());
                self.refilter();
            }
            (Input::Wheel { pixels, .. }, _) => {
                self.selected = self.selected.saturating_add_signed(pixels.signum()).min(count - 1)
            }
            (_, Some(Action::Previous)) => self.selected = (self.selected + count - 1) % count,
            (_, Some(Action::Next)) => self.selected = (self.selected + 1) % count,
            (_, Some(Action::First)) => self.selected = 0,
            (_, Some(Action::Last)) => self.selected = count - 1,
            (_, Some(Action::Activate)) => return self.choose(self.selected, context),
            (_, Some(action)) if edit(&mut self.filter, action, input) => self.refilter(),
            _ => {
                return clicked_choice(input, context)
                    .map_or(dismiss(input, context), |position| self.choose(position, context));
            }
        }
        Response::Taken
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Response {
        match event {
            EventKind::Models(Ok(models)) => {
                let text = if models.is_empty() {
                    "No model is installed. Get one with `ollama pull NAME`."
                } else {
                    "No model matches."
                };
                (self.models, self.message) = (models.clone(), (text.to_owned(), Role::Muted));
                self.refilter();
            }
            EventKind::Models(Err(reason)) => self.message = (format!("✗ {reason}"), Role::Error),
            _ => {}
        }
        Response::Passed
    }

    fn paint(&mut self, frame: &mut Frame, _: &mut Context) {
        let area = frame.area().centred(76, self.models.len().clamp(3, 16) + 4);
        dialog(frame, area, "Choose a model", Role::Accent, |frame, mut body| {
            let field = frame.write(body.take_top(1), "› ", Style::ACCENT.bold());
            match self.filter.text() {
                "" => frame.label(field, "Type to filter", Style::MUTED),
                text => frame.label(field, text, Style::TEXT),
            };
            frame.cursor(field.x + width(&self.filter.text()[..self.filter.cursor()]), field.y);
            body.take_top(usize::from(body.height > 2));
            frame.hints(area, &[("↑↓", "select"), ("Enter", "choose"), ("Esc", "close")]);
            if self.matches.is_empty() {
                for line in plain(&self.message.0, Style::ink(self.message.1), body.width, Breaks::Words) {
                    frame.line(body.take_top(1), &line, &[]);
                }
            }
            let first = (self.selected + 1).saturating_sub(body.height);
            frame.scrollbar(
                area,
                first as f32 / self.matches.len() as f32,
                body.height as f32 / self.matches.len() as f32,
            );
            for (position, index) in self.matches.iter().enumerate().skip(first).take(body.height) {
                let (model, row) = (&self.models[*index], body.take_top(1));
                let (name, facts) = if position == self.selected {
                    (Style::SELECTED.bold(), Style::SELECTED)
                } else {
                    (Style::TEXT, Style::MUTED)
                };
                frame.fill(row, name.fill.unwrap_or(Role::Surface));
                frame.hit(row, Target::Choice(position));
                let rest = frame.label(
                    row,
                    &format!("{} {}  ", if self.is_current(model) { "●" } else { " " }, model.name),
                    name,
                );
                frame.label_right(rest, &format!("{} ", model.description), facts);
            }
        });
    }
}
