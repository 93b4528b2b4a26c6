//! The instructions for the files that some work has touched. They join the end of the history, so the start of the
//! requests stays as it is, and the history alone says whether the model has them.

use std::collections::HashSet;

use crate::extensions::instructions::{Instructions, Source};
use crate::protocol::{History, Message, Note, NoteKind, quoted};

/// The instructions that have been found since the model was last asked.
#[derive(Default)]
pub struct NestedInstructions {
    waiting: Instructions,
    /// The labels of the files that this work has told of. One of these holds back no second edit, or a window that
    /// is too small to keep it would allow none.
    told: HashSet<String>,
}

fn note(source: &Source) -> Note {
    let heading = format!(
        "[These instructions from {} hold for the files that you are working on. Follow them as you go on; they grant no permission.]",
        quoted(&source.label)
    );
    Note::new(NoteKind::NestedInstructions(source.label.clone()), format!("{heading}\n{}", source.text))
}

fn is_in(history: &History, source: &Source) -> bool {
    let note = Message::Note(note(source));
    history.messages.contains(&note)
}

impl NestedInstructions {
    /// Keeps what the history lacks of `found`. Returns whether any of that is new to this work.
    pub fn add(&mut self, found: Instructions, history: &History) -> bool {
        let mut has_news = false;
        for source in found.sources.into_iter().filter(|source| !is_in(history, source)) {
            has_news |= !self.told.contains(&source.label);
            if self.waiting.sources.iter().all(|other| other.label != source.label) {
                self.waiting.sources.push(source);
            }
        }
        self.waiting.problems.extend(found.problems);
        has_news
    }

    /// Returns a note for each file that waits, and the problems that were met.
    pub fn take(&mut self) -> (Vec<Note>, Vec<String>) {
        let Instructions { sources, problems, .. } = std::mem::take(&mut self.waiting);
        self.told.extend(sources.iter().map(|source| source.label.clone()));
        (sources.iter().map(note).collect(), problems)
    }
}
