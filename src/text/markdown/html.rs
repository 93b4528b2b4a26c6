//! The little HTML that Markdown is written with. Any other is shown as it is, since it may be the code under discussion.

use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Parser};
use regex::{Captures, Regex};

use super::{code_style, heading_style};
use crate::text::style::Style;

#[rustfmt::skip]
const INLINE_TAGS: [&str; 13] = ["a", "b", "strong", "i", "em", "kbd", "code", "del", "s", "u", "img", "br", "span"];
#[rustfmt::skip]
const BLOCK_TAGS: [&str; 13] =
    ["p", "div", "center", "h1", "h2", "h3", "h4", "h5", "h6", "details", "summary", "picture", "source"];
#[rustfmt::skip]
const ATTRIBUTES: [&str; 12] = ["align", "href", "src", "srcset", "media", "alt", "title", "width", "height", "open", "target", "rel"];
/// How far an inline tag's end is looked for.
const MAX_INLINE_BYTES: usize = 1024;
/// How far back the start of a block is looked for.
const MAX_BLOCK_BYTES: usize = 16 << 10;

/// A tag, an entity, a comment, or a run of white space.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<(/?)([a-zA-Z][a-zA-Z0-9]*)((?:[^<>"']|"[^"]*"|'[^']*')*)>|(&#?[a-zA-Z0-9]+;)|((?s)<!--.*?(?:-->|$))|[ \t\r\n]+"#)
        .expect("the pattern is valid")
});
static ENTITY: LazyLock<Regex> = LazyLock::new(|| Regex::new("&#?[a-zA-Z0-9]+;").expect("the pattern is valid"));
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([a-zA-Z][a-zA-Z-]*)(?: *= *(?:"([^"]*)"|'([^']*)'|([^ \t\r\n]+)))?"#).expect("the pattern is valid")
});

/// An opening or closing tag.
pub struct Tag<'a> {
    pub name: String,
    pub is_closing: bool,
    attributes: &'a str,
}

impl<'a> Tag<'a> {
    fn attributes(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        ATTRIBUTE.captures_iter(self.attributes).filter_map(|groups| {
            let value = groups.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
            Some((groups.get(1)?.as_str(), value))
        })
    }

    /// Returns an attribute's value, with its entities decoded.
    pub fn attribute(&self, wanted: &str) -> Option<String> {
        let (_, value) = self.attributes().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(ENTITY.replace_all(value, |entity: &Captures| decoded(&entity[0])).into_owned())
    }

    fn is_known(&self) -> bool {
        let is_known = |(name, _): (&str, &str)| ATTRIBUTES.iter().any(|known| name.eq_ignore_ascii_case(known));
        (self.is_inline() || BLOCK_TAGS.contains(&self.name.as_str())) && self.attributes().all(is_known)
    }

    pub fn is_inline(&self) -> bool {
        INLINE_TAGS.contains(&self.name.as_str())
    }

    /// Returns whether the tag does what Markdown cannot, which is why a writer turns to HTML.
    fn is_layout(&self) -> bool {
        matches!(self.name.as_str(), "details" | "summary" | "center" | "picture" | "br")
            || self.attribute("align").is_some()
            || (self.name == "img" && self.attribute("src").is_some())
    }
}

struct OpenTag {
    name: String,
    style: Style,
    /// Where the text links to, by this tag or one around it.
    target: Option<Rc<str>>,
}

/// The tags around the text that is being laid out.
#[derive(Default)]
pub struct OpenTags(Vec<OpenTag>);

impl OpenTags {
    /// Opens a tag in text that has this style.
    pub fn open(&mut self, tag: &Tag, outer: Style) {
        let level = |name: &str| HeadingLevel::try_from(name.strip_prefix('h')?.parse::<usize>().ok()?).ok();
        let style = match tag.name.as_str() {
            "b" | "strong" | "summary" => outer.bold(),
            "i" | "em" => outer.italic(),
            "u" => Style { underline: true, ..outer },
            "s" | "del" => Style { strike: true, ..outer },
            "code" | "kbd" => code_style(outer),
            name => level(name).map_or(outer, |level| heading_style(level, outer)),
        };
        let target = tag.attribute("href").map(Rc::from).or_else(|| self.0.last()?.target.clone());
        self.0.push(OpenTag { name: tag.name.clone(), style, target });
    }

    pub fn close(&mut self, tag: &Tag) {
        self.0.pop_if(|open| open.name == tag.name);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn innermost(&self) -> Option<&str> {
        Some(&self.0.last()?.name)
    }

    pub fn target(&self) -> Option<&str> {
        self.0.last()?.target.as_deref()
    }

    /// Returns the style of text to which Markdown gives `own`.
    pub fn style(&self, own: Style) -> Style {
        let with_emphasis =
            |style: Style| Style { bold: style.bold || own.bold, italic: style.italic || own.italic, ..style };
        self.0.last().map_or(own, |open| with_emphasis(open.style))
    }
}

/// A piece of some HTML.
pub enum Piece<'a> {
    Tag(Tag<'a>),
    Text(String),
    Comment,
    Space,
}

/// Returns the pieces of some HTML with their bytes.
pub fn pieces(html: &str) -> Vec<(Piece<'_>, Range<usize>)> {
    let mut pieces = Vec::new();
    let mut end = 0;
    let text = |bytes: Range<usize>| (!bytes.is_empty()).then(|| (Piece::Text(html[bytes.clone()].to_owned()), bytes));
    for groups in TOKEN.captures_iter(html) {
        let bytes = groups.get_match().range();
        pieces.extend(text(end..bytes.start));
        end = bytes.end;
        let piece = match (groups.get(2), groups.get(3), groups.get(4)) {
            (Some(name), Some(attributes), _) => Piece::Tag(Tag {
                name: name.as_str().to_ascii_lowercase(),
                is_closing: !groups[1].is_empty(),
                attributes: attributes.as_str(),
            }),
            (.., Some(entity)) => Piece::Text(decoded(entity.as_str())),
            _ if groups.get(5).is_some() => Piece::Comment,
            _ => Piece::Space,
        };
        pieces.push((piece, bytes));
    }
    pieces.extend(text(end..html.len()));
    pieces
}

/// Takes the events up to the end of the block of HTML at `bytes`, and returns its text. The marks of quotes around it
/// become spaces, so that every byte keeps its place.
pub fn block_text<'a>(
    source: &str,
    bytes: Range<usize>,
    events: impl Iterator<Item = (Event<'a>, Range<usize>)>,
) -> String {
    let mut text = String::with_capacity(bytes.len());
    for (_, line) in events.take_while(|(event, _)| !matches!(event, Event::End(_))) {
        let start = line.start.max(bytes.start + text.len());
        text.push_str(&" ".repeat(start - bytes.start - text.len()));
        text.push_str(source.get(start..line.end).unwrap_or_default());
    }
    text
}

fn decoded(entity: &str) -> String {
    Parser::new(entity)
        .filter_map(|event| if let Event::Text(text) = event { Some(text.into_string()) } else { None })
        .collect()
}

/// Returns whether a block of HTML lays out a document. `before` is the text that precedes it.
pub fn is_layout(pieces: &[(Piece, Range<usize>)], before: &str) -> bool {
    let tags = || pieces.iter().filter_map(|(piece, _)| if let Piece::Tag(tag) = piece { Some(tag) } else { None });
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(MAX_BLOCK_BYTES))..];
    let is_in_aligned = |name: &str| before.rfind(&format!("<{name} align")) > before.rfind(&format!("</{name}>"));
    // Around a whole block these make small print. Within a line they mean a power or an index, and have to stay.
    let is_script = |tag: &Tag| matches!(tag.name.as_str(), "sup" | "sub");
    let is_small_print = tags().next().is_some_and(is_script);
    let is_known = tags().all(|tag| tag.is_known() || (is_small_print && is_script(tag)));
    let is_inside_layout = tags().next().is_some() && ["div", "p"].into_iter().any(is_in_aligned);
    is_known && (is_small_print || is_inside_layout || tags().any(Tag::is_layout))
}

/// Returns the tag if it formats the text in its line, of which `after` is the rest. One that is not closed there is being
/// talked about. `open` names the innermost tag that is open.
pub fn inline_tag<'a>(html: &'a str, after: &str, open: Option<&str>) -> Option<Tag<'a>> {
    let (Piece::Tag(tag), _) = pieces(html).pop()? else { return None };
    let line = after[..after.floor_char_boundary(MAX_INLINE_BYTES)].lines().next().unwrap_or_default();
    let is_whole = if tag.is_closing {
        open == Some(&tag.name)
    } else {
        tag.is_layout() || line.contains(&format!("</{}>", tag.name))
    };
    (tag.is_inline() && tag.is_known() && is_whole).then_some(tag)
}
