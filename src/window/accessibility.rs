//! Gives a frame's nodes to AccessKit, and translates the actions that come back.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use accesskit::{
    Action, ActionRequest, ActivationHandler, Live, Node, NodeId, Role, TextPosition, TextSelection, TreeId, TreeInfo,
    TreeUpdate,
};
use accesskit_winit::Adapter;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoopProxy};
use winit::window::Window;

use super::UserEvent;
use crate::gpu::Geometry;
use crate::ui::canvas::frame::{self, Frame, NodeAction, NodeKind};
use crate::ui::screen_reader::AtFocus;

const ROOT: NodeId = NodeId(0);
/// Orca 43 ignores AT-SPI's announcements, while every Orca speaks a new description of the focused node. So on Linux,
/// that way takes the place of live regions.
const ANNOUNCES_AT_FOCUS: bool = cfg!(target_os = "linux");

/// A window's connection to the desktop's screen reader.
pub struct Accessibility {
    adapter: Adapter,
    tree: Tree,
    /// AccessKit has no tree, and would panic at an update that holds only the changes.
    needs_whole_tree: Arc<AtomicBool>,
}

/// The handler that AccessKit calls, on a thread of its own, when a screen reader starts to listen.
struct Activation {
    needs_whole_tree: Arc<AtomicBool>,
    proxy: EventLoopProxy<UserEvent>,
}

impl ActivationHandler for Activation {
    fn request_initial_tree(&mut self) -> Option<TreeUpdate> {
        self.needs_whole_tree.store(true, Ordering::SeqCst);
        _ = self.proxy.send_event(UserEvent::Accessibility(accesskit_winit::WindowEvent::InitialTreeRequested));
        None
    }
}

impl Accessibility {
    pub fn new(event_loop: &ActiveEventLoop, window: &Window, proxy: EventLoopProxy<UserEvent>) -> Self {
        let needs_whole_tree = Arc::new(AtomicBool::new(true));
        let activation = Activation { needs_whole_tree: needs_whole_tree.clone(), proxy: proxy.clone() };
        Self {
            adapter: Adapter::with_mixed_handlers(event_loop, window, activation, proxy),
            tree: Tree::default(),
            needs_whole_tree,
        }
    }

    pub fn process_event(&mut self, window: &Window, event: &WindowEvent) {
        match event {
            WindowEvent::Focused(true) => self.tree.at_focus.enter_window(Instant::now()),
            WindowEvent::Focused(false) => self.tree.at_focus.leave_window(),
            _ => {}
        }
        self.adapter.process_event(window, event);
    }

    /// Returns when an announcement that is held back needs another frame.
    pub fn due(&self) -> Option<Instant> {
        self.tree.at_focus.due()
    }

    pub fn show(&mut self, frame: &Frame, geometry: Geometry) {
        if frame.nodes.is_none() {
            self.tree = Tree::default();
            return;
        }
        if ANNOUNCES_AT_FOCUS {
            self.tree.at_focus.follow(frame, Instant::now());
        }
        self.adapter.update_if_active(|| {
            if self.needs_whole_tree.swap(false, Ordering::SeqCst) {
                self.tree.sent.clear();
            }
            self.tree.update(frame, geometry)
        });
    }
}

/// Returns the node and the action of a request, unless no node offers that action.
pub fn requested_action(request: &ActionRequest) -> Option<(frame::NodeId, NodeAction)> {
    let action = match request.action {
        Action::Click => NodeAction::Click,
        Action::Focus => NodeAction::Focus,
        _ => return None,
    };
    Some((frame::NodeId(request.target_node.0), action))
}

/// What AccessKit has been told, so that an update holds only the nodes that have changed.
#[derive(Default)]
struct Tree {
    sent: HashMap<frame::NodeId, SentNode>,
    at_focus: AtFocus,
}

/// All that decides what AccessKit is told of a node.
#[derive(PartialEq)]
struct SentNode {
    source: frame::Node,
    children: Vec<NodeId>,
    bounds: Option<accesskit::Rect>,
    has_focus: bool,
    announcement: Option<String>,
}

impl Tree {
    fn update(&mut self, frame: &Frame, geometry: Geometry) -> TreeUpdate {
        // The screen readers of other systems follow fields and lists by themselves, and need no echo.
        let nodes = frame.nodes.iter().flatten().filter(|node| node.kind != NodeKind::Echo);
        let nodes = nodes.chain(self.at_focus.lingering(frame));
        let focus = frame.focused_node().map(|node| node.id);
        let mut update = TreeUpdate {
            nodes: Vec::new(),
            tree: Some(TreeInfo::new(ROOT)),
            tree_id: TreeId::ROOT,
            focus: focus.map_or(ROOT, |id| NodeId(id.0)),
        };
        let mut children: HashMap<_, Vec<_>> = HashMap::new();
        for node in nodes.clone() {
            children.entry(node.parent).or_default().push(NodeId(node.id.0));
        }

        let earlier = std::mem::take(&mut self.sent);
        for source in nodes {
            let area = geometry.pixels(source.area.columns(), source.area.y..source.area.bottom());
            let bounds = accesskit::Rect::new(area.left.into(), area.top.into(), area.right.into(), area.bottom.into());
            let sent = SentNode {
                source: source.clone(),
                children: children.remove(&Some(source.id)).unwrap_or_default(),
                bounds: (source.area.width > 0).then_some(bounds),
                has_focus: focus == Some(source.id),
                announcement: self.at_focus.text(source.id).map(str::to_owned),
            };
            if earlier.get(&source.id) != Some(&sent) {
                Self::add_node(&sent, &mut update);
            }
            self.sent.insert(source.id, sent);
        }
        let mut root = Node::new(Role::Window);
        root.set_label(frame.title.as_str());
        root.set_children(children.remove(&None).unwrap_or_default());
        update.nodes.push((ROOT, root));
        update
    }

    fn add_node(sent: &SentNode, update: &mut TreeUpdate) {
        let source = &sent.source;
        let mut node = Node::new(role(source.kind));
        node.set_label(source.label.as_str());
        node.set_children(sent.children.clone());
        if let Some(bounds) = sent.bounds {
            node.set_bounds(bounds);
        }
        match source.kind {
            NodeKind::Text | NodeKind::Terminal | NodeKind::Input | NodeKind::Password => {
                add_text(&mut node, source.id, source, update);
            }
            NodeKind::Announcement => {
                node.set_value(source.label.as_str());
                node.set_live(if ANNOUNCES_AT_FOCUS { Live::Off } else { Live::Polite });
            }
            _ if source.value.is_empty() => {}
            // Only some roles can be read as text.
            NodeKind::Status | NodeKind::List => {
                let mut label = Node::new(Role::Label);
                let id = source.id.child("label");
                label.set_value(source.value.as_str());
                add_text(&mut label, id, source, update);
                node.push_child(NodeId(id.0));
                update.nodes.push((NodeId(id.0), label));
            }
            _ => node.set_description(source.value.as_str()),
        }
        if let Some(text) = &sent.announcement {
            // A dialog's own description is what the user answers, and so must not be displaced.
            let own = node.description().map(|own| format!("\n{own}")).unwrap_or_default();
            node.set_description(format!("{text}{own}"));
        }
        match (source.is_on, source.kind) {
            (Some(is_on), NodeKind::Entry) => node.set_expanded(is_on),
            (Some(is_on), NodeKind::CheckBox | NodeKind::Button) => node.set_toggled(is_on.into()),
            // Orca moves to whatever becomes selected, even in a list that the user is not in, and then misses what
            // happens at the real focus.
            (Some(true), NodeKind::Tab) => node.set_description("Current"),
            (Some(true), _) if sent.has_focus => node.set_selected(true),
            _ => {}
        }
        if !source.is_enabled {
            node.set_disabled();
        }
        if source.is_clickable() {
            node.add_action(Action::Click);
        }
        if source.focus_target.is_some() {
            node.add_action(Action::Focus);
        }
        update.nodes.push((NodeId(source.id.0), node));
    }
}

fn role(kind: NodeKind) -> Role {
    match kind {
        NodeKind::Status => Role::Status,
        NodeKind::List | NodeKind::View => Role::Group,
        NodeKind::Entry => Role::ListItem,
        NodeKind::Text => Role::Document,
        NodeKind::Terminal => Role::Terminal,
        NodeKind::Input => Role::MultilineTextInput,
        NodeKind::Password => Role::PasswordInput,
        NodeKind::Dialog => Role::Dialog,
        NodeKind::Picture => Role::Image,
        NodeKind::Choices => Role::ListBox,
        NodeKind::Choice => Role::ListBoxOption,
        NodeKind::Button => Role::Button,
        NodeKind::CheckBox => Role::CheckBox,
        NodeKind::Tabs => Role::TabList,
        NodeKind::Tab => Role::Tab,
        NodeKind::Announcement | NodeKind::Echo => Role::Label,
    }
}

/// Adds a text run for each line, and gives `parent` the selection or the caret that lies in them.
fn add_text(parent: &mut Node, id: frame::NodeId, source: &frame::Node, update: &mut TreeUpdate) {
    let text = &source.value;
    let mut start = 0;
    let mut ends = [None; 2];
    let lines = text.split_inclusive('\n').chain((text.is_empty() || text.ends_with('\n')).then_some(""));
    for (index, line) in lines.enumerate() {
        let run_id = NodeId(id.child(index).0);
        let mut run = Node::new(Role::TextRun);
        run.set_value(line);
        run.set_character_lengths(line.chars().map(|character| character.len_utf8() as u8).collect::<Vec<_>>());
        for (end, byte) in ends.iter_mut().zip(source.caret.into_iter().flatten()) {
            let before = byte.checked_sub(start).and_then(|length| line.get(..length));
            *end = before.map(|before| TextPosition { node: run_id, character_index: before.chars().count() }).or(*end);
        }
        start += line.len();
        parent.push_child(run_id);
        update.nodes.push((run_id, run));
    }
    if let [Some(anchor), Some(focus)] = ends {
        parent.set_text_selection(TextSelection { anchor, focus });
    }
}
