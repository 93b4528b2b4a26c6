//! Commits what is staged, with a message that the model drafts and the user edits.

use super::{Handled, Layer, clicked_choice, dialog, dismiss_writing};
use crate::protocol::*;
use crate::text::line::escape_controls;
use crate::text::style::{Role, Style};
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::Rect;
use crate::ui::context::Context;
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope, key_in};
use crate::ui::widgets::buttons::{self, Button};
use crate::ui::widgets::text_area::TextArea;
use crate::util::counted;

const TEXT_ROWS: usize = 6;
const MAX_OUTPUT_ROWS: usize = 6;

/// What the dialog is doing.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Listing,
    Staging,
    Drafting,
    /// The user has not waited for the model's draft, and the commit starts once that has stopped.
    CancellingDraft,
    Committing,
    /// Nothing is awaited, and the user is writing.
    Editing,
}

/// The message of a commit, with the files that it will hold. It stays until the commit has been made.
pub struct CommitDialog {
    message: TextArea,
    /// What the model has written, which is not worth keeping unless the user has changed it.
    draft: String,
    staged: Vec<String>,
    step: Step,
    awaited: Option<OpId>,
    /// The message as it was when the step began. A draft replaces only that.
    text_at_start: String,
    problem: Option<String>,
    /// The last lines that a commit has printed before it failed.
    hook_output: Vec<String>,
    area: Rect,
}

impl CommitDialog {
    pub fn new(context: &mut Context) -> Self {
        let mut dialog = Self {
            message: TextArea::holding(&context.commit_message),
            draft: String::new(),
            staged: Vec::new(),
            step: Step::Editing,
            awaited: None,
            text_at_start: String::new(),
            problem: None,
            hook_output: Vec::new(),
            area: Rect::default(),
        };
        dialog.start(Step::Listing, context);
        dialog
    }

    fn start(&mut self, step: Step, context: &mut Context) {
        let command = |name: &str, argument: &str, kind| {
            Op::Command(Invocation { name: name.to_owned(), argument: argument.to_owned(), kind })
        };
        let op = match step {
            Step::Listing => Some(command("diff", DiffScope::Uncommitted.name(), CommandKind::Immediate)),
            Step::Staging => Some(command("stage", "", CommandKind::Exclusive)),
            Step::Drafting => Some(command("commit", "", CommandKind::Exclusive)),
            Step::CancellingDraft => Some(Op::Cancel(AfterCancel::Hold)),
            Step::Committing => Some(command("commit", self.text(), CommandKind::Exclusive)),
            Step::Editing => None,
        };
        self.awaited = op.map(|op| context.outbox.send(op));
        self.step = step;
        self.problem = None;
        self.hook_output.clear();
        self.text_at_start = self.text().to_owned();
    }

    fn text(&self) -> &str {
        self.message.editor.text().trim()
    }

    fn choices(&self) -> Vec<(Action, &'static str, bool)> {
        let is_idle = self.step == Step::Editing;
        let can_commit = (is_idle || self.step == Step::Drafting) && !self.text().is_empty();
        let mut choices = if self.staged.is_empty() && self.step != Step::Listing {
            vec![(Action::StageAll, "Stage all", is_idle)]
        } else {
            vec![
                (Action::Commit, "Commit", can_commit && !self.staged.is_empty()),
                (Action::DraftMessage, "Draft again", is_idle),
            ]
        };
        choices.push((Action::Escape, if self.step == Step::Committing { "Stop" } else { "Close" }, true));
        choices
    }

    /// Closes the dialog, and keeps what the user has written for the next time.
    fn close(&self, context: &mut Context) -> Handled {
        context.commit_message = if self.text() == self.draft { String::new() } else { self.text().to_owned() };
        Handled::Closed
    }

    fn escape(&mut self, context: &mut Context) -> Handled {
        if matches!(self.step, Step::Drafting | Step::Committing) {
            context.outbox.send(Op::Cancel(AfterCancel::Hold));
        }
        if self.step == Step::Committing { Handled::Taken } else { self.close(context) }
    }

    fn status(&self) -> (String, Role) {
        match (&self.problem, self.step) {
            (Some(problem), _) => (format!("✗ {problem}"), Role::Error),
            (_, Step::Listing | Step::Staging) => ("Looking at what is staged…".to_owned(), Role::Muted),
            (_, Step::CancellingDraft | Step::Committing) => ("Committing…".to_owned(), Role::Accent),
            (_, Step::Drafting) if !self.text().is_empty() => {
                ("The model is drafting a message…".to_owned(), Role::Accent)
            }
            _ if self.staged.is_empty() => ("Nothing is staged".to_owned(), Role::Warning),
            _ => (escape_controls(&self.staged.join(", ")), Role::Muted),
        }
    }
}

impl Layer for CommitDialog {
    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        let choices = self.choices();
        let clicked = clicked_choice(input, context).and_then(|index| choices.get(index)).map(|(action, ..)| *action);
        let is_enabled = |action| choices.iter().any(|(own, _, is_enabled)| *own == action && *is_enabled);
        let is_editable = !matches!(self.step, Step::CancellingDraft | Step::Committing);
        match clicked.or(bindings::exact_action(input, &[Scope::Commit])) {
            Some(Action::Newline) if is_editable => self.message.editor.insert("\n"),
            Some(action) if !is_enabled(action) => {}
            Some(Action::Commit) if self.step == Step::Drafting => self.start(Step::CancellingDraft, context),
            Some(Action::Commit) => self.start(Step::Committing, context),
            Some(Action::StageAll) => self.start(Step::Staging, context),
            Some(Action::DraftMessage) => self.start(Step::Drafting, context),
            Some(_) => return self.escape(context),
            None if is_editable && self.message.input(input) => {}
            None => {
                let handled = dismiss_writing(input, context);
                return if handled == Handled::Closed { self.escape(context) } else { handled };
            }
        }
        Handled::Taken
    }

    fn reply(&mut self, reply: &OpReply, context: &mut Context) -> Handled {
        if self.awaited.take_if(|awaited| *awaited == reply.id).is_none() {
            return Handled::Passed;
        }
        match (&reply.result, self.step) {
            (Err(error), _) => {
                self.step = Step::Editing;
                self.problem = Some(error.to_string());
            }
            (Ok(output), Step::Listing) => {
                if let OpOutput::Command(CommandOutput::Changes(Changes { review: Some(review), .. })) = output {
                    self.staged = review.staged.clone().unwrap_or_default();
                }
                let wants_draft = !self.staged.is_empty() && self.message.is_untouched();
                self.start(if wants_draft { Step::Drafting } else { Step::Editing }, context);
            }
            (Ok(_), Step::Staging) => self.start(Step::Listing, context),
            (Ok(_), _) => {}
        }
        Handled::Taken
    }

    fn event(&mut self, event: &EventKind, context: &mut Context) -> Handled {
        match (event, self.step) {
            // The dialog would hide the question, or commit in another session's worktree.
            (EventKind::ApprovalAsked(_) | EventKind::SessionOpened(..), _) => return self.close(context),
            (EventKind::WorkEnded { outcome: Outcome::Complete, .. }, Step::Committing) => {
                context.commit_message.clear();
                context.notify(Notice::info(format!("Committed {}", counted(self.staged.len(), "file"))));
                return Handled::Closed;
            }
            (EventKind::Entry(Entry { body: Body::Tool(card), .. }), Step::Committing)
                if card.state == ToolState::Failed =>
            {
                let lines: Vec<_> = card.detail.iter().flat_map(|detail| detail.output.trim().lines()).collect();
                self.hook_output = lines[lines.len().saturating_sub(MAX_OUTPUT_ROWS)..]
                    .iter()
                    .map(|line| escape_controls(line))
                    .collect();
            }
            (EventKind::WorkEnded { .. }, Step::CancellingDraft) => self.start(Step::Committing, context),
            (EventKind::WorkEnded { outcome, answer }, Step::Drafting | Step::Committing) => {
                let is_untouched = self.text() == self.text_at_start && !self.message.is_composing();
                if is_untouched
                    && *outcome == Outcome::Complete
                    && let Some(draft) = answer
                {
                    self.draft = draft.trim().to_owned();
                    self.message.editor.set_text(&self.draft);
                }
                self.step = Step::Editing;
            }
            _ => {}
        }
        Handled::Passed
    }

    fn leave(&mut self, context: &mut Context) {
        self.close(context);
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.area = panels.dock(|_| TEXT_ROWS + 2 + self.hook_output.len());
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, _: &mut Context) {
        let button = |(action, label, is_enabled): (Action, &str, bool)| {
            let key = if action == Action::Escape { "Esc".to_owned() } else { key_in(Scope::Commit, action) };
            Button { key, label: label.to_owned(), is_enabled }
        };
        let buttons: Vec<_> = self.choices().into_iter().map(button).collect();
        let title = match self.staged.len() {
            0 => "Commit".to_owned(),
            count => format!("Commit {}", counted(count, "file")),
        };
        let (status, role) = self.status();
        let placeholder = match self.step {
            Step::Drafting => "The model is drafting a message; or write your own",
            _ => "The commit's message",
        };
        dialog(frame, self.area, &title, Role::Accent, |frame, mut body| {
            buttons::paint(frame, body.take_bottom(usize::from(body.height > 1)), &buttons);
            frame.label(body.take_top(usize::from(body.height > 1)), &status, Style::fg(role));
            for line in self.hook_output.iter().take(body.height.saturating_sub(1)) {
                frame.label(body.take_top(1), line, Style::fg(Role::Error));
            }
            self.message.paint(frame, body, placeholder);
        });
    }
}
