//! Addresses written bare in prose, which Markdown itself leaves as plain text.

use std::ops::Range;

use super::line::{Line, Span};
use super::style::{Role, Style};

pub fn make_link(span: &mut Span, target: &str) {
    span.link = Some(target.into());
    span.style = Style { fg: Role::Info, underline: true, ..span.style };
}

/// Returns the bytes of each web address in a text.
pub fn bare_addresses(text: &str) -> Vec<Range<usize>> {
    let mut addresses = Vec::new();
    let mut end = 0;
    for (start, _) in text.match_indices("http") {
        let rest = &text[start..];
        if start < end || !(rest.starts_with("http://") || rest.starts_with("https://")) {
            continue;
        }
        let word = rest.split(|next: char| next.is_whitespace() || "<>\"。，）".contains(next)).next().unwrap_or(rest);
        // Punctuation at the end belongs to the sentence, but for a bracket that the address opened.
        let address =
            word.trim_end_matches(|last: char| ".,;:!?']".contains(last) || (last == ')' && !word.contains('(')));
        end = start + address.len();
        addresses.push(start..end);
    }
    addresses
}

pub fn link_bare_addresses(line: &mut Line) {
    if !line.spans.iter().any(|span| span.text.contains("://")) {
        return;
    }
    let text = line.text();
    line.restyle(&bare_addresses(&text), |span, bytes| {
        if span.link.is_none() {
            make_link(span, &text[bytes]);
        }
    });
}
