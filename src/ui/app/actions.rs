//! What each action does, whether a key, a command or a dialog asked for it.

use super::layout::sidebar_fits;
use super::{App, Focus};
use crate::config::expanded;
use crate::protocol::{AGENT_COMMANDS, AfterCancel, Choice, Command, Connection, Delivery, Notice, Op, SlashCommand};
use crate::text::editor::Motion;
use crate::ui::commands;
use crate::ui::dialogs::{Confirm, FindBar, InfoDialog, LineInput, Picker, TestCard};
use crate::ui::effect::{ClipboardKind, Effect, FileRequest, Preference, Request};
use crate::ui::input::bindings::Action;
use crate::ui::panels::progress::Progress;
use crate::ui::panels::prompt::completion::path_in;
use crate::ui::panels::prompt::without_key;
use crate::ui::views::CODING_TAB;

const CONNECTING: &str = "Still connecting. Esc gives up.";

impl App {
    /// Carries out an action. `argument` is what followed its slash command.
    pub(crate) fn act(&mut self, action: Action, argument: &str) {
        let working = self.progress.is_some();
        self.awaits_dialog |= commands::COMMANDS.iter().any(|command| command.action == action);
        match action {
            _ if !self.require_offered(action) => {}
            Action::Escape if self.status.connection == Connection::Connecting => {
                self.context.outbox.effects.push(Effect::Quit)
            }
            Action::SearchSessions | Action::FocusSessions | Action::ToggleSidebar if self.is_presenting() => {
                self.context.notify(Notice::warning("Other sessions stay hidden until /present ends"))
            }
            Action::Send => self.send(Delivery::Steer),
            Action::FollowUp => self.send(Delivery::FollowUp),
            Action::Newline => self.prompt.editor.insert("\n"),
            Action::Paste => _ = self.context.outbox.request(Request::Paste(ClipboardKind::Clipboard)),
            Action::Copy if !self.copy_selection() => self.copy_view(),
            Action::Cut if self.prompt.editor.selection().is_some() && self.copy_selection() => {
                self.prompt.editor.insert("")
            }
            Action::CopyOrStop if self.copy_selection() => _ = self.clear_selection(),
            Action::Escape | Action::CopyOrStop if self.clear_selection() => {}
            Action::Escape if working => self.context.outbox.send(Op::Cancel(AfterCancel::GoOn)),
            Action::CopyOrStop if working => self.context.outbox.send(Op::Cancel(AfterCancel::Hold)),
            Action::Escape | Action::CopyOrStop => {
                self.focus = Focus::Prompt;
                self.views.transcript.point_out(None);
            }
            Action::DeleteOrQuit if !self.draft().is_empty() => self.prompt.editor.delete(Motion::Right),
            Action::Quit | Action::DeleteOrQuit if working || self.status.tasks + self.status.relay.waiting > 0 => {
                self.confirm(Confirm::quit(&self.status, self.context.now))
            }
            Action::Quit | Action::DeleteOrQuit => self.context.outbox.effects.push(Effect::Quit),

            Action::Help => self.layers.push(Box::new(InfoDialog::help(&self.status))),
            Action::Palette => self.layers.push(Box::new(Picker::palette(&self.status, !self.draft().is_empty()))),
            Action::Find => self.layers.push(Box::new(FindBar::default())),
            Action::InspectRenderer => self.layers.push(Box::new(InfoDialog::renderer())),
            Action::ChooseTheme => self.ask_for_theme(argument),
            Action::TestCard => self.layers.push(Box::new(TestCard::default())),
            Action::Present => self.set_presenting(!self.is_presenting()),
            Action::Screenshot => {
                let file = Some(path_in(argument))
                    .filter(|path| !path.is_empty())
                    .map(|path| self.workspace.join(expanded(path, self.users_home.as_deref())));
                self.context.outbox.effects.push(Effect::Screenshot(file));
            }
            Action::ChooseProject if self.require_idle() => self.choose_project(&path_in(argument)),
            Action::ZoomIn => self.zoom(1),
            Action::ZoomOut => self.zoom(-1),
            Action::ZoomReset => self.zoom(0),
            Action::FullScreen => self.context.outbox.effects.push(Effect::ToggleFullScreen),
            Action::PickModel | Action::NameHost | Action::EnterKey if !self.require_idle() => {}
            Action::PickModel if argument.is_empty() => {
                self.layers.push(Box::new(Picker::models(&self.status.model, &mut self.context)))
            }
            Action::PickModel => self.choose(Choice::Model(argument.to_owned())),
            Action::NameHost if argument.is_empty() => self.layers.push(Box::new(LineInput::host(&self.status))),
            Action::NameHost => self.choose(Choice::Host(argument.to_owned())),
            Action::EnterKey => self.layers.push(Box::new(LineInput::key(&self.status, argument))),
            Action::NewSession if self.require_idle() => {
                self.show_tab(CODING_TAB);
                self.context.outbox.send(Op::NewSession);
            }

            Action::SearchSessions => self.layers.push(Box::new(Picker::search(argument, &mut self.context))),
            Action::RenameSession => self.offer_renaming(),
            Action::DeleteSession if self.require_idle() => self.offer_deleting(),
            Action::SlashCommand(index) => match AGENT_COMMANDS[index].parse(argument) {
                Ok(slash_command) if slash_command.needs_idle() && !self.require_idle() => {}
                Ok(slash_command) => {
                    if slash_command.holds_request() {
                        self.watch_the_end();
                    }
                    self.context.outbox.send(Op::SlashCommand(slash_command))
                }
                Err(problem) => self.context.notify(Notice::warning(problem)),
            },

            Action::OpenDocument => self.context.outbox.send(Op::ReadDocument(path_in(argument))),
            Action::ReloadDocument => {
                if let Some(document) = self.views.document() {
                    self.context.outbox.send(Op::ReadDocument(document.path.clone()));
                }
            }
            Action::CloseDocument => self.close_tab(self.views.shown_number()),
            Action::ShowTab(number) => self.show_tab(number),

            Action::ToggleSidebar | Action::FocusSessions if !sidebar_fits(self.context.panels.window) => {
                self.context.notify(Notice::warning("The window is too small for the sidebar"));
            }
            Action::ToggleSidebar => self.show_sidebar(!self.sidebar_wanted),
            Action::FocusSessions if self.require_idle() => {
                self.show_sidebar(true);
                self.focus = Focus::Sessions;
                self.context.outbox.send(Op::ListSessions);
            }
            Action::FocusPrompt => self.show_tab(CODING_TAB),
            Action::FocusNext | Action::FocusPrevious => self.cycle_focus(action == Action::FocusNext),
            Action::ToggleReasoning => {
                let selected = self.views.transcript.selected_entry().filter(|_| self.focus == Focus::Viewer);
                self.views.transcript.toggle_reasoning(selected);
            }
            Action::PageUp => self.views.active().scroll_pages(-1),
            Action::PageDown => self.views.active().scroll_pages(1),
            _ => {}
        }
    }

    /// Sends the draft, or runs the slash command in it. `delivery` counts only while a turn is running.
    fn send(&mut self, delivery: Delivery) {
        let draft = self.draft().to_owned();
        let command = match commands::parse(&draft).transpose() {
            Ok(None) if draft.trim().is_empty() => return,
            Ok(command) => command,
            Err(_) if self.status.prompts.command(&draft).is_some() => None,
            Err(problem) => return self.context.notify(Notice::warning(problem)),
        };
        // A request or command that cannot run now stays in the draft.
        if command.is_none() && self.status.connection == Connection::Connecting {
            return self.context.notify(Notice::warning(CONNECTING));
        } else if command.is_some_and(|(command, _)| !self.require_offered(command.action)) {
            return;
        }
        if let Some((Command { action: Action::SlashCommand(index), .. }, argument)) = command {
            match AGENT_COMMANDS[*index].parse(argument) {
                Err(problem) => return self.context.notify(Notice::warning(problem)),
                Ok(slash_command) if slash_command.needs_idle() && !argument.is_empty() && !self.require_idle() => {
                    return;
                }
                Ok(_) => {}
            }
        }
        self.context.clear_notice();
        self.take_draft();
        if let Some((command, argument)) = command {
            self.opening = (command.action == Action::OpenDocument).then(|| draft.clone());
            return self.act(command.action, argument);
        }
        let delivery = self.progress.is_some().then_some(delivery);
        self.progress.get_or_insert_with(|| Progress::new(self.context.now));
        self.context.outbox.send(Op::Submit { text: draft, documents: self.views.paths(), delivery });
        self.watch_the_end();
    }

    /// Moves the draft into the history, and returns it as it is kept there: without API keys.
    pub(crate) fn take_draft(&mut self) -> String {
        let mut kept = without_key(self.draft()).to_owned();
        self.keys.mask(&mut kept);
        let set_aside = self.prompt.recall.remember(&kept);
        self.prompt.editor.set_text(&set_aside.unwrap_or_default());
        self.context.outbox.file(FileRequest::Remember(kept.clone()));
        kept
    }

    fn watch_the_end(&mut self) {
        self.show_tab(CODING_TAB);
        self.views.transcript.clear_selection();
        self.views.transcript.point_out(None);
        self.views.transcript.follow_end(&mut self.context.outbox);
    }

    fn choose(&mut self, choice: Choice) {
        self.context.outbox.send(Op::SlashCommand(SlashCommand::Choose(choice)));
    }

    fn show_sidebar(&mut self, shown: bool) {
        if std::mem::replace(&mut self.sidebar_wanted, shown) != shown {
            self.context.outbox.file(FileRequest::Prefer(Preference::Sidebar(shown)));
        }
    }

    /// Copies the selection, and returns whether there was one.
    fn copy_selection(&mut self) -> bool {
        let text = self.prompt.selected_text().or_else(|| self.views.active().selected_text());
        text.map(|text| self.context.copy(text, "the selection")).is_some()
    }

    /// Clears the selection, and returns whether there was one.
    fn clear_selection(&mut self) -> bool {
        let in_prompt = self.prompt.editor.selection().is_some();
        self.prompt.clear_selection();
        self.views.active().clear_selection() || in_prompt
    }

    fn copy_view(&mut self) {
        match self.views.document() {
            Some(document) => self.context.copy(document.text.clone(), "the document"),
            None if self.views.transcript.is_empty() => self.context.notify(Notice::warning("Nothing to copy yet")),
            None => self.views.transcript.export(&mut self.context.outbox),
        }
    }

    /// Shows a tab. A document takes the focus, and the Coding tab gives it to the prompt.
    pub(crate) fn show_tab(&mut self, number: usize) {
        if self.views.show(number) {
            self.focus = if number == CODING_TAB { Focus::Prompt } else { Focus::Viewer };
        }
    }

    pub(crate) fn close_tab(&mut self, number: usize) {
        self.views.close(number);
        self.show_tab(self.views.shown_number());
    }

    fn cycle_focus(&mut self, forwards: bool) {
        let sessions = self.context.panels.sidebar.is_some() && self.progress.is_none();
        let panels =
            [(Focus::Prompt, true), (Focus::Sessions, sessions), (Focus::Viewer, !self.views.active().is_empty())];
        let focus_order: Vec<_> =
            panels.into_iter().filter_map(|(focus, available)| available.then_some(focus)).collect();
        let position = focus_order.iter().position(|focus| *focus == self.focus).unwrap_or(0);
        self.focus = focus_order[(position + if forwards { 1 } else { focus_order.len() - 1 }) % focus_order.len()];
    }

    /// Returns whether the agent offers an action, and tells the user why if it does not.
    fn require_offered(&mut self, action: Action) -> bool {
        let Some(command) = commands::withheld(action, &self.status.capabilities) else { return true };
        self.context.notify(Notice::warning(match self.status.connection {
            Connection::Connecting => CONNECTING.to_owned(),
            _ => format!("The server does not offer /{}", command.names[0]),
        }));
        false
    }

    /// Returns whether no turn is running, and warns the user if one is.
    pub(crate) fn require_idle(&mut self) -> bool {
        if self.progress.is_some() {
            self.context.say_busy();
        }
        self.progress.is_none()
    }
}
