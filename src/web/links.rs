//! Makes a page's links absolute, so that the model can fetch them as they stand.

use std::collections::BTreeMap;
use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Parser, Tag};
use url::Url;

use super::page::MAX_PAGE_BYTES;
use super::web_url::MAX_URL_BYTES;

/// Returns a link's target in full, or `None` if it is of no use: a script, inline data, or a place on the same page.
pub(super) fn absolute(target: &str, base: &Url) -> Option<Url> {
    if target.starts_with('#') {
        return None;
    }
    let url = base.join(target).ok()?;
    (matches!(url.scheme(), "http" | "https" | "mailto") && url.as_str().len() <= MAX_URL_BYTES).then_some(url)
}

/// Returns Markdown with its relative links made absolute, and all else as it is.
pub(super) fn absolute_in_markdown(markdown: &str, base: &Url) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for (start, target) in relative_targets(markdown) {
        // Many short links under a long base could multiply the size. What is past the limit is cut off anyway.
        if result.len() > MAX_PAGE_BYTES {
            break;
        }
        if let Some(url) = absolute(target, base).filter(|_| start >= copied) {
            result.push_str(&markdown[copied..start]);
            result.push_str(url.as_str());
            copied = start + target.len();
        }
    }
    result + &markdown[copied..]
}

/// Returns the relative targets of links, images and link definitions, by their offsets.
fn relative_targets(markdown: &str) -> BTreeMap<usize, &str> {
    let mut targets = BTreeMap::new();
    let mut add = |span: Range<usize>, target: &str, opener: &str| {
        let source = &markdown[span.clone()];
        let Some((_, rest)) = source.rsplit_once(opener) else { return };
        let rest = rest.trim_start().trim_start_matches('<');
        let start = span.end - rest.len();
        if !target.is_empty() && rest.starts_with(target) && Url::parse(target).is_err() {
            targets.insert(start, &markdown[start..start + target.len()]);
        }
    };
    let events = Parser::new(markdown).into_offset_iter();
    for (_, definition) in events.reference_definitions().iter() {
        add(definition.span.clone(), &definition.dest, "]:");
    }
    for (event, span) in events {
        if let Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) = event
            && link_type == LinkType::Inline
        {
            add(span, &dest_url, "](");
        }
    }
    targets
}
