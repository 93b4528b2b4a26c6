//! A frame's labelled nodes as an AccessKit tree.

use accesskit::{Node, NodeId, Role, TreeId, TreeInfo, TreeUpdate};

use crate::gpu::Geometry;
use crate::ui::frame::{self, NodeKind};

const ROOT: NodeId = NodeId(0);

pub fn tree(title: &str, nodes: &[frame::Node], geometry: Geometry) -> TreeUpdate {
    let mut update =
        TreeUpdate { nodes: Vec::new(), tree: Some(TreeInfo::new(ROOT)), tree_id: TreeId::ROOT, focus: ROOT };
    let mut root = Node::new(Role::Window);
    root.set_label(title);
    for (position, source) in (1..).zip(nodes) {
        // Panels keep their ids as others come and go; only dialogs can be several.
        let (role, id) = match source.kind {
            NodeKind::Status => (Role::Status, NodeId(1)),
            NodeKind::List => (Role::List, NodeId(2)),
            NodeKind::Log => (Role::Log, NodeId(3)),
            NodeKind::Input => (Role::MultilineTextInput, NodeId(4)),
            NodeKind::Dialog => (Role::Dialog, NodeId(4 + position)),
        };
        let area = geometry.pixels(source.area.columns(), source.area.y..source.area.bottom());
        let mut node = Node::new(role);
        node.set_label(source.label.as_str());
        node.set_value(source.value.as_str());
        node.set_bounds(accesskit::Rect::new(area.left.into(), area.top.into(), area.right.into(), area.bottom.into()));
        root.push_child(id);
        update.nodes.push((id, node));
        if source.focused {
            update.focus = id;
        }
    }
    update.nodes.push((ROOT, root));
    update
}
