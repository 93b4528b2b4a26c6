//! Writes a stream of tags and text again as well-nested HTML, with only what Markdown can say.
//!
//! A tag that is unknown or past a limit is left out, and its text is kept.

use html5ever::LocalName;
use html5ever::tokenizer::Tag;
use url::Url;

use crate::web::links;
use crate::web::page::MAX_PAGE_BYTES;

pub const MAX_DEPTH: usize = 64;
const MAX_ELEMENTS: usize = 200_000;
const MAX_COLUMNS: usize = 64;
/// Absolute links and escapes make the HTML longer than the page was.
const MAX_HTML_BYTES: usize = 2 * MAX_PAGE_BYTES;

/// These are left out with all that is in them.
const HIDDEN: [&str; 7] = ["script", "style", "template", "svg", "iframe", "select", "textarea"];
const INLINE: [&str; 6] = ["a", "b", "i", "code", "br", "img"];
/// No tag in one of these closes an element outside it, except the tags of a table.
const SCOPES: [&str; 3] = ["table", "pre", "nav"];
/// A row of Markdown is one line, which has no room for these.
const NOT_IN_DATA_CELLS: [&str; 13] =
    ["table", "pre", "ul", "ol", "blockquote", "nav", "hr", "h1", "h2", "h3", "h4", "h5", "h6"];
/// A longer cell holds a part of the page, and not a value.
const MAX_DATA_CELL_BYTES: usize = 2000;

/// Returns the tag that is written for an element, and how many with that tag may be open at once. Quotes and lists
/// nest only a little, because each level adds to every line in it.
fn simple_tag(name: &str) -> Option<(&'static str, usize)> {
    const NEVER_NESTED: [&str; 14] =
        ["h1", "h2", "h3", "h4", "h5", "h6", "p", "pre", "code", "a", "nav", "br", "hr", "img"];
    Some(match name {
        "b" | "strong" => ("b", 1),
        "i" | "em" => ("i", 1),
        "tt" | "kbd" | "samp" => ("code", 1),
        "title" | "dt" | "dd" | "summary" | "figcaption" => ("p", 1),
        "div" | "main" | "article" | "section" | "header" | "footer" | "aside" | "figure" | "details" | "dl" => {
            ("div", MAX_DEPTH / 2)
        }
        "blockquote" => ("blockquote", 4),
        "ul" | "menu" => ("ul", 8),
        "ol" => ("ol", 8),
        "li" => ("li", 8),
        "table" => ("table", 3),
        "caption" => ("caption", 3),
        "tr" => ("tr", 3),
        "td" | "th" => ("td", 3),
        _ => (NEVER_NESTED.into_iter().find(|tag| *tag == name)?, 1),
    })
}

/// An element whose end tag has yet to be written.
struct OpenElement {
    /// Its name in the page.
    name: LocalName,
    tag: &'static str,
    /// Where it starts in the output.
    offset: usize,
    children: usize,
    /// What is known so far of a table's content. It stays empty for any other element.
    shape: TableShape,
}

/// The signs that tell a table of data from one that only lays a page out.
#[derive(Default)]
struct TableShape {
    /// The first row has a `th`.
    has_header: bool,
    has_several_columns: bool,
    /// A cell holds more than a row of Markdown can.
    is_layout: bool,
}

/// The simple HTML so far, and the elements that are open in it.
pub struct Simplifier {
    base: Url,
    html: String,
    /// The page's menus. They go last, so that the first part starts with the content.
    menus: String,
    open: Vec<OpenElement>,
    /// The element that is being left out, and how many of its name are open.
    hidden: Option<(LocalName, usize)>,
    elements: usize,
}

impl Simplifier {
    pub fn new(base: Url) -> Self {
        Self { base, html: String::new(), menus: String::new(), open: Vec::new(), hidden: None, elements: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.elements >= MAX_ELEMENTS || self.html.len() + self.menus.len() >= MAX_HTML_BYTES
    }

    pub fn finish(mut self) -> String {
        self.close_down_to(0);
        self.html + &self.menus
    }

    pub fn text(&mut self, text: &str) {
        if self.hidden.is_none() {
            self.html.push_str(&escape(text));
        }
    }

    pub fn start_tag(&mut self, source: &Tag) {
        let name = &source.name;
        if let Some((hidden, count)) = &mut self.hidden {
            *count += usize::from(hidden == name && !source.self_closing);
        } else if HIDDEN.contains(&&**name) && !source.self_closing {
            self.hidden = Some((name.clone(), 1));
        } else if name == "base" {
            let base = attribute(source, "href").and_then(|target| links::absolute(target, &self.base));
            self.base = base.unwrap_or_else(|| self.base.clone());
        } else if let Some((tag, max_open)) = simple_tag(name) {
            self.start_element(source, tag, max_open);
        }
    }

    pub fn end_tag(&mut self, name: &LocalName) {
        if let Some((hidden, count)) = &mut self.hidden {
            *count -= usize::from(hidden == name);
            self.hidden.take_if(|(_, count)| *count == 0);
            return;
        }
        let is_of_table = matches!(&**name, "table" | "caption" | "tr" | "td" | "th");
        self.close(|element| element.name == *name, if is_of_table { &["table"] } else { &SCOPES });
    }

    fn start_element(&mut self, source: &Tag, tag: &'static str, max_open: usize) {
        // A code block can hold no markup, only the line breaks that its markup stands for.
        if self.count_open("pre") > 0 && tag != "code" {
            if tag == "br" || (!INLINE.contains(&tag) && !self.html.ends_with('\n')) {
                self.html.push('\n');
            }
            return;
        }
        self.close_implied_by(tag);
        if tag == "td" && self.open.last().is_some_and(|parent| parent.tag == "table") {
            self.open_element("tr".into(), "tr", "");
        }
        if !self.has_place_for(tag) || self.open.len() >= MAX_DEPTH || self.count_open(tag) >= max_open {
            // The space keeps the words of two blocks apart.
            return self.text(if INLINE.contains(&tag) { "" } else { " " });
        }
        let Some(attributes) = self.attributes(source, tag) else {
            return self.text(attribute(source, "alt").unwrap_or_default());
        };
        self.note_in_table(source, tag);
        self.open_element(source.name.clone(), tag, &attributes);
    }

    /// Closes the elements whose end tags HTML lets a page leave out before `tag`.
    fn close_implied_by(&mut self, tag: &str) {
        if !INLINE.contains(&tag) {
            self.close(|element| element.tag == "p", &SCOPES);
        }
        match tag {
            "a" => self.close(|element| element.tag == "a", &SCOPES),
            "li" => self.close(|element| element.tag == "li", &["ul", "ol", "table", "nav"]),
            "td" => self.close(|element| matches!(element.tag, "td" | "caption"), &["table"]),
            "tr" => self.close(|element| matches!(element.tag, "tr" | "caption"), &["table"]),
            _ => {}
        }
    }

    /// Returns whether the innermost open element can hold `tag`. A table holds only its own parts.
    fn has_place_for(&self, tag: &str) -> bool {
        match self.open.last() {
            Some(parent) if parent.tag == "table" => matches!(tag, "tr" | "caption"),
            Some(parent) if parent.tag == "tr" => tag == "td" && parent.children < MAX_COLUMNS,
            _ => !matches!(tag, "tr" | "td" | "caption"),
        }
    }

    /// Notes what an element that is about to be opened says of the innermost table.
    fn note_in_table(&mut self, source: &Tag, tag: &str) {
        if let ("td", [.., table, row]) = (tag, &mut self.open[..]) {
            table.shape.has_header |= table.children == 1 && &source.name == "th";
            table.shape.has_several_columns |= row.children > 0;
        } else if NOT_IN_DATA_CELLS.contains(&tag) {
            self.note_layout();
        }
    }

    fn note_layout(&mut self) {
        if let Some(table) = self.open.iter_mut().rfind(|element| element.tag == "table") {
            table.shape.is_layout = true;
        }
    }

    /// Returns the attributes that Markdown has a use for, or `None` for a link or image that leads nowhere.
    fn attributes(&self, source: &Tag, tag: &str) -> Option<String> {
        let link = |name| Some(escape(links::absolute(attribute(source, name)?, &self.base)?.as_str()));
        let copy = |name| attribute(source, name).map(|value| format!(r#" {name}="{}""#, escape(value)));
        match tag {
            "a" => Some(format!(r#" href="{}""#, link("href")?)),
            "img" => Some(format!(r#" src="{}"{}"#, link("src")?, copy("alt")?)),
            "pre" | "code" => Some(copy("class").unwrap_or_default()),
            "ol" => Some(copy("start").unwrap_or_default()),
            _ => Some(String::new()),
        }
    }

    fn open_element(&mut self, name: LocalName, tag: &'static str, attributes: &str) {
        if let Some(parent) = self.open.last_mut().filter(|_| tag != "caption") {
            parent.children += 1;
        }
        if !matches!(tag, "br" | "hr" | "img") {
            self.open.push(OpenElement {
                name,
                tag,
                offset: self.html.len(),
                children: 0,
                shape: TableShape::default(),
            });
        }
        self.elements += 1;
        self.html.extend(["<", tag, attributes, ">"]);
    }

    fn count_open(&self, tag: &str) -> usize {
        self.open.iter().filter(|element| element.tag == tag).count()
    }

    /// Closes the innermost element that `is_meant`, unless an element with a tag in `scopes` is open inside it.
    fn close(&mut self, is_meant: impl Fn(&OpenElement) -> bool, scopes: &[&str]) {
        let found = self.open.iter().rposition(|element| is_meant(element) || scopes.contains(&element.tag));
        if let Some(depth) = found.filter(|depth| is_meant(&self.open[*depth])) {
            self.close_down_to(depth);
        }
    }

    fn close_down_to(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some(element) = self.open.pop()
        {
            self.write_end(element);
        }
    }

    /// Ends an element. The converter makes a Markdown table only of one with a header, and drops cells from a row that
    /// mixes `td` with `th`. So every cell is written as a `td`, and a `thead` marks the header.
    fn write_end(&mut self, OpenElement { tag, offset, children, shape, .. }: OpenElement) {
        let is_data = children > 1 && shape.has_several_columns && !shape.is_layout;
        if is_data && !shape.has_header {
            self.html.push_str("<thead></thead>");
        }
        self.html.extend(["</", tag, ">"]);
        match tag {
            "nav" => self.menus.push_str(&self.html.split_off(offset)),
            "td" if self.html.len() - offset > MAX_DATA_CELL_BYTES => self.note_layout(),
            "tr" if self.open.last().is_some_and(|table| table.children == 1 && table.shape.has_header) => {
                self.html.insert_str(offset, "<thead>");
                self.html.push_str("</thead>");
            }
            _ => {}
        }
    }
}

fn attribute<'a>(tag: &'a Tag, name: &str) -> Option<&'a str> {
    let found = tag.attrs.iter().find(|attribute| &*attribute.name.local == name)?;
    Some(&*found.value).filter(|value| !value.is_empty())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}
