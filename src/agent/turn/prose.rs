//! Reads the running text of a request or a reply, without its code blocks and quotations.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

pub fn sentences(markdown: &str) -> Vec<String> {
    let mut prose = String::new();
    let mut quoted_depth = 0;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_)) => quoted_depth += 1,
            Event::End(TagEnd::CodeBlock | TagEnd::BlockQuote(_)) => quoted_depth -= 1,
            Event::Text(text) | Event::Code(text) | Event::Html(text) if quoted_depth == 0 => prose += &text,
            Event::SoftBreak | Event::HardBreak | Event::Start(Tag::Item) => prose.push('\n'),
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item) => prose.push('\n'),
            _ => {}
        }
    }
    // A full stop ends a sentence only before a space, since file names have them too.
    let prose = prose.replace(". ", ".\n").replace("? ", "?\n").replace("! ", "!\n");
    let sentences = prose.split_inclusive(['\n', '。', '？', '！']).map(str::trim);
    sentences.filter(|sentence| !sentence.is_empty()).map(str::to_owned).collect()
}

/// Returns the words in lower case. A path or an identifier is one word.
pub fn words(sentence: &str) -> Vec<String> {
    let words = sentence.split_whitespace().map(|word| word.trim_matches(|letter: char| !letter.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).map(|word| word.to_lowercase().replace('’', "'")).collect()
}

/// Returns whether the text ends by asking the user something.
pub fn ends_with_question(markdown: &str) -> bool {
    markdown.trim_end().trim_end_matches(['*', '_', ')']).ends_with(['?', '？', '؟'])
}
