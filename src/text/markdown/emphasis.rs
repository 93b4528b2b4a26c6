//! Tells emphasis from code that only looks like it.

use std::ops::Range;

/// Returns whether what CommonMark takes for emphasis is `__init__`, or part of `a*b*c`. Its marks are then shown, as
/// losing them would change the code.
pub fn is_code(source: &str, bytes: Range<usize>) -> bool {
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let text = &source[bytes.clone()];
    let is_dunder = text.starts_with("__") && text.chars().all(is_word);
    let is_product = !text.starts_with("**")
        && (source[..bytes.start].ends_with(is_word) || source[bytes.end..].starts_with(is_word));
    is_dunder || (text.starts_with('*') && is_product)
}
