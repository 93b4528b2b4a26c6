//! What each action does, whether a key, a command or a dialog asked for it.

use super::layout::sidebar_fits;
use super::{App, Focus};
use crate::protocol::{
    AfterCancel, Capability, Command, CommandKind, Connection, Delivery, Handler, Notice, Op, Parsed, invoke,
    slash_words,
};
use crate::text::editor::Motion;
use crate::ui::commands;
use crate::ui::dialogs::{CommitDialog, Confirm, FindBar, InfoDialog, LayerKind, LineInput, Picker, TestCard};
use crate::ui::effect::{Effect, FileRequest, Preference};
use crate::ui::input::bindings::Action;
use crate::ui::panels::progress::Progress;
use crate::ui::panels::prompt::completion::path_in;
use crate::ui::panels::prompt::without_key;
use crate::ui::views::{FilePlace, TRANSCRIPT_TAB};
use crate::ui::widgets::menu::Item;
use crate::ui::widgets::navigation::neighbour;

const CONNECTING: &str = "Still connecting. Esc gives up.";

impl App {
    /// Carries out an action. `argument` is what followed its slash command.
    pub(super) fn act(&mut self, action: Action, argument: &str) {
        // A stop that follows a switch is not meant for the session that is still on the screen.
        let working = self.session.is_working() && !self.session.is_switching();
        if commands::for_action(action, &self.context.commands).is_some() {
            self.layers.set_awaits_answer(true);
        }
        match action {
            Action::NewWorktree => self.start_in_worktree(argument),
            _ if let Some(command) = commands::for_action(action, &self.context.commands).cloned()
                && !self.require_offered(&command) => {}
            Action::Escape if self.session.state.status.connection == Connection::Connecting => {
                self.context.outbox.effects.push(Effect::Quit)
            }
            Action::SearchSessions | Action::FocusSessions | Action::ToggleSidebar if self.is_presenting() => {
                self.context.notify(Notice::warning("Other sessions stay hidden until /present ends"))
            }
            Action::Send => self.send(Delivery::Steer),
            Action::FollowUp => self.send(Delivery::FollowUp),
            Action::Newline => self.session.prompt.editor.insert("\n"),
            Action::Paste => self.ask_for_paste(),
            Action::Attach => self.attach_named(argument),
            Action::OpenAttachment => self.open_attachment(),
            Action::EditDraft => self.edit_draft(),
            Action::Copy if !self.copy_selection() => self.session.tabs.active().copy_all(&mut self.context),
            Action::CopySelection => _ = self.copy_selection(),
            Action::Cut if self.session.prompt.editor.selection().is_some() && self.copy_selection() => {
                self.session.prompt.editor.insert("")
            }
            Action::CopyOrStop if self.copy_selection() => _ = self.clear_selection(),
            Action::Escape | Action::CopyOrStop if self.clear_selection() => {}
            Action::Escape if working => _ = self.context.outbox.send(Op::Cancel(AfterCancel::GoOn)),
            Action::CopyOrStop if working => _ = self.context.outbox.send(Op::Cancel(AfterCancel::Hold)),
            Action::Escape | Action::CopyOrStop => {
                self.focus = Focus::Prompt;
                self.session.tabs.transcript.list.jump_to(None);
            }
            Action::DeleteOrQuit if !self.draft().is_empty() => self.session.prompt.editor.delete(Motion::Right),
            Action::Quit | Action::DeleteOrQuit if self.show_drafts_editor() => {
                self.context.notify(Notice::warning("The draft is open in your editor. Quit that, or close its tab"));
            }
            Action::Quit | Action::DeleteOrQuit => {
                let jobs = self.shell_jobs();
                match Confirm::quit(&self.session.state, self.session.is_working(), &jobs, &self.context) {
                    Some(question) => self.layers.confirm(question),
                    None => self.context.outbox.effects.push(Effect::Quit),
                }
            }

            Action::Help => self.layers.open(InfoDialog::help(&self.session.state.status, &self.context.commands)),
            Action::Palette => {
                let mut own =
                    if self.focus == Focus::Viewer { self.session.tabs.active().menu(None) } else { Vec::new() };
                let has_draft = !self.draft().is_empty();
                if !self.session.tabs.transcript.list.shell_blocks(false).is_empty() {
                    own.push(Item::for_action("Put the reply's shell block on the command line", Action::BlockToShell));
                }
                self.layers.open(Picker::palette(own, &self.context.commands, &self.session.state.status, has_draft));
            }
            Action::Find => self.layers.open(FindBar::default()),
            Action::InspectRenderer => self.layers.open(InfoDialog::renderer()),
            Action::ChooseTheme => self.ask_for_theme(argument),
            Action::TestCard => self.layers.open(TestCard::default()),
            Action::Present => self.set_presenting(!self.is_presenting()),
            Action::ShowKeys => self.toggle_key_display(),
            Action::Replay => self.start_replay(argument),
            Action::Screenshot => {
                let file = Some(path_in(argument)).filter(|path| !path.is_empty()).map(|path| self.resolve_path(&path));
                self.context.outbox.effects.push(Effect::Screenshot(file));
            }
            Action::ChooseProject if self.require_idle() => self.choose_project(&path_in(argument)),
            Action::ZoomIn => self.zoom(1),
            Action::ZoomOut => self.zoom(-1),
            Action::ZoomReset => self.zoom(0),
            Action::FullScreen => self.context.outbox.effects.push(Effect::ToggleFullScreen),
            Action::PickModel | Action::NameHost | Action::EnterKey if !self.require_idle() => {}
            Action::PickModel if argument.is_empty() && self.needs_vision() => {
                self.layers.open(Picker::models_that_see(&mut self.context))
            }
            Action::PickModel if argument.is_empty() => {
                self.layers.open(Picker::models(&self.session.state.status.model, &mut self.context))
            }
            Action::PickModel => self.send_command("model", argument),
            Action::NameHost if argument.is_empty() => self.layers.open(LineInput::host(&self.session.state.status)),
            Action::NameHost => self.send_command("host", argument),
            Action::EnterKey => self.layers.open(LineInput::key(&self.session.state.status, argument)),
            Action::NewSession if self.require_leavable() => {
                self.show_tab(TRANSCRIPT_TAB);
                self.session.switch_to(None, &mut self.context);
            }
            Action::NextSession => self.go_to_next_session(),

            Action::SearchSessions => self.layers.open(Picker::search(argument, &mut self.context)),
            Action::RenameSession => self.offer_renaming(),
            Action::DeleteSession if self.require_idle() => self.offer_deleting(),

            Action::OpenDocument => self.open_file(argument),
            Action::OpenSource => {
                if let Some(place) = self.session.tabs.active().place() {
                    self.act(Action::OpenDocument, &place.argument());
                }
            }
            Action::OpenEditor => self.open_editor(argument),
            Action::Shell => self.toggle_shell(argument),
            Action::StepIn => self.step_in(),
            Action::BlockToShell => self.put_block_in_shell(),
            Action::Review => self.open_review(argument),
            Action::Commit if !self.require_idle() => {}
            Action::Commit if argument.is_empty() => self.layers.open(CommitDialog::new(&mut self.context)),
            Action::Commit => self.send_command("commit", argument),
            Action::SendComments => match self.session.tabs.review().and_then(|(_, review)| review.take_comments()) {
                Some(request) => self.submit(request, Delivery::FollowUp),
                None => self.context.notify(Notice::warning("There are no comments yet. Enter on a line writes one")),
            },
            Action::CycleMode if !self.session.state.status.capabilities.contains(&Capability::Modes) => {
                self.context.notify(Notice::warning("The server does not offer /mode"));
            }
            // Whichever mode came next, the question would still be open, and its answer would seem to contradict it.
            Action::CycleMode if self.layers.has(LayerKind::Request) => {
                self.context.notify(Notice::warning("Answer the question first"));
            }
            Action::CycleMode => {
                let next = self.session.state.status.policy.next_mode().name();
                self.send_command("mode", next);
            }
            Action::ToggleBeside => self.toggle_beside(),
            Action::MoveDivider(steps) => self.side_by_side.step(steps, self.context.panels.transcript),
            Action::GoToLine if argument.is_empty() => self.layers.open(LineInput::line_number()),
            Action::GoToLine => match argument.trim().parse() {
                Ok(number) => self.session.tabs.active().go_to_line(number),
                Err(_) => self.context.notify(Notice::warning("That is not the number of a line")),
            },
            Action::Quote => self.quote(),
            Action::ReloadDocument if let Some(path) = self.session.tabs.active().path() => {
                self.openings.start(FilePlace { path: path.to_owned(), line: None }, &mut self.context.outbox);
            }
            Action::CloseDocument => self.close_tab(self.session.tabs.active_number()),
            Action::CloseTab(number) => self.close_tab(number),
            Action::ShowTab(number) => self.show_tab(number),

            Action::ToggleSidebar | Action::FocusSessions if !sidebar_fits(self.context.panels.window) => {
                self.layers.open(Picker::sessions(&self.session.state));
            }
            Action::ToggleSidebar => self.show_sidebar(!self.sidebar_wanted),
            Action::FocusSessions if self.require_leavable() => {
                self.show_sidebar(true);
                self.focus = Focus::Sessions;
                self.context.outbox.send(Op::ListSessions);
            }
            Action::FocusPrompt => self.show_tab(TRANSCRIPT_TAB),
            Action::FocusNext | Action::FocusPrevious => self.cycle_focus(action == Action::FocusNext),
            Action::ToggleReasoning => {
                let selected =
                    self.session.tabs.transcript.list.selected_entry().filter(|_| self.focus == Focus::Viewer);
                self.session.tabs.transcript.list.toggle_reasoning(selected);
            }
            Action::SelectAll => {
                self.focus = Focus::Prompt;
                self.session.prompt.editor.select_all();
            }
            _ => _ = self.session.tabs.active().act(action, &mut self.context),
        }
    }

    /// Sends the draft, or runs the slash command in it. `delivery` counts only while a turn is running.
    pub(super) fn send(&mut self, delivery: Delivery) {
        if !self.attachments.awaited.is_empty() {
            self.attachments.postponed_send = Some(delivery);
            return;
        }
        if self.repeat_fresh_refusal() || self.run_command_after_chips(delivery) {
            return;
        }
        let draft = self.attachments.as_sent(self.draft());
        if draft.trim().is_empty() {
            return;
        }
        match self.context.commands.parse(&draft) {
            Ok(Parsed::Request) => {}
            Ok(Parsed::Command(command, argument)) => {
                let command = command.clone();
                return self.send_draft_command(&command, argument.to_owned(), draft.clone());
            }
            Err(problem) => return self.context.notify(Notice::warning(problem.to_string())),
        }
        if self.session.state.status.connection == Connection::Connecting {
            return self.context.notify(Notice::warning(CONNECTING));
        } else if self.warn_of_password() || !self.send_attachments(&draft) {
            return;
        }
        self.take_draft();
        self.submit(draft, delivery);
    }

    pub(super) fn submit(&mut self, text: String, delivery: Delivery) {
        self.context.notices.clear();
        let delivery = self.session.is_working().then_some(delivery);
        self.session.progress.get_or_insert_with(|| Progress::new(self.context.now));
        self.context.outbox.send(Op::Submit { text, documents: self.session.tabs.paths(), delivery });
        self.follow_transcript_end();
    }

    /// Runs the command in the draft. One that cannot run now stays there, so that its argument is not lost.
    fn send_draft_command(&mut self, command: &Command<Handler<Action>>, argument: String, draft: String) {
        if !self.require_offered(command) || self.warn_of_shadowed_command(&draft) {
            return;
        }
        if matches!(command.handler, Handler::Client(Action::Commit)) && !self.require_idle() {
            return;
        }
        if let Handler::Agent(check) = &command.handler {
            match invoke(command.name(), check, &argument) {
                Err(problem) => return self.context.notify(Notice::warning(problem.to_string())),
                Ok(invocation) if invocation.kind.needs_idle() && !self.require_idle() => {
                    return;
                }
                Ok(_) => {}
            }
        }
        if !self.send_attachments(&draft) {
            return;
        }
        self.context.notices.clear();
        self.take_draft();
        self.run_command(command, &argument);
        if matches!(command.handler, Handler::Client(Action::OpenDocument)) && !argument.is_empty() {
            self.openings.set_command(draft);
        }
    }

    /// Returns whether the user may have meant their own command of the draft's name, and says so. That happens once
    /// for each name, so the second try runs the built-in one.
    fn warn_of_shadowed_command(&mut self, draft: &str) -> bool {
        let Some((name, _)) = slash_words(draft) else { return false };
        let Some(own) = self.context.commands.displaced_by(name) else { return false };
        let text = format!("Yours is /{own}. Send again for the built-in /{name}");
        let is_news = self.send_warnings.note_shadowing(name);
        if is_news {
            self.context.notices.clear();
            self.context.notify(Notice::warning(text));
        }
        is_news
    }

    pub(super) fn run_command(&mut self, command: &Command<Handler<Action>>, argument: &str) {
        self.layers.set_awaits_answer(true);
        match command.handler {
            Handler::Client(action) => self.act(action, argument),
            _ if self.require_offered(command) => self.send_command(command.name(), argument),
            _ => {}
        }
    }

    /// Has the agent run one of its commands, unless that has to wait for the work to end.
    fn send_command(&mut self, name: &str, argument: &str) {
        match self.session.state.status.commands.invoke(name, argument) {
            Err(problem) => self.context.notify(Notice::warning(problem.to_string())),
            Ok(invocation) if invocation.kind.needs_idle() && !self.require_idle() => {}
            Ok(invocation) => {
                if invocation.kind == CommandKind::Request {
                    self.follow_transcript_end();
                }
                self.context.outbox.send(Op::Command(invocation));
            }
        }
    }

    /// Moves the draft into the history, and returns it as it is kept there: without API keys.
    pub(super) fn take_draft(&mut self) -> String {
        let mut kept = without_key(&self.attachments.as_sent(self.draft())).to_owned();
        self.keys.mask(&mut kept);
        let set_aside = self.session.prompt.history.remember(&self.attachments.with_chips(&kept));
        self.session.prompt.editor.set_text(&set_aside.unwrap_or_default());
        self.context.outbox.file(FileRequest::Remember(kept.clone()));
        kept
    }

    fn follow_transcript_end(&mut self) {
        self.show_tab(TRANSCRIPT_TAB);
        self.session.tabs.transcript.list.clear_selection();
        self.session.tabs.transcript.list.jump_to(None);
        self.session.tabs.transcript.list.follow_end();
    }

    fn show_sidebar(&mut self, shown: bool) {
        if std::mem::replace(&mut self.sidebar_wanted, shown) != shown {
            self.context.outbox.file(FileRequest::Prefer(Preference::Sidebar(shown)));
        }
    }

    /// Copies the selection, and returns whether there was one.
    fn copy_selection(&mut self) -> bool {
        let selected = self.session.prompt.selected_text().or_else(|| self.session.tabs.active().selected_text());
        let Some(text) = selected else { return false };
        self.context.outbox.copy(text, "the selection");
        true
    }

    /// Clears the selection, and returns whether there was one.
    fn clear_selection(&mut self) -> bool {
        let in_prompt = self.session.prompt.editor.selection().is_some();
        self.session.prompt.clear_selection();
        self.session.tabs.active().clear_selection() || in_prompt
    }

    fn cycle_focus(&mut self, forwards: bool) {
        let sessions = self.context.panels.sidebar.is_some() && self.is_leavable();
        let panels = [
            (Focus::Prompt, true),
            (Focus::Sessions, sessions),
            (Focus::Viewer, !self.session.tabs.active().is_empty()),
        ];
        let focus_order: Vec<_> =
            panels.into_iter().filter_map(|(focus, available)| available.then_some(focus)).collect();
        let position = focus_order.iter().position(|focus| *focus == self.focus).unwrap_or(0);
        self.focus = focus_order[neighbour(position, focus_order.len(), forwards)];
    }

    /// Returns whether the agent offers a command, and tells the user why if it does not.
    fn require_offered(&mut self, command: &Command<Handler<Action>>) -> bool {
        let is_offered = self.context.commands.offers(command);
        if !is_offered {
            self.context.notify(Notice::warning(match self.session.state.status.connection {
                Connection::Connecting => CONNECTING.to_owned(),
                _ => format!("The server does not offer /{}", command.name()),
            }));
        }
        is_offered
    }

    /// Returns whether no turn is running, and warns the user if one is.
    pub(super) fn require_idle(&mut self) -> bool {
        if self.session.is_working() {
            self.context.notices.say_busy(self.context.now);
        }
        !self.session.is_working()
    }
}
