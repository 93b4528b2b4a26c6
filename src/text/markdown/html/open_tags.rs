//! The style and the link that open tags give to the text in them.

use std::rc::Rc;

use pulldown_cmark::HeadingLevel;

use super::pieces::Tag;
use crate::text::markdown::{code_style, heading_style};
use crate::text::style::Style;

/// How many tags that were left open a closing tag reaches past. The limit keeps the cost of each tag flat.
const MAX_UNCLOSED_TAGS: usize = 32;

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
            "b" | "strong" | "summary" | "th" => outer.bold(),
            "i" | "em" => outer.italic(),
            "u" | "ins" => Style { underline: true, ..outer },
            "s" | "del" => Style { strike: true, ..outer },
            "code" | "kbd" | "tt" => code_style(outer),
            name => level(name).map_or(outer, |level| heading_style(level, outer)),
        };
        let target = tag.attribute("href").map(Rc::from).or_else(|| self.0.last()?.target.clone());
        self.0.push(OpenTag { name: tag.name.clone(), style, target });
    }

    /// Closes the innermost tag with this name, and those that were left open inside it.
    pub fn close(&mut self, name: &str) {
        if let Some(depth) = self.depth_of(name) {
            self.0.truncate(depth);
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.depth_of(name).is_some()
    }

    fn depth_of(&self, name: &str) -> Option<usize> {
        (0..self.0.len()).rev().take(MAX_UNCLOSED_TAGS).find(|depth| self.0[*depth].name == name)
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
