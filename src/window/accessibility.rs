//! A frame's labelled nodes as an AccessKit tree.

use accesskit::{Live, Node, NodeId, Role, TextPosition, TextSelection, TreeId, TreeInfo, TreeUpdate};

use crate::gpu::Geometry;
use crate::ui::canvas::frame::{self, NodeKind};

const ROOT: NodeId = NodeId(0);

pub fn tree(title: &str, nodes: &[frame::Node], geometry: Geometry) -> TreeUpdate {
    let mut update =
        TreeUpdate { nodes: Vec::new(), tree: Some(TreeInfo::new(ROOT)), tree_id: TreeId::ROOT, focus: ROOT };
    let mut root = Node::new(Role::Window);
    root.set_label(title);
    for (index, source) in nodes.iter().enumerate() {
        // A panel keeps its id as others come and go.
        let rank = nodes[..index].iter().filter(|earlier| earlier.kind == source.kind).count() as u64;
        let id = NodeId((source.kind as u64 + 1) << 48 | rank << 32);
        let (role, holds_text) = match source.kind {
            NodeKind::Status => (Role::Status, false),
            NodeKind::List => (Role::Group, false),
            NodeKind::Picture => (Role::Image, false),
            NodeKind::Log => (Role::Document, true),
            NodeKind::Input => (Role::MultilineTextInput, true),
            NodeKind::Dialog => (Role::Dialog, false),
            NodeKind::Choice => (Role::ListItem, false),
        };
        let mut node = Node::new(role);
        let area = geometry.pixels(source.area.columns(), source.area.y..source.area.bottom());
        node.set_label(source.label.as_str());
        node.set_bounds(accesskit::Rect::new(area.left.into(), area.top.into(), area.right.into(), area.bottom.into()));
        if holds_text {
            add_text(&mut node, id, source, &mut update);
        } else if source.kind != NodeKind::Choice {
            // Only some roles can be read as text.
            let mut label = Node::new(Role::Label);
            let label_id = NodeId(id.0 + 1);
            label.set_value(source.value.as_str());
            label.set_live(if source.kind == NodeKind::Status { Live::Polite } else { Live::Off });
            add_text(&mut label, label_id, source, &mut update);
            node.push_child(label_id);
            update.nodes.push((label_id, label));
        }
        root.push_child(id);
        update.nodes.push((id, node));
        if source.focused {
            update.focus = id;
        }
    }
    update.nodes.push((ROOT, root));
    update
}

/// Adds a text run for each line, with ids that count on from their parent's.
fn add_text(parent: &mut Node, id: NodeId, source: &frame::Node, update: &mut TreeUpdate) {
    let text = &source.value;
    let mut start = 0;
    let mut ends = [None; 2];
    let lines = text.split_inclusive('\n').chain((text.is_empty() || text.ends_with('\n')).then_some(""));
    for (line, run_id) in lines.zip((id.0 + 1..).map(NodeId)) {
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
