//! Cuts HTML into tags, text and white space.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser};
use regex::{Captures, Regex};

/// A tag, an entity, a comment, or a run of white space.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<(/?)([a-zA-Z][a-zA-Z0-9]*)((?:[^<>"']|"[^"]*"|'[^']*')*)>|(&#?[a-zA-Z0-9]+;)|((?s)<!--.*?(?:-->|$))|[ \t\r\n]+"#)
        .expect("the pattern is valid")
});
static ENTITY: LazyLock<Regex> = LazyLock::new(|| Regex::new("&#?[a-zA-Z0-9]+;").expect("the pattern is valid"));
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([a-zA-Z][a-zA-Z0-9-]*)(?: *= *(?:"([^"]*)"|'([^']*)'|([^ \t\r\n]+)))?"#)
        .expect("the pattern is valid")
});

/// An opening or closing tag.
pub struct Tag<'a> {
    pub name: String,
    pub is_closing: bool,
    attributes: &'a str,
}

impl<'a> Tag<'a> {
    pub fn opening(name: &str, attributes: &'a str) -> Self {
        Self { name: name.to_owned(), is_closing: false, attributes }
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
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
}

/// A piece of some HTML.
pub enum Piece<'a> {
    Tag(Tag<'a>),
    Text(String),
    Comment,
    Space,
}

impl Piece<'_> {
    pub fn is_visible(&self) -> bool {
        match self {
            Self::Tag(tag) => matches!(tag.name.as_str(), "img" | "hr"),
            Self::Text(_) | Self::Comment => true,
            Self::Space => false,
        }
    }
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
