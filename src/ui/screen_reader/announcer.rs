//! Collects what has happened since the last frame, and has it spoken once.

use std::collections::VecDeque;
use std::sync::Arc;

use super::echo::Echo;
use super::speech::{Speech, abridged};
use crate::protocol::{Entry, Notice, Transcript};
use crate::ui::canvas::frame::{Frame, Node, NodeId, NodeKind};
use crate::ui::canvas::grid::Rect;
use crate::ui::input::Input;

/// A covered window makes no frames, and on its return only the latest news is worth hearing.
const MAX_PENDING: usize = 16;
const ANNOUNCEMENTS_KEPT: usize = 16;
const MAX_NOTICE_CHARS: usize = 1000;

/// The announcements that wait for a frame, and the latest that have been made.
#[derive(Default)]
pub struct Announcer {
    pending: VecDeque<String>,
    /// The latest notice, unless the user has done something since.
    notice: Option<String>,
    echo: Echo,
    /// Each text with its number, which makes a new node of it even if the same was said before.
    made: VecDeque<(u64, String)>,
    count: u64,
    /// The values that the announced nodes had in the last frame.
    values: Vec<(NodeId, Arc<String>)>,
    was_presenting: bool,
}

impl Announcer {
    pub fn say(&mut self, text: String) {
        if self.pending.len() == MAX_PENDING {
            self.pending.pop_front();
        }
        self.pending.push_back(text);
    }

    /// Notes what the user does, so that the next frame can say what came of it.
    pub fn note(&mut self, input: &Input) {
        if matches!(input, Input::Key(_) | Input::Text(_) | Input::Paste(_) | Input::Press { .. }) {
            self.notice = None;
        }
        self.echo.note(input);
    }

    pub fn notice(&mut self, notice: &Notice, speech: Speech) {
        let text = abridged(&speech.notice(notice), MAX_NOTICE_CHARS, "");
        // A failed turn reports its error both as a notice and as an entry.
        if self.notice.replace(text.clone()).as_ref() != Some(&text) {
            self.say(text);
        }
    }

    /// Announces an entry's new state, unless it says the same as the state that `transcript` still holds.
    pub fn entry(&mut self, entry: &Entry, transcript: &Transcript, speech: Speech) {
        let Some(text) = speech.announcement(&entry.body) else { return };
        let earlier = transcript.index_of(entry.id).map(|index| &transcript.slots()[index].entry.body);
        if earlier.and_then(|body| speech.announcement(body)).as_ref() != Some(&text) {
            self.say(text);
        }
    }

    /// Forgets what was said without masks, if presenting has just begun.
    pub fn follow_presenting(&mut self, is_presenting: bool) {
        if is_presenting && !self.was_presenting {
            self.pending.clear();
            self.made.clear();
            self.echo.forget();
        }
        self.was_presenting = is_presenting;
    }

    /// Adds the announcements to a frame that is otherwise complete. `reads_text` has fields and terminals echoed.
    pub fn publish(&mut self, frame: &mut Frame, reads_text: bool) {
        self.echo.publish(frame, reads_text);
        let mut texts: Vec<_> = self.pending.drain(..).collect();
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
