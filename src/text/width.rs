//! The one width function, and the clusters that it measures.

use std::borrow::Cow;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::letters::{Letter, first_letter, is_simple};

/// Returns the cells that a grapheme cluster takes: one or two.
pub fn cluster_width(cluster: &str) -> usize {
    match cluster.as_bytes() {
        b"\t" => 2,
        [_] => 1,
        _ => cluster.width().clamp(1, 2),
    }
}

/// Returns whether `text` is printable ASCII, so that each byte is a visible cluster of one cell.
pub fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
}

pub fn width(text: &str) -> usize {
    if is_plain(text) {
        return text.len();
    }
    letters(text).map(|letter| 1 + usize::from(letter.is_wide)).sum()
}

/// Like [`clusters`], with how each is shown.
pub fn letters(mut text: &str) -> impl Iterator<Item = Letter<'_>> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let letter = match first_letter(text) {
                Some(letter) => letter,
                None => first_of_any_kind(text)?,
            };
            text = &text[letter.cluster.len()..];
            Some(letter)
        },
    )
}

#[inline(never)]
fn first_of_any_kind(text: &str) -> Option<Letter<'_>> {
    let cluster = text.graphemes(true).next()?;
    let symbol = match cluster.chars().next()? {
        '\t' => Some(' '),
        first if is_invisible(first) => Some(char::REPLACEMENT_CHARACTER),
        first => (first.len_utf8() == cluster.len()).then_some(first),
    };
    Some(Letter { cluster, symbol, is_wide: cluster_width(cluster) == 2 })
}

/// Returns the grapheme clusters with their byte offsets.
pub fn clusters(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let length = match &text.as_bytes()[start..] {
            [] => return None,
            // Two ASCII characters never join, but for CR LF.
            [first, second, ..] if first.is_ascii() && second.is_ascii() && *first != b'\r' => 1,
            [_] => 1,
            _ if let Some(letter) = first_letter(&text[start..]) => letter.cluster.len(),
            _ => text[start..].graphemes(true).next()?.len(),
        };
        start += length;
        Some((start - length, &text[start - length..start]))
    })
}

/// Returns whether this is a control or format character: those draw nothing, or would steer what is drawn.
pub fn is_invisible(character: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    !is_simple(character)
        && matches!(character.general_category(), Control | Format | LineSeparator | ParagraphSeparator)
}

/// Returns `text` in at most `cells`, ending in an ellipsis if it had to be cut.
pub fn clip(text: &str, cells: usize) -> Cow<'_, str> {
    let mut used = 0;
    let mut kept = 0;
    for (offset, cluster) in clusters(text) {
        used += cluster_width(cluster);
        if used > cells {
            return if cells == 0 { "".into() } else { format!("{}…", &text[..kept]).into() };
        } else if used < cells {
            kept = offset + cluster.len();
        }
    }
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::letters::is_simple_right_to_left;

    #[test]
    fn a_cluster_takes_one_or_two_cells() {
        for (text, cells) in [
            ("a", 1),
            ("e\u{301}", 1),
            ("日", 2),
            ("👩‍👩‍👧", 2),
            ("🇳🇴", 2),
            ("👍🏽", 2),
            ("❤️", 2),
            ("1️⃣", 2),
            ("क्षि", 2),
            ("\u{200b}", 1),
            ("한", 2),
        ] {
            assert_eq!(clusters(text).count(), 1, "{text}");
            assert_eq!(width(text), cells, "{text}");
        }
    }

    #[test]
    fn simple_characters_need_no_tables() {
        use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
        use unicode_bidi::BidiClass::{AL, R};
        for simple in (char::MIN..=char::MAX).filter(|character| is_simple(*character)) {
            assert!(![Control, Format, LineSeparator, ParagraphSeparator].contains(&simple.general_category()));
            let is_right_to_left = [AL, R].contains(&unicode_bidi::bidi_class(simple));
            assert_eq!(is_right_to_left, is_simple_right_to_left(simple), "{simple:?}");
            assert_eq!(width(&simple.to_string()), cluster_width(&simple.to_string()), "{simple:?}");
            let among_others = format!("{simple}{simple}a{simple}가{simple}각{simple}");
            assert_eq!(among_others.graphemes(true).count(), 8, "{simple:?}");
        }
    }

    #[test]
    fn clusters_are_those_of_the_whole_algorithm() {
        let awkward = Vec::from_iter("a\r\n©각\u{1100}\u{200d}\u{fe0f}👩🇳क\u{94d}\u{93f}\u{301}\u{600}\u{e33}".chars());
        let mut random = fastrand::Rng::with_seed(1);
        for character in '\0'..'\u{1200}' {
            for _ in 0..8 {
                let any = |_| if random.u8(..3) == 0 { character } else { awkward[random.usize(..awkward.len())] };
                let text = format!(
                    "a{character}a{character}{character}क्{character}्क{character}क{}",
                    String::from_iter((0..8).map(any))
                );
                assert!(clusters(&text).eq(text.grapheme_indices(true)), "{text:?}");
                let general = clusters(&text).filter_map(|(start, _)| first_of_any_kind(&text[start..]));
                assert!(letters(&text).eq(general), "{text:?}");
            }
        }
    }

    #[test]
    fn clipping_never_splits_a_cluster() {
        assert_eq!(clip("日本語", 6), "日本語");
        assert_eq!(clip("日本語", 4), "日…");
        assert_eq!(clip("abc", 1), "…");
        assert_eq!(clip("abc", 0), "");
    }
}
