//! Says what a key has done to a field or a terminal. Orca 43 cannot: it gets none of this window's keys, and it reads
//! text through `GetTextAtOffset`, which AccessKit does not have.
//!
//! Typing is echoed by the word. A screen reader that does get the keys echoes them by the letter, so neither repeats
//! the other.

use unicode_segmentation::UnicodeSegmentation;

use super::speech::{abridged, sign_name, with_signs_named_unless};
use crate::text::editor::Motion;
use crate::text::line::escape_controls;
use crate::ui::canvas::frame::{FocusTarget, Frame, Node, NodeId, NodeKind};
use crate::ui::canvas::grid::Rect;
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::panels::prompt::without_key;

const MAX_CHANGE_CHARS: usize = 600;
const MAX_WHOLE_CHARS: usize = 8000;

/// What the user did last, which tells a deletion from a request that was sent, and typing from pasting.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Typing,
    Pasting,
    Key(Action),
}

/// The last frame's fields and focus, with which the next frame's are compared.
#[derive(Default)]
pub struct Echo {
    cause: Option<Cause>,
    fields: Vec<Node>,
    focus: Option<Node>,
    view: Option<NodeId>,
    /// The latest echo, with its number.
    said: (u64, String),
}

/// A text with the cursor's byte offset in it.
#[derive(Clone, Copy, PartialEq)]
struct Text<'a> {
    text: &'a str,
    caret: usize,
}

impl Echo {
    pub fn note(&mut self, input: &Input) {
        self.cause = match input {
            Input::Text(_) => Some(Cause::Typing),
            Input::Paste(_) => Some(Cause::Pasting),
            Input::Key(_) => bindings::action(input, &[Scope::Prompt, Scope::Anywhere]).map(Cause::Key),
            // On coming back to the window, the user has to be told again what the field holds.
            Input::WindowFocus(true) => return self.focus = None,
            _ => return,
        };
    }

    /// Forgets all text, so that none of it is spoken after masks have come on.
    pub fn forget(&mut self) {
        *self = Self { said: (self.said.0, String::new()), ..Self::default() };
    }

    /// Adds the echo to a frame that is otherwise complete. Without `reads_text`, fields and terminals are left out.
    pub fn publish(&mut self, frame: &mut Frame, reads_text: bool) {
        let nodes = frame.nodes.as_deref().unwrap_or_default();
        let focus = frame.focused_node();
        let earlier = self.focus.take().filter(|earlier| focus.is_some_and(|focus| focus.id == earlier.id));
        let is_field = |node: &&Node| matches!(node.kind, NodeKind::Input | NodeKind::Password);
        let mut texts = Vec::new();

        // Orca does not name the group that the focus has entered, so a row of a tab would come out of nowhere.
        let parent = |node: &&Node| nodes.iter().find(|other| Some(other.id) == node.parent);
        let view = std::iter::successors(focus, parent).skip(1).find(|node| node.kind == NodeKind::View);
        let is_in_row = focus.is_some_and(|focus| focus.kind == NodeKind::Entry);
        texts.extend(
            view.filter(|view| is_in_row && self.view != Some(view.id)).map(|view| format!("In {}", view.label)),
        );
        self.view = view.map(|view| view.id);

        if reads_text {
            for field in nodes.iter().filter(is_field) {
                let has_focus = focus.is_some_and(|focus| focus.id == field.id);
                texts.extend(self.field(field, has_focus, has_focus && earlier.is_none()));
            }
        }
        match (focus, &earlier) {
            (Some(focus), _) if focus.kind == NodeKind::Terminal && reads_text => {
                texts.extend(self.terminal(focus, earlier.as_ref()));
            }
            // Orca ignores a list item's new name, as when a call is unfolded or a row takes the place of another.
            (Some(focus), Some(earlier)) if matches!(focus.kind, NodeKind::Entry | NodeKind::Choice) => {
                let is_of_transcript = matches!(focus.focus_target, Some(FocusTarget::Entry(_)));
                let is_asked_for = self.cause.is_some() || focus.is_on != earlier.is_on;
                // A reply or a call that ends by itself is announced like any other.
                if focus.label != earlier.label && (is_asked_for || !is_of_transcript) {
                    texts.push(focus.label.clone());
                }
                self.cause = None;
            }
            _ => self.cause = None,
        }
        self.focus = focus.cloned();
        self.fields = nodes.iter().filter(is_field).cloned().collect();

        if !texts.is_empty() {
            self.said = (self.said.0 + 1, texts.join("\n"));
        }
        let (number, text) = &self.said;
        if !text.is_empty() {
            frame.add_masked_node(Node::new(NodeKind::Echo, text, Rect::default()).keyed(number));
        }
    }

    fn field(&self, field: &Node, has_focus: bool, has_new_focus: bool) -> Option<String> {
        let earlier = self.fields.iter().find(|earlier| earlier.id == field.id);
        let has_changed = earlier.is_some_and(|earlier| earlier.value != field.value);
        if field.kind == NodeKind::Password {
            return has_changed.then(|| format!("Length {}", field.value.chars().count()));
        }
        let now = Text::of_field(field);
        match (earlier.map(Text::of_field), self.cause) {
            (Some(before), Some(_)) if before.text != now.text => change(before, now, self.cause),
            // Text that no key has brought, such as a request that comes back, would pass for an announcement.
            (Some(before), None) if before.text != now.text && !has_new_focus => {
                change(before, now, None).map(|text| format!("{}: {text}", field.label))
            }
            (_, Some(Cause::Key(Action::FocusPrompt))) if has_focus && !has_new_focus => Some(whole(now.text)),
            _ if has_new_focus => (!now.text.is_empty()).then(|| whole(now.text)),
            // Orca speaks a selection by itself.
            (Some(before), Some(Cause::Key(Action::Move(motion))))
                if has_focus && field.caret.is_some_and(|[anchor, caret]| anchor == caret) =>
            {
                Some(place(before, now, motion))
            }
            _ => None,
        }
    }

    /// A terminal answers a key some frames later, so the cause is kept until the cursor's line has changed.
    fn terminal(&mut self, terminal: &Node, earlier: Option<&Node>) -> Vec<String> {
        let now = Text::of(terminal).line();
        let Some(earlier) = earlier else {
            self.cause = None;
            return vec![format!("{} terminal\n{}", terminal.label, now.text).trim_end().to_owned()];
        };
        if (&earlier.value, earlier.caret) == (&terminal.value, terminal.caret) {
            return Vec::new();
        }
        let before = Text::of(earlier).line();
        let mut texts: Vec<_> = new_output(earlier, terminal).into_iter().map(str::to_owned).collect();
        let has_output = !texts.is_empty();
        let is_same_line = before.text.trim_end() == now.text.trim_end();
        texts.extend(match self.cause.take() {
            Some(Cause::Key(Action::Move(motion))) if is_same_line => Some(place(before, now, motion)),
            cause @ Some(Cause::Typing | Cause::Pasting | Cause::Key(Action::Delete(_))) if !has_output => {
                change(before, now, cause)
            }
            // The cursor's line is a prompt or a question when it is new, and a progress bar when it changes unasked.
            cause if cause.is_some() || has_output || before.text.trim().is_empty() => {
                Some(now.text.trim().to_owned()).filter(|line| !line.is_empty())
            }
            _ => None,
        });
        texts
    }
}

impl<'a> Text<'a> {
    fn of(node: &'a Node) -> Self {
        let caret = node.caret.map_or(node.value.len(), |[_, caret]| caret);
        Self { text: &node.value, caret: node.value.floor_char_boundary(caret) }
    }

    /// Leaves out the argument of `/key`, which is not for the room to hear.
    fn of_field(node: &'a Node) -> Self {
        let text = without_key(&node.value);
        Self { text, caret: text.floor_char_boundary(Self::of(node).caret) }
    }

    fn row(self) -> usize {
        self.text[..self.caret].matches('\n').count()
    }

    /// Returns the line that holds the cursor.
    fn line(self) -> Self {
        let start = self.text[..self.caret].rfind('\n').map_or(0, |newline| newline + 1);
        Self { text: self.text[start..].split('\n').next().unwrap_or_default(), caret: self.caret - start }
    }
}

/// Returns the words for an edit, if it has any.
fn change(before: Text, now: Text, cause: Option<Cause>) -> Option<String> {
    // Among equal letters, the cursor tells which one has come or gone.
    let start = shared_bytes(before.text[..before.caret].graphemes(true), now.text[..now.caret].graphemes(true));
    let kept = shared_bytes(before.text[start..].graphemes(true).rev(), now.text[start..].graphemes(true).rev());
    let removed = &before.text[start..before.text.len() - kept];
    let end = now.text.len() - kept;
    let added = &now.text[start..end];
    let words = now.text[word_start(now.text, start)..end].trim();
    match cause {
        Some(Cause::Typing) => {
            let ended = now.text[word_start(now.text, start)..end].rsplit_once(char::is_whitespace)?.0.trim();
            Some(if ended.is_empty() { "space".to_owned() } else { spelled(ended) })
        }
        Some(Cause::Key(Action::Newline | Action::Send)) if added == "\n" => {
            Some(format!("{} new line", spelled(words)).trim_start().to_owned())
        }
        // A command answers for itself.
        Some(Cause::Key(Action::Send | Action::FollowUp)) if now.text.is_empty() => {
            (!before.text.starts_with('/')).then(|| "Sent".to_owned())
        }
        Some(Cause::Pasting) => Some(format!("Pasted {}", spelled(added))),
        Some(Cause::Key(Action::Delete(_) | Action::DeleteOrQuit | Action::Cut | Action::ClearDraft))
            if added.trim().is_empty() =>
        {
            Some(format!("Deleted {}", spelled(removed)))
        }
        Some(Cause::Key(Action::Move(_) | Action::Undo | Action::Redo)) => Some(whole(now.text)),
        // Tab and Enter complete a word.
        Some(Cause::Key(Action::FocusNext | Action::Send)) if !words.is_empty() => Some(spelled(words)),
        _ if removed.is_empty() => Some(brief(words)),
        _ => (!now.text.is_empty()).then(|| brief(now.text)),
    }
}

fn shared_bytes<'a>(one: impl Iterator<Item = &'a str>, other: impl Iterator<Item = &'a str>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).map(|(one, _)| one.len()).sum()
}

fn word_start(text: &str, byte: usize) -> usize {
    text[..byte].trim_end_matches(|character: char| !character.is_whitespace()).len()
}

/// Returns the character, the word or the line that the cursor has come to.
fn place(before: Text, now: Text, motion: Motion) -> String {
    let line = now.line();
    let (behind, ahead) = line.text.split_at(line.caret);
    let word = match motion {
        Motion::WordLeft | Motion::BlankLeft => ahead.split_whitespace().next(),
        Motion::WordRight => behind.split_whitespace().next_back(),
        Motion::Left | Motion::Right | Motion::LineStart | Motion::LineEnd => ahead.graphemes(true).next(),
        // The rows of one wrapped line would otherwise all sound alike.
        Motion::Up | Motion::Down if before.row() == now.row() && before.caret != now.caret && !ahead.is_empty() => {
            return brief(&line.text[word_start(line.text, line.caret)..]);
        }
        Motion::Up | Motion::Down | Motion::Start | Motion::End => return brief(line.text),
    };
    word.map_or_else(|| if line.text.is_empty() { "Blank" } else { "End of line" }.to_owned(), spelled)
}

fn whole(text: &str) -> String {
    spoken(text, MAX_WHOLE_CHARS)
}

fn brief(text: &str) -> String {
    spoken(text, MAX_CHANGE_CHARS)
}

fn spoken(text: &str, max_chars: usize) -> String {
    if text.trim().is_empty() { "Blank".to_owned() } else { escape_controls(&abridged(text, max_chars, "")) }
}

/// Returns a character or a word with its signs named, since Orca speaks a description with punctuation turned off.
fn spelled(text: &str) -> String {
    let mut characters = text.chars();
    match (characters.next(), characters.next()) {
        (None, _) => return String::new(),
        (Some(letter), None) if letter.is_uppercase() => return format!("capital {letter}"),
        (Some(sign), None) if let Some(name) = sign_name(sign) => return name.to_owned(),
        _ if text.trim().is_empty() => return "spaces".to_owned(),
        _ if text.trim().contains(char::is_whitespace) => return brief(text),
        _ => {}
    }
    // An apostrophe after a letter is part of the word's sound.
    let is_in_word = |before: &str, sign| sign == '\'' && before.ends_with(char::is_alphabetic);
    let named = with_signs_named_unless(&brief(text.trim()), is_in_word);
    named.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns the lines of a terminal's screen that are new, but for that in which the user types.
fn new_output<'a>(earlier: &Node, terminal: &'a Node) -> Vec<&'a str> {
    let old: Vec<_> = earlier.value.lines().map(str::trim_end).collect();
    let new: Vec<_> = terminal.value.lines().map(str::trim_end).collect();
    let finished = &old[..Text::of(earlier).row().min(old.len())];
    // Where the screen has only scrolled, a line is new by its place, so a command that is run again is heard again.
    let scrolled = (0..finished.len().max(1)).find(|rows| new.starts_with(&finished[*rows..]));
    let is_new = |index: usize, line: &str| match scrolled {
        Some(rows) => old.get(index + rows) != Some(&line),
        None => !old.contains(&line),
    };
    let typed = Text::of(terminal).row();
    let lines = new.iter().copied().enumerate();
    lines
        .filter(|(index, line)| *index != typed && !line.is_empty() && is_new(*index, line))
        .map(|(_, line)| line)
        .collect()
}
