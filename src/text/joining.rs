//! The characters of alphabets that begin a cluster or add to one whatever stands around them.
//!
//! The general algorithm takes several times as long as all else that a frame does with a cluster.

use std::sync::LazyLock;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

/// From the combining accents up to the Korean letters, whose rules are the first to look further around.
const FIRST: char = '\u{300}';
const END: char = '\u{1100}';

#[derive(Clone, Copy, PartialEq)]
pub enum Joining {
    /// It is visible, and joins neither a letter nor a mark before it, nor a letter after it.
    Letter,
    Mark,
    Unknown,
}

static TABLE: LazyLock<Vec<Joining>> = LazyLock::new(|| (FIRST..END).map(find_out).collect());

/// A consonant on each side brings out the marks that link two into one cluster.
fn find_out(character: char) -> Joining {
    let count = |side: char| String::from_iter([side, character, side]).graphemes(true).count();
    match (count('क'), character.general_category_group()) {
        (_, GeneralCategoryGroup::Other) => Joining::Unknown,
        (3, _) => Joining::Letter,
        (2, GeneralCategoryGroup::Mark) => Joining::Mark,
        _ => Joining::Unknown,
    }
}

pub fn joining(character: char) -> Joining {
    if (FIRST..END).contains(&character) { TABLE[character as usize - FIRST as usize] } else { Joining::Unknown }
}
