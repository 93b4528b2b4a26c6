//! Opens and closes the terminals, and decides when the keyboard is theirs.

use super::{App, Focus};
use crate::protocol::{Connection, Notice, Op, RunningCommand, WantedInput};
use crate::terminal::{Size, Terminal};
use crate::ui::canvas::frame::{Frame, Point, Target};
use crate::ui::context::Intent;
use crate::ui::dialogs::{Confirm, Picker};
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action};
use crate::ui::views::{Button, MouseEvent, Program, TRANSCRIPT_TAB, TerminalView};

const NO_REMOTE_SHELL: &str = "There is no shell over --connect. Use ssh, or ! for one command";
const NO_REMOTE_INPUT: &str = "A command cannot be answered over --connect";

impl App {
    /// Returns whether a terminal has the focus. Questions that come meanwhile wait out of sight: they would take its
    /// room, and Escape in an editor would refuse them.
    pub(super) fn has_terminal_focus(&mut self) -> bool {
        self.replay.is_none() && self.focus == Focus::Viewer && self.session.tabs.active().as_terminal().is_some()
    }

    /// Returns whether keys go to a program in a terminal.
    pub fn is_in_terminal(&mut self) -> bool {
        self.has_terminal_focus() && !self.layers.blocks_window()
    }

    /// Returns how many layers, from the bottom, are waiting for the user to leave a terminal.
    pub(super) fn layers_held_back(&mut self) -> usize {
        if self.has_terminal_focus() { self.layers.count_unasked() } else { 0 }
    }

    /// Gives input to a terminal, and returns `false` if it is not meant for one.
    pub(super) fn offer_to_terminal(&mut self, input: &Input) -> bool {
        match input {
            Input::MiddlePress(point) => self.report_press(Button::Middle, *point),
            Input::RightPress(point) => self.report_press(Button::Right, *point),
            _ if !self.is_in_terminal() => false,
            _ if let Some(action) = bindings::terminal_action(input) => {
                self.act(action, "");
                true
            }
            _ => {
                // What answers an earlier command must not take the keyboard from a user who is typing here.
                if input.is_text() {
                    self.layers.set_awaits_answer(false);
                }
                self.session.tabs.active().as_terminal().is_some_and(|view| view.type_in(input, &mut self.context))
            }
        }
    }

    /// Returns whether a point is on a terminal, with no dialog in the way.
    fn is_on_terminal(&mut self, point: Point) -> bool {
        let number = self.tab_at(point);
        self.context.hits.panel_target_at(point) == Some(Target::View)
            && !self.layers.blocks_window()
            && self.session.tabs.view(number).as_terminal().is_some()
    }

    /// Focuses the terminal under a press, and returns whether its program has taken the press.
    fn report_press(&mut self, button: Button, point: Point) -> bool {
        if !self.is_on_terminal(point) {
            // What the middle button pastes elsewhere goes to the prompt.
            if matches!(button, Button::Middle) && self.is_in_terminal() {
                self.focus = Focus::Prompt;
            }
            return false;
        }
        self.release();
        self.activate_view_at(point);
        self.focus = Focus::Viewer;
        let is_taken = self.session.tabs.active().as_terminal().is_some_and(|view| view.report_press(button, point));
        if is_taken {
            self.pointer.start_in_view();
        }
        is_taken
    }

    /// Tells a program that follows the pointer of a move without a button.
    pub(super) fn hover_in_terminal(&mut self, point: Point) {
        if self.is_on_terminal(point) {
            let number = self.tab_at(point);
            self.session.tabs.view(number).mouse(MouseEvent::Drag { point, autoscroll: false }, &mut self.context);
        }
    }

    /// Goes into the shell of the session's folder, or without a command out of any terminal.
    pub(super) fn toggle_shell(&mut self, command: &str) {
        let status = &self.session.state.status;
        if status.connection != Connection::Local {
            return self.context.notify(Notice::warning(NO_REMOTE_SHELL));
        } else if status.is_worktree_wanted {
            return self
                .context
                .notify(Notice::warning("This session's first request makes its worktree. Send that first"));
        }
        let name = format!("Shell: {}", status.worktree.as_ref().unwrap_or(&status.project));
        let program = Program::Shell { folder: status.workspace.clone() };
        if command.is_empty() && self.has_terminal_focus() {
            return self.show_tab(TRANSCRIPT_TAB);
        }
        let is_usable = |view: &TerminalView| view.program == program && !view.has_ended();
        if !self.session.tabs.show_terminal(is_usable) {
            let area = self.tab_area();
            let terminal = Terminal::for_shell(Size { columns: area.width, rows: area.height });
            self.session.tabs.open(Box::new(TerminalView::new(terminal.clone(), program, name, &self.context)));
            self.context.outbox.send(Op::StartShell(terminal));
        }
        self.focus = Focus::Viewer;
        if let Some(view) = self.session.tabs.active().as_terminal().filter(|_| !command.is_empty()) {
            view.offer_command(command);
        }
    }

    /// Puts the shell block of the selected or the latest reply on the command line, or asks which if it has several.
    pub(super) fn put_block_in_shell(&mut self) {
        let is_chosen = self.focus == Focus::Viewer && self.session.tabs.active_number() == TRANSCRIPT_TAB;
        match &self.session.tabs.transcript.list.shell_blocks(is_chosen)[..] {
            [] => self.context.notify(Notice::warning("The reply has no shell block")),
            [block] => self.toggle_shell(block),
            blocks => self.layers.open(Picker::shell_blocks(blocks)),
        }
    }

    /// Shows the terminal of the command that is running.
    pub(super) fn step_in(&mut self) {
        let status = &self.session.state.status;
        match status.running.as_deref().cloned() {
            Some(RunningCommand { line, terminal, .. }) => {
                // Left there, a password that was typed in the wrong place would go out with the next request.
                if self.send_warnings.take_possible_password(self.session.prompt.editor.text()) {
                    self.session.prompt.editor.set_text("");
                }
                self.show_terminal(terminal, Program::Command(line), "Command".to_owned());
                self.focus = Focus::Viewer;
            }
            None if status.connection != Connection::Local => self.context.notify(Notice::warning(NO_REMOTE_INPUT)),
            None if status.tasks > 0 => self.context.intents.push(Intent::Run("tasks".to_owned(), String::new())),
            None => self.context.notify(Notice::warning("No command is running")),
        }
    }

    pub(super) fn show_terminal(&mut self, terminal: Terminal, program: Program, name: String) {
        if !self.session.tabs.show_terminal(|view| view.terminal == terminal) {
            self.session.tabs.open(Box::new(TerminalView::new(terminal, program, name, &self.context)));
        }
    }

    /// Follows a change in what the running command wants. The user's own command gets the keyboard the first time that
    /// it asks, unless they have turned to something else.
    pub(super) fn follow_wanted_input(&mut self) {
        let Some(RunningCommand { terminal, by_user, wanted: Some(_), .. }) =
            self.session.state.status.running.as_deref().cloned()
        else {
            return;
        };
        let has_tab = self.session.tabs.terminals().any(|(_, view)| view.terminal == terminal);
        let is_waiting = self.focus == Focus::Prompt && self.draft().is_empty() && self.layers.is_empty();
        if by_user && is_waiting && !has_tab {
            self.step_in();
        }
    }

    /// Returns whether the draft may be a password that was meant for a command, and says so. The same draft is sent
    /// at the second try.
    pub(super) fn warn_of_password(&mut self) -> bool {
        let is_wanted = self.session.state.status.wanted_input() == Some(WantedInput::Password);
        if !is_wanted || self.send_warnings.take_possible_password(self.session.prompt.editor.text()) {
            return false;
        }
        self.send_warnings.note_possible_password(self.session.prompt.editor.text());
        self.session.prompt.editor.select_all();
        let key = bindings::key_for(Action::StepIn);
        self.context.notify(Notice::warning(format!("Not sent: this would go to the model. {key} types a password")));
        true
    }

    /// Returns the programs that run in the shells.
    pub(super) fn shell_jobs(&mut self) -> Vec<String> {
        let shells = self.session.tabs.terminals().filter(|(_, view)| view.is_shell());
        shells.flat_map(|(_, view)| view.terminal.job_names()).collect()
    }

    /// Ends the shell in a tab, if there is one. Returns `false` if the user is asked first.
    pub(super) fn end_shell(&mut self, number: usize) -> bool {
        let Some(view) = self.session.tabs.view(number).as_terminal().filter(|view| view.is_users_own()) else {
            return true;
        };
        let terminal = view.terminal.clone();
        let jobs = terminal.job_names();
        if jobs.is_empty() {
            terminal.hang_up();
        } else {
            self.layers.confirm(Confirm::end_shell(terminal, &jobs, self.context.now));
        }
        jobs.is_empty()
    }

    /// Closes the terminals that are done with, and tells the others how things stand.
    pub(super) fn follow_terminals(&mut self, frame: &mut Frame) {
        let focused = self.has_terminal_focus().then(|| self.session.tabs.active_number());
        let has_keyboard = self.is_in_terminal() && self.window_focused;
        let mut finished = Vec::new();
        for (number, view) in self.session.tabs.terminals() {
            let has_focus = number.is_some() && number == focused;
            view.follow(has_focus, has_focus && has_keyboard, frame, &mut self.context);
            finished.extend(number.filter(|_| view.is_finished(has_focus)));
        }
        self.session.tabs.drop_ended_hidden_shells();
        for number in finished {
            self.session.tabs.close(number);
            if Some(number) == focused {
                self.show_tab(TRANSCRIPT_TAB);
            }
        }
        let has_focus = self.has_terminal_focus();
        if std::mem::replace(&mut self.had_terminal_focus, has_focus) && !has_focus {
            self.files_may_have_changed();
            self.layers.restart_guards(self.context.now);
        }
    }

    /// Returns the number of the tab with the shell of the session's folder.
    pub(super) fn shell_tab(&mut self) -> Option<usize> {
        let program = Program::Shell { folder: self.session.state.status.workspace.clone() };
        self.session.tabs.terminals().find(|(_, view)| view.program == program)?.0
    }
}
