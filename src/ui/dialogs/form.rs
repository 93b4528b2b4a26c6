//! The model's questions: a tab for each, and one to confirm them all.

use std::ops::Range;
use std::time::Instant;

use super::guard::{Guard, Sent};
use super::{Handled, Hint, Layer, LayerKind, keyed_dialog};
use crate::protocol::{AfterCancel, ApprovalDecision, ApprovalId, EventKind, Op, Question};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, hang, plain};
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::context::{Context, Intent};
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope, key_for, key_in};
use crate::ui::widgets::field::Field;
use crate::ui::widgets::navigation::neighbour;

/// The first tab's number among the things to click, which comes after those of the options.
const FIRST_TAB: usize = 100;
const CONFIRMATION: [(&str, &str); 2] =
    [("1) Submit", "Send the answers as they are"), ("2) Supplement", "Add a line of your own")];

/// A row of the form, with the index of the choice that it belongs to.
type Row = (Line, Option<usize>);

#[derive(Clone)]
enum Given {
    Option(usize),
    Own(String),
}

/// The dialog in which the user answers the model's multiple-choice questions, or one of the agent's own.
pub struct Form {
    id: ApprovalId,
    questions: Vec<Question>,
    answers: Vec<Option<Given>>,
    /// The index of the tab in view. The tab after the last question's is the confirmation.
    tab: usize,
    selected: usize,
    /// The open text field, for an answer under Other or for the supplement.
    field: Option<Field>,
    guard: Guard,
    area: Rect,
}

impl Form {
    pub fn new(id: ApprovalId, questions: Vec<Question>, now: Instant) -> Self {
        let answers = vec![None; questions.len()];
        let mut form = Self {
            id,
            questions,
            answers,
            tab: 0,
            selected: 0,
            field: None,
            guard: Guard::new(now),
            area: Rect::default(),
        };
        form.go_to(0);
        form
    }

    /// Returns whether the agent itself asks. It has one question, and no use for words.
    fn is_own(&self) -> bool {
        self.questions.iter().any(|question| question.is_own)
    }

    /// Returns the label and description of each choice on this tab. For the model, the last is Other or Supplement.
    fn choices(&self) -> Vec<(String, &str)> {
        let Some(question) = self.questions.get(self.tab) else {
            return CONFIRMATION.map(|(label, more)| (label.to_owned(), more)).into();
        };
        let options = question
            .options
            .iter()
            .enumerate()
            .map(|(index, option)| (question.numbered(index), option.description.as_str()));
        let other = (format!("{}) Other", question.options.len() + 1), "Answer in your own words");
        options.chain((!self.is_own()).then_some(other)).collect()
    }

    /// Returns whether the tabs are shown. A single question has no other tab to go to until it is answered.
    fn has_tabs(&self) -> bool {
        !self.is_own() && self.open_tabs() > 1
    }

    fn open_tabs(&self) -> usize {
        self.questions.len() + usize::from(self.answers.iter().all(Option::is_some))
    }

    fn go_to(&mut self, tab: usize) {
        self.tab = tab;
        self.field = None;
        self.selected = match self.questions.get(tab).zip(self.answers.get(tab)) {
            Some((_, Some(Given::Option(index)))) => *index,
            Some((question, Some(Given::Own(_)))) => question.options.len(),
            Some((question, None)) => question.recommended.unwrap_or(0),
            None => 0,
        };
    }

    fn answer_text(&self, tab: usize) -> Option<&str> {
        Some(match self.answers.get(tab)?.as_ref()? {
            Given::Option(index) => &self.questions[tab].options[*index].label,
            Given::Own(text) => text,
        })
    }

    /// Records an answer, and goes on to the next question that is open, or else to the confirmation.
    fn give(&mut self, given: Given) -> Handled {
        self.answers[self.tab] = Some(given);
        let count = self.questions.len();
        self.go_to(
            (1..count).map(|step| (self.tab + step) % count).find(|tab| self.answers[*tab].is_none()).unwrap_or(count),
        );
        Handled::Taken
    }

    fn choose(&mut self, index: usize, context: &mut Context) -> Handled {
        self.selected = index;
        if self.is_own() {
            self.give(Given::Option(index));
            self.submit(String::new(), context)
        } else if index + 1 == self.choices().len() {
            let earlier =
                if let Some(Some(Given::Own(text))) = self.answers.get(self.tab) { text.as_str() } else { "" };
            self.field = Some(Field::roomy(earlier));
            Handled::Taken
        } else if self.tab < self.questions.len() {
            self.give(Given::Option(index))
        } else {
            self.submit(String::new(), context)
        }
    }

    fn submit(&self, supplement: String, context: &mut Context) -> Handled {
        let answers =
            (0..self.questions.len()).map(|tab| self.answer_text(tab).unwrap_or_default().to_owned()).collect();
        self.close(Op::Answer(self.id, ApprovalDecision::Given { answers, supplement }), context)
    }

    fn close(&self, op: Op, context: &mut Context) -> Handled {
        context.outbox.send(op);
        Handled::Closed
    }

    /// Handles input while the field that the user has opened has the keyboard.
    fn field_input(&mut self, input: &Input, context: &mut Context) -> Handled {
        let Some(field) = &mut self.field else { return Handled::Passed };
        let text = field.text().trim().to_owned();
        match bindings::exact_action(input, &[Scope::Form]) {
            Some(Action::Escape) => self.field = None,
            Some(Action::Activate) if self.tab == self.questions.len() => return self.submit(text, context),
            Some(Action::Activate) if !text.is_empty() => return self.give(Given::Own(text)),
            _ if field.input(input) => {}
            _ => return pass_harmless_keys(input),
        }
        Handled::Taken
    }

    fn act(&mut self, action: Action, context: &mut Context) -> Handled {
        let count = self.choices().len();
        let tabs = self.open_tabs();
        match action {
            Action::Approve | Action::Activate => return self.choose(self.selected, context),
            Action::Escape => return self.close(Op::Cancel(AfterCancel::GoOn), context),
            Action::Refuse | Action::Dismiss => {
                return self.close(Op::Answer(self.id, ApprovalDecision::Refuse(String::new())), context);
            }
            Action::Previous | Action::Next => self.selected = neighbour(self.selected, count, action == Action::Next),
            Action::FocusNext | Action::FocusPrevious => {
                self.go_to(neighbour(self.tab, tabs, action == Action::FocusNext))
            }
            _ => {}
        }
        Handled::Taken
    }

    fn click(&mut self, index: usize, context: &mut Context) -> Handled {
        match index.checked_sub(FIRST_TAB) {
            None if index < self.choices().len() => return self.choose(index, context),
            Some(tab) if tab < self.open_tabs() => self.go_to(tab),
            _ => {}
        }
        Handled::Taken
    }

    fn paint_hints(&self, frame: &mut Frame, context: &Context) {
        let choose = if self.guard.has_enter(context) { "Enter".to_owned() } else { key_for(Action::Approve) };
        let refusal = if self.is_own() { "no" } else { "let it decide" };
        let hints = [
            (if context.draft_is_empty { "↑↓" } else { "Alt+↑↓" }, "select"),
            (&choose, "choose"),
            (&key_for(Action::Refuse), refusal),
            ("Esc", "stop"),
            (&key_in(Scope::Form, Action::FocusNext), "next"),
        ];
        frame.hints(self.area, &hints[..hints.len() - usize::from(!self.has_tabs())]);
    }

    fn rows(&self, cells: usize, masked: impl Fn(&str) -> String) -> Vec<Row> {
        let hung = |mark: &str, text: &str, style: Style| {
            let mut rows = plain(&masked(text), style, cells.saturating_sub(mark.chars().count()), Breaks::Words);
            hang(
                &mut rows,
                &Line::default().with(mark, style),
                &Line::default().with(" ".repeat(mark.chars().count()), style),
            );
            rows
        };
        let answered = |tabs: Range<usize>| {
            let texts =
                tabs.filter_map(|tab| Some(format!("{} → {}", self.questions.get(tab)?.text, self.answer_text(tab)?)));
            texts.flat_map(|text| hung("✓ ", &text, Style::MUTED)).map(|row| (row, None)).collect::<Vec<_>>()
        };
        let mut rows = answered(0..self.tab);
        let title = self.questions.get(self.tab).map_or("Confirm", |question| &question.text);
        rows.extend(hung("", title, Style::TEXT.bold()).into_iter().map(|row| (row, None)));
        for (index, (label, description)) in self.choices().into_iter().enumerate() {
            let (mark, style) =
                if index == self.selected { ("› ", Style::ACCENT.bold()) } else { ("  ", Style::TEXT) };
            let mut own = hung(mark, &label, style);
            let mut more = hung("     ", description, Style::MUTED);
            match (&mut own[..], &more[..]) {
                _ if description.is_empty() => {}
                ([first], [only]) if first.width() + only.width() <= cells + 3 => {
                    first.decorate(format!("  {}", only.text().trim()), Style::MUTED)
                }
                _ => own.append(&mut more),
            }
            rows.extend(own.into_iter().map(|row| (row, Some(index))));
        }
        rows.extend(answered(self.tab + 1..self.questions.len()));
        rows
    }

    /// Returns the rows to show. If not all fit, the question keeps up to half of the room, and the options scroll.
    fn in_view<'a>(&self, rows: &'a [Row], height: usize, frame: &mut Frame) -> Vec<&'a Row> {
        let first_option = rows.iter().position(|(_, choice)| choice.is_some()).unwrap_or(0);
        let (above, options) = rows.split_at(first_option);
        let above = &above[above.len().saturating_sub((height / 2).max(height.saturating_sub(options.len())))..];
        let room = height - above.len();
        let start = options.iter().position(|(_, choice)| *choice == Some(self.selected)).unwrap_or(0);
        let end = options.iter().rposition(|(_, choice)| *choice == Some(self.selected)).map_or(0, |last| last + 1);
        let first = end.saturating_sub(room).min(start);
        frame.scrollbar(self.area, first as f32 / options.len() as f32, room as f32 / options.len() as f32);
        above.iter().chain(options[first..].iter().take(room)).collect()
    }

    fn paint_rows(&self, frame: &mut Frame, mut body: Rect, rows: &[Row]) {
        let mut previous = None;
        for (line, choice) in self.in_view(rows, body.height, frame) {
            let row = body.take_top(1);
            frame.line(row, line, &[]);
            let Some(index) = *choice else { continue };
            if previous.replace(index) == Some(index) {
                frame.hit(row, Target::Choice(index));
                continue;
            }
            frame.control(row, Target::Choice(index), || {
                let (label, description) = self.choices().swap_remove(index);
                let label = if description.is_empty() { label } else { format!("{label}. {description}") };
                let is_selected = index == self.selected;
                Node::new(NodeKind::Choice, label, row).with_state(is_selected).with_focus(is_selected)
            });
        }
    }

    /// Gives a screen reader the whole question, or on the last tab the answers that are about to be sent.
    fn describe(&self, frame: &mut Frame) {
        if frame.nodes.is_none() {
            return;
        }
        let count = self.questions.len();
        let text = match self.questions.get(self.tab) {
            Some(question) if count == 1 => question.text.clone(),
            Some(question) => format!("Question {} of {count}: {}", self.tab + 1, question.text),
            None => {
                let answer = |tab: usize| {
                    format!("\n{} {}.", self.questions[tab].text, self.answer_text(tab).unwrap_or_default())
                };
                format!("Confirm your answers.{}", (0..count).map(answer).collect::<String>())
            }
        };
        let text = frame.masked(&text).into_owned();
        if let Some(node) = frame.group_node() {
            node.value = text.into();
        }
    }

    fn paint_tabs(&self, frame: &mut Frame, mut area: Rect) {
        let is_whole = self.open_tabs() > self.questions.len();
        let numbered = (1..).zip(&self.answers).map(|(number, answer)| (number.to_string(), answer.is_some()));
        for (tab, (name, is_done)) in numbered.chain([("Confirm".to_owned(), is_whole)]).enumerate() {
            let style = match (tab == self.tab, is_done) {
                (true, _) => Style { underline: true, ..Style::ACCENT.bold() },
                (false, true) => Style::fg(Role::Success),
                (false, false) => Style::MUTED,
            };
            let rest = frame.write(area, &format!("{} {name}", if is_done { "✓" } else { "·" }), style);
            let place = Rect { width: rest.x - area.x, ..area };
            frame.control(place, Target::Choice(FIRST_TAB + tab), || {
                let label = if is_done && tab < self.questions.len() { format!("{name}, answered") } else { name };
                Node::new(NodeKind::Tab, label, place).keyed(tab).with_state(tab == self.tab)
            });
            area = frame.write(rest, "   ", Style::MUTED);
        }
    }
}

/// Returns the index of the option, among `count`, whose number is all of `draft`.
fn numbered_option(draft: &str, count: usize) -> Option<usize> {
    (1..=count).position(|number| number.to_string() == draft)
}

/// Handles input that the open field did not use. Only keys that neither type nor stop the work are passed on.
fn pass_harmless_keys(input: &Input) -> Handled {
    use Action::*;
    match bindings::action(input, &[Scope::Anywhere]) {
        Some(Quit | Paste | Copy | Help | PageUp | PageDown | FullScreen | ZoomIn | ZoomOut | ZoomReset) => {
            Handled::Passed
        }
        _ => Handled::Taken,
    }
}

impl Layer for Form {
    fn kind(&self) -> LayerKind {
        LayerKind::Request
    }

    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        if let Some(index) = self.guard.click(input, context) {
            return self.click(index, context);
        }
        let is_from_keyboard = matches!(input, Input::Text(_) | Input::Key(_) | Input::Paste(_) | Input::Preedit(_));
        if self.field.is_some() && self.guard.is_on_top() && is_from_keyboard {
            return self.field_input(input, context);
        }
        if let Some(action) = self.guard.action(input, &[Scope::Form, Scope::Approval], context) {
            return self.act(action, context);
        }
        let count = self.choices().len();
        match self.guard.sent(input, context, |draft| numbered_option(draft, count)) {
            Some(Sent::Answer(index)) => {
                context.intents.push(Intent::TakeAnswer);
                self.choose(index, context)
            }
            Some(Sent::TooEarly) => Handled::Taken,
            _ => Handled::Passed,
        }
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Handled {
        let is_over = matches!(event, EventKind::SessionOpened(..)) || *event == EventKind::ApprovalSettled(self.id);
        if is_over { Handled::Closed } else { Handled::Passed }
    }

    fn user_returned(&mut self, now: Instant) {
        self.guard.restart(now);
    }

    fn has_keyboard(&self) -> bool {
        self.field.is_some()
    }

    fn prompt_hints(&self, context: &Context) -> Vec<Hint> {
        let send = key_for(Action::Send);
        let count = self.choices().len();
        let hint = match self.guard.read_draft(context, |draft| numbered_option(draft, count)) {
            _ if context.draft_is_empty => (format!("1–{count} {send}"), "choose by number".to_owned()),
            Sent::Answer(index) => (send, format!("choose option {}", index + 1)),
            Sent::Message => (send, "send as a message, not as an answer".to_owned()),
            Sent::TooEarly => return Vec::new(),
        };
        vec![hint]
    }

    fn reserve(&mut self, panels: &mut Panels) {
        let others = usize::from(self.has_tabs()) + usize::from(self.field.is_some());
        self.area = panels.dock(|cells| self.rows(cells, str::to_owned).len() + others);
    }

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context) {
        self.guard.paint(frame, on_top, context);
        let has_keys = self.field.is_some() || self.guard.is_armed(context);
        let is_last = self.tab == self.questions.len();
        keyed_dialog(
            frame,
            (self.id, self.tab),
            self.area,
            if self.is_own() { "Before it starts" } else { "The model asks" },
            if has_keys { Role::Accent } else { Role::Border },
            |frame, mut body| {
                if self.has_tabs() {
                    let row = body.take_top(1);
                    frame.group(|| Node::new(NodeKind::Tabs, "Questions", row), |frame| self.paint_tabs(frame, row));
                }
                let footer = body.take_bottom(usize::from(self.field.is_some()));
                let rows = self.rows(body.width, |text| frame.masked(text).into_owned());
                self.describe(frame);
                frame.group(|| Node::new(NodeKind::Choices, "", body), |frame| self.paint_rows(frame, body, &rows));
                if let Some(field) = &mut self.field {
                    field.paint(frame, footer, if is_last { "What else should it know?" } else { "Your own answer" });
                    let enter = ("Enter", if is_last { "submit" } else { "confirm" });
                    return frame.hints(self.area, &[enter, ("Esc", "back")]);
                }
                self.paint_hints(frame, context);
            },
        );
    }
}
