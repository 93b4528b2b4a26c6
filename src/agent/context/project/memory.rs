//! The notes that are kept for a workspace. All of them are in every request, so there are few.

use anyhow::{Context, Result, ensure};

use crate::config::Settings;
use crate::protocol::{History, Message, Note, NoteKind, ToolCall};
use crate::store::lists::{self, MEMORY};
use crate::tools::REMEMBER;
use crate::util::one_line;

const MAX_NOTE_CHARS: usize = 500;
pub const MAX_BYTES: usize = 4096;
const MAX_NOTES: usize = 50;

pub fn load(settings: &Settings) -> Result<Vec<String>> {
    Ok(settings.home.as_ref().map_or(Ok(Vec::new()), |home| lists::load(home, MEMORY, &settings.workspace))?)
}

fn change<T>(settings: &Settings, change: impl FnOnce(&mut Vec<String>) -> Result<T>) -> Result<T> {
    let home = settings.home.as_ref().context("there is no home folder to keep notes in")?;
    lists::change(home, MEMORY, &settings.workspace, change).context("the memory cannot be written")?
}

/// Saves a note and returns its number. If the memory is full, this fails rather than drop another note.
pub fn remember(settings: &Settings, text: &str) -> Result<usize> {
    let mut note = one_line(text);
    settings.keys.mask(&mut note);
    ensure!((1..=MAX_NOTE_CHARS).contains(&note.chars().count()), "a note has from 1 to {MAX_NOTE_CHARS} characters");
    change(settings, |notes| {
        if let Some(index) = notes.iter().position(|known| *known == note) {
            return Ok(index + 1);
        }
        let fits = notes.len() < MAX_NOTES && notes.iter().map(String::len).sum::<usize>() + note.len() <= MAX_BYTES;
        ensure!(fits, "the memory is full, at {MAX_NOTES} notes or {MAX_BYTES} bytes; /forget makes room");
        notes.push(note);
        Ok(notes.len())
    })
}

/// Removes the note with this number, or all notes if there is no number. Returns the notes that were removed.
pub fn forget(settings: &Settings, number: Option<usize>) -> Result<Vec<String>> {
    change(settings, |notes| {
        ensure!(!notes.is_empty(), "nothing is remembered");
        let Some(number) = number else { return Ok(std::mem::take(notes)) };
        ensure!((1..=notes.len()).contains(&number), "there is no note {number}; see /memory");
        Ok(vec![notes.remove(number - 1)])
    })
}

pub fn saved(line: &str) -> Message {
    let text = format!("[This note has been saved to your memory: {line}]");
    Message::Note(Note::new(NoteKind::Remembered(line.to_owned()), text))
}

pub fn removed(line: &str) -> Message {
    let text = format!("[I removed this note from your memory, so disregard it: {line}]");
    Message::Note(Note::new(NoteKind::Forgotten(line.to_owned()), text))
}

/// Returns whether the history's last word on a line of the memory is that it was saved. The system prompt then need
/// not change.
pub fn is_told(line: &str, history: &History) -> bool {
    let saves_it = |call: &ToolCall| {
        call.name == REMEMBER && call.arguments["text"].as_str().map(one_line).as_deref() == Some(line)
    };
    let verdict = |message: &Message| match message {
        Message::Assistant { calls, .. } if calls.iter().any(saves_it) => Some(true),
        Message::Note(Note { kind: NoteKind::Remembered(told), .. }) if told == line => Some(true),
        Message::Note(Note { kind: NoteKind::Forgotten(told), .. }) if told == line => Some(false),
        _ => None,
    };
    history.messages.iter().rev().find_map(verdict).unwrap_or(false)
}
