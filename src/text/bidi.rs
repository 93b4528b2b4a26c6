//! The order in which a row's clusters appear when some of them read from right to left.

use std::ops::Range;

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

use super::letters::is_simple_right_to_left;
use super::width::clusters;

pub fn has_right_to_left(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(is_right_to_left)
}

pub fn starts_right_to_left(paragraph: &str) -> bool {
    unicode_bidi::get_base_direction(paragraph) == unicode_bidi::Direction::Rtl
}

fn is_right_to_left(character: char) -> bool {
    is_simple_right_to_left(character)
        // These ranges spare the other scripts a search of the table.
        || matches!(character, '\u{590}'..='\u{8ff}' | '\u{200f}' | '\u{fb1d}'..='\u{feff}' | '\u{10800}'..='\u{1efff}')
            && matches!(bidi_class(character), BidiClass::R | BidiClass::AL)
}

/// Returns whether a character is one of the usual marks of Hebrew and Arabic.
fn is_vowel(character: char) -> bool {
    matches!(character, '\u{5b0}'..='\u{5bd}' | '\u{5c1}' | '\u{5c2}' | '\u{64b}'..='\u{65f}' | '\u{670}')
}

/// Returns whether a character always takes the direction of two letters around it, if they agree.
fn follows_letters(character: char) -> bool {
    matches!(character, ' ' | ',' | '.' | ':' | ';' | '!' | '?' | '-' | '\u{60c}') || is_vowel(character)
}

/// Returns the whole clusters of the usual right-to-left letters that `text` starts with, and their cells.
pub fn first_word(text: &str) -> Option<(&str, usize)> {
    let mut last = 0;
    let mut end = text.len();
    let mut cells = 0_usize;
    for (byte, character) in text.char_indices() {
        if is_simple_right_to_left(character) {
            last = byte;
            cells += 1;
        } else if cells == 0 || character.is_ascii() {
            end = byte;
            break;
        } else if !is_vowel(character) {
            // This character may belong to the last letter's cluster, so that letter is left out.
            end = last;
            cells -= 1;
            break;
        }
    }
    (cells > 0).then(|| (&text[..end], cells))
}

/// Cuts text into parts that surely have one level, each with its last cluster, which can stand for it.
pub fn phrases(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    fn last_letter(text: &str, is_letter: impl Fn(char) -> bool + Copy) -> Option<usize> {
        text.chars().next().filter(|first| is_letter(*first))?;
        let end = text.find(|character| !is_letter(character) && !follows_letters(character));
        text[..end.unwrap_or(text.len())].rfind(is_letter)
    }
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        let rest = &text[end..];
        let latin = || last_letter(rest, |letter| letter.is_ascii_alphabetic());
        let last = last_letter(rest, is_simple_right_to_left).or_else(latin).unwrap_or(0);
        let (_, cluster) = clusters(&rest[last..]).next()?;
        end += last + cluster.len();
        Some((start..end, cluster))
    })
}

/// Returns, for each place from left to right, the index of the cluster shown there and whether it reads from right to
/// left.
pub fn visual_order(clusters: &[&str], right_to_left: Option<bool>) -> impl Iterator<Item = (usize, bool)> + use<> {
    let text = clusters.concat();
    let info = ParagraphBidiInfo::new(&text, right_to_left.map(|backwards| Level::from(u8::from(backwards))));
    let byte_levels = info.reordered_levels(0..text.len());
    let starts = clusters.iter().scan(0, |end, cluster| Some(std::mem::replace(end, *end + cluster.len())));
    let levels: Vec<Level> = starts.map(|start| byte_levels[start]).collect();
    ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(move |index| (index, levels[index].is_rtl()))
}

/// Returns the bracket that faces the other way, as right-to-left text shows it. Other clusters stay as they are.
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
}
