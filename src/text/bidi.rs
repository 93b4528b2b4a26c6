//! The order in which a row's clusters appear when some of them read from right to left.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

use super::width::is_simple;

pub fn has_right_to_left(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(is_right_to_left)
}

pub fn starts_right_to_left(paragraph: &str) -> bool {
    unicode_bidi::get_base_direction(paragraph) == unicode_bidi::Direction::Rtl
}

fn is_right_to_left(character: char) -> bool {
    !is_simple(character) && matches!(bidi_class(character), BidiClass::R | BidiClass::AL)
}

/// For each place from left to right: the index of the cluster shown there, and whether it
/// reads from right to left.
pub fn visual_order(clusters: &[&str], right_to_left: Option<bool>) -> Vec<(usize, bool)> {
    let text = clusters.concat();
    let info = ParagraphBidiInfo::new(
        &text,
        right_to_left.map(|backwards| if backwards { Level::rtl() } else { Level::ltr() }),
    );
    let byte_levels = info.reordered_levels(0..text.len());
    let starts = clusters.iter().scan(0, |end, cluster| Some(std::mem::replace(end, *end + cluster.len())));
    let levels: Vec<Level> = starts.map(|start| byte_levels[start]).collect();
    ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|index| (index, levels[index].is_rtl())).collect()
}

/// The bracket that faces the other way, as right-to-left text shows it.
pub fn mirrored(cluster: &str) -> &str {
    const PAIRS: [[&str; 2]; 5] = [["(", ")"], ["[", "]"], ["{", "}"], ["<", ">"], ["«", "»"]];
    let other = PAIRS.iter().find_map(|pair| Some(pair[1 - pair.iter().position(|side| *side == cluster)?]));
    other.unwrap_or(cluster)
}
