//! The rules that every frame has to keep, whatever random input has led to it.

use std::collections::HashSet;
use std::time::Instant;

use zcoder_gui::ui::canvas::frame::{Frame, Node};
use zcoder_gui::ui::canvas::grid::{COVERED, RUN, Row};

pub fn check_frame(frame: &Frame, now: Instant) {
    let window = frame.area();
    for pane in &frame.panes {
        assert!(pane.clip.right() <= window.width && pane.clip.bottom() <= window.height, "{:?}", pane.clip);
        for row in &pane.rows {
            check_row(row, pane.clip.width);
        }
    }
    check_nodes(frame.nodes.as_deref().unwrap_or_default());
    assert!(frame.wake.is_none_or(|time| time > now), "it would draw without a pause");
}

fn check_row(row: &Row, width: usize) {
    assert_eq!(row.cells.len(), width);
    assert!(row.pictures.iter().all(|picture| picture.columns.end <= width));
    assert!(!row.texts().any(|text| text.contains(|letter: char| letter.is_control() || letter == '\u{202e}')));
    for (column, cell) in row.cells.iter().enumerate() {
        let is_followed_by_half = row.cells.get(column + 1).is_some_and(|next| next.symbol == COVERED);
        assert!(!cell.wide || is_followed_by_half, "half a cluster");
        let runs = row.runs.iter().filter(|run| run.columns.contains(&column)).count();
        assert_eq!(runs, usize::from(cell.symbol == RUN), "the runs of column {column} in {:?}", row.letters);
    }
    let has_ligature = row.runs.iter().any(|run| row.word(run).is_ascii());
    assert!(!(has_ligature && row.is_verbatim), "a ligature in {:?}", row.letters);
}

/// AccessKit panics at a tree that breaks any of these rules.
fn check_nodes(nodes: &[Node]) {
    let mut earlier = HashSet::new();
    for node in nodes {
        assert!(node.parent.is_none_or(|parent| earlier.contains(&parent)), "{node:?} comes before its parent");
        assert!(earlier.insert(node.id), "{node:?} has another's id");
        assert!(node.caret.iter().flatten().all(|byte| node.value.is_char_boundary(*byte)), "{node:?}");
    }
}
