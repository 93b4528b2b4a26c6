//! Rewrites what the parser would misread in Markdown as models write it.
//!
//! Each character is replaced by one of the same length. So the parser's positions hold for the real text, from which
//! [`restore`] then takes every event's content.

use std::ops::Range;

use pulldown_cmark::Event;

use crate::text::line::source_lines;

/// Stand-ins without any meaning to the parser: for an ASCII character, a CJK letter and a CJK punctuation mark.
const INERT: &str = "x";
const CJK_LETTER: &str = "字";
const CJK_MARK: &str = "、";

struct Rewrite(String);

impl Rewrite {
    fn put(&mut self, byte: usize, text: &str) {
        self.0.replace_range(byte..byte + text.len(), text);
    }
}

/// Returns the text to give the parser.
pub fn prepare(text: &str) -> String {
    let mut rewrite = Rewrite(text.to_owned());
    let mut fences = Fences::default();
    let mut table_columns = None;
    let mut is_in_formula = false;
    for (start, line) in source_lines(text) {
        let content = line.trim();
        let content_start = start + line.len() - line.trim_start().len();
        if fences.follow(content, |mark| rewrite.put(content_start + mark, INERT)) {
            continue;
        }
        is_in_formula = follow_formula(content, content_start, is_in_formula, &mut rewrite);
        table_columns = delimiter_columns(content).or(table_columns).filter(|_| !content.is_empty());
        if table_columns.is_some() || content.starts_with('|') {
            keep_cells_whole(content, content_start, table_columns, &mut rewrite);
        }
        mark_inline_formulas(line, start, &mut rewrite);
        free_emphasis(line, start, &mut rewrite);
    }
    rewrite.0
}

/// Returns a text in which the parser finds no syntax but fences.
pub fn only_fences(text: &str) -> String {
    let mut rewrite = Rewrite(text.to_owned());
    let mut fences = Fences::default();
    for (start, line) in source_lines(text).filter(|(_, line)| !line.trim().is_empty()) {
        let content_start = start + line.len() - line.trim_start().len();
        if !fences.follow(line.trim(), |mark| rewrite.put(content_start + mark, INERT)) {
            let has_meaning =
                |(index, byte): &(usize, u8)| byte.is_ascii_punctuation() || (*index == 0 && byte.is_ascii());
            for (index, _) in line.bytes().enumerate().filter(has_meaning) {
                rewrite.put(start + index, INERT);
            }
        }
    }
    rewrite.0
}

/// Returns an event with the content that the real `text` has at its `bytes`.
pub fn restore<'a>(event: Event<'a>, bytes: Range<usize>, prepared: &str, text: &'a str) -> Event<'a> {
    let (Some(seen), Some(real)) = (prepared.get(bytes.clone()), text.get(bytes)) else { return event };
    match event {
        _ if seen == real => event,
        Event::Text(own) if *own == *seen => Event::Text(real.into()),
        Event::Html(own) if *own == *seen => Event::Html(real.into()),
        Event::InlineHtml(_) => Event::InlineHtml(real.into()),
        Event::Code(_) => Event::Code(real.trim_matches('`').trim().replace(['\r', '\n'], " ").into()),
        event => event,
    }
}

/// Returns whether a fence with this language is meant to hold other fences.
pub fn holds_fences(language: &str) -> bool {
    ["markdown", "md", "mdx"].iter().any(|name| language.eq_ignore_ascii_case(name))
}

/// The fence that a line is in.
#[derive(Default)]
struct Fences {
    /// The marks of the open fence, and whether it holds Markdown.
    open: Option<(String, bool)>,
    inner_fences: usize,
}

impl Fences {
    /// Returns whether a line is a fence or in one. It calls `defuse` with the byte of the first mark if the line ends an
    /// inner fence, as it would otherwise end the outer.
    fn follow(&mut self, whole: &str, defuse: impl FnOnce(usize)) -> bool {
        let is_list_mark = |mark: char| self.open.is_none() && (mark.is_ascii_digit() || "-+*.)".contains(mark));
        let line = whole.trim_start_matches(|mark| is_list_mark(mark) || " \t>".contains(mark));
        let info = line.trim_start_matches(if line.starts_with('~') { '~' } else { '`' });
        let marks = &line[..line.len() - info.len()];
        match &self.open {
            None if marks.len() >= 3 && !info.contains('`') => {
                self.open = Some((marks.to_owned(), holds_fences(info.trim())))
            }
            None => return false,
            Some((own, _)) if !marks.starts_with(own) => {}
            Some((_, holds_markdown)) if !info.is_empty() => self.inner_fences += usize::from(*holds_markdown),
            Some(_) if self.inner_fences > 0 => {
                self.inner_fences -= 1;
                defuse(whole.len() - line.len());
            }
            Some(_) => self.open = None,
        }
        true
    }
}

/// Keeps the lines of a displayed formula from being read as headings, lists and quotes. Returns whether the formula
/// goes on in the next line.
fn follow_formula(line: &str, start: usize, is_inside: bool, rewrite: &mut Rewrite) -> bool {
    let opens = !is_inside && (line.starts_with("$$") || line == r"\[");
    let rest = if opens { &line[2..] } else { line };
    if line.is_empty() || !(opens || is_inside) {
        return false;
    } else if opens {
        rewrite.put(start, "$$");
    } else if line.starts_with(|first: char| first.is_ascii_digit() || "=-+*_>#|<".contains(first)) {
        rewrite.put(start, INERT);
    }
    if rest.ends_with(r"\]") {
        rewrite.put(start + line.len() - 2, "$$");
    }
    !rest.contains("$$") && !rest.ends_with(r"\]")
}

/// Turns LaTeX's own delimiters into the dollars that the parser knows.
fn mark_inline_formulas(line: &str, start: usize, rewrite: &mut Rewrite) {
    for [opening, closing] in [[r"\(", r"\)"], [r"\[", r"\]"]] {
        let mut from = 0;
        while let Some(first) = line[from..].find(opening).map(|offset| from + offset)
            && let Some(last) = line[first..].find(closing).map(|offset| first + offset)
        {
            // Documents also escape brackets that are no link, as in `\[1\]`.
            let is_formula = opening == r"\(" || line[first + 2..last].contains(['\\', '^', '_', '=']);
            if is_formula && !is_link_target(line, from..first) {
                rewrite.put(start + first, "$$");
                rewrite.put(start + last, "$$");
            }
            from = last + 2;
        }
    }
}

/// Returns whether some bytes of a line end within the target of a link, where a backslash only escapes a bracket.
fn is_link_target(line: &str, bytes: Range<usize>) -> bool {
    let before = &line[bytes];
    let (earlier, word) = before.rsplit_once(' ').unwrap_or(("", before));
    let is_inline = word.rsplit_once("](").is_some_and(|(_, target)| !target.contains(')'));
    let is_definition = earlier.starts_with('[') && !earlier.starts_with("[^") && earlier.ends_with("]:");
    is_inline || is_definition
}

/// Returns the number of columns if this is the line under a table's header.
fn delimiter_columns(line: &str) -> Option<usize> {
    let is_delimiter = line.contains('|') && line.contains('-') && line.chars().all(|mark| "|-: \t".contains(mark));
    is_delimiter.then(|| line.trim_matches('|').split('|').count())
}

/// Hides the bars of a row that are in code, and those for which the table has no column. The parser would drop the rest
/// of the row.
fn keep_cells_whole(line: &str, start: usize, columns: Option<usize>, rewrite: &mut Rewrite) {
    let has_whole_code = line.matches('`').count().is_multiple_of(2);
    let mut is_in_code = false;
    let mut cells = 1;
    for (byte, mark) in line.match_indices(['`', '|']) {
        if mark == "`" {
            is_in_code ^= has_whole_code;
        } else if byte == 0 || byte == line.len() - 1 || line[..byte].ends_with('\\') {
            continue;
        } else if is_in_code || columns == Some(cells) {
            rewrite.put(start + byte, INERT);
        } else {
            cells += 1;
        }
    }
}

/// CommonMark starts and ends no emphasis between a punctuation mark and a letter, which is where Chinese, Japanese and
/// Korean put it, as they have no space there.
fn free_emphasis(line: &str, start: usize, rewrite: &mut Rewrite) {
    let is_cjk = |character: char| matches!(character, '\u{2010}'..='\u{2027}' | '\u{3001}'..='\u{d7a3}' | '\u{ff01}'..='\u{ff9f}');
    let mut from = 0;
    while let Some(first) = line[from..].find('*').map(|offset| from + offset) {
        from = line.len() - line[first..].trim_start_matches('*').len();
        let before = line[..first].char_indices().next_back();
        let after = line[from..].chars().next().map(|character| (from, character));
        let Some((before, after)) = before.zip(after) else { continue };
        let (letter, mark) = if before.1.is_alphanumeric() { (before, after) } else { (after, before) };
        if !letter.1.is_alphanumeric() || mark.1.is_alphanumeric() {
            continue;
        }
        let is_between_stars =
            line[..letter.0].ends_with('*') && line[letter.0 + letter.1.len_utf8()..].starts_with('*');
        if is_cjk(mark.1) {
            rewrite.put(start + mark.0, CJK_LETTER);
        } else if is_cjk(letter.1) && mark.1.is_ascii_punctuation() && !is_between_stars {
            rewrite.put(start + letter.0, CJK_MARK);
        }
    }
}
