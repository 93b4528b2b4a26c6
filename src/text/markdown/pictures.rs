//! Finds the pictures that a Markdown text links.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::EXTENSIONS;
use super::html::{self, Piece};
use super::prepare::{prepare, restore};

/// A picture that a text links with `![alt](target)` or with an `<img>` tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkedPicture {
    /// The path or address, without Markdown's escapes and HTML's entities. Percent signs are as they were written.
    pub target: String,
    pub alt: String,
    /// The bytes of the source that hold the whole link or tag.
    pub source: Range<usize>,
}

/// Returns the pictures that a text links, in order. Those in code and in HTML comments are only talked about.
pub fn linked_pictures(source: &str) -> Vec<LinkedPicture> {
    if !source.contains("![") && !has_img_tag(source) {
        return Vec::new();
    }
    let prepared = prepare(source);
    let parser = Parser::new_ext(&prepared, EXTENSIONS).into_offset_iter();
    let mut events = parser.map(|(event, bytes)| (restore(event, bytes.clone(), &prepared, source), bytes));
    let mut pictures = Vec::new();
    while let Some((event, bytes)) = events.next() {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => {
                let alt = alt_text(source, &mut events);
                pictures.push(LinkedPicture { target: dest_url.into_string(), alt, source: bytes });
            }
            Event::Start(Tag::HtmlBlock) => {
                let block = html::block_text(source, bytes.clone(), &mut events);
                pictures.extend(pictures_in_html(&block, bytes.start));
            }
            Event::InlineHtml(tag) => {
                // The parser takes the marks of a quote out of a tag that goes over several lines.
                let picture = pictures_in_html(&tag, bytes.start).next();
                pictures.extend(picture.map(|picture| LinkedPicture { source: bytes, ..picture }));
            }
            _ => {}
        }
    }
    pictures.retain(|picture| !picture.target.is_empty());
    pictures
}

fn has_img_tag(source: &str) -> bool {
    source.split('<').skip(1).any(|rest| rest.get(..3).is_some_and(|name| name.eq_ignore_ascii_case("img")))
}

/// Takes the events up to the end of a picture, and returns their plain text.
fn alt_text<'a>(source: &str, events: impl Iterator<Item = (Event<'a>, Range<usize>)>) -> String {
    let mut alt = String::new();
    let mut inner_pictures = 0;
    for (event, bytes) in events {
        match event {
            Event::Start(Tag::Image { .. }) => inner_pictures += 1,
            Event::End(TagEnd::Image) if inner_pictures == 0 => break,
            Event::End(TagEnd::Image) => inner_pictures -= 1,
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => alt.push_str(&text),
            Event::InlineMath(_) | Event::DisplayMath(_) => alt.push_str(source.get(bytes).unwrap_or_default()),
            Event::SoftBreak | Event::HardBreak => alt.push(' '),
            _ => {}
        }
    }
    alt
}

/// Returns the pictures of some HTML that starts at the byte `start` of the source.
fn pictures_in_html(html: &str, start: usize) -> impl Iterator<Item = LinkedPicture> {
    html::pieces(html).into_iter().filter_map(move |(piece, bytes)| match piece {
        Piece::Tag(tag) if tag.name == "img" && !tag.is_closing => Some(LinkedPicture {
            target: tag.attribute("src")?.trim().to_owned(),
            alt: tag.attribute("alt").unwrap_or_default(),
            source: start + bytes.start..start + bytes.end,
        }),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks the target, the alternative text and the source of each picture.
    #[track_caller]
    fn check(source: &str, expected: &[[&str; 3]]) {
        let pictures = linked_pictures(source);
        let found: Vec<_> =
            pictures.iter().map(|picture| [&picture.target, &picture.alt, &source[picture.source.clone()]]).collect();
        assert_eq!(found, expected);
    }

    #[test]
    fn both_forms_are_found_in_order() {
        check(
            "<p>\r\n<IMG alt='é'\r\n SRC=a.png>\r\n</p>\r\n\r\n[![b *c* `d`](b.png \"title\")](x) <img src=\"c.png\"/>",
            &[
                ["a.png", "é", "<IMG alt='é'\r\n SRC=a.png>"],
                ["b.png", "b c d", "![b *c* `d`](b.png \"title\")"],
                ["c.png", "", "<img src=\"c.png\"/>"],
            ],
        );
        check("> <p><img\n> src=a.png></p>", &[["a.png", "", "<img\n> src=a.png>"]]);
        check("![a ![b](b.png)](a.png)", &[["a.png", "a b", "![a ![b](b.png)](a.png)"]]);
    }

    #[test]
    fn references_escapes_and_entities_are_resolved() {
        check("![a][x] ![X] ![b][y]\n\n[x]: <a b.png>", &[["a b.png", "a", "![a][x]"], ["a b.png", "X", "![X]"]]);
        check(r"![a &amp; b](a\(1\)&amp;.png)", &[["a(1)&.png", "a & b", r"![a &amp; b](a\(1\)&amp;.png)"]]);
        check("![a]\n\n[a]: a\\(1\\).png", &[["a(1).png", "a", "![a]"]]);
        let tag = "<img src='a?b&amp;c&d' alt='&lt;*x*&#62;'>";
        check(tag, &[["a?b&c&d", "<*x*>", tag]]);
    }

    #[test]
    fn code_and_comments_link_nothing() {
        check("`![a](a.png)` `<img src=a>`\n\n    ![a](a.png)\n\n```html\n<img src=a>\n```", &[]);
        check("```md\n```sh\nx\n```\n![a](a.png)\n```", &[]);
        check("<!-- <img src=a>\n\n![a](a.png) -->\n\nb <!-- <img src=a> --> <img> ![]()", &[]);
    }
}
