//! Shows the true diff or the exact command, and makes sure that an answer is meant.

use std::time::{Duration, Instant};

use super::pager::Pager;
use super::{Layer, Response, buttons, clicked_choice, dialog};
use crate::protocol::{Answer, Approval, EventKind, Op, Subject};
use crate::text::highlight::Framing;
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::units::counted;
use crate::text::wrap::{Breaks, hang, plain};
use crate::ui::context::{Context, Intent};
use crate::ui::frame::Frame;
use crate::ui::grid::Rect;
use crate::ui::highlights::{BlockKey, Code};
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, Scope};
use crate::ui::panels::Panels;
use crate::ui::transcript::file_rows;

/// Keys go to the draft until typing has paused for this long.
const GUARD: Duration = Duration::from_millis(500);

pub struct ApprovalDialog {
    approval: Approval,
    /// Its number with the highlighter.
    text: u64,
    /// Each with the index of its file, laid out for `cells`.
    rows: Vec<(usize, Line)>,
    cells: Option<usize>,
    pager: Pager,
    shown_at: Instant,
    armed_at: Instant,
    area: Rect,
    /// Nothing can be allowed before its last row has been on screen.
    seen_end: bool,
    /// Without that, scrolling keys go to the transcript.
    overflows: bool,
    /// Another dialog is on top of it.
    covered: bool,
    /// The key that asked for "always". It goes to the draft if it was only the start of a word.
    confirming: Option<String>,
}

impl ApprovalDialog {
    pub fn new(approval: Approval, context: &mut Context) -> Self {
        Self {
            approval,
            text: context.highlights.new_text(),
            rows: Vec::new(),
            cells: None,
            pager: Pager::default(),
            shown_at: context.now,
            armed_at: context.now + GUARD,
            area: Rect::default(),
            seen_end: false,
            overflows: false,
            covered: false,
            confirming: None,
        }
    }

    fn answer(&mut self, answer: Answer, context: &mut Context) -> Response {
        if answer != Answer::Refuse && !self.seen_end {
            return Response::Taken;
        }
        context.outbox.send(Op::Answer(self.approval.id, answer));
        Response::Closed
    }

    fn click(&mut self, choice: usize, context: &mut Context) -> Response {
        match (self.confirming.take(), choice) {
            (None, 0) => return self.answer(Answer::Once, context),
            (None, 1) => return self.answer(Answer::Refuse, context),
            (None, _) => self.confirming = Some(String::new()),
            (Some(_), 0) => return self.answer(Answer::Always, context),
            (Some(_), _) => {}
        }
        Response::Taken
    }

    fn lay_out(&mut self, cells: usize) {
        if self.cells.replace(cells) == Some(cells) {
            return;
        }
        self.rows = match &self.approval.subject {
            Subject::Edit(files) => {
                let rows = files.iter().enumerate().flat_map(|(index, file)| {
                    (index > 0)
                        .then(Line::default)
                        .into_iter()
                        .chain(file_rows(file, cells))
                        .map(move |row| (index, row))
                });
                rows.collect()
            }
            Subject::Command { command, directory } => {
                let mut rows = plain(command, Style::TEXT, cells.saturating_sub(2), Breaks::Anywhere);
                // A wrapped row must not pass for a new line of the script, nor the other way round.
                for row in &mut rows {
                    let mark = match command.as_bytes().get(row.anchor.wrapping_sub(1)) {
                        None => "$ ",
                        Some(b'\n') => "> ",
                        Some(_) => "  ",
                    };
                    row.code = Some(0);
                    hang(std::slice::from_mut(row), &Line::default().with(mark, Style::MUTED), &Line::default());
                }
                let place =
                    if directory.is_empty() { "in the workspace".to_owned() } else { format!("in {directory}/") };
                rows.extend(plain(&place, Style::MUTED, cells, Breaks::Anywhere));
                rows.into_iter().map(|row| (0, row)).collect()
            }
        };
    }

    fn code(&self, file: usize) -> Code<'_> {
        let (language, source, framing) = match &self.approval.subject {
            Subject::Edit(files) => (files[file].path.as_str(), &files[file].hunks, Framing::Diff),
            Subject::Command { command, .. } => ("sh", command, Framing::Bare),
        };
        Code { key: BlockKey { text: self.text, start: file }, language, framing, source, bytes: 0..source.len() }
    }
}

impl Layer for ApprovalDialog {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        if self.covered {
            return Response::Passed;
        }
        match input {
            Input::Wheel { point, .. } if context.is_on_dialog(*point) => {
                self.pager.input(input);
                return Response::Taken;
            }
            Input::Press { .. } if context.now >= self.shown_at + GUARD => {
                return clicked_choice(input, context).map_or(Response::Passed, |choice| self.click(choice, context));
            }
            Input::Text(_) | Input::Key(_) | Input::Paste(_) => {}
            Input::Preedit(text) if !text.is_empty() => {}
            _ => return Response::Passed,
        }
        let armed = context.now >= self.armed_at;
        let is_key = matches!(input, Input::Key(_));
        match (self.confirming.take(), keys::action(input, &[Scope::Approval, Scope::Prompt])) {
            (Some(_), Some(Action::Send)) => return self.answer(Answer::Always, context),
            (Some(_), Some(Action::Refuse)) if is_key => return Response::Taken,
            (Some(held), _) => context.intents.push(Intent::Type(held)),
            (None, Some(Action::Refuse)) if armed || is_key => return self.answer(Answer::Refuse, context),
            (None, Some(Action::Approve)) if armed => return self.answer(Answer::Once, context),
            (None, Some(Action::ApproveAlways)) if armed => {
                self.confirming = Some(if let Input::Text(text) = input { text.clone() } else { String::new() });
                return Response::Taken;
            }
            (None, _) if armed && is_key && self.overflows && self.pager.input(input) => return Response::Taken,
            (None, _)
                if armed
                    && matches!(keys::action(input, &[Scope::Anywhere]), Some(Action::PageUp | Action::PageDown)) =>
            {
                return Response::Passed;
            }
            (None, _) => {}
        }
        self.armed_at = context.now + GUARD;
        Response::Passed
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Response {
        match event {
            EventKind::ApprovalSettled(id) if *id == self.approval.id => Response::Closed,
            // The agent asks again, after this, what is still open.
            EventKind::SessionOpened(_) => Response::Closed,
            _ => Response::Passed,
        }
    }

    fn lets_typing_through(&self, now: Instant) -> bool {
        now < self.armed_at
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock(|cells| {
            self.lay_out(cells);
            self.rows.len() + 2
        });
    }

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context) {
        if std::mem::replace(&mut self.covered, !on_top) || !on_top {
            (self.shown_at, self.armed_at) = (context.now, context.now + GUARD);
        }
        let (area, armed) = (self.area, context.now >= self.armed_at);
        if !armed && on_top {
            frame.wake_at(self.armed_at);
        }
        let (title, kind) = match &self.approval.subject {
            Subject::Edit(files) if files.len() == 1 => ("Apply this edit?".to_owned(), "edits"),
            Subject::Edit(files) => (format!("Apply this edit to {} files?", files.len()), "edits"),
            Subject::Command { .. } => ("Run this command?".to_owned(), "commands"),
        };
        dialog(frame, area, &title, Role::Warning, |frame, mut body| {
            let footer = body.take_bottom(usize::from(body.height > 1));
            body.take_bottom(usize::from(body.height > 3 || body.height > self.rows.len()));
            let shown = self.pager.rows(frame, area, body.height, self.rows.len());
            let below = self.rows.len() - shown.end;
            self.overflows = shown.len() < self.rows.len();
            self.seen_end |= on_top && below == 0 && body.height > 0 && body.width > 0;
            for (file, line) in &self.rows[shown] {
                let tokens = line
                    .code
                    .map_or(&[][..], |_| context.highlights.tokens(self.code(*file), line.anchor, &mut context.outbox));
                frame.line(body.take_top(1), line, tokens);
            }
            if below > 0 {
                frame.hints(
                    area,
                    &[
                        ("↓", &counted(below, "more row")),
                        ("PageDown, End", if self.seen_end { "scroll" } else { "to read it all first" }),
                    ],
                );
            }
            let always =
                if footer.width >= 64 { format!("Allow all {kind} in this session") } else { "Always".to_owned() };
            let may_allow = armed && self.seen_end;
            match self.confirming {
                Some(_) => buttons(frame, footer, &[("Enter", &always, may_allow), ("Esc", "Back", true)]),
                None => buttons(
                    frame,
                    footer,
                    &[("y", "Allow", may_allow), ("n", "Refuse", armed), ("a", &always, may_allow)],
                ),
            }
        });
    }
}
