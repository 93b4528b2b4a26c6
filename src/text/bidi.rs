//! The order in which a row's clusters appear when some of them read from right to left.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

use super::width::{is_simple, is_simple_right_to_left};

/// Where the Hebrew block begins.
const FIRST_RIGHT_TO_LEFT: char = '\u{590}';

pub fn has_right_to_left(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(is_right_to_left)
}

pub fn starts_right_to_left(paragraph: &str) -> bool {
    unicode_bidi::get_base_direction(paragraph) == unicode_bidi::Direction::Rtl
}

fn is_right_to_left(character: char) -> bool {
    character >= FIRST_RIGHT_TO_LEFT
        && (is_simple_right_to_left(character)
            || !is_simple(character) && matches!(bidi_class(character), BidiClass::R | BidiClass::AL))
}

/// For each place from left to right: the index of the cluster shown there, and whether it
/// reads from right to left.
pub fn visual_order(clusters: &[&str], right_to_left: Option<bool>) -> Vec<(usize, bool)> {
    // Such letters side by side share their level, so the last can stand for a whole word.
    let is_letter = |cluster: &str| cluster.chars().all(is_simple_right_to_left);
    let (mut text, mut starts) = (String::new(), Vec::with_capacity(clusters.len()));
    for letters in clusters.chunk_by(|a, b| is_letter(a) && is_letter(b)) {
        starts.extend(std::iter::repeat_n(text.len(), letters.len()));
        text.push_str(letters[letters.len() - 1]);
    }
    let info = ParagraphBidiInfo::new(
        &text,
        right_to_left.map(|backwards| if backwards { Level::rtl() } else { Level::ltr() }),
    );
    let byte_levels = info.reordered_levels(0..text.len());
    let levels: Vec<Level> = starts.into_iter().map(|start| byte_levels[start]).collect();
    ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|index| (index, levels[index].is_rtl())).collect()
}

/// The bracket that faces the other way, as right-to-left text shows it.
pub fn mirrored(cluster: &str) -> &str {
    const PAIRS: [[&str; 2]; 5] = [["(", ")"], ["[", "]"], ["{", "}"], ["<", ">"], ["«", "»"]];
    let other = PAIRS.iter().find_map(|pair| Some(pair[1 - pair.iter().position(|side| *side == cluster)?]));
    other.unwrap_or(cluster)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_direction_of_a_character_is_that_of_the_tables() {
        for character in char::MIN..=char::MAX {
            let expected = [BidiClass::R, BidiClass::AL].contains(&bidi_class(character));
            assert_eq!(is_right_to_left(character), expected, "{character:?}");
        }
    }

    #[test]
    fn the_order_is_that_of_the_whole_algorithm() {
        let (characters, mut random) = (Vec::from_iter("אבגابپ ab1٣(),.-%".chars()), fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let row: Vec<_> = (0..12).map(|_| characters[random.usize(..characters.len())].to_string()).collect();
            let (text, right_to_left) = (row.concat(), [None, Some(false), Some(true)][random.usize(..3)]);
            let level = right_to_left.map(|backwards| Level::from(u8::from(backwards)));
            let levels = ParagraphBidiInfo::new(&text, level).reordered_levels_per_char(0..text.len());
            let expected = ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|at| (at, levels[at].is_rtl()));
            let order = visual_order(&Vec::from_iter(row.iter().map(String::as_str)), right_to_left);
            assert_eq!(order, Vec::from_iter(expected), "{text}");
        }
    }
}
