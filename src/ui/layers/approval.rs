//! Shows the true diff or the exact command, and makes sure that an answer is meant.

use std::time::Instant;

use super::field::Field;
use super::pager::Pager;
use super::review::{Material, Review};
use super::{GUARD, Layer, Response, buttons, clicked_choice, dialog};
use crate::protocol::{Answer, Approval, ApprovalId, Changes, EventKind, Op, Subject};
use crate::text::style::Role;
use crate::text::units::counted;
use crate::ui::context::{Context, Intent};
use crate::ui::frame::Frame;
use crate::ui::grid::Rect;
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, Scope};
use crate::ui::panels::Panels;

enum Stage {
    Choosing,
    /// An answer that lasts waits for Enter.
    Confirming(Answer),
    Noting(Box<Field>),
}

pub struct ApprovalDialog {
    id: ApprovalId,
    title: String,
    /// What "always" would allow, if it is offered.
    kind: Option<&'static str>,
    rules: usize,
    /// Then "always" allows just this one.
    is_relayed: bool,
    /// The model has asked for it, and so can be given a note.
    takes_note: bool,
    review: Review,
    pager: Pager,
    stage: Stage,
    /// The letter last taken for a key, and when. It goes to the draft if it was only the start of a word.
    held: Option<(String, Instant)>,
    shown_at: Instant,
    armed_at: Instant,
    area: Rect,
    /// Nothing can be allowed before this: every row of a command has been on screen, or the last of an unfolded diff.
    seen_end: bool,
    /// How many rows from the top have been on screen, at this width.
    seen_rows: (usize, usize),
    /// Without that, scrolling keys go to the transcript.
    overflows: bool,
    /// Another dialog is on top of it.
    covered: bool,
    /// It is exempt from masking.
    is_revealed: bool,
}

impl ApprovalDialog {
    pub fn new(approval: Approval, context: &mut Context) -> Self {
        let (rules, takes_note) =
            (approval.subject.rules().len(), !matches!(approval.subject, Subject::Restore { .. }));
        let edit = |title: String, changes| (title, "edits", Material::Changes(changes));
        let (title, kind, material) = match approval.subject {
            Subject::Edit(files) => {
                let whom = if files.len() == 1 { String::new() } else { format!(" to {} files", files.len()) };
                edit(format!("Apply this edit{whom}?"), Changes { files, caveats: Vec::new() })
            }
            Subject::Restore { action, changes } => {
                let files =
                    if changes.files.is_empty() { "no file".to_owned() } else { counted(changes.files.len(), "file") };
                edit(format!("{action}, and restore {files}?"), changes)
            }
            Subject::Command { command, directory, background, rules, caution } => {
                let title = if background { "Run this command in the background?" } else { "Run this command?" };
                (title.to_owned(), "commands", Material::Command { command, directory, rules, caution })
            }
            Subject::External { question, text, is_json, caution } => {
                (question, "", Material::Text { text, is_json, caution })
            }
            // A form shows those.
            Subject::Questions(_) => (String::new(), "", Material::Changes(Changes::default())),
            Subject::Secret(path) => {
                let caveats = vec![format!(
                    "{path} usually holds secrets. What is read goes to the model, and is saved with the session."
                )];
                (
                    "Let the model read this file?".to_owned(),
                    "secret files",
                    Material::Changes(Changes { files: Vec::new(), caveats }),
                )
            }
        };
        Self {
            id: approval.id,
            title: if approval.is_relayed { format!("For another agent: {title}") } else { title },
            is_relayed: approval.is_relayed,
            kind: approval.offers_always.then_some(kind),
            rules,
            takes_note,
            review: Review::new(material, context),
            pager: Pager::default(),
            stage: Stage::Choosing,
            held: None,
            shown_at: context.now,
            armed_at: context.now + GUARD,
            area: Rect::default(),
            seen_end: false,
            seen_rows: (0, 0),
            overflows: false,
            covered: false,
            is_revealed: false,
        }
    }

    /// Each button's action, key and meaning.
    fn choices(&self, cells: usize) -> Vec<(Action, &'static str, String)> {
        let always = |kind| format!("Allow all {kind} in this session");
        let back = (Action::Refuse, "Esc", "Back".to_owned());
        match &self.stage {
            Stage::Confirming(Answer::Always) => {
                vec![(Action::Activate, "Enter", always(self.kind.unwrap_or_default())), back]
            }
            Stage::Confirming(Answer::Refuse(_)) => {
                vec![(Action::Activate, "Enter", "Refuse: this is asked every time".to_owned()), back]
            }
            Stage::Confirming(Answer::Once) => {
                vec![(Action::Activate, "Enter", "Allow just this one".to_owned()), back]
            }
            Stage::Confirming(_) => {
                vec![(Action::Activate, "Enter", format!("Save {} and run", counted(self.rules, "rule"))), back]
            }
            Stage::Noting(_) => Vec::new(),
            Stage::Choosing => {
                let lasting = self
                    .kind
                    .map(|kind| if cells >= 64 + 16 * self.rules.min(1) { always(kind) } else { "Always".to_owned() });
                let all = [
                    Some((Action::Approve, "y", "Allow".to_owned())),
                    Some((Action::Refuse, "n", "Refuse".to_owned())),
                    lasting.map(|meaning| (Action::ApproveAlways, "a", meaning)),
                    (self.rules > 0).then(|| (Action::SaveRules, "s", "Save rule".to_owned())),
                ];
                all.into_iter().flatten().collect()
            }
        }
    }

    /// `None` if the action means nothing here and now.
    fn act(&mut self, action: Action, context: &mut Context) -> Option<Response> {
        let answer = match (std::mem::replace(&mut self.stage, Stage::Choosing), action) {
            (Stage::Confirming(answer), Action::Activate) => answer,
            (Stage::Confirming(_), Action::Refuse) => return Some(Response::Taken),
            (Stage::Choosing, Action::Approve) => Answer::Once,
            (Stage::Choosing, Action::Refuse) => Answer::Refuse(String::new()),
            (Stage::Choosing, action) => {
                match action {
                    Action::ApproveAlways if self.kind.is_some() => self.stage = Stage::Confirming(Answer::Always),
                    Action::ApproveAlways if self.is_relayed => self.stage = Stage::Confirming(Answer::Once),
                    Action::ApproveAlways => self.stage = Stage::Confirming(Answer::Refuse(String::new())),
                    Action::SaveRules if self.rules > 0 => {
                        self.stage = Stage::Confirming(Answer::SaveRules);
                        // The rules stand at the end.
                        self.pager.go_to(self.review.height());
                    }
                    Action::RefuseWithNote if self.takes_note => self.stage = Stage::Noting(Box::default()),
                    Action::Reveal if context.look.is_presenting() => self.is_revealed ^= true,
                    Action::FoldDiff if self.review.files() > 0 => self.review.fold(),
                    Action::NextFile if self.review.files() > 1 => self.pager.cycle(self.review.file_starts()),
                    _ => return None,
                }
                return Some(Response::Taken);
            }
            _ => return None,
        };
        Some(self.answer(answer, context))
    }

    fn answer(&mut self, answer: Answer, context: &mut Context) -> Response {
        if !matches!(answer, Answer::Refuse(_)) && !self.seen_end {
            return Response::Taken;
        }
        context.outbox.send(Op::Answer(self.id, answer));
        Response::Closed
    }

    fn key(&mut self, input: &Input, context: &mut Context) -> Response {
        let (armed, is_key) = (context.now >= self.armed_at, matches!(input, Input::Key(_)));
        let action = keys::action(input, &[Scope::Approval, Scope::Menu]);
        let is_confirming = matches!(self.stage, Stage::Confirming(_));
        let held = self.held.take().filter(|(_, time)| is_confirming || context.now < *time + GUARD);
        if let Some((letter, _)) =
            held.filter(|_| !is_key || (is_confirming && !matches!(action, Some(Action::Activate | Action::Refuse))))
        {
            if !is_confirming {
                self.review.fold();
            }
            self.stage = Stage::Choosing;
            context.intents.push(Intent::Type(letter));
        } else if let Some(action) =
            action.filter(|action| armed || (is_key && matches!(action, Action::Refuse | Action::RefuseWithNote)))
            && let Some(response) = self.act(action, context)
        {
            self.held = if let Input::Text(letter) = input { Some((letter.clone(), context.now)) } else { None };
            self.held.take_if(|_| action == Action::Approve);
            return response;
        } else if armed && is_key && self.overflows && self.pager.input(input) {
            // No key jumps over what has yet to be read of a command.
            if self.review.is_exact_text() && !self.seen_end && self.pager.first_row() > self.seen_rows.0 {
                self.pager.go_to(self.seen_rows.0);
            }
            return Response::Taken;
        } else if armed && matches!(keys::action(input, &[Scope::Anywhere]), Some(Action::PageUp | Action::PageDown)) {
            return Response::Passed;
        }
        (self.stage, self.armed_at) = (Stage::Choosing, context.now + GUARD);
        Response::Passed
    }

    fn paint_hints(&self, frame: &mut Frame, below: usize) {
        let more = counted(below, "more row");
        let hints = [
            (below > 0, "↓", more.as_str()),
            (
                below > 0 || !self.seen_end,
                if self.review.is_exact_text() { "PageDown" } else { "PageDown, End" },
                if self.seen_end { "scroll" } else { "to read it all first" },
            ),
            (self.review.files() > 1, "Tab", "next file"),
            (self.review.files() > 0, "d", if self.review.is_folded() { "show the diff" } else { "fold" }),
            (self.takes_note, "Alt+N", "refuse with a note"),
        ];
        match self.stage {
            Stage::Noting(_) => frame.hints(self.area, &[("Enter", "refuse with this note"), ("Esc", "back")]),
            _ => frame
                .hints(self.area, &hints.iter().filter(|hint| hint.0).map(|hint| (hint.1, hint.2)).collect::<Vec<_>>()),
        }
    }
}

impl Layer for ApprovalDialog {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        match (input, &mut self.stage) {
            _ if self.covered => Response::Passed,
            (Input::Wheel { point, .. }, _) if context.is_on_dialog(*point) => {
                self.pager.input(input);
                Response::Taken
            }
            (Input::Press { .. }, _) if context.now >= self.shown_at + GUARD => {
                let choice =
                    clicked_choice(input, context).and_then(|index| self.choices(0).get(index).map(|choice| choice.0));
                self.held.take_if(|_| choice.is_some());
                choice.and_then(|action| self.act(action, context)).unwrap_or(Response::Passed)
            }
            (_, Stage::Noting(note)) => match keys::action(input, &[Scope::Menu, Scope::Anywhere]) {
                Some(Action::Activate) => {
                    let refusal = Answer::Refuse(note.text().trim().to_owned());
                    self.answer(refusal, context)
                }
                Some(Action::Escape) => {
                    (self.stage, self.armed_at) = (Stage::Choosing, context.now + GUARD);
                    Response::Taken
                }
                _ if note.input(input) => Response::Taken,
                _ => Response::Passed,
            },
            (Input::Text(_) | Input::Key(_) | Input::Paste(_), _) => self.key(input, context),
            (Input::Preedit(text), _) if !text.is_empty() => self.key(input, context),
            _ => Response::Passed,
        }
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Response {
        match event {
            EventKind::ApprovalSettled(id) if *id == self.id => Response::Closed,
            // The agent asks again, after this, what is still open.
            EventKind::SessionOpened(..) => Response::Closed,
            _ => Response::Passed,
        }
    }

    fn user_returned(&mut self, now: Instant) {
        (self.shown_at, self.armed_at) = (now, now + GUARD);
    }

    fn lets_typing_through(&self, now: Instant) -> bool {
        now < self.armed_at && !matches!(self.stage, Stage::Noting(_))
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock(|cells| {
            self.review.lay_out(cells);
            self.review.height() + 2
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
        let height = self.review.height();
        let title = match context.look.masker.as_ref().filter(|masker| self.review.holds_secrets(masker)) {
            Some(_) if self.is_revealed => format!("Revealed: Alt+R hides · {}", self.title),
            Some(_) => format!("Partly masked: Alt+R reveals · {}", self.title),
            None => self.title.clone(),
        };
        let masker = frame.masker.take_if(|_| self.is_revealed);
        dialog(frame, area, &title, Role::Warning, |frame, mut body| {
            let footer = body.take_bottom(usize::from(body.height > 1));
            body.take_bottom(usize::from(body.height > 3 || body.height > height));
            let shown = self.pager.rows(frame, area, body.height, height);
            let below = height - shown.end;
            self.overflows = shown.len() < height;
            let seen = if self.seen_rows.1 == body.width { self.seen_rows.0 } else { 0 };
            let is_read = on_top && body.height > 0 && body.width > 0 && !self.review.is_folded();
            let follows_on = shown.start <= seen || !self.review.is_exact_text();
            self.seen_rows = (if is_read && follows_on { seen.max(shown.end) } else { seen }, body.width);
            self.seen_end |= self.seen_rows.0 == height;
            self.review.paint(frame, body, shown, context);
            self.paint_hints(frame, below);
            if let Stage::Noting(note) = &mut self.stage {
                return note.paint(frame, footer, "What should the model do instead?");
            }
            let works = |action| if action == Action::Refuse { armed } else { armed && self.seen_end };
            let choices = self.choices(footer.width);
            buttons(
                frame,
                footer,
                &choices
                    .iter()
                    .map(|(action, key, meaning)| (*key, meaning.as_str(), works(*action)))
                    .collect::<Vec<_>>(),
            );
        });
        frame.masker = frame.masker.take().or(masker);
    }
}
