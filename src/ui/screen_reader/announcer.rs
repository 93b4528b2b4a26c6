//! Collects what has happened since the last frame, and has it spoken once.

use std::collections::VecDeque;
use std::sync::Arc;

use super::speech::{Speech, abridged};
use crate::protocol::{Entry, EntryId, Notice, Transcript};
use crate::ui::canvas::frame::{FocusTarget, Frame, Node, NodeId, NodeKind};
use crate::ui::canvas::grid::Rect;

/// A covered window makes no frames, and on its return only the latest news is worth hearing.
const MAX_PENDING: usize = 16;
const ANNOUNCEMENTS_KEPT: usize = 16;
const MAX_NOTICE_CHARS: usize = 1000;

/// The announcements that wait for a frame, and the latest that have been made.
#[derive(Default)]
pub struct Announcer {
    /// Each text, with the entry that it is about.
    pending: VecDeque<(Option<EntryId>, String)>,
    /// Each text with its number, which makes a new node of it even if the same was said before.
    made: VecDeque<(u64, String)>,
    count: u64,
    /// The values that the announced nodes had in the last frame.
    values: Vec<(NodeId, Arc<String>)>,
    was_presenting: bool,
}

impl Announcer {
    pub fn say(&mut self, text: String) {
        self.push(None, text);
    }

    fn push(&mut self, entry: Option<EntryId>, text: String) {
        if self.pending.len() == MAX_PENDING {
            self.pending.pop_front();
        }
        self.pending.push_back((entry, text));
    }

    pub fn notice(&mut self, notice: &Notice, speech: Speech) {
        self.say(abridged(&speech.notice(notice), MAX_NOTICE_CHARS, ""));
    }

    /// Announces an entry's new state, unless it says the same as the state that `transcript` still holds.
    pub fn entry(&mut self, entry: &Entry, transcript: &Transcript, speech: Speech) {
        let Some(text) = speech.announcement(&entry.body) else { return };
        let earlier = transcript.index_of(entry.id).map(|index| &transcript.slots()[index].entry.body);
        if earlier.and_then(|body| speech.announcement(body)).as_ref() != Some(&text) {
            self.push(Some(entry.id), text);
        }
    }

    /// Forgets what was said without masks, if presenting has just begun.
    pub fn follow_presenting(&mut self, is_presenting: bool) {
        if is_presenting && !self.was_presenting {
            self.pending.clear();
            self.made.clear();
        }
        self.was_presenting = is_presenting;
    }

    /// Adds the announcements to a frame that is otherwise complete.
    pub fn publish(&mut self, frame: &mut Frame) {
        // The screen reader reads the entry that has the focus by itself.
        if let Some(FocusTarget::Entry(focused)) = frame.focused_node().and_then(|node| node.focus_target) {
            self.pending.retain(|(entry, _)| *entry != Some(focused));
        }
        let mut texts: Vec<_> = self.pending.drain(..).map(|(_, text)| text).collect();
        let announced = frame.nodes.iter().flatten().filter(|node| node.is_announced && !node.value.is_empty());
        let values: Vec<_> = announced.map(|node| (node.id, node.value.clone())).collect();
        texts.extend(values.iter().filter(|value| !self.values.contains(value)).map(|(_, text)| text.to_string()));
        self.values = values;
        if !texts.is_empty() {
            if self.made.len() == ANNOUNCEMENTS_KEPT {
                self.made.pop_front();
            }
            self.count += 1;
            // They share a node, because AccessKit reports the new nodes of one update in any order.
            self.made.push_back((self.count, texts.join("\n")));
        }
        frame.group(
            || Node::new(NodeKind::List, "Recent announcements", Rect::default()),
            |frame| {
                for (number, text) in &self.made {
                    frame.add_masked_node(Node::new(NodeKind::Announcement, text, Rect::default()).keyed(number));
                }
            },
        );
    }
}
