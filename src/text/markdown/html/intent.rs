//! Tells HTML that lays out a document from HTML that is being talked about.

use std::ops::Range;

use super::pieces::{Piece, Tag, pieces};

#[rustfmt::skip]
const INLINE_TAGS: [&str; 16] = [
    "a", "b", "strong", "i", "em", "kbd", "code", "tt", "del", "s", "u", "ins", "small", "img", "br", "span",
];
#[rustfmt::skip]
const BLOCK_TAGS: [&str; 19] = [
    "p", "div", "center", "h1", "h2", "h3", "h4", "h5", "h6", "details", "summary", "picture", "source",
    "hr", "ul", "ol", "li", "figure", "figcaption",
];
const TABLE_TAGS: [&str; 10] = ["table", "caption", "colgroup", "col", "thead", "tbody", "tfoot", "tr", "th", "td"];
/// The tags that are often left open around Markdown, and closed in a later block.
const WRAPPER_TAGS: [&str; 7] = ["div", "p", "center", "details", "table", "ul", "ol"];
/// The attributes that Markdown has no way to give, and for which a writer therefore turns to HTML.
const LAYOUT_ATTRIBUTES: [&str; 4] = ["align", "class", "id", "style"];
#[rustfmt::skip]
const OTHER_ATTRIBUTES: [&str; 25] = [
    "href", "src", "srcset", "media", "alt", "title", "width", "height", "open", "target", "rel", "name", "lang", "dir",
    "role", "loading", "markdown", "start", "border", "cellpadding", "cellspacing", "colspan", "rowspan", "scope", "valign",
];
/// How far an inline tag's end is looked for.
const MAX_INLINE_BYTES: usize = 1024;
/// How far back the start of a block is looked for.
const MAX_BLOCK_BYTES: usize = 16 << 10;

impl Tag<'_> {
    pub fn is_inline(&self) -> bool {
        INLINE_TAGS.contains(&self.name.as_str())
    }

    /// Returns whether the tag raises or lowers text.
    pub fn is_script(&self) -> bool {
        matches!(self.name.as_str(), "sup" | "sub")
    }

    /// Returns whether nothing but looks is lost if the tag is laid out.
    fn is_known(&self) -> bool {
        let name = self.name.as_str();
        let has_known_name =
            self.is_inline() || self.is_script() || BLOCK_TAGS.contains(&name) || TABLE_TAGS.contains(&name);
        has_known_name && self.attributes().all(|(name, _)| is_known_attribute(&name.to_ascii_lowercase()))
    }

    /// Returns whether the tag does what Markdown cannot, which is why a writer turns to HTML.
    fn is_layout(&self) -> bool {
        let name = self.name.as_str();
        matches!(name, "details" | "summary" | "center" | "picture" | "br")
            || TABLE_TAGS.contains(&name)
            || self.is_picture()
            || LAYOUT_ATTRIBUTES.iter().any(|attribute| self.attribute(attribute).is_some())
    }

    fn is_picture(&self) -> bool {
        self.name == "img" && self.attribute("src").is_some()
    }
}

fn is_known_attribute(name: &str) -> bool {
    LAYOUT_ATTRIBUTES.contains(&name)
        || OTHER_ATTRIBUTES.contains(&name)
        || name.starts_with("aria-")
        || name.starts_with("data-")
}

/// Returns whether a block of HTML lays out a document. `before` is the text that precedes it.
pub fn is_layout(pieces: &[(Piece, Range<usize>)], before: &str) -> bool {
    let tags = || pieces.iter().filter_map(|(piece, _)| if let Piece::Tag(tag) = piece { Some(tag) } else { None });
    let Some(first) = tags().next() else { return false };
    // Around a whole block, `sub` and `sup` make small print.
    tags().all(Tag::is_known) && (first.is_script() || tags().any(Tag::is_layout) || ends_inside_layout(before))
}

/// Returns whether a text leaves a tag open that is there for layout.
fn ends_inside_layout(text: &str) -> bool {
    let text = &text[text.floor_char_boundary(text.len().saturating_sub(MAX_BLOCK_BYTES))..];
    let mut closings = [0; WRAPPER_TAGS.len()];
    for markup in text.rsplit('<') {
        let is_closing = markup.starts_with('/');
        let name = markup[usize::from(is_closing)..].split(|mark: char| !mark.is_ascii_alphanumeric()).next();
        let is_named = |wrapper: &&str| name.is_some_and(|name| name.eq_ignore_ascii_case(wrapper));
        let Some(kind) = WRAPPER_TAGS.iter().position(is_named) else { continue };
        if is_closing {
            closings[kind] += 1;
        } else if closings[kind] > 0 {
            closings[kind] -= 1;
        } else if let Some((attributes, _)) = markup[WRAPPER_TAGS[kind].len()..].split_once('>')
            && Tag::opening(WRAPPER_TAGS[kind], attributes).is_layout()
        {
            return true;
        }
    }
    false
}

/// Returns as much of a text's first line as [`inline_tag`] looks at.
pub fn first_line(text: &str) -> &str {
    text[..text.floor_char_boundary(MAX_INLINE_BYTES)].lines().next().unwrap_or_default()
}

/// Returns the tag if it formats the text around it, of which `after` is the rest. One that is not closed there is being
/// talked about. `open` names the innermost tag that is open.
pub fn inline_tag<'a>(html: &'a str, after: &str, open: Option<&str>) -> Option<Tag<'a>> {
    let (Piece::Tag(tag), _) = pieces(html).pop()? else { return None };
    let after = &after[..after.floor_char_boundary(MAX_INLINE_BYTES)];
    let is_whole = if tag.is_closing {
        open == Some(&tag.name)
    } else {
        tag.name == "br" || tag.is_picture() || after.contains(&format!("</{}>", tag.name))
    };
    (tag.is_inline() && tag.is_known() && is_whole).then_some(tag)
}
