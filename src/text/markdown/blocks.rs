//! Follows the parser's events, and hands each to the writer of its kind of content.

use std::ops::Range;

use pulldown_cmark::{BlockQuoteKind, CodeBlockKind, Event, LinkType, Parser, Tag, TagEnd};

use super::checkpoints::{Checkpoint, CheckpointTracker, Inside};
use super::code_blocks::CodeWriter;
use super::emphasis::is_code;
use super::html::{self, HtmlWriter};
use super::inlines::InlineWriter;
use super::prepare::{only_fences, prepare, restore};
use super::rows::{Lists, RowWriter};
use super::table::Table;
use super::{CodeBlock, EXTENSIONS, Options, Syntax, heading_style, maths};
use crate::text::line::{Line, source_lines};
use crate::text::style::{Role, Style};

/// Lays out `source` from a checkpoint, and returns the last checkpoint that it passed.
pub fn lay_out(
    source: &str,
    from: &Checkpoint,
    options: Options,
    rows: &mut Vec<Line>,
    code_blocks: &mut Vec<CodeBlock>,
) -> Checkpoint {
    // Repeating a fence's opening line puts the parser back inside it.
    let opening = if let Inside::Fence(opening) = &from.inside { opening.as_str() } else { "" };
    let input = [opening, &source[from.byte..]].concat();
    let in_source = |byte: usize| from.byte + byte.saturating_sub(opening.len());
    let mut writer = BlockWriter {
        source,
        keeps_breaks: options.syntax != Syntax::Full,
        syntax: options.syntax,
        checkpoints: CheckpointTracker::new(source, from),
        rows: RowWriter::new(rows, options),
        inlines: InlineWriter::new(source, options.base),
        code: CodeWriter::new(code_blocks),
        lists: Lists::default(),
        table: None,
        paragraph_end: 0,
    };
    let prepared = if options.syntax == Syntax::OnlyFences { only_fences(&input) } else { prepare(&input) };
    let mut events = Parser::new_ext(&prepared, EXTENSIONS).into_offset_iter().map(|(event, bytes)| {
        (restore(event, bytes.clone(), &prepared, &input), in_source(bytes.start)..in_source(bytes.end))
    });
    while let Some((event, bytes)) = events.next() {
        if event == Event::Start(Tag::HtmlBlock) {
            let content: Vec<_> = events.by_ref().take_while(|(event, _)| !matches!(event, Event::End(_))).collect();
            writer.html_block(&content, bytes);
        } else {
            writer.event(event, bytes);
        }
    }
    writer.checkpoints.into_last()
}

/// One pass over the parser's events. It decides where blocks begin, and where each line goes.
struct BlockWriter<'a> {
    source: &'a str,
    keeps_breaks: bool,
    syntax: Syntax,
    checkpoints: CheckpointTracker<'a>,
    rows: RowWriter<'a>,
    inlines: InlineWriter<'a>,
    code: CodeWriter<'a>,
    lists: Lists,
    table: Option<Table>,
    /// Where the latest top-level paragraph ends.
    paragraph_end: usize,
}

impl BlockWriter<'_> {
    fn event(&mut self, event: Event, bytes: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, bytes),
            Event::End(tag) => self.end(tag, bytes),
            Event::Text(text) if self.code.is_open() => {
                self.code.add(&text, bytes, &mut self.rows, &mut self.checkpoints)
            }
            Event::Text(text) => self.inlines.add_text(&text, bytes),
            Event::InlineHtml(text) => self.inline_html(&text, bytes),
            Event::Code(text) => self.inlines.add_code(&text, bytes),
            Event::Html(text) => self.html_as_written(&text, bytes),
            Event::SoftBreak if self.inlines.line.is_none() && !self.keeps_breaks => {}
            Event::SoftBreak if !self.keeps_breaks => self.inlines.add_text(" ", bytes),
            Event::SoftBreak | Event::HardBreak => {
                self.end_line();
                self.keep_indentation(bytes.end);
            }
            Event::Rule => {
                self.begin_block(bytes.start);
                self.rows.add_rule(bytes.start);
            }
            Event::TaskListMarker(true) => self.inlines.add_markup("[✓] ", Style::fg(Role::Success), bytes.start),
            Event::TaskListMarker(false) => self.inlines.add_markup("[ ] ", Style::MUTED, bytes.start),
            Event::InlineMath(_) => self.formula(1, bytes),
            Event::DisplayMath(_) => self.formula(2, bytes),
            // A class of characters such as `[^a-z]` has the same form, so only a number loses its caret.
            Event::FootnoteReference(label) if label.parse::<u32>().is_ok() && !self.keeps_breaks => {
                let style = Style { fg: Role::Info, ..self.inlines.style() };
                self.inlines.add_stand_in(&format!("[{label}]"), style, bytes);
            }
            Event::FootnoteReference(_) => self.inlines.add_source(bytes),
        }
    }

    fn start(&mut self, tag: Tag, bytes: Range<usize>) {
        let style = self.inlines.style();
        match tag {
            Tag::Paragraph => {
                self.begin_block(bytes.start);
                // Whether an item has paragraphs depends on the rest of its list, which may be yet to come.
                if self.rows.is_top_level() {
                    self.paragraph_end = bytes.end;
                }
            }
            Tag::FootnoteDefinition(label) => {
                self.begin_block(bytes.start);
                let marker = if label.parse::<u32>().is_ok() { format!("[{label}] ") } else { format!("[^{label}]: ") };
                self.open_item(&marker);
            }
            Tag::Heading { level, .. } => {
                self.begin_block(bytes.start);
                self.inlines.open_style(heading_style(level, style));
            }
            Tag::BlockQuote(alert) => self.begin_quote(alert, style, bytes.start),
            Tag::CodeBlock(kind) => self.begin_code(&kind, bytes),
            Tag::List(first) => self.begin_list(first, bytes.start),
            Tag::Item => self.begin_item(bytes.start),
            Tag::Table(alignments) => {
                self.begin_block(bytes.start);
                self.table = Some(Table::new(alignments));
            }
            Tag::TableCell => {
                if let Some(table) = &mut self.table {
                    table.begin_cell();
                }
                self.inlines.line = Some(Line::prose(bytes.start));
            }
            Tag::Emphasis | Tag::Strong if is_code(self.source, bytes.clone()) => {
                self.inlines.add_source(bytes.start..bytes.start + 1 + usize::from(tag == Tag::Strong));
                self.inlines.open_style(style);
            }
            Tag::Emphasis => self.inlines.open_style(style.italic()),
            Tag::Strong | Tag::TableHead => self.inlines.open_style(style.bold()),
            Tag::Strikethrough => self.inlines.open_style(Style { strike: true, ..style }),
            Tag::Link { link_type: LinkType::Email, dest_url, .. } => {
                self.inlines.open_link(format!("mailto:{dest_url}"))
            }
            Tag::Link { dest_url, .. } => self.inlines.open_link(dest_url.into_string()),
            Tag::Image { dest_url, .. } => {
                self.inlines.open_link(dest_url.into_string());
                self.inlines.add_text("▪ ", bytes.start..bytes.start + 1);
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, bytes: Range<usize>) {
        use TagEnd::*;
        if matches!(tag, Heading(_) | BlockQuote(_) | TableHead | Emphasis | Strong | Strikethrough) {
            self.inlines.close_style();
        }
        match tag {
            Paragraph | Heading(_) | TableCell => self.end_text(),
            Emphasis | Strong if is_code(self.source, bytes.clone()) => {
                self.inlines.add_source(bytes.end - 1 - usize::from(tag == Strong)..bytes.end)
            }
            BlockQuote(_) | Item | FootnoteDefinition => {
                self.end_text();
                if self.rows.is_spaced {
                    // An empty container still shows its marker.
                    self.rows.add_blank(bytes.start);
                }
                self.rows.close_container();
            }
            List(_) => self.lists.close(),
            CodeBlock => self.code.end(&mut self.rows),
            Table => {
                let rows = self.table.take().map(|table| table.layout(self.rows.room()));
                self.rows.add(rows.unwrap_or_default());
            }
            Link | Image => self.inlines.close_link(),
            _ => {}
        }
    }

    /// Shows a formula, whose delimiters have this many bytes, as Unicode if it is simple and otherwise as it was written.
    fn formula(&mut self, delimiter: usize, bytes: Range<usize>) {
        let written = &self.source[bytes.clone()];
        let simple = maths::simplified(self.source, bytes.clone(), delimiter).filter(|_| !self.keeps_breaks);
        let has_own_rows = written.contains('\n') && self.table.is_none();
        if has_own_rows {
            self.end_line();
        }
        match simple {
            Some(text) => self.inlines.add_stand_in(&text, self.inlines.style(), bytes),
            None => {
                // Its later lines start with the indentation and the marks of the containers, which the rows have already.
                let before = self.source[..bytes.start].bytes().rev().take_while(|byte| *byte != b'\n');
                let margin = if has_own_rows && !self.rows.is_top_level() { before.count() } else { 0 };
                for (offset, line) in source_lines(written) {
                    if offset > 0 {
                        self.end_line();
                    }
                    let skipped = line.bytes().take(margin).take_while(|byte| b" \t>".contains(byte)).count();
                    self.inlines.add_source(bytes.start + offset + skipped..bytes.start + offset + line.len());
                }
            }
        }
        if has_own_rows {
            self.end_line();
        }
    }

    fn inline_html(&mut self, text: &str, bytes: Range<usize>) {
        if ["<br>", "<br/>", "<br />"].contains(&text) {
            return self.end_line();
        }
        let rest_of_paragraph = self.source.get(bytes.end..self.paragraph_end);
        let after = rest_of_paragraph.unwrap_or_else(|| html::first_line(&self.source[bytes.end..]));
        match html::inline_tag(text, after, self.inlines.open_tags.innermost()).filter(|_| !self.keeps_breaks) {
            Some(tag) if tag.name == "br" => self.end_line(),
            Some(tag) => self.inlines.add_tag(&tag, bytes),
            None => self.inlines.add_text(&text.replace(['\r', '\n'], " "), bytes),
        }
    }

    /// Lays out a block of HTML if it is only there for layout, and otherwise shows it as it was written.
    fn html_block(&mut self, content: &[(Event, Range<usize>)], bytes: Range<usize>) {
        let text = html::block_text(self.source, bytes.clone(), content.iter().cloned());
        let pieces = html::pieces(&text);
        if self.keeps_breaks || !html::is_layout(&pieces, &self.source[..bytes.start]) {
            self.begin_block(bytes.start);
            for (event, own) in content {
                self.event(event.clone(), own.clone());
            }
            return self.end_text();
        }
        if pieces.iter().any(|(piece, _)| piece.is_visible()) {
            self.begin_block(bytes.start);
        }
        self.end_line();
        HtmlWriter::new(&mut self.inlines, &mut self.rows).write(&pieces, &text, bytes.start);
        self.end_text();
    }

    fn html_as_written(&mut self, text: &str, bytes: Range<usize>) {
        for (offset, line) in source_lines(text) {
            let start = bytes.end.min(bytes.start + offset);
            self.inlines.add_text(line, start..bytes.end.min(start + line.len()));
            if text[offset + line.len()..].contains('\n') {
                self.end_line();
            }
        }
    }

    /// Keeps a line's indentation where line breaks are kept, since reasoning often has code without a fence.
    fn keep_indentation(&mut self, line_start: usize) {
        let rest = &self.source[line_start..];
        let indentation = rest.len() - rest.trim_start_matches([' ', '\t']).len();
        if self.syntax == Syntax::KeptLines && self.rows.is_top_level() && indentation > 0 {
            self.inlines.add_source(line_start..line_start + indentation);
        }
    }

    /// Offers the line that holds `byte` as a place to resume from, unless it is inside a container.
    fn pass_checkpoint(&mut self, byte: usize, inside: Inside) {
        if self.rows.is_top_level() {
            self.checkpoints.pass(Checkpoint { byte, rows: self.rows.count(), code_blocks: self.code.count(), inside });
        }
    }

    fn begin_block(&mut self, byte: usize) {
        self.end_line();
        self.pass_checkpoint(byte, Inside::Nothing);
        self.space(byte, self.rows.is_top_level());
    }

    /// Adds a blank row before a block, if one is due. Inside containers the source's own blank lines decide. Unlike
    /// CommonMark's loose lists, that never depends on text yet to come.
    fn space(&mut self, byte: usize, always: bool) {
        if self.rows.is_spaced {
            return;
        }
        let before = self.source.get(..byte).unwrap_or_default().trim_end_matches([' ', '\t', '>']);
        let above = before.strip_suffix('\n').map(|above| above.trim_end_matches([' ', '\t', '>', '\r']));
        if always || above.is_some_and(|above| above.ends_with('\n')) {
            self.rows.add_blank(byte);
        }
    }

    fn begin_quote(&mut self, alert: Option<BlockQuoteKind>, outer: Style, byte: usize) {
        self.begin_block(byte);
        self.rows.open_quote();
        self.inlines.open_style(if alert.is_some() { outer } else { outer.italic() });
        if let Some((title, role)) = alert.map(alert_title) {
            self.inlines.add_markup(title, Style::fg(role).bold(), byte);
            self.end_line();
        }
        self.rows.is_spaced = true;
    }

    fn begin_list(&mut self, first: Option<u64>, byte: usize) {
        if let Inside::List(next) = self.checkpoints.take_resumed() {
            return self.lists.open(next);
        }
        self.begin_block(byte);
        self.lists.open(first);
        self.rows.is_spaced = true;
    }

    fn begin_item(&mut self, byte: usize) {
        self.end_line();
        self.pass_checkpoint(byte, Inside::List(self.lists.next_number()));
        self.space(byte, false);
        let marker = self.lists.take_marker();
        self.open_item(&marker);
    }

    fn open_item(&mut self, marker: &str) {
        self.rows.open_item(marker);
        self.rows.is_spaced = true;
    }

    fn begin_code(&mut self, kind: &CodeBlockKind, bytes: Range<usize>) {
        if let Inside::Fence(opening) = self.checkpoints.take_resumed() {
            return self.code.resume(opening, bytes.start);
        }
        self.begin_block(bytes.start);
        self.code.begin(kind, self.source, bytes, &mut self.rows);
    }

    fn end_line(&mut self) {
        let Some(line) = self.inlines.line.take() else { return };
        match &mut self.table {
            Some(table) => table.push_line(line),
            None => self.rows.add_prose(line),
        }
    }

    /// Ends a block's text, and with it the tags that were left open.
    fn end_text(&mut self) {
        self.end_line();
        self.inlines.open_tags.clear();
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
