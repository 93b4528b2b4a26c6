//! The one width function, and the clusters that it measures.

use std::borrow::Cow;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Common characters that spare us a search of the tables. They are visible, and no two of them make one cluster.
pub(super) fn is_simple(character: char) -> bool {
    matches!(
        character,
        ' '..='~'
            // Latin, Greek and Cyrillic.
            | '\u{a0}'..='\u{ac}' | '\u{ae}'..='\u{2ff}' | '\u{370}'..='\u{482}'
            // Punctuation, then arrows, borders and other symbols.
            | '\u{2010}'..='\u{2027}' | '\u{2030}'..='\u{205e}' | '\u{2100}'..='\u{2bff}'
            // Chinese, Japanese and Korean.
            | '\u{3000}'..='\u{3029}' | '\u{3041}'..='\u{3096}' | '\u{30a0}'..='\u{9fff}'
            | '\u{ac00}'..='\u{d7a3}' | '\u{ff01}'..='\u{ff60}'
    ) || is_simple_right_to_left(character)
}

/// The letters of Hebrew, Arabic, Persian and Urdu.
pub(super) fn is_simple_right_to_left(character: char) -> bool {
    matches!(character, '\u{5d0}'..='\u{5ea}' | '\u{620}'..='\u{64a}' | '\u{671}'..='\u{6d3}')
}

/// The cells that a grapheme cluster takes: one or two.
pub fn cluster_width(cluster: &str) -> usize {
    match cluster.as_bytes() {
        b"\t" => 2,
        [_] => 1,
        _ => cluster.width().clamp(1, 2),
    }
}

/// Each of its bytes is a visible cluster of one cell.
pub fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
}

pub fn width(text: &str) -> usize {
    if is_plain(text) {
        return text.len();
    }
    pieces(text).map(|(_, piece)| if is_plain(piece) { piece.len() } else { cluster_width(piece) }).sum()
}

/// Like [`clusters`], but many that are plain may come as one piece.
pub fn pieces(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let length = match rest.bytes().position(|byte| !matches!(byte, b' '..=b'~')) {
            None => rest.len(),
            // The last may join what follows.
            Some(plain @ 2..) => plain - 1,
            Some(_) => clusters(rest).next()?.1.len(),
        };
        start += length;
        Some((start - length, &rest[..length]))
    })
}

/// Grapheme clusters with their byte offsets.
pub fn clusters(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let length = match &text.as_bytes()[start..] {
            [] => return None,
            // Two ASCII characters never join, but for CR LF.
            [first, second, ..] if first.is_ascii() && second.is_ascii() && *first != b'\r' => 1,
            [_] => 1,
            _ if let mut rest = text[start..].chars()
                && let Some(first) = rest.next().filter(|first| is_simple(*first))
                && rest.next().is_none_or(is_simple) =>
            {
                first.len_utf8()
            }
            _ => text[start..].graphemes(true).next()?.len(),
        };
        start += length;
        Some((start - length, &text[start - length..start]))
    })
}

/// Controls and format characters: they draw nothing, or would steer what is drawn.
pub fn is_invisible(character: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    !is_simple(character)
        && matches!(character.general_category(), Control | Format | LineSeparator | ParagraphSeparator)
}

/// `text` in at most `cells`, ending in an ellipsis if it had to be cut.
pub fn clip(text: &str, cells: usize) -> Cow<'_, str> {
    let (mut used, mut kept) = (0, 0);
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
    fn a_piece_is_plain_or_one_cluster() {
        let pieces: Vec<_> = pieces("cafe\u{301} 1️⃣\r\nto 日 go").map(|(_, piece)| piece).collect();
        assert_eq!(pieces, ["caf", "e\u{301}", " ", "1️⃣", "\r\n", "to", " ", "日", " go"]);
    }

    #[test]
    fn simple_characters_need_no_tables() {
        use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
        use unicode_bidi::BidiClass::{AL, R};
        for simple in (char::MIN..=char::MAX).filter(|character| is_simple(*character)) {
            assert!(![Control, Format, LineSeparator, ParagraphSeparator].contains(&simple.general_category()));
            let is_right_to_left = [AL, R].contains(&unicode_bidi::bidi_class(simple));
            assert_eq!(is_right_to_left, is_simple_right_to_left(simple), "{simple:?}");
            let among_others = format!("{simple}{simple}a{simple}가{simple}각{simple}");
            assert_eq!(among_others.graphemes(true).count(), 8, "{simple:?}");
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
