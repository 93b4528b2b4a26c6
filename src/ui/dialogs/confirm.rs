//! Asks before something that cannot be taken back.

use std::path::Path;
use std::time::Instant;

use super::guard::{Guard, Sent, answer_word, button_key, typed_key};
use super::{Handled, Hint, Layer, LayerKind, dismiss, keyed_dialog};
use crate::protocol::{AfterCancel, ClientState, EventKind, Notice, Op};
use crate::terminal::Terminal;
use crate::text::line::escape_controls;
use crate::text::style::{Role, Style};
use crate::text::width::clip;
use crate::ui::canvas::frame::Frame;
use crate::ui::context::{Context, Intent};
use crate::ui::effect::Effect;
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::other_sessions;
use crate::ui::views::FilePlace;
use crate::ui::widgets::buttons::{self, Button};
use crate::util::{counted, first_few};

const CHOICES: [Action; 2] = [Action::Approve, Action::Refuse];
const MAX_NAMED_SESSIONS: usize = 6;
const MAX_NAMED_JOBS: usize = 2;

/// What is being confirmed.
enum Subject {
    /// Quitting while something runs, in the session in view or also in others.
    Quit { concerns_others: bool, has_shell_jobs: bool },
    /// Ending the shell in this terminal, in which something runs.
    EndShell(Terminal),
    /// Deleting a session, for which a yes sends these ops.
    Delete(Vec<Op>),
    /// Showing a secret file in a tab.
    Secret(FilePlace),
    /// Working in this folder. The question stays until the answer is yes, or another project is opened.
    Workspace,
}

/// A question of yes or no. The draft can be edited meanwhile, and the rest of the window waits.
pub struct Confirm {
    subject: Subject,
    title: &'static str,
    text: String,
    /// What the two buttons say.
    labels: [&'static str; 2],
    guard: Guard,
}

impl Confirm {
    /// Returns the question that says what quitting would stop, or `None` if it would stop nothing.
    pub fn quit(state: &ClientState, is_working: bool, shell_jobs: &[String], context: &Context) -> Option<Self> {
        let others: Vec<_> = other_sessions::others(state).collect();
        let tasks = state.status.tasks + others.iter().map(|other| other.tasks).sum::<usize>();
        let at_work: Vec<_> = others.iter().filter(|other| other.state.is_at_work()).collect();
        let mut lines = Vec::new();
        if is_working {
            lines.push("The agent is still working.".to_owned());
        }
        if !at_work.is_empty() {
            lines.push(format!("{} would be stopped.", counted(at_work.len(), "other session")));
        }
        for other in at_work.iter().take(MAX_NAMED_SESSIONS).filter(|_| !context.appearance.is_presenting()) {
            let title = clip(other_sessions::title_of(&other.id, state), 32);
            lines.push(format!("  “{title}” {}", other_sessions::mark(other).0));
        }
        if tasks > 0 {
            lines.push(format!("{} would be stopped.", counted(tasks, "background task")));
        }
        if !shell_jobs.is_empty() {
            lines.push(jobs_line(shell_jobs));
        }
        if state.status.relay.waiting > 0 {
            lines.push(format!("{} would be lost.", counted(state.status.relay.waiting, "relayed task")));
        }
        (!lines.is_empty()).then(|| Self {
            subject: Subject::Quit {
                concerns_others: !at_work.is_empty() || tasks > state.status.tasks,
                has_shell_jobs: !shell_jobs.is_empty(),
            },
            title: "Quit?",
            text: lines.join("\n"),
            labels: ["Stop it and quit", "Stay"],
            guard: Guard::new(context.now),
        })
    }

    pub fn end_shell(terminal: Terminal, jobs: &[String], now: Instant) -> Self {
        Self {
            subject: Subject::EndShell(terminal),
            title: "End the shell?",
            text: jobs_line(jobs),
            labels: ["Stop it and close", "Keep it"],
            guard: Guard::new(now),
        }
    }

    pub fn workspace(path: &Path, now: Instant) -> Self {
        let text = format!("All of {} can be changed, with no undo.", clip(&path.to_string_lossy(), 24));
        let labels = ["Work here", "Open a project"];
        Self { subject: Subject::Workspace, title: "Work in this folder?", text, labels, guard: Guard::new(now) }
    }

    pub fn delete(title: Option<&str>, ops: impl IntoIterator<Item = Op>, now: Instant) -> Self {
        Self {
            subject: Subject::Delete(ops.into_iter().collect()),
            title: "Delete this session?",
            text: title.map_or_else(|| "The session in view".to_owned(), |title| format!("“{}”", clip(title, 44))),
            labels: ["Delete it for good", "Keep it"],
            guard: Guard::new(now),
        }
    }

    pub fn secret(place: FilePlace, now: Instant) -> Self {
        Self {
            title: "Show this file?",
            text: format!(
                "{}\nIt may hold secrets. The model is not shown it.",
                clip(&escape_controls(&place.path), 46)
            ),
            subject: Subject::Secret(place),
            labels: ["Show it", "Leave it"],
            guard: Guard::new(now),
        }
    }

    fn is_required(&self) -> bool {
        matches!(self.subject, Subject::Workspace)
    }

    fn answer(&mut self, is_yes: bool, context: &mut Context) -> Handled {
        context.notices.clear_warning();
        match (&mut self.subject, is_yes) {
            (Subject::Quit { .. }, true) => {
                // Leaving alone would not stop a remote turn that another client has started.
                context.outbox.send(Op::Cancel(AfterCancel::Hold));
                context.outbox.effects.push(Effect::Quit);
            }
            (Subject::EndShell(terminal), true) => terminal.hang_up(),
            (Subject::Delete(ops), true) => {
                context.outbox.effects.extend(ops.drain(..).map(|op| Effect::Agent(op.into())))
            }
            (Subject::Secret(place), true) => {
                context.outbox.send(Op::RevealSecret(place.path.clone()));
                context.intents.push(Intent::Act(Action::OpenDocument, place.argument()));
            }
            (Subject::Workspace, false) => {
                context.intents.push(Intent::Act(Action::ChooseProject, String::new()));
                return Handled::Taken;
            }
            _ => {}
        }
        Handled::Closed
    }

    /// Handles input that is no answer.
    fn other_input(&mut self, input: &Input, context: &mut Context) -> Handled {
        match bindings::action(input, &[Scope::Prompt, Scope::Anywhere]) {
            Some(Action::Quit) if matches!(self.subject, Subject::Quit { .. }) => self.answer(true, context),
            Some(Action::Send | Action::FollowUp | Action::DeleteOrQuit) if context.draft_is_empty => Handled::Taken,
            Some(Action::Send | Action::FollowUp) if self.is_required() => {
                context.notify(Notice::warning("Say first whether to work in this folder"));
                Handled::Taken
            }
            // The user has moved on to something else, which is a no.
            Some(send @ (Action::Send | Action::FollowUp)) => {
                context.intents.extend(context.prompt_has_focus.then(|| Intent::Act(send, String::new())));
                Handled::Closed
            }
            _ if matches!(input, Input::Text(_) | Input::Paste(_) | Input::Preedit(_)) => Handled::ForPrompt,
            _ if context.prompt_has_focus && bindings::action(input, &[Scope::Prompt]).is_some() => Handled::ForPrompt,
            _ => match dismiss(input, context) {
                Handled::Closed if self.is_required() => Handled::Taken,
                response => response,
            },
        }
    }
}

fn jobs_line(jobs: &[String]) -> String {
    format!("The shell is running {}.", escape_controls(&first_few(jobs.iter(), MAX_NAMED_JOBS)))
}

impl Layer for Confirm {
    fn kind(&self) -> LayerKind {
        LayerKind::Confirmation
    }

    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        let clicked = self.guard.click(input, context).and_then(|index| CHOICES.get(index).copied());
        match clicked.or_else(|| self.guard.action(input, &[Scope::Approval], context)) {
            Some(Action::Approve) => return self.answer(true, context),
            Some(Action::Refuse | Action::Escape) => return self.answer(false, context),
            _ => {}
        }
        match self.guard.sent(input, context, |draft| answer_word(draft).filter(|action| CHOICES.contains(action))) {
            Some(Sent::Answer(action)) => {
                context.intents.push(Intent::TakeAnswer);
                self.answer(action == Action::Approve, context)
            }
            Some(Sent::TooEarly) => Handled::Taken,
            _ => self.other_input(input, context),
        }
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Handled {
        let is_moot = match (&self.subject, event) {
            (Subject::Quit { has_shell_jobs: true, .. }, _) => false,
            (Subject::Quit { concerns_others: true, .. }, EventKind::LiveSessions(live)) => {
                live.iter().all(|session| session.is_elsewhere || !(session.state.is_at_work() || session.tasks > 0))
            }
            (Subject::Quit { concerns_others: false, .. } | Subject::Delete(_), EventKind::WorkEnded { .. }) => true,
            _ => false,
        };
        if is_moot { Handled::Closed } else { Handled::Passed }
    }

    fn user_returned(&mut self, now: Instant) {
        self.guard.restart(now);
    }

    fn prompt_hints(&self, context: &Context) -> Vec<Hint> {
        let hints =
            CHOICES.into_iter().zip(self.labels).map(|(action, label)| (typed_key(action), label.to_lowercase()));
        if context.draft_is_empty { hints.collect() } else { Vec::new() }
    }

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context) {
        self.guard.paint(frame, on_top, context);
        let is_enabled = self.guard.is_armed(context);
        let button =
            |(action, label): (Action, &str)| Button { key: button_key(action), label: label.into(), is_enabled };
        let buttons: Vec<_> = CHOICES.into_iter().zip(self.labels).map(button).collect();
        let area = context.panels.overlay(if self.is_required() { 68 } else { 52 }, 4 + self.text.lines().count());
        keyed_dialog(frame, (self.guard.asked_at(), &self.text), area, self.title, Role::Warning, |frame, mut body| {
            buttons::paint(frame, body.take_bottom(buttons::rows(&buttons, body.width)), &buttons);
            for line in self.text.lines() {
                frame.label(body.take_top(1), line, Style::TEXT);
            }
        });
    }
}
