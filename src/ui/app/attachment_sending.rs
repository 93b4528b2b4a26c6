//! Sends a draft's attachments with it, and holds it back once if the model would not get one of them.

use super::App;
use crate::protocol::*;
use crate::ui::dialogs::Picker;
use crate::ui::input::bindings::{Action, key_for};

const NOTE_FOLLOWS: &str = "My next message says why.";

impl App {
    /// Returns whether the draft has a picture that the model cannot see.
    pub(super) fn needs_vision(&mut self) -> bool {
        self.session.state.status.lacks_vision && !self.draft_pictures().is_empty()
    }

    /// Shows a refusal again if Enter has come too soon after it for the user to know. Returns whether it has.
    pub(super) fn repeat_fresh_refusal(&mut self) -> bool {
        let reasons = self.take_fresh_refusal().filter(|_| self.context.commands.takes_attachments(self.draft()));
        let Some(reasons) = reasons else { return false };
        self.context.notify(Notice::error(format!("Not sent. {reasons}")));
        true
    }

    /// Runs a command that has been typed after the chips of pictures or files. They go with it if it takes them, and
    /// otherwise stay in the draft. Returns `false` if the draft is not of that form.
    pub(super) fn run_command_after_chips(&mut self, delivery: Delivery) -> bool {
        let draft = self.draft().to_owned();
        let (leading, rest) = draft.split_at(self.end_of_leading_files(&draft));
        let command = rest.strip_prefix(' ').unwrap_or(rest);
        let commands = &self.context.commands;
        let is_command = commands.is_prompt(command) || matches!(commands.parse(command), Ok(Parsed::Command(..)));
        if leading.is_empty() || !is_command {
            return false;
        }
        if self.context.commands.takes_attachments(command) {
            self.session.prompt.editor.set_text(&format!("{command} {leading}"));
            self.send(delivery);
        } else {
            self.session.prompt.editor.set_text(command);
            self.send(delivery);
            self.session.prompt.editor.set_text(&format!("{leading} {}", self.draft()));
        }
        true
    }

    /// Returns where the chips of pictures and files end with which a draft starts, or 0 if it starts with none.
    fn end_of_leading_files(&self, draft: &str) -> usize {
        let mut end = 0;
        for chip in chips(draft) {
            let attachment = self.attachments.get(&draft[chip.clone()]);
            let is_file = attachment.is_some_and(|attachment| attachment.kind != AttachmentKind::Paste);
            if !is_file || !draft[end..chip.start].trim().is_empty() {
                break;
            }
            end = chip.end;
        }
        end
    }

    /// Hands the agent the attachments of a draft that is about to be sent. Returns `false` if the draft has to stay.
    pub(super) fn send_attachments(&mut self, draft: &str) -> bool {
        if !self.context.commands.takes_attachments(draft) {
            let has_any = !self.attachments.in_text(draft).is_empty();
            if has_any {
                let text = "Attachments go with a request, /plan or /goal, and with no other command";
                self.context.notify(Notice::warning(text));
            }
            return !has_any;
        }
        let send = key_for(Action::Send);
        let status = &self.session.state.status;
        let can_choose = status.capabilities.contains(&Capability::ChooseModel) && !self.session.is_working();
        // The picker that opens would take the key for a choice.
        let again = if can_choose { format!("Esc, then {send}") } else { format!("{send} again") };
        let blind = format!("Not sent: {} cannot see pictures. {again} sends a note in their place", status.model);
        if let Some(chip) = self.lost_chip(draft) {
            if self.warn_once(format!("Not sent: {chip} is no longer at hand. {send} again sends the rest")) {
                return false;
            }
        } else if self.needs_vision() && self.warn_once(blind) {
            if can_choose {
                self.layers.open(Picker::models_that_see(&mut self.context));
            }
            return false;
        }
        self.attachments.warning = None;
        self.hand_over(draft);
        true
    }

    /// Takes the draft as the note of a refusal. A note is only text, so a draft with attachments follows as a message.
    pub(super) fn take_draft_as_note(&mut self) -> String {
        let draft = self.take_draft();
        if self.attachments.in_text(&draft).is_empty() {
            return draft.trim().to_owned();
        }
        self.hand_over(&draft);
        // The space keeps it from being taken for a command.
        self.submit(format!(" {draft}"), Delivery::Steer);
        NOTE_FOLLOWS.to_owned()
    }

    fn hand_over(&mut self, draft: &str) {
        for attachment in self.attachments.in_text(draft) {
            self.context.outbox.send(Op::Attach(attachment.clone()));
        }
    }

    /// Returns a chip whose content neither the window nor the part of the transcript that it holds has.
    fn lost_chip<'a>(&self, draft: &'a str) -> Option<&'a str> {
        let slots = self.session.tabs.transcript.list.transcript.slots();
        let is_stored =
            |chip: &str| slots.iter().flat_map(|slot| &slot.entry.attachments).any(|own| own.chip() == chip);
        // What looks like a chip inside a paste is only text.
        let is_lost =
            |chip: &&str| self.draft().contains(chip) && self.attachments.get(chip).is_none() && !is_stored(chip);
        chips(draft).take(MAX_PICTURES).map(|bytes| &draft[bytes]).find(is_lost)
    }

    /// Shows a warning and returns `true`, unless it was the last one too.
    fn warn_once(&mut self, warning: String) -> bool {
        let is_new = self.attachments.warning.replace(warning.clone()).as_ref() != Some(&warning);
        if is_new {
            self.context.notify(Notice::warning(warning));
        }
        is_new
    }
}
