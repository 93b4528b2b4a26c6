//! Has announcements spoken as the description of the focused node, since Orca 43 ignores AT-SPI's own.

use std::time::{Duration, Instant};

use crate::ui::canvas::frame::{Frame, Node, NodeId, NodeKind};

/// The time that Orca is given to ask about a new focus. A description that changes before it has asked is spoken twice.
const SETTLING: Duration = Duration::from_millis(600);

/// What is being said at the focus, and what waits for the screen reader to arrive there.
#[derive(Default)]
pub struct AtFocus {
    focus: Option<Node>,
    text: Option<String>,
    waiting: Vec<String>,
    /// The announcements and echoes of the last frame.
    known: Vec<NodeId>,
    settles: Option<Instant>,
    /// The node that had the focus before. Orca says nothing at all if it goes while the new one is being read.
    left: Option<Node>,
}

impl AtFocus {
    /// Takes in what is new in a frame.
    pub fn follow(&mut self, frame: &Frame, now: Instant) {
        let is_spoken = |node: &&Node| matches!(node.kind, NodeKind::Announcement | NodeKind::Echo);
        let spoken = frame.nodes.iter().flatten().filter(is_spoken);
        let news = spoken.clone().filter(|node| !self.known.contains(&node.id));
        self.waiting.extend(news.map(|node| node.label.clone()));
        self.known = spoken.map(|node| node.id).collect();

        let focus = frame.focused_node();
        let has_moved = focus.map(|node| node.id) != self.focus.as_ref().map(|node| node.id);
        let earlier = std::mem::replace(&mut self.focus, focus.cloned());
        if has_moved {
            (self.text, self.left, self.settles) = (None, earlier, Some(now + SETTLING));
        }
        self.settles.take_if(|time| *time <= now);
        // A description that comes with the focus is spoken once, with it. Orca 43 fails to speak a terminal's focus.
        let comes_with_focus = has_moved && focus.is_some_and(|node| node.kind != NodeKind::Terminal);
        if !self.waiting.is_empty() && (comes_with_focus || self.settles.is_none()) {
            let mut text = std::mem::take(&mut self.waiting).join("\n");
            // Only a change is spoken, so the same words have to differ in something that cannot be heard.
            if self.text.as_ref() == Some(&text) {
                text.push(' ');
            }
            self.text = Some(text);
        }
    }

    /// Drops what has been said, which would be said again when the user comes back to the window.
    pub fn leave_window(&mut self) {
        self.text = None;
    }

    /// Treats the focus as new, as the screen reader does when the user comes back to the window.
    pub fn enter_window(&mut self, now: Instant) {
        self.settles = self.focus.as_ref().map(|_| now + SETTLING);
    }

    /// Returns what is being said at this node.
    pub fn text(&self, id: NodeId) -> Option<&str> {
        self.text.as_deref().filter(|_| self.focus.as_ref().is_some_and(|focus| focus.id == id))
    }

    /// Returns the choice that had the focus, if it is gone and its list is not. Orca compares the new focus with the
    /// old, and without it names the window, the dialog and its keys again at every letter that narrows a list.
    pub fn lingering(&self, frame: &Frame) -> Option<&Node> {
        let has = |id| frame.nodes.iter().flatten().any(|node| node.id == id);
        self.left.as_ref().filter(|left| left.kind == NodeKind::Choice && !has(left.id) && left.parent.is_some_and(has))
    }

    /// Returns when another frame is needed.
    pub fn due(&self) -> Option<Instant> {
        self.settles
    }
}
