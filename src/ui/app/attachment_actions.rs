//! Puts pictures, files and long pastes in the draft, and opens and removes them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{App, Focus};
use crate::picture::has_picture_name;
use crate::protocol::*;
use crate::ui::canvas::frame::Target;
use crate::ui::context::Intent;
use crate::ui::dialogs::{LayerKind, LineInput, Picker};
use crate::ui::effect::{Attachable, ClipboardKind, Reply, Request, RequestId};
use crate::ui::input::Input;
use crate::ui::input::bindings::Action;
use crate::ui::panels::draft_pictures::picture_of;
use crate::ui::panels::prompt::attachments::is_long_paste;
use crate::ui::panels::prompt::chips::{self, Chip};
use crate::ui::panels::prompt::completion::{mention, path_in};
use crate::ui::pictures::Viewable;
use crate::ui::views::FilePlace;
use crate::ui::widgets::menu::Item;

const READING_TIME: Duration = Duration::from_secs(2);

impl App {
    fn before_cursor(&self) -> String {
        let editor = &self.session.prompt.editor;
        editor.text()[..editor.selection().map_or(editor.cursor(), |selected| selected.start)].to_owned()
    }

    /// Makes a request that may bring an attachment, which then goes after `before` in the draft.
    fn await_attachment(&mut self, request: Request, before: String) {
        let id = self.context.outbox.request(request);
        self.attachments.awaited.insert(id, before);
    }

    pub(super) fn ask_for_paste(&mut self) {
        self.await_attachment(Request::Paste(ClipboardKind::Clipboard), self.before_cursor());
    }

    /// Types in a paste, or a chip in the place of a long one.
    pub(super) fn paste(&mut self, text: &str) {
        if !is_long_paste(text) {
            return self.type_in(text);
        }
        let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
        // The chip's text is saved with the draft, in which keys are masked too.
        self.keys.mask(&mut text);
        if self.require_room(text.len()) {
            let chip = self.attachments.add(Attachment::paste(text), self.session.prompt.editor.text());
            self.type_in(&chip);
        }
    }

    /// Takes a file that has been dropped or pasted. The model can read one of the workspace itself, so that is only
    /// mentioned, and so is any file in a command.
    pub(super) fn take_file(&mut self, path: &Path) {
        let inside = path.strip_prefix(&self.workspace).ok().filter(|inside| *inside != Path::new(""));
        let name = inside.unwrap_or(path).to_string_lossy();
        let is_reachable = inside.is_some() && self.session.state.status.connection == Connection::Local;
        if (is_reachable && !has_picture_name(&name)) || !self.context.commands.takes_attachments(self.draft()) {
            let before = self.before_cursor();
            let gap = if before.is_empty() || before.ends_with(char::is_whitespace) { "" } else { " " };
            self.type_in(&format!("{gap}{}", mention(&name)));
        } else {
            self.attach(Attachable::File(path.to_owned()), self.before_cursor());
        }
    }

    /// Attaches the file that an argument names, or asks for a path if there is none.
    pub(super) fn attach_named(&mut self, argument: &str) {
        if argument.is_empty() {
            return self.layers.open(LineInput::attachment());
        }
        let argument = argument.trim();
        // A shell completes a path with a backslash before each space and bracket.
        let as_in_shell = shlex::split(argument).filter(|words| words.len() == 1 && !argument.starts_with(['@', '"']));
        let name = as_in_shell.map_or_else(|| path_in(argument), |words| words.concat());
        self.attach(Attachable::File(self.resolve_path(&name)), self.before_cursor());
    }

    fn attach(&mut self, attachable: Attachable, before: String) {
        if self.session.state.status.capabilities.contains(&Capability::Attachments) {
            self.await_attachment(Request::Attach(attachable), before);
        } else {
            self.refuse_attachment(NO_ATTACHMENTS.to_owned());
        }
    }

    /// Tells why an attachment is refused, together with the reasons for others of the same drop.
    fn refuse_attachment(&mut self, reason: String) {
        self.attachments.postponed_send = None;
        let earlier = self.take_fresh_refusal().filter(|earlier| !earlier.contains(&reason));
        let reasons = earlier.map_or(reason.clone(), |earlier| format!("{earlier}. {reason}"));
        self.attachments.refusal = Some((self.context.now, reasons.clone()));
        self.context.notify(Notice::error(reasons));
    }

    /// Takes the latest refusal, if the user has had no time to read it.
    pub(super) fn take_fresh_refusal(&mut self) -> Option<String> {
        let (time, reasons) = self.attachments.refusal.take()?;
        (self.context.now < time + READING_TIME).then_some(reasons)
    }

    /// Takes a reply that brings something for the draft. Any other comes back.
    pub(super) fn attachment_reply(&mut self, id: RequestId, reply: Reply) -> Option<Reply> {
        let awaited = self.attachments.awaited.remove(&id);
        let is_for_prompt = !self.is_in_terminal() && !self.layers.has(LayerKind::Modal);
        match (reply, awaited) {
            (Reply::Pasted(text), _) => self.input(Input::Paste(text), self.context.now),
            (Reply::PastedFiles(paths), _) => self.paste_files(paths),
            (Reply::PastedPicture(file), before) if is_for_prompt => {
                self.attach(Attachable::Picture(file), before.unwrap_or_else(|| self.before_cursor()));
            }
            (Reply::PastedPicture(_), _) => {
                self.refuse_attachment("A picture can only be pasted into the prompt".to_owned())
            }
            (Reply::Attached(attachment), before) => self.insert_chip(attachment, &before.unwrap_or_default()),
            (Reply::Failed(reason), Some(_)) => self.refuse_attachment(reason),
            (reply, _) => return Some(reply),
        }
        if let Some(delivery) = self.attachments.postponed_send.take() {
            self.send(delivery);
        }
        None
    }

    fn paste_files(&mut self, paths: Vec<PathBuf>) {
        for path in paths {
            let is_for_field = self.layers.has(LayerKind::Modal);
            let input =
                if is_for_field { Input::Paste(path.to_string_lossy().into_owned()) } else { Input::Dropped(path) };
            self.input(input, self.context.now);
        }
    }

    /// Puts an attachment's chip where it was asked for, though the user may have typed on meanwhile.
    fn insert_chip(&mut self, attachment: Attachment, before: &str) {
        let attached = self.attachments.in_text(self.draft());
        if attached.iter().filter(|other| other.kind != AttachmentKind::Paste).count() >= MAX_PICTURES {
            return self.refuse_attachment(format!("A request can have {MAX_PICTURES} attachments at most"));
        }
        self.context.pictures.uncover(&Viewable::attached(attachment.clone()));
        let chip = self.attachments.add(attachment, self.session.prompt.editor.text());
        let editor = &mut self.session.prompt.editor;
        let place = if editor.text().starts_with(before) { before.len() } else { editor.text().len() };
        let gap = |is_wanted| if is_wanted { " " } else { "" };
        let (left, right) = editor.text().split_at(place);
        let text = format!(
            "{}{chip}{}",
            gap(!left.is_empty() && !left.ends_with(char::is_whitespace)),
            gap(!right.starts_with(char::is_whitespace))
        );
        let cursor = editor.cursor();
        editor.place(place, false);
        editor.insert(&text);
        editor.place(if cursor >= place { cursor + text.len() } else { cursor }, false);
        // The files of one drop come in order, and each goes after the last.
        for later in self.attachments.awaited.values_mut().filter(|later| *later == before) {
            later.push_str(&text);
        }
        if !self.is_in_terminal() {
            self.focus = Focus::Prompt;
        }
    }

    /// Returns the draft's pictures, each once.
    pub(super) fn draft_pictures(&mut self) -> Vec<Viewable> {
        let draft = self.session.prompt.editor.text();
        let mut pictures = Vec::new();
        for chip in chips::find(draft) {
            let picture = picture_of(&chip, draft, &self.attachments, &mut self.context.pictures);
            pictures.extend(picture.filter(|picture| !pictures.contains(picture)));
        }
        pictures
    }

    /// Follows a press on a thumbnail or its button, and returns `false` for any other input.
    pub(super) fn press_thumbnail(&mut self, input: &Input) -> bool {
        let Input::Press { point, .. } = input else { return false };
        let target = self.context.hits.target_at(*point).filter(|_| !self.layers.blocks_window());
        let Some(Target::Viewable(index) | Target::RemoveFromDraft(index)) = target else { return false };
        let Some(viewable) = self.context.pictures.painted.get(index).cloned() else { return false };
        if target == Some(Target::RemoveFromDraft(index)) {
            self.remove_from_draft(&viewable);
        } else if self.context.pictures.is_covered(&viewable) {
            self.context.pictures.uncover(&viewable);
        } else {
            self.open_viewable(viewable);
        }
        true
    }

    fn remove_from_draft(&mut self, picture: &Viewable) {
        for chip in chips::find(self.draft()).into_iter().rev() {
            let draft = self.session.prompt.editor.text();
            if picture_of(&chip, draft, &self.attachments, &mut self.context.pictures).as_ref() == Some(picture) {
                let end = chip.bytes.end + usize::from(draft[chip.bytes.end..].starts_with(' '));
                self.session.prompt.editor.select(chip.bytes.start..end);
                self.type_in("");
            }
        }
    }

    /// Shows a picture or an attached text in a tab, as soon as its content is there.
    pub(super) fn open_viewable(&mut self, viewable: Viewable) {
        if viewable.is_in_workspace || !viewable.attachment.content.is_empty() {
            self.context.pictures.uncover(&viewable);
            self.session.tabs.open_viewable(viewable);
            self.focus = Focus::Viewer;
        } else {
            self.awaited_attachment = Some(self.context.outbox.send(Op::LoadAttachment(viewable.attachment.id)));
        }
    }

    /// Returns what opening a chip does, unless its attachment is no longer at hand.
    pub(super) fn opening_of(&self, chip: &Chip) -> Option<Intent> {
        Some(match &chip.path {
            Some(path) => Intent::Act(Action::OpenDocument, FilePlace { path: path.clone(), line: None }.argument()),
            None => Intent::Open(Viewable::attached(self.attachments.get(&self.draft()[chip.bytes.clone()])?.clone())),
        })
    }

    /// Returns what can be done with a chip or a mention.
    pub(super) fn chip_menu(&self, chip: Chip) -> Vec<Item> {
        let own = &self.draft()[chip.bytes.clone()];
        let as_text = Some(self.attachments.as_sent(own)).filter(|text| text != own);
        let items = [
            ("Open", self.opening_of(&chip)),
            ("Put it in as text", as_text.map(|text| Intent::Replace(chip.bytes.clone(), text))),
            ("Remove", Some(Intent::Replace(chip.bytes.clone(), String::new()))),
        ];
        items.into_iter().filter_map(|(label, intent)| Some(Item::new(label, intent?))).collect()
    }

    /// Opens the attachment or picture that is in the draft or in view, or asks which if there are several.
    pub(super) fn open_attachment(&mut self) {
        let draft = self.draft();
        let of_chip = |chip: &Chip| Some(Item::new(&draft[chip.bytes.clone()], self.opening_of(chip)?));
        let mut items: Vec<_> = chips::find(draft).iter().filter_map(of_chip).collect();
        if items.is_empty() || self.focus != Focus::Prompt {
            let of_painted =
                |viewable: &Viewable| Item::new(viewable.attachment.caption(), Intent::Open(viewable.clone()));
            items = self.context.pictures.painted.iter().rev().map(of_painted).collect();
        }
        match &items[..] {
            [] => self.context.notify(Notice::warning("No attachment or picture is in the draft or in view")),
            [only] => self.context.intents.push(only.intent.clone()),
            _ => self.layers.open(Picker::attachments(items)),
        }
    }
}
