//! What in the Markdown of an instruction file is meant for the program: imports, and comments for its maintainers.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// Returns a text without the HTML comments that stand on lines of their own.
pub fn without_comments(text: &str) -> String {
    let mut rest = String::new();
    let mut copied = 0;
    for (event, bytes) in Parser::new(text).into_offset_iter() {
        let block = text[bytes.clone()].trim();
        if event == Event::Start(Tag::HtmlBlock) && block.starts_with("<!--") && block.ends_with("-->") {
            rest += &text[copied..bytes.start];
            copied = bytes.end;
        }
    }
    (rest + &text[copied..]).trim().to_owned()
}

/// Returns the path of each `@path` that stands outside code, in order.
pub fn imports(text: &str) -> Vec<String> {
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let code: Vec<Range<usize>> =
        Parser::new(text).into_offset_iter().filter(|(event, _)| is_code(event)).map(|(_, bytes)| bytes).collect();
    let is_in_code = |byte: usize| {
        code.get(code.partition_point(|bytes| bytes.end <= byte)).is_some_and(|bytes| bytes.start <= byte)
    };
    let starts_word = |byte: usize| {
        text[..byte].chars().next_back().is_none_or(|before| before.is_whitespace() || "(*".contains(before))
    };
    let starts = text.match_indices('@').map(|(byte, _)| byte).filter(|byte| starts_word(*byte) && !is_in_code(*byte));
    starts.map(|byte| path_at(&text[byte + 1..])).filter(|path| !path.is_empty()).collect()
}

/// Returns the path with which a text starts. A space in it has a backslash before it.
fn path_at(text: &str) -> String {
    const MAX_PATH_BYTES: usize = 1024;
    let text = &text[..text.floor_char_boundary(MAX_PATH_BYTES)];
    let ends = |(byte, letter): &(usize, char)| letter.is_whitespace() && !text[..*byte].ends_with('\\');
    let word = &text[..text.char_indices().find(ends).map_or(text.len(), |(byte, _)| byte)];
    let file = word.split('#').next().unwrap_or_default();
    file.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*']).replace("\\ ", " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_stands_outside_code_and_starts_a_word() {
        let text =
            "See @README.md, (@docs/a\\ b.md#top) and **@__x__/y.md**.\n\nme@host.org `@no` @\n\n```\n@no\n```\n- @~/z";
        assert_eq!(imports(text), ["README.md", "docs/a b.md", "__x__/y.md", "~/z"]);
    }

    #[test]
    fn only_a_comment_of_its_own_is_dropped() {
        let kept = "Use `<!-- x -->` here <!-- inline -->\n\n```html\n<!-- code -->\n```";
        assert_eq!(without_comments(&format!("<!-- For maintainers:\n\n@old.md -->\n{kept}\n<!-- end -->")), kept);
    }
}
