//! Finds and measures the usual cluster of any alphabet, a letter with its marks, in one pass.
//!
//! The general algorithms take several times as long as all else that a frame does with a cluster.

use std::sync::LazyLock;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

/// The characters in `TABLE`: from the combining accents up to the Korean letters, which have rules of their own.
const TABLED: std::ops::Range<char> = '\u{300}'..'\u{1100}';

/// Returns whether a character is one of the common ones that spare us a search of the tables. They are visible, and no
/// two of them make one cluster.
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

/// Returns whether a character is a letter of Hebrew, Arabic, Persian or Urdu.
pub(super) fn is_simple_right_to_left(character: char) -> bool {
    matches!(character, '\u{5d0}'..='\u{5ea}' | '\u{620}'..='\u{64a}' | '\u{671}'..='\u{6d3}')
}

/// Returns whether a simple character is wide. None before the symbols is, which spares alphabets the tables.
fn is_wide(character: char) -> bool {
    character >= '\u{2100}' && character.width() >= Some(2)
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A visible character that begins a cluster after any letter or mark.
    Letter,
    /// A letter that a linker joins to the consonant before, as in the scripts of India.
    Consonant,
    Linker,
    Mark,
    Unknown,
}

/// The kind and width of each character in `TABLED`. The kinds are found by asking the general algorithm, so the two
/// agree in any version of Unicode.
static TABLE: LazyLock<Vec<(Kind, u8)>> = LazyLock::new(|| {
    let kind = |character: char| {
        let count = |before: &str| format!("{before}{character}क").graphemes(true).count();
        match (count("क"), character.general_category_group()) {
            (_, GeneralCategoryGroup::Other) => Kind::Unknown,
            (3, _) if count("क्") == 2 => Kind::Consonant,
            (3, _) => Kind::Letter,
            (2, GeneralCategoryGroup::Mark) => Kind::Mark,
            (1, _) => Kind::Linker,
            _ => Kind::Unknown,
        }
    };
    TABLED.map(|character| (kind(character), character.width().unwrap_or(0) as u8)).collect()
});

#[inline(always)]
fn look_up(character: char) -> (Kind, u8) {
    match character {
        ' '..='~' => (Kind::Letter, 1),
        _ if TABLED.contains(&character) => TABLE[character as usize - TABLED.start as usize],
        _ if is_simple(character) => (Kind::Letter, 1 + u8::from(is_wide(character))),
        _ => (Kind::Unknown, 0),
    }
}

/// A cluster as a cell shows it.
#[derive(PartialEq)]
pub struct Letter<'a> {
    pub cluster: &'a str,
    /// The character that the cluster is shown as, if that is a single one.
    pub symbol: Option<char>,
    pub is_wide: bool,
}

/// Returns the first cluster, if it is surely a letter and any marks.
#[inline(always)]
pub(super) fn first_letter(text: &str) -> Option<Letter<'_>> {
    let mut characters = text.char_indices();
    let (_, first) = characters.next()?;
    let (mut last @ (Kind::Letter | Kind::Consonant), cells) = look_up(first) else { return None };
    let mut cells = usize::from(cells);
    let mut end = text.len();
    for (start, character) in characters {
        let (kind, width) = look_up(character);
        match (last, kind) {
            (Kind::Linker, Kind::Consonant) | (Kind::Consonant, Kind::Linker) => {}
            (_, Kind::Letter | Kind::Consonant) => {
                end = start;
                break;
            }
            (Kind::Linker, _) | (_, Kind::Linker | Kind::Unknown) => return None,
            (_, Kind::Mark) => {}
        }
        last = kind;
        cells += usize::from(width);
    }
    Some(Letter { cluster: &text[..end], symbol: (end == first.len_utf8()).then_some(first), is_wide: cells > 1 })
}
