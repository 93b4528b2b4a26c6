//! Finds identifiers in code and in requests.

fn is_word_character(character: char) -> bool {
    // Other scripts are left out so that a name is found in Chinese or Japanese, which put no space around it.
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

/// Returns the runs of characters that could be identifiers.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_word_character(character)).filter(|word| !word.is_empty())
}

/// Returns each offset at which `word` stands in `text` as a whole identifier.
pub fn occurrences<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    text.match_indices(word).map(|(start, _)| start).filter(move |start| {
        !word.is_empty()
            && !text[..*start].ends_with(is_word_character)
            && !text[start + word.len()..].starts_with(is_word_character)
    })
}

pub fn mentions(text: &str, word: &str) -> bool {
    occurrences(text, word).next().is_some()
}
