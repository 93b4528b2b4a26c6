//! The nodes that describe a frame to a screen reader. None is built unless one is listening.

use std::hash::Hash;
use std::sync::Arc;

use super::frame::{Frame, Hit, Target};
use super::grid::Rect;
use crate::protocol::EntryId;
use crate::text::editor::Editor;
use crate::text::masking::DOT;
use crate::util::hash_of;

/// A node's name for as long as it stands for the same thing. It is a hash of its parent, its kind and its key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeId(pub u64);

/// The role that a node has for a screen reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    Status,
    /// A few lines that belong together, such as the plan, or a parent of other nodes.
    List,
    /// The content of a tab.
    View,
    /// An entry of a transcript, or the current line of a view.
    Entry,
    /// A text that can be read by line, word and character.
    Text,
    Terminal,
    Input,
    Password,
    Dialog,
    Picture,
    /// A list of choices, of which one is selected.
    Choices,
    Choice,
    Button,
    CheckBox,
    Tabs,
    Tab,
    /// Something that is spoken once, when its node appears.
    Announcement,
    /// What a key has done, for a screen reader that cannot find that out by itself.
    Echo,
}

/// What a screen reader can ask of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeAction {
    Click,
    Focus,
}

/// Where the keyboard goes when a screen reader focuses a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FocusTarget {
    Prompt,
    /// The view of the tab with this number.
    View(usize),
    Entry(EntryId),
    Dialog,
}

/// One labelled part of the window, as a screen reader is told of it. A parent comes before its children.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: NodeId,
    pub parent: Option<NodeId>,
    pub kind: NodeKind,
    pub label: String,
    /// The text. A long one is shared from frame to frame, so that neither copying nor comparing it costs anything.
    pub value: Arc<String>,
    pub area: Rect,
    /// Of the nodes that claim the focus, the last has it.
    pub focused: bool,
    /// The selection's fixed end and the cursor, as byte offsets in `value`.
    pub caret: Option<[usize; 2]>,
    /// Whether a choice or a tab is selected, a box is ticked, or an entry is unfolded.
    pub is_on: Option<bool>,
    pub is_enabled: bool,
    /// The value is announced whenever it is new.
    pub is_announced: bool,
    pub hit: Option<Hit>,
    pub focus_target: Option<FocusTarget>,
    key: u64,
}

impl Node {
    /// Returns a node that is told from its siblings by its label.
    pub(crate) fn new(kind: NodeKind, label: impl Into<String>, area: Rect) -> Self {
        let label = label.into();
        Self {
            id: NodeId::default(),
            parent: None,
            kind,
            key: hash_of(&label),
            label,
            value: Arc::default(),
            area,
            focused: false,
            caret: None,
            is_on: None,
            is_enabled: true,
            is_announced: false,
            hit: None,
            focus_target: None,
        }
    }

    /// Returns the node for all the text of its parent. A text of another length makes another node, because Orca
    /// takes a change in a child's text for a move of the focus, and then misses what is said at the real one.
    pub(crate) fn whole_text(text: impl Into<Arc<String>>) -> Self {
        let text = text.into();
        Self::new(NodeKind::Text, "Whole text", Rect::default()).keyed(text.len()).with_value(text)
    }

    /// Tells the node from its siblings by `key`, for when its label changes or is not unique.
    pub(crate) fn keyed(self, key: impl Hash) -> Self {
        Self { key: hash_of(key), ..self }
    }

    pub(crate) fn with_value(self, value: impl Into<Arc<String>>) -> Self {
        Self { value: value.into(), ..self }
    }

    pub(crate) fn with_focus(self, focused: bool) -> Self {
        Self { focused, ..self }
    }

    pub(crate) fn with_state(self, is_on: bool) -> Self {
        Self { is_on: Some(is_on), ..self }
    }

    pub(crate) fn enabled(self, is_enabled: bool) -> Self {
        Self { is_enabled, ..self }
    }

    pub(crate) fn focusable(self, target: FocusTarget) -> Self {
        Self { focus_target: Some(target), ..self }
    }

    pub(crate) fn announced(self) -> Self {
        Self { is_announced: true, ..self }
    }

    /// Returns whether a click does something. On an entry it folds or unfolds.
    pub fn is_clickable(&self) -> bool {
        self.hit.is_some() || (self.kind == NodeKind::Entry && self.is_on.is_some())
    }
}

impl NodeId {
    /// Returns an id that is made from this one and `key`.
    pub fn child(self, key: impl Hash) -> Self {
        Self(hash_of((self, key)))
    }
}

impl Frame {
    /// Returns the node that has a screen reader's focus.
    pub fn focused_node(&self) -> Option<&Node> {
        self.nodes.as_ref()?.iter().rfind(|node| node.focused)
    }

    /// Adds a node whose text has been masked already, and returns its id.
    pub(crate) fn add_masked_node(&mut self, mut node: Node) -> Option<NodeId> {
        let nodes = self.nodes.as_mut()?;
        node.parent = node.parent.or(self.parent_node);
        let mut id = node.parent.unwrap_or_default().child((node.kind, node.key));
        // Siblings that are alike in all else are told apart by their order.
        while nodes.iter().any(|earlier| earlier.id == id) {
            id = id.child("next");
        }
        node.id = id;
        nodes.push(node);
        Some(id)
    }

    /// Adds a node with its secrets masked, and returns its id. `node` is called only if a screen reader is listening.
    pub(crate) fn add_node(&mut self, node: impl FnOnce() -> Node) -> Option<NodeId> {
        let mut node = self.nodes.is_some().then(node)?;
        if let Some(masker) = &self.masker {
            node.label = masker.apply(&node.label).into_owned();
            node.value = masker.apply(&node.value).into_owned().into();
        }
        self.add_masked_node(node)
    }

    pub(crate) fn node(
        &mut self,
        kind: NodeKind,
        label: &str,
        area: Rect,
        focused: bool,
        value: impl FnOnce() -> String,
    ) {
        self.add_node(|| Node::new(kind, label, area).with_focus(focused).with_value(value()));
    }

    /// Adds a hit area, and a node through which a screen reader can click it.
    pub(crate) fn control(&mut self, area: Rect, target: Target, node: impl FnOnce() -> Node) {
        self.hit(area, target);
        let hit = self.hits.last().cloned();
        self.add_node(|| Node { hit, ..node() });
    }

    pub(crate) fn button(&mut self, area: Rect, target: Target, label: &str) {
        self.control(area, target, || Node::new(NodeKind::Button, label.trim(), area));
    }

    /// Adds a node, whose children are the nodes that `paint` adds.
    pub(crate) fn group<T>(&mut self, node: impl FnOnce() -> Node, paint: impl FnOnce(&mut Self) -> T) -> T {
        let id = self.add_node(node);
        let outer = std::mem::replace(&mut self.parent_node, id);
        let result = paint(self);
        self.parent_node = outer;
        result
    }

    /// Returns the node of the group that is being painted.
    pub(crate) fn group_node(&mut self) -> Option<&mut Node> {
        let id = self.parent_node?;
        self.nodes.as_mut()?.iter_mut().find(|node| node.id == id)
    }

    pub(crate) fn editor_node(&mut self, label: &str, area: Rect, focused: bool, editor: &Editor) {
        if self.nodes.is_none() {
            return;
        }
        let text = editor.text();
        let cursor = editor.cursor();
        let selection = editor.selection();
        let anchor = selection.map_or(cursor, |bytes| if bytes.start == cursor { bytes.end } else { bytes.start });
        // The ellipsis lets a name that is half typed count, as it does on the screen.
        let hidden = self.masker.as_ref().map(|masker| masker.ranges(&format!("{text}…"))).unwrap_or_default();
        let masked_up_to = |end: usize| {
            let mut masked = String::new();
            let mut position = 0;
            for bytes in hidden.iter().take_while(|bytes| bytes.start < end) {
                masked += &text[position..bytes.start];
                position = bytes.end.min(end);
                masked += &DOT.repeat(text[bytes.start..position].chars().count());
            }
            masked + &text[position..end]
        };
        let node = Node::new(NodeKind::Input, label, area).with_focus(focused).with_value(masked_up_to(text.len()));
        self.add_masked_node(Node {
            caret: Some([anchor, cursor].map(|byte| masked_up_to(byte).len())),
            focus_target: self.layer.is_none().then_some(FocusTarget::Prompt),
            ..node
        });
    }

    /// Adds the pane being painted as a terminal, with the caret where the cursor is.
    pub(crate) fn terminal_node(&mut self, label: &str, focused: bool) {
        if self.nodes.is_none() {
            return;
        }
        let pane = &self.panes[self.current];
        let mut text = String::new();
        let mut caret = None;
        for (y, row) in (pane.clip.y..).zip(&pane.rows) {
            let start = text.len();
            text.extend(row.texts());
            let mut end = start + text[start..].trim_end().len();
            if let Some(cursor) = self.caret.filter(|cursor| focused && cursor.y == y) {
                let before = row.texts().take(cursor.x.saturating_sub(pane.clip.x));
                let byte = start + before.map(|cell| cell.len()).sum::<usize>();
                caret = Some([byte; 2]);
                end = end.max(byte);
            }
            text.truncate(end);
            text.push('\n');
        }
        let node = Node::new(NodeKind::Terminal, self.masked(label), pane.clip).with_focus(focused).with_value(text);
        self.add_masked_node(Node { caret, ..node });
    }

    /// Returns the text in an area of the pane being painted, without blank rows and those that a control stands for.
    pub(crate) fn text_in(&self, area: Rect) -> String {
        let pane = &self.panes[self.current];
        let nodes = self.nodes.iter().flatten().rev().take_while(|node| Some(node.id) != self.parent_node);
        let is_control = |node: &&Node| matches!(node.kind, NodeKind::Choice | NodeKind::Input | NodeKind::Password);
        let controls: Vec<_> = nodes.filter(is_control).map(|node| node.area.y..node.area.bottom()).collect();
        let mut lines = Vec::new();
        for (y, row) in (pane.clip.y..).zip(&pane.rows) {
            if (area.y..area.bottom()).contains(&y) && !controls.iter().any(|rows| rows.contains(&y)) {
                let text: String = row.texts().skip(area.x.saturating_sub(pane.clip.x)).take(area.width).collect();
                lines.extend(Some(text.trim().to_owned()).filter(|text| !text.is_empty()));
            }
        }
        lines.join("\n")
    }

    /// Notes the keys of the dialog that is being painted, which are spoken after its text.
    pub(crate) fn speak_hints(&mut self, hints: &[(&str, &str)]) {
        if self.nodes.is_some() {
            let named = hints.iter().filter(|(key, _)| !key.is_empty());
            let spoken = named.map(|(key, meaning)| format!("{}: {meaning}.", key.replace("↑↓", "Up or Down")));
            self.spoken_hints = spoken.collect::<Vec<_>>().join(" ");
        }
    }
}
