//! Shows the true diff or the exact command, and lets nothing be allowed that has not been seen.

mod change_list;
mod choice;
mod content;
mod exact_text;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use change_list::{ChangeList, FIRST_PART};
use content::Content;
use exact_text::{ExactText, place_of};

use super::guard::{Guard, Sent, answer_word, button_key, typed_key};
use super::{Handled, Hint, Layer, LayerKind, keyed_dialog};
use crate::protocol::{
    Approval, ApprovalDecision, ApprovalId, ApprovalRequest, Changes, EditPart, EventKind, FileDiff, Notice, Op,
};
use crate::text::masking::Masker;
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::{Frame, Node, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::context::{Context, Intent};
use crate::ui::input::Input;
use crate::ui::input::bindings::{Action, Scope, key_for};
use crate::ui::screen_reader::speech::{Speech, with_signs_named};
use crate::ui::session_view::SessionView;
use crate::ui::widgets::buttons::{self, Button};
use crate::ui::widgets::pager::Pager;
use crate::ui::widgets::toolbar;
use crate::util::counted;

/// In a narrower dialog, naming what "All" allows would cost the next button its label.
const MIN_CELLS_FOR_KIND: usize = 40;

/// A request of the agent's that waits for the user to allow or refuse it.
pub struct ApprovalDialog {
    id: ApprovalId,
    title: String,
    /// What "always" would allow, if it is offered.
    kind: Option<&'static str>,
    rules: usize,
    rule_noun: &'static str,
    /// Whether the request is for another agent's task, in which case "always" allows just this one.
    is_relayed: bool,
    /// Whether a refusal can carry a note, which it can if the model made the request.
    takes_note: bool,
    content: Content,
    pager: Pager,
    guard: Guard,
    area: Rect,
    /// The blank rows under the title.
    padding: usize,
    /// Whether every row of a command, or the last of an unfolded diff, has been on screen. Until then nothing can be
    /// allowed.
    seen_end: bool,
    /// How many rows from the top have been on screen.
    seen_rows: usize,
    /// The width at which those rows were counted. At another width the count starts again.
    seen_at_width: usize,
    /// Whether there are more rows than fit. If not, scrolling keys go to the transcript.
    overflows: bool,
    /// Whether the user has exempted the dialog from masking.
    is_revealed: bool,
    /// All of the content in words for a screen reader, and the masker that it was made with.
    spoken: Option<(Arc<String>, Option<Arc<Masker>>)>,
}

impl ApprovalDialog {
    pub fn new(approval: Approval, session: &SessionView, context: &mut Context) -> Self {
        let rules = approval.subject.rules().len();
        let rule_noun = approval.subject.rule_noun();
        let takes_note = match approval.subject {
            ApprovalRequest::Restore { .. } => false,
            // A question of trust belongs to no call, so there is no result in which a model could read the note.
            ApprovalRequest::External { .. } => session.may_have_open_call(),
            _ => true,
        };
        let mut list = |changes| Content::Changes(ChangeList::new(changes, context));
        let (title, kind, content) = match approval.subject {
            ApprovalRequest::Edit(files) => {
                let whom = if files.len() == 1 { String::new() } else { format!(" to {} files", files.len()) };
                (format!("Apply this edit{whom}?"), "edits", list(Changes { files, ..Changes::default() }))
            }
            ApprovalRequest::Restore { action, changes, .. } => {
                let title = match changes.files.len() {
                    0 => format!("{action}?"),
                    files => format!("{action}? This changes {}", counted(files, "file")),
                };
                (title, "edits", list(changes))
            }
            ApprovalRequest::Command { command, directory, background, rules, caution } => {
                let title = if background { "Run this command in the background?" } else { "Run this command?" };
                let place = place_of(&directory, session.state.status.worktree.as_deref());
                let text = ExactText::command(&command, place, rules, caution, context);
                (title.to_owned(), "commands", Content::Text(text))
            }
            ApprovalRequest::External { question, text, is_json, caution, .. } => {
                (question, "", Content::Text(ExactText::other(&text, is_json, caution, context)))
            }
            // Questions are shown by a `Form`, and never get here.
            ApprovalRequest::Questions(_) => (String::new(), "", list(Changes::default())),
            ApprovalRequest::Secret(path) => {
                let caveats = vec![format!(
                    "{path} usually holds secrets. What is read goes to the model, and is saved with the session."
                )];
                (
                    "Let the model read this file?".to_owned(),
                    "secret files",
                    list(Changes { caveats, ..Changes::default() }),
                )
            }
        };
        Self {
            id: approval.id,
            title: if approval.is_relayed { format!("For another agent: {title}") } else { title },
            is_relayed: approval.is_relayed,
            kind: approval.offers_always.then_some(kind),
            rules,
            rule_noun,
            takes_note,
            content,
            pager: Pager::default(),
            guard: Guard::new(context.now),
            area: Rect::default(),
            padding: 0,
            seen_end: false,
            seen_rows: 0,
            seen_at_width: 0,
            overflows: false,
            is_revealed: false,
            spoken: None,
        }
    }

    /// Returns the answers on offer, in the order of their buttons.
    fn choices(&self) -> Vec<Action> {
        let mut choices = vec![Action::Approve, Action::Refuse];
        choices.extend(self.kind.map(|_| Action::ApproveAlways));
        choices.extend((self.rules > 0).then_some(Action::SaveRules));
        choices
    }

    /// Returns the files and hunks that the user has left out, if there are any.
    fn left_out(&self) -> Option<&BTreeSet<EditPart>> {
        Some(self.content.changes()?.choice().left_out()).filter(|parts| !parts.is_empty())
    }

    fn label(&self, action: Action, is_short: bool, cells: usize) -> String {
        match (action, self.kind) {
            (Action::Refuse, _) => "Refuse".to_owned(),
            (Action::ApproveAlways, Some(_)) if cells < MIN_CELLS_FOR_KIND => "All".to_owned(),
            (Action::ApproveAlways, Some(kind)) if is_short => format!("All {kind}"),
            (Action::ApproveAlways, Some(kind)) => format!("Allow all {kind} in this session"),
            (Action::SaveRules, _) if is_short => format!("Save {}", self.rule_noun),
            (Action::SaveRules, _) => format!("Allow and save {}", counted(self.rules, self.rule_noun)),
            _ if self.left_out().is_some() && cells >= MIN_CELLS_FOR_KIND => "Allow ticked".to_owned(),
            _ => "Allow".to_owned(),
        }
    }

    /// Returns the buttons, with their long labels if those fit on one row of `cells`.
    fn buttons(&self, cells: usize, is_armed: bool) -> Vec<Button> {
        let worded = |is_short| -> Vec<_> {
            let button = |action| Button {
                key: button_key(action),
                label: self.label(action, is_short, cells),
                is_enabled: is_armed && self.answer_for(action).is_ok(),
            };
            self.choices().into_iter().map(button).collect()
        };
        let long = worded(false);
        if buttons::rows(&long, cells) == 1 { long } else { worded(true) }
    }

    /// Returns the answer that an action gives, or why it cannot be given.
    fn answer_for(&self, action: Action) -> Result<ApprovalDecision, String> {
        let answer = match action {
            Action::Approve if self.content.changes().is_some_and(|changes| changes.choice().takes_nothing()) => {
                return Err("Nothing is ticked. Tick a part, or refuse the edit".to_owned());
            }
            Action::Approve => self.left_out().cloned().map_or(ApprovalDecision::Once, ApprovalDecision::Except),
            Action::ApproveAlways if self.left_out().is_some() => {
                return Err("That would also apply what you have left out".to_owned());
            }
            Action::ApproveAlways if self.kind.is_some() => ApprovalDecision::Always,
            Action::ApproveAlways if self.is_relayed => ApprovalDecision::Once,
            Action::ApproveAlways => return Err("This is asked every time".to_owned()),
            Action::SaveRules if self.rules > 0 => ApprovalDecision::SaveRules,
            Action::SaveRules => return Err(format!("There is no {} to save for this", self.rule_noun)),
            _ => return Ok(ApprovalDecision::Refuse(String::new())),
        };
        match (self.seen_end, self.is_folded()) {
            (true, _) => Ok(answer),
            (false, true) => Err("Unfold it, and read it to its end first".to_owned()),
            (false, false) => Err("Read it to its end first".to_owned()),
        }
    }

    fn answer(&self, action: Action, context: &mut Context) -> Handled {
        match self.answer_for(action) {
            Ok(answer) => {
                context.notices.clear_warning();
                context.outbox.send(Op::Answer(self.id, answer));
                Handled::Closed
            }
            Err(reason) => {
                context.notify(Notice::warning(reason));
                Handled::Taken
            }
        }
    }

    fn act(&mut self, action: Action, context: &mut Context) -> Handled {
        match action {
            Action::Approve | Action::ApproveAlways | Action::SaveRules | Action::Refuse | Action::Escape => {
                return self.answer(action, context);
            }
            Action::RefuseWithNote if self.takes_note && context.draft_is_empty => {
                context.notify(Notice::warning("Type the note in the prompt first"));
            }
            Action::RefuseWithNote if self.takes_note => {
                context.intents.push(Intent::RefuseWithDraft(self.id));
                return Handled::Closed;
            }
            Action::Reveal if context.appearance.is_presenting() => self.is_revealed ^= true,
            _ => self.act_on_changes(action),
        }
        Handled::Taken
    }

    fn act_on_changes(&mut self, action: Action) {
        let Content::Changes(changes) = &mut self.content else { return };
        match action {
            Action::NextPart | Action::PreviousPart => self.pager.reveal(changes.step_part(action == Action::NextPart)),
            Action::TogglePart => changes.toggle(None),
            _ => {
                if let Some(row) = changes.act(action) {
                    self.pager.go_to(row);
                }
            }
        }
    }

    fn is_folded(&self) -> bool {
        self.content.changes().is_some_and(|changes| changes.rows.is_folded())
    }

    fn scroll(&mut self, input: &Input, context: &Context) -> Handled {
        if !self.overflows || !self.guard.admits(input, context) || !self.pager.input(input) {
            return Handled::Passed;
        }
        // No key jumps over what has yet to be read of a command.
        if self.content.is_exact_text() && !self.seen_end && self.pager.first_row() > self.seen_rows {
            self.pager.go_to(self.seen_rows);
        }
        Handled::Taken
    }

    fn paint_hints(&self, frame: &mut Frame, below: usize, context: &Context) {
        let more = counted(below, "more row");
        let [mut scroll, next_file, fold, more_context, note] =
            [Action::PageDown, Action::NextFile, Action::FoldDiff, Action::MoreContext, Action::RefuseWithNote]
                .map(key_for);
        let has_context =
            self.content.changes().is_some_and(|changes| changes.files().iter().any(|file| file.new_text.is_some()));
        if !self.content.is_exact_text() && context.draft_is_empty {
            scroll += ", End";
        }
        let files = self.content.changes().map_or(0, |changes| changes.files().len());
        let is_unread = !self.seen_end && !self.is_folded();
        let folding = match (self.is_folded(), self.seen_end) {
            (false, _) => "fold",
            (true, true) => "show the diff",
            (true, false) => "show the diff, to read it all first",
        };
        let hints = [
            (below > 0, "↓", more.as_str()),
            (below > 0 || is_unread, &scroll, if is_unread { "to read it all first" } else { "scroll" }),
            (files > 1, &next_file, "next file"),
            (files > 0, &fold, folding),
            (self.takes_note, &note, "refuse with the draft as a note"),
            (has_context, &more_context, "more context"),
        ];
        let shown: Vec<_> = hints.iter().filter(|hint| hint.0).map(|hint| (hint.1, hint.2)).collect();
        frame.hints(self.area, &shown);
    }

    /// Has a screen reader speak what the screen shows, and no less: all of the content if it fits, and otherwise the
    /// page in view. So the rows that count as seen are those that have been offered to the ear.
    fn describe(&mut self, frame: &mut Frame, body: Rect) {
        if frame.nodes.is_none() {
            return;
        }
        self.spoken.take_if(|(_, masker)| masker.as_ref().map(Arc::as_ptr) != frame.masker.as_ref().map(Arc::as_ptr));
        let in_words = || (self.content.in_words(Speech(frame.masker.as_deref())).into(), frame.masker.clone());
        let whole = self.spoken.get_or_insert_with(in_words).0.clone();
        let spoken = if self.overflows {
            // Orca turns punctuation off for a text that changes, and one sign can change what a command does.
            with_signs_named(&frame.text_in(body))
        } else if self.is_folded() {
            frame.text_in(body)
        } else {
            whole.to_string()
        };
        let key = |action| format!("{}: {}.", button_key(action), self.label(action, false, usize::MAX));
        let keys: Vec<_> = self.choices().into_iter().map(key).collect();
        if let Some(node) = frame.group_node() {
            node.value = format!("{spoken}\n{}", keys.join(" ")).into();
        }
        frame.add_masked_node(Node::whole_text(whole));
    }

    /// Paints the totals and the buttons for the diffs in the top border, as far as the title leaves room.
    fn paint_toolbar(&self, frame: &mut Frame, title: &str) {
        let Some(changes) = self.content.changes().filter(|changes| !changes.files().is_empty()) else { return };
        let mut room = self.area.row(0).inset(2, 0);
        room.take_left(width(title) + 3);
        let for_diffs = changes.rows.buttons();
        if toolbar::cells(&for_diffs) <= room.width {
            toolbar::paint_right(frame, &mut room, &for_diffs);
        }
        let (added, removed) = FileDiff::totals(changes.files());
        let totals = format!(" +{added} -{removed} ");
        if changes.files().len() > 1 && self.left_out().is_none() && totals.len() < room.width {
            frame.write(room, &totals, Style::MUTED);
        }
    }

    /// Paints where the cursor is, and how a part is left out, in the row above the buttons.
    fn paint_position(&self, frame: &mut Frame, mut row: Rect) {
        let Some(changes) = self.content.changes() else { return };
        if let Some(name) = changes.hidden_cursor() {
            row = frame.label(row, &name, Style::ACCENT);
            row.take_left(2);
        }
        let [toggle, previous, next] = [Action::TogglePart, Action::PreviousPart, Action::NextPart].map(key_for);
        let is_offered = changes.choice().is_offered();
        let texts = [
            changes.position().map(|position| format!("file {position}")),
            (is_offered && !toggle.is_empty()).then(|| format!("{toggle} take or leave")),
            (is_offered && !previous.is_empty() && !next.is_empty()).then(|| format!("{previous}, {next} move")),
        ];
        let mut texts: Vec<_> = texts.into_iter().flatten().collect();
        while width(&texts.join(" · ")) > row.width {
            texts.pop();
        }
        frame.label_right(row, &texts.join(" · "), Style::MUTED);
    }
}

impl Layer for ApprovalDialog {
    fn kind(&self) -> LayerKind {
        LayerKind::Request
    }

    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        if let Input::Wheel { point, .. } = input
            && self.guard.is_on_top()
            && context.hits.is_on_dialog(*point)
        {
            self.pager.input(input);
            return Handled::Taken;
        }
        if let Input::Press { point, .. } = input
            && let Content::Changes(changes) = &mut self.content
        {
            match context.hits.own_target_at(*point) {
                Some(Target::Change(target)) => self.pager.go_to(changes.click(target)),
                Some(Target::Toolbar(action)) => self.act_on_changes(action),
                _ => {}
            }
        }
        let clicked = self.guard.click(input, context);
        if let Some(part) = clicked.and_then(|index| index.checked_sub(FIRST_PART))
            && let Content::Changes(changes) = &mut self.content
        {
            changes.toggle(Some(part));
            return Handled::Taken;
        }
        let clicked = clicked.and_then(|index| self.choices().get(index).copied());
        if let Some(action) = clicked.or_else(|| self.guard.action(input, &[Scope::Approval], context)) {
            return self.act(action, context);
        }
        match self.guard.sent(input, context, answer_word) {
            Some(Sent::Answer(action)) => {
                let response = self.answer(action, context);
                context.intents.push(if response == Handled::Closed {
                    Intent::TakeAnswer
                } else {
                    Intent::SelectDraft
                });
                response
            }
            Some(Sent::TooEarly) => Handled::Taken,
            Some(Sent::Message) => Handled::Passed,
            None => self.scroll(input, context),
        }
    }

    fn event(&mut self, event: &EventKind, _: &mut Context) -> Handled {
        match event {
            EventKind::ApprovalSettled(id) if *id == self.id => Handled::Closed,
            // After opening a session, the agent asks again for any approval that is still open.
            EventKind::SessionOpened(..) => Handled::Closed,
            _ => Handled::Passed,
        }
    }

    fn user_returned(&mut self, now: Instant) {
        self.guard.restart(now);
    }

    fn prompt_hints(&self, context: &Context) -> Vec<Hint> {
        let meaning = |action| self.label(action, false, usize::MAX).to_lowercase();
        if context.draft_is_empty {
            return [Action::Approve, Action::Refuse].map(|action| (typed_key(action), meaning(action))).into();
        }
        match self.guard.read_draft(context, answer_word) {
            Sent::Answer(action) if self.answer_for(action).is_ok() => vec![(key_for(Action::Send), meaning(action))],
            Sent::Message => vec![(key_for(Action::Send), "send as a message, not as an answer".to_owned())],
            _ => Vec::new(),
        }
    }

    fn reserve(&mut self, panels: &mut Panels) {
        self.padding = usize::from(panels.is_roomy());
        self.area = panels.dock(|cells| {
            if let Some(row) = self.content.lay_out(cells) {
                self.pager.go_to(row);
            }
            self.content.height() + 1 + self.padding + buttons::rows(&self.buttons(cells, false), cells)
        });
    }

    fn paint(&mut self, frame: &mut Frame, on_top: bool, context: &mut Context) {
        self.guard.paint(frame, on_top, context);
        let area = self.area;
        let height = self.content.height();
        let reveal = key_for(Action::Reveal);
        let question = match self.left_out() {
            Some(parts) => format!("{} · {} left out", self.title, EditPart::tally(parts)),
            None => self.title.clone(),
        };
        let title = match context.appearance.masker.as_ref().filter(|masker| self.content.holds_secrets(masker)) {
            Some(_) if reveal.is_empty() => format!("Partly masked · {question}"),
            Some(_) if self.is_revealed => format!("Revealed: {reveal} hides · {question}"),
            Some(_) => format!("Partly masked: {reveal} reveals · {question}"),
            None => question,
        };
        let masker = frame.masker.take_if(|_| self.is_revealed);
        keyed_dialog(frame, (self.id, self.guard.asked_at()), area, &title, Role::Warning, |frame, mut body| {
            body.take_top(self.padding);
            let button_rows = buttons::rows(&self.buttons(body.width, false), body.width);
            let footer = body.take_bottom(button_rows.min(body.height / 2));
            let gap = body.take_bottom(usize::from(body.height > 3 || body.height > height));
            let shown = self.pager.rows(frame, area, body.height, height);
            let below = height - shown.end;
            self.overflows = shown.len() < height;
            let seen = if self.seen_at_width == body.width { self.seen_rows } else { 0 };
            let is_read = on_top && body.height > 0 && body.width > 0 && !self.is_folded();
            let follows_on = shown.start <= seen || !self.content.is_exact_text();
            self.seen_rows = if is_read && follows_on { seen.max(shown.end) } else { seen };
            self.seen_at_width = body.width;
            self.seen_end |= self.seen_rows == height;
            self.content.paint(frame, body, shown, context);
            self.describe(frame, body);
            self.paint_position(frame, gap);
            self.paint_toolbar(frame, &title);
            self.paint_hints(frame, below, context);
            buttons::paint(frame, footer, &self.buttons(footer.width, self.guard.is_armed(context)));
        });
        frame.masker = frame.masker.take().or(masker);
    }
}
