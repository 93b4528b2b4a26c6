//! Places in a transcript, which mean the same at any width: for scrolling, selecting and finding.

use std::borrow::{Borrow, Cow};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::protocol::{Body, Entry, EntryId};

const MAX_MATCHES: usize = 10_000;

/// The parts of an entry, in the order in which they appear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    ReasoningHeading,
    Reasoning,
    ReasoningEnd,
    Heading,
    Outcome,
    Text,
    Output,
    Diff(usize),
    Label,
    End,
}

impl Part {
    /// Returns the parts of an entry that hold text.
    pub fn all_in(body: &Body) -> impl Iterator<Item = Self> + use<> {
        let files =
            if let Body::Tool(card) = body { card.detail.as_ref().map_or(0, |detail| detail.diffs.len()) } else { 0 };
        [Self::Reasoning, Self::Heading, Self::Outcome, Self::Text, Self::Output]
            .into_iter()
            .chain((0..files).map(Self::Diff))
    }

    /// Returns the text that this part's positions count into.
    pub fn source(self, body: &Body) -> Cow<'_, str> {
        let detail = if let Body::Tool(card) = body { card.detail.as_ref() } else { None };
        Cow::Borrowed(match (self, body) {
            (Self::Text, Body::Request(text)) => text,
            (Self::Text, Body::Reply(reply)) => &reply.text,
            (Self::Text, Body::Notice(notice)) => &notice.text,
            (Self::Heading, Body::Quote(quote)) => &quote.heading,
            (Self::Text, Body::Quote(quote)) => &quote.text,
            (Self::Reasoning, Body::Reply(reply)) => &reply.reasoning,
            (Self::Heading, Body::Tool(card)) => return card.headline().into(),
            (Self::Outcome, Body::Tool(card)) => &card.outcome,
            (Self::Output, _) => detail.map_or("", |detail| &detail.output),
            (Self::Diff(index), _) => {
                detail.and_then(|detail| detail.diffs.get(index)).map_or("", |file| file.hunks.as_str())
            }
            _ => "",
        })
    }
}

/// A position in a transcript's text, which does not depend on how it is wrapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Anchor {
    pub entry: EntryId,
    pub part: Part,
    pub byte: usize,
}

/// Returns the pattern that finds `query` as it is written, in any case unless it has a capital. An empty one has none.
pub fn search_pattern(query: &str) -> Option<regex::Regex> {
    let pattern =
        regex::RegexBuilder::new(&regex::escape(query)).case_insensitive(!query.contains(char::is_uppercase)).build();
    pattern.ok().filter(|_| !query.is_empty())
}

/// Returns the last ten thousand places where `query` stands, in order. Case counts only if it has a capital.
pub fn find(newest_first: impl Iterator<Item = impl Borrow<Entry>>, query: &str) -> Vec<Range<Anchor>> {
    let Some(pattern) = search_pattern(query) else { return Vec::new() };
    let mut matches = Vec::new();
    for entry in newest_first {
        let Entry { id, body, .. } = entry.borrow();
        for part in Part::all_in(body) {
            let at = |byte| Anchor { entry: *id, part, byte };
            matches.extend(pattern.find_iter(&part.source(body)).map(|found| at(found.start())..at(found.end())));
        }
        if matches.len() >= MAX_MATCHES {
            break;
        }
    }
    matches.sort_by_key(|found| found.start);
    matches.split_off(matches.len().saturating_sub(MAX_MATCHES))
}
