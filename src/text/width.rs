//! The one width function, and the clusters that it measures.

use std::borrow::Cow;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::joining::{Joining, joining};

/// Common characters that spare us a search of the tables. They are visible, and no two of them make one cluster.
fn is_simple(character: char) -> bool {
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
pub fn is_simple_right_to_left(character: char) -> bool {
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

/// For a character of a [`Piece::Simple`]. None before the symbols is wide, which spares alphabets the tables.
pub fn is_wide(character: char) -> bool {
    character >= '\u{2100}' && character.width() >= Some(2)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    /// Each character is a visible cluster.
    Simple(&'a str),
    Cluster(&'a str),
}

impl<'a> Piece<'a> {
    pub fn text(self) -> &'a str {
        let (Self::Simple(text) | Self::Cluster(text)) = self;
        text
    }

    pub fn width(self) -> usize {
        match self {
            Self::Simple(text) => text.chars().map(|character| 1 + usize::from(is_wide(character))).sum(),
            Self::Cluster(cluster) => cluster_width(cluster),
        }
    }
}

pub fn width(text: &str) -> usize {
    if is_plain(text) {
        return text.len();
    }
    pieces(text).map(|(_, piece)| piece.width()).sum()
}

/// Like [`clusters`], but many that are simple may come as one piece.
pub fn pieces(text: &str) -> impl Iterator<Item = (usize, Piece<'_>)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (end, text.get(end..).filter(|rest| !rest.is_empty())?);
        let plain = rest.bytes().position(|byte| !matches!(byte, b' '..=b'~')).unwrap_or(rest.len());
        let simple = match rest[plain..].find(|character| !is_simple(character)) {
            None => rest.len(),
            // The last may join what follows.
            Some(more) => rest.floor_char_boundary((plain + more).saturating_sub(1)),
        };
        let piece = match simple {
            0 => Piece::Cluster(clusters(rest).next()?.1),
            _ => Piece::Simple(&rest[..simple]),
        };
        end += piece.text().len();
        Some((start, piece))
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
            _ if let Some(length) = marked_letter(&text[start..]) => length,
            _ => text[start..].graphemes(true).next()?.len(),
        };
        start += length;
        Some((start - length, &text[start - length..start]))
    })
}

fn is_letter(character: char) -> bool {
    is_simple(character) || joining(character) == Joining::Letter
}

/// The length of the first cluster, if it is clearly a letter and any marks.
fn marked_letter(text: &str) -> Option<usize> {
    let mut characters = text.char_indices();
    characters.next().filter(|(_, first)| is_letter(*first))?;
    let next = characters.find(|(_, character)| joining(*character) != Joining::Mark);
    next.map_or(Some(text.len()), |(end, next)| is_letter(next).then_some(end))
}

/// Controls and format characters: they draw nothing, or would steer what is drawn.
pub fn is_invisible(character: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    !is_letter(character)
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
    fn a_piece_is_simple_or_one_cluster() {
        use Piece::{Cluster, Simple};
        let pieces: Vec<_> = pieces("cafe\u{301} 1️⃣\r\nдай\u{301}to 日 go").map(|(_, piece)| piece).collect();
        let [accented, keycap, stressed] = ["e\u{301}", "1️⃣", "й\u{301}"].map(Cluster);
        assert_eq!(
            pieces,
            [Simple("caf"), accented, Simple(" "), keycap, Cluster("\r\n"), Simple("да"), stressed, Simple("to 日 go")]
        );
    }

    #[test]
    fn simple_characters_need_no_tables() {
        use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
        use unicode_bidi::BidiClass::{AL, R};
        for simple in (char::MIN..=char::MAX).filter(|character| is_simple(*character)) {
            assert!(![Control, Format, LineSeparator, ParagraphSeparator].contains(&simple.general_category()));
            let is_right_to_left = [AL, R].contains(&unicode_bidi::bidi_class(simple));
            assert_eq!(is_right_to_left, is_simple_right_to_left(simple), "{simple:?}");
            assert_eq!(1 + usize::from(is_wide(simple)), cluster_width(&simple.to_string()), "{simple:?}");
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
                let text = format!("a{character}a{character}{character}{}", String::from_iter((0..8).map(any)));
                assert!(clusters(&text).eq(text.grapheme_indices(true)), "{text:?}");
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
