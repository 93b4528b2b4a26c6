//! Builds one line of prose from its pieces, each in the style and the link that are open around it.

use std::ops::Range;

use super::code_style;
use super::html::{OpenTags, Tag};
use crate::text::line::{Line, Span};
use crate::text::links::make_link;
use crate::text::style::Style;
use crate::text::width::clusters;
use crate::util::one_line;

/// The line that is being built, with the emphasis, links and tags that are open.
pub struct InlineWriter<'a> {
    source: &'a str,
    base: Style,
    styles: Vec<Style>,
    /// The targets of the open links.
    links: Vec<String>,
    pub open_tags: OpenTags,
    pub line: Option<Line>,
}

impl<'a> InlineWriter<'a> {
    pub fn new(source: &'a str, base: Style) -> Self {
        Self { source, base, styles: Vec::new(), links: Vec::new(), open_tags: OpenTags::default(), line: None }
    }

    pub fn style(&self) -> Style {
        self.open_tags.style(self.styles.last().copied().unwrap_or(self.base))
    }

    pub fn open_style(&mut self, style: Style) {
        self.styles.push(style);
    }

    pub fn close_style(&mut self) {
        self.styles.pop();
    }

    pub fn open_link(&mut self, target: String) {
        self.links.push(target);
    }

    pub fn close_link(&mut self) {
        self.links.pop();
    }

    pub fn add_text(&mut self, text: &str, bytes: Range<usize>) {
        self.add_styled(text, self.style(), bytes);
    }

    /// Shows source that the parser took for syntax.
    pub fn add_source(&mut self, bytes: Range<usize>) {
        self.add_text(self.source.get(bytes.clone()).unwrap_or_default(), bytes);
    }

    /// Adds a code span, whose `bytes` include its backticks.
    pub fn add_code(&mut self, text: &str, bytes: Range<usize>) {
        // The code is not found in the source if it goes over several lines.
        let start = self.source[bytes.clone()].find(text).map(|offset| bytes.start + offset);
        self.add_styled(text, code_style(self.style()), start.map_or(bytes, |start| start..start + text.len()));
    }

    fn add_styled(&mut self, text: &str, style: Style, bytes: Range<usize>) {
        let line = self.line.get_or_insert_with(|| Line::prose(bytes.start));
        let spans = push_with_source(line, text, style, bytes);
        if let Some(target) = self.open_tags.target().or(self.links.last().map(String::as_str)) {
            for span in spans {
                make_link(span, target);
            }
        }
    }

    /// Adds a marker or a title, which has no source. `byte` is the place that it introduces.
    pub fn add_markup(&mut self, text: &str, style: Style, byte: usize) {
        self.line.get_or_insert_with(|| Line::prose(byte)).mark_up(text, style);
    }

    /// Shows a text in place of some source, which is what a copy of any of it gives.
    pub fn add_stand_in(&mut self, text: &str, style: Style, bytes: Range<usize>) {
        let line = self.line.get_or_insert_with(|| Line::prose(bytes.start));
        // As one span it could by chance be as long as its source, and would then be taken for that byte by byte.
        for (_, cluster) in clusters(text) {
            line.spans.push(Span { copies_source: true, ..Span::new(cluster, style, Some(bytes.clone())) });
        }
    }

    /// Shows a picture's tag, and opens or closes any other. To end the line at a tag is the caller's job.
    pub fn add_tag(&mut self, tag: &Tag, bytes: Range<usize>) {
        match tag.name.as_str() {
            name if tag.is_closing => self.open_tags.close(name),
            "img" => {
                let target = tag.attribute("src").unwrap_or_default();
                let alt = tag.attribute("alt").filter(|alt| !alt.is_empty());
                let label = format!("▪ {}", one_line(alt.as_ref().unwrap_or(&target)));
                self.open_link(target);
                self.add_text(&label, bytes);
                self.close_link();
            }
            "br" | "hr" | "source" | "col" => {}
            _ => self.open_tags.open(tag, self.style()),
        }
    }
}

/// Adds text that comes from some bytes of the source, and returns its spans.
pub fn push_with_source<'a>(line: &'a mut Line, text: &str, style: Style, bytes: Range<usize>) -> &'a mut [Span] {
    let first = line.spans.len();
    line.push(text, style, bytes.start);
    let spans = &mut line.spans[first..];
    if text.len() != bytes.len() {
        // For an entity or the like, the text as a whole stands for its source.
        for span in spans.iter_mut() {
            span.source = Some(bytes.clone());
        }
    }
    spans
}
