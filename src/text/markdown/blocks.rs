//! Turns the parser's events into rows.

use std::ops::Range;

use pulldown_cmark::{BlockQuoteKind, CodeBlockKind, Event, LinkType, Parser, Tag, TagEnd};

use super::emphasis::is_code;
use super::html::{self, OpenTags, Piece};
use super::prepare::{holds_fences, prepare, restore};
use super::table::Table;
use super::{Checkpoint, CodeBlock, EXTENSIONS, Inside, Options, code_style, heading_style, maths};
use crate::text::line::{Line, Span, escape_controls, source_lines};
use crate::text::links::{link_bare_addresses, make_link};
use crate::text::style::{Role, Style};
use crate::text::width::{clip, clusters, width};
use crate::text::wrap::{Breaks, hang, wrap};
use crate::util::one_line;

/// Deeper containers stop indenting, so that text always has this much room.
const NARROWEST_TEXT: usize = 12;

enum Container {
    Quote,
    /// A list item. Its first row takes the marker.
    Item {
        marker: Option<String>,
        cells: usize,
    },
}

/// The state of one pass over the parser's events, which appends rows and code blocks.
pub(super) struct Writer<'a> {
    source: &'a str,
    options: Options,
    rows: &'a mut Vec<Line>,
    code_blocks: &'a mut Vec<CodeBlock>,
    checkpoint: Checkpoint,
    /// What the first block continues, until that block starts.
    resuming: Inside,
    /// Where the last complete line of the source ends.
    settled: usize,
    containers: Vec<Container>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    styles: Vec<Style>,
    /// The targets of the open links.
    links: Vec<String>,
    open_tags: OpenTags,
    /// The open HTML block has been laid out whole at its start.
    skips_html: bool,
    line: Option<Line>,
    table: Option<Table>,
    in_code: bool,
    /// The opening line of the open code block, if that is a top-level fence.
    fence: Option<String>,
    /// No blank row is wanted before the next block.
    spaced: bool,
}

impl<'a> Writer<'a> {
    /// Lays out `source` from a checkpoint, and returns the last checkpoint that it passed.
    pub fn write(
        source: &'a str,
        from: Checkpoint,
        options: Options,
        rows: &'a mut Vec<Line>,
        code_blocks: &'a mut Vec<CodeBlock>,
    ) -> Checkpoint {
        // Repeating a fence's opening line puts the parser back inside it.
        let opening = if let Inside::Fence(opening) = &from.inside { opening.as_str() } else { "" };
        let input = [opening, &source[from.byte..]].concat();
        let in_source = |byte: usize| from.byte + byte.saturating_sub(opening.len());
        let mut writer = Self {
            source,
            options,
            spaced: rows.is_empty(),
            rows,
            code_blocks,
            checkpoint: from.clone(),
            resuming: from.inside.clone(),
            settled: source[from.byte..].rfind('\n').map_or(from.byte, |newline| from.byte + newline + 1),
            containers: Vec::new(),
            lists: Vec::new(),
            styles: Vec::new(),
            links: Vec::new(),
            open_tags: OpenTags::default(),
            skips_html: false,
            line: None,
            table: None,
            in_code: false,
            fence: None,
        };
        let prepared = prepare(&input);
        for (event, bytes) in Parser::new_ext(&prepared, EXTENSIONS).into_offset_iter() {
            let event = restore(event, bytes.clone(), &prepared, &input);
            writer.event(event, in_source(bytes.start)..in_source(bytes.end));
        }
        writer.checkpoint
    }

    fn event(&mut self, event: Event, bytes: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, bytes),
            Event::End(tag) => self.end(tag, bytes),
            Event::Text(text) if self.in_code => self.code(&text, bytes),
            Event::Text(text) => self.inline(&text, self.style(), bytes),
            Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => self.flush(),
            Event::InlineHtml(ref text)
                if !self.options.keep_breaks
                    && let Some(tag) =
                        html::inline_tag(text, &self.source[bytes.end..], self.open_tags.innermost()) =>
            {
                self.html_tag(&tag, bytes)
            }
            Event::InlineHtml(text) => self.inline(&text.replace(['\r', '\n'], " "), self.style(), bytes),
            Event::Code(text) => {
                // The code is not found in the source if it goes over several lines.
                let start = self.source[bytes.clone()].find(&*text).map(|offset| bytes.start + offset);
                let style = code_style(self.style());
                self.inline(&text, style, start.map_or(bytes, |start| start..start + text.len()));
            }
            Event::Html(_) if self.skips_html => {}
            Event::Html(text) => {
                for (offset, line) in source_lines(&text) {
                    let start = bytes.end.min(bytes.start + offset);
                    self.inline(line, self.style(), start..bytes.end.min(start + line.len()));
                    if text[offset + line.len()..].contains('\n') {
                        self.flush();
                    }
                }
            }
            Event::SoftBreak if self.line.is_none() && !self.options.keep_breaks => {}
            Event::SoftBreak if !self.options.keep_breaks => self.inline(" ", self.style(), bytes),
            Event::SoftBreak | Event::HardBreak => {
                self.flush();
                self.keep_indentation(bytes.end);
            }
            Event::Rule => {
                self.begin_block(bytes.start);
                self.emit(vec![Line::at(bytes.start).with("─".repeat(self.room()), Style::BORDER)]);
            }
            Event::TaskListMarker(done) => {
                let (text, style) = if done { ("[✓] ", Style::fg(Role::Success)) } else { ("[ ] ", Style::MUTED) };
                self.line.get_or_insert_with(|| Line::prose(bytes.start)).mark_up(text, style);
            }
            Event::InlineMath(_) => self.formula(1, bytes),
            Event::DisplayMath(_) => self.formula(2, bytes),
            // A class of characters such as `[^a-z]` has the same form, so only a number loses its caret.
            Event::FootnoteReference(label) if label.parse::<u32>().is_ok() && !self.options.keep_breaks => {
                self.stand_in(&format!("[{label}]"), Style { fg: Role::Info, ..self.style() }, bytes)
            }
            Event::FootnoteReference(_) => self.show_mark(bytes),
        }
    }

    fn start(&mut self, tag: Tag, bytes: Range<usize>) {
        let style = self.style();
        match tag {
            Tag::Paragraph => self.begin_block(bytes.start),
            Tag::HtmlBlock => self.begin_html(bytes),
            Tag::FootnoteDefinition(label) => {
                self.begin_block(bytes.start);
                let marker = if label.parse::<u32>().is_ok() { format!("[{label}] ") } else { format!("[^{label}]: ") };
                self.open_hanging_item(&marker);
            }
            Tag::Heading { level, .. } => {
                self.begin_block(bytes.start);
                self.styles.push(heading_style(level, style));
            }
            Tag::BlockQuote(alert) => {
                self.begin_block(bytes.start);
                self.containers.push(Container::Quote);
                self.styles.push(if alert.is_some() { style } else { style.italic() });
                if let Some((title, role)) = alert.map(alert_title) {
                    self.line.insert(Line::prose(bytes.start)).mark_up(title, Style::fg(role).bold());
                    self.flush();
                }
                self.spaced = true;
            }
            Tag::CodeBlock(kind) => self.begin_code(&kind, bytes),
            Tag::List(first) => match std::mem::take(&mut self.resuming) {
                Inside::List(next) => self.lists.push(next),
                _ => {
                    self.begin_block(bytes.start);
                    self.lists.push(first);
                    self.spaced = true;
                }
            },
            Tag::Item => self.begin_item(bytes.start),
            Tag::Table(alignments) => {
                self.begin_block(bytes.start);
                self.table = Some(Table::new(alignments));
            }
            Tag::TableHead => self.styles.push(style.bold()),
            Tag::TableCell => {
                self.table.iter_mut().for_each(Table::begin_cell);
                self.line = Some(Line::prose(bytes.start));
            }
            Tag::Emphasis | Tag::Strong if is_code(self.source, bytes.clone()) => {
                self.show_mark(bytes.start..bytes.start + 1 + usize::from(tag == Tag::Strong));
                self.styles.push(style);
            }
            Tag::Emphasis => self.styles.push(style.italic()),
            Tag::Strong => self.styles.push(style.bold()),
            Tag::Strikethrough => self.styles.push(Style { strike: true, ..style }),
            Tag::Link { link_type: LinkType::Email, dest_url, .. } => self.links.push(format!("mailto:{dest_url}")),
            Tag::Link { dest_url, .. } => self.links.push(dest_url.into_string()),
            Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
                self.inline("▪ ", style, bytes.start..bytes.start + 1);
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, bytes: Range<usize>) {
        use TagEnd::*;
        if matches!(tag, Heading(_) | BlockQuote(_) | TableHead | Emphasis | Strong | Strikethrough) {
            self.styles.pop();
        }
        match tag {
            Paragraph | HtmlBlock | Heading(_) | TableCell => {
                self.flush();
                self.open_tags.clear();
            }
            Emphasis | Strong if is_code(self.source, bytes.clone()) => {
                self.show_mark(bytes.end - 1 - usize::from(tag == Strong)..bytes.end)
            }
            BlockQuote(_) | Item | FootnoteDefinition => {
                self.flush();
                self.open_tags.clear();
                if self.spaced {
                    // An empty container still shows its marker.
                    self.emit(vec![Line::at(bytes.start)]);
                }
                self.containers.pop();
            }
            List(_) => _ = self.lists.pop(),
            CodeBlock => {
                self.flush();
                self.in_code = false;
                self.fence = None;
            }
            Table => {
                let rows = self.table.take().map(|table| table.layout(self.room()));
                self.emit(rows.unwrap_or_default());
            }
            Link | Image => _ = self.links.pop(),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.open_tags.style(self.styles.last().copied().unwrap_or(self.options.base))
    }

    fn inline(&mut self, text: &str, style: Style, bytes: Range<usize>) {
        let line = self.line.get_or_insert_with(|| Line::prose(bytes.start));
        let first = line.spans.len();
        line.push(text, style, bytes.start);
        if text.len() != bytes.len() {
            // An entity or the like: the text as a whole stands for its source.
            for span in &mut line.spans[first..] {
                span.source = Some(bytes.clone());
            }
        }
        if let Some(target) = self.open_tags.target().or(self.links.last().map(String::as_str)) {
            for span in &mut line.spans[first..] {
                make_link(span, target);
            }
        }
    }

    /// Shows a text in place of some source, which is what a copy of any of it gives.
    fn stand_in(&mut self, text: &str, style: Style, bytes: Range<usize>) {
        let line = self.line.get_or_insert_with(|| Line::prose(bytes.start));
        // As one span it could by chance be as long as its source, and would then be taken for that byte by byte.
        for (_, cluster) in clusters(text) {
            line.spans.push(Span { copies_source: true, ..Span::new(cluster, style, Some(bytes.clone())) });
        }
    }

    /// Shows a formula, whose delimiters have this many bytes, as Unicode if it is simple and otherwise as it was written.
    fn formula(&mut self, delimiter: usize, bytes: Range<usize>) {
        let written = &self.source[bytes.clone()];
        let simple = maths::simplified(self.source, bytes.clone(), delimiter).filter(|_| !self.options.keep_breaks);
        let has_own_rows = written.contains('\n') && self.table.is_none();
        if has_own_rows {
            self.flush();
        }
        match simple {
            Some(text) => self.stand_in(&text, self.style(), bytes),
            None => {
                for (offset, line) in source_lines(written) {
                    if offset > 0 {
                        self.flush();
                    }
                    self.show_mark(bytes.start + offset..bytes.start + offset + line.len());
                }
            }
        }
        if has_own_rows {
            self.flush();
        }
    }

    /// Starts a block of HTML, and lays all of it out if it is only there for layout.
    fn begin_html(&mut self, bytes: Range<usize>) {
        let pieces = html::pieces(&self.source[bytes.clone()]);
        let is_quoted = self.containers.iter().any(|container| matches!(container, Container::Quote));
        self.skips_html =
            !self.options.keep_breaks && !is_quoted && html::is_layout(&pieces, &self.source[..bytes.start]);
        let shows = |(piece, _): &(Piece, _)| {
            matches!(piece, Piece::Text(_) | Piece::Comment) || matches!(piece, Piece::Tag(tag) if tag.name == "img")
        };
        if !self.skips_html || pieces.iter().any(shows) {
            self.begin_block(bytes.start);
        }
        if !self.skips_html {
            return;
        }
        for (piece, own) in &pieces {
            let own = bytes.start + own.start..bytes.start + own.end;
            let follows_word =
                self.line.iter().flat_map(|line| line.spans.last()).any(|span| !span.text.ends_with(' '));
            match piece {
                Piece::Tag(tag) => self.html_tag(tag, own),
                Piece::Text(text) => self.inline(text, self.style(), own),
                Piece::Comment => self.inline(&one_line(&self.source[own.clone()]), self.style(), own),
                Piece::Space if follows_word => self.inline(" ", self.style(), own),
                Piece::Space => {}
            }
        }
    }

    fn html_tag(&mut self, tag: &html::Tag, bytes: Range<usize>) {
        let style = self.style();
        if !tag.is_inline() || tag.name == "br" {
            self.flush();
        }
        match tag.name.as_str() {
            _ if tag.is_closing => self.open_tags.close(tag),
            "img" => {
                let name =
                    tag.attribute("alt").filter(|alt| !alt.is_empty()).or(tag.attribute("src")).unwrap_or_default();
                self.links.push(tag.attribute("src").unwrap_or_default());
                self.inline(&format!("▪ {}", one_line(&name)), style, bytes);
                self.links.pop();
            }
            "br" | "source" => {}
            name => {
                if name == "summary" {
                    self.line.insert(Line::prose(bytes.start)).mark_up("▾ ", Style::MUTED);
                }
                self.open_tags.open(tag, style);
            }
        }
    }

    /// Shows source that the parser took for syntax.
    fn show_mark(&mut self, bytes: Range<usize>) {
        self.inline(self.source.get(bytes.clone()).unwrap_or_default(), self.style(), bytes);
    }

    /// Keeps a line's indentation where line breaks are kept, since people paste code into prompts without a fence.
    fn keep_indentation(&mut self, line_start: usize) {
        let rest = &self.source[line_start..];
        let indentation = rest.len() - rest.trim_start_matches([' ', '\t']).len();
        if self.options.keep_breaks && self.containers.is_empty() && indentation > 0 {
            self.show_mark(line_start..line_start + indentation);
        }
    }

    /// Marks the start of the line that holds `byte` as a place to resume from, provided that the
    /// line is complete: until then it may turn out to belong to the block before it.
    fn pass_checkpoint(&mut self, byte: usize, inside: Inside) {
        let from = self.checkpoint.byte;
        if byte < self.settled
            && let Some(newline) = self.source.get(from..byte).and_then(|passed| passed.rfind('\n'))
        {
            let rows = self.rows.len();
            let code_blocks = self.code_blocks.len();
            self.checkpoint = Checkpoint { byte: from + newline + 1, rows, code_blocks, inside };
        }
    }

    fn begin_block(&mut self, byte: usize) {
        self.flush();
        let top_level = self.containers.is_empty();
        if top_level {
            self.pass_checkpoint(byte, Inside::Nothing);
        }
        self.space(byte, top_level);
    }

    /// Adds a blank row before a block, if one is due. Inside containers the source's own blank lines decide. Unlike
    /// CommonMark's loose lists, that never depends on text yet to come.
    fn space(&mut self, byte: usize, always: bool) {
        if self.spaced {
            return;
        }
        let before = self.source.get(..byte).unwrap_or_default().trim_end_matches([' ', '\t', '>']);
        let above = before.strip_suffix('\n').map(|above| above.trim_end_matches([' ', '\t', '>', '\r']));
        if always || above.is_some_and(|above| above.ends_with('\n')) {
            self.emit(vec![Line::at(byte)]);
        }
    }

    fn begin_item(&mut self, byte: usize) {
        self.flush();
        let number = self.lists.last().copied().flatten();
        if self.containers.is_empty() {
            self.pass_checkpoint(byte, Inside::List(number));
        }
        self.space(byte, false);
        let marker = match number {
            Some(number) => format!("{number}. "),
            None if self.lists.len() % 2 == 1 => "• ".to_owned(),
            None => "◦ ".to_owned(),
        };
        if let Some(Some(next)) = self.lists.last_mut() {
            *next += 1;
        }
        self.open_hanging_item(&marker);
    }

    /// Opens a container whose first row starts with a marker, and whose other rows hang from it.
    fn open_hanging_item(&mut self, marker: &str) {
        let marker = escape_controls(marker).to_string();
        self.containers.push(Container::Item { cells: width(&marker), marker: Some(marker) });
        self.spaced = true;
    }

    fn begin_code(&mut self, kind: &CodeBlockKind, bytes: Range<usize>) {
        if let Inside::Fence(opening) = std::mem::take(&mut self.resuming) {
            self.in_code = true;
            self.fence = Some(opening);
            if let Some(block) = self.code_blocks.last_mut() {
                block.bytes.end = bytes.start;
            }
            return;
        }
        self.begin_block(bytes.start);
        self.in_code = true;
        let (language, start) = match kind {
            CodeBlockKind::Indented => ("", bytes.start),
            CodeBlockKind::Fenced(info) => {
                let content =
                    self.source[bytes.clone()].find('\n').map_or(bytes.end, |newline| bytes.start + newline + 1);
                // Laying out from a line inside would not know of the inner fences before it.
                if self.containers.is_empty() && !holds_fences(info) {
                    let line_start = self.source[..bytes.start].trim_end_matches(' ').len();
                    self.fence = Some(self.source[line_start..content].to_owned());
                }
                (info.split([' ', ',', '{']).next().unwrap_or_default(), content)
            }
        };
        self.code_blocks.push(CodeBlock { language: language.to_owned(), bytes: start..start });
        let heading =
            Line { bg: Some((0, Role::Raised)), code: Some(start), heads_code: true, ..Line::at(bytes.start) };
        let name = clip(if language.is_empty() { "text" } else { language }, self.room().saturating_sub(1));
        self.emit(vec![heading.with(format!(" {name}"), Style::MUTED.italic())]);
    }

    /// Adds text to the open code block. The parser hands it over in pieces that need not be whole lines.
    fn code(&mut self, text: &str, bytes: Range<usize>) {
        let Some(block) = self.code_blocks.last_mut() else { return };
        block.bytes.end = block.bytes.end.max(bytes.end);
        let code = Some(block.bytes.start);
        for (offset, piece) in source_lines(text) {
            let start = bytes.end.min(bytes.start + offset);
            if self.line.is_none() {
                if let Some(opening) = &self.fence {
                    self.pass_checkpoint(start, Inside::Fence(opening.clone()));
                }
                self.line = Some(Line { code, ..Line::at(start) });
            }
            self.inline(piece, Style::TEXT, start..bytes.end.min(start + piece.len()));
            if offset + piece.len() < text.len() {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        let Some(mut line) = self.line.take() else { return };
        if line.code.is_none() {
            link_bare_addresses(&mut line);
            if let Some(table) = &mut self.table {
                return table.push_line(line);
            }
            let mut rows = wrap(line, self.room(), Breaks::Words);
            for row in rows.iter_mut().filter(|row| row.right_to_left == Some(true) && self.containers.is_empty()) {
                row.spans.insert(
                    0,
                    Span::new(" ".repeat(self.options.cells.saturating_sub(row.width())), Style::TEXT, None),
                );
            }
            return self.emit(rows);
        }
        let mut rows = wrap(line, self.room().saturating_sub(2), Breaks::Anywhere);
        let padding = Line::default().with(" ", Style::TEXT);
        hang(&mut rows, &padding, &padding);
        for row in &mut rows {
            row.bg = Some((0, Role::Raised));
        }
        self.emit(rows);
    }

    /// Returns how many of the open containers are drawn, and the cells left beside them.
    fn indented(&self) -> (usize, usize) {
        let mut room = self.options.cells;
        let drawn = self.containers.iter().take_while(|container| {
            let cells = if let Container::Item { cells, .. } = container { *cells } else { 2 };
            let fits = room >= cells + NARROWEST_TEXT;
            room -= if fits { cells } else { 0 };
            fits
        });
        (drawn.count(), room)
    }

    fn room(&self) -> usize {
        self.indented().1
    }

    fn emit(&mut self, mut rows: Vec<Line>) {
        let mut first = Line::default();
        let mut rest = Line::default();
        let drawn = self.indented().0;
        for container in &mut self.containers[..drawn] {
            let (text, marker) = match container {
                Container::Quote => ("│ ".to_owned(), None),
                Container::Item { marker, cells } => (" ".repeat(*cells), marker.take()),
            };
            // Code is copied as it is, however deep in a list it stands.
            let markup = matches!(container, Container::Item { .. }) && !self.in_code;
            first.spans.push(Span {
                markup,
                ..Span::new(
                    marker.unwrap_or_else(|| text.clone()),
                    if markup { self.options.base } else { Style::MUTED },
                    None,
                )
            });
            rest.spans.push(Span { markup, ..Span::new(text, Style::MUTED, None) });
        }
        hang(&mut rows, &first, &rest);
        for mut row in rows {
            row.anchor = row.anchor.max(self.rows.last().map_or(0, |last| last.anchor));
            self.rows.push(row);
        }
        self.spaced = false;
    }
}

fn alert_title(kind: BlockQuoteKind) -> (&'static str, Role) {
    match kind {
        BlockQuoteKind::Note => ("Note", Role::Info),
        BlockQuoteKind::Tip => ("Tip", Role::Success),
        BlockQuoteKind::Important => ("Important", Role::Syntax),
        BlockQuoteKind::Warning => ("Warning", Role::Warning),
        BlockQuoteKind::Caution => ("Caution", Role::Error),
    }
}
