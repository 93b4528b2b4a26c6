//! Makes the rows of one line of a diff: its numbers, its sign and its wrapped text.

use std::ops::Range;

use super::listing::NumberedLine;
use crate::protocol::diff::{DiffLine, LineKind};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::width::{is_invisible, is_plain};
use crate::text::wrap::{Breaks, hang, wrap};

/// The most cells that one tab, one invisible character or the mark of a carriage return takes.
const MAX_STAND_IN_CELLS: usize = "<U+10FFFF>".len();

/// What stands around the text of each line.
pub struct Gutter {
    /// The width of a line number, or `None` if there is no room for them.
    digits: Option<usize>,
    /// Each side has a column of its own, and so only its own numbers.
    is_split: bool,
    /// The cells that are left for the text.
    room: usize,
    /// A carriage return is shown only where it tells lines apart.
    shows_returns: bool,
}

impl Gutter {
    /// Fits the gutter to some lines in a column of `cells`.
    pub fn new<'a>(lines: impl Iterator<Item = NumberedLine<'a>>, cells: usize, is_split: bool) -> Self {
        let mut last_number = 0;
        let mut endings = [false; 2];
        for NumberedLine { line, numbers } in lines.filter(|line| line.line.kind != LineKind::Remark) {
            last_number = last_number.max(numbers[0]).max(numbers[1]);
            endings[usize::from(line.raw.ends_with("\r\n"))] |= line.raw.ends_with('\n');
        }
        let numbers_cells = |digits: usize| (digits + 1) * if is_split { 1 } else { 2 };
        let digits = Some(last_number.to_string().len().max(2)).filter(|digits| cells >= numbers_cells(*digits) + 22);
        let room = cells.saturating_sub(digits.map_or(0, numbers_cells) + 2);
        Self { digits, is_split, room, shows_returns: endings == [true; 2] }
    }

    /// Returns the spaces that stand in the place of the numbers.
    pub fn blank(&self) -> String {
        self.numbers([None; 2], 0)
    }

    fn numbers(&self, numbers: [Option<usize>; 2], side: usize) -> String {
        let Some(digits) = self.digits else { return String::new() };
        let shown = if self.is_split { &numbers[side..=side] } else { &numbers };
        let text = |number: &Option<usize>| number.map_or(String::new(), |number| number.to_string());
        shown.iter().map(|number| format!("{:>digits$} ", text(number))).collect()
    }

    fn shows_return(&self, line: DiffLine) -> bool {
        self.shows_returns && line.raw.ends_with("\r\n")
    }

    pub fn height(&self, line: DiffLine) -> usize {
        if line.kind == LineKind::Remark {
            return 1;
        }
        // No visible character takes more cells than bytes, so most lines are known to fit without being laid out.
        let text = line.signed_text();
        let stand_ins = if is_plain(text) { 0 } else { text.chars().filter(|letter| is_invisible(*letter)).count() };
        let widest = text.len() - 1 + MAX_STAND_IN_CELLS * (stand_ins + usize::from(self.shows_return(line)));
        if widest <= self.room { 1 } else { self.wrapped(line).len() }
    }

    fn wrapped(&self, line: DiffLine) -> Vec<Line> {
        let mut text = Line { code: Some(0), ..Line::at(line.offset) };
        text.push(&line.signed_text()[1..], Style::TEXT, line.offset + 1);
        if self.shows_return(line) {
            text.decorate("<CR>", Style::MUTED);
        }
        wrap(text, self.room, Breaks::Anywhere)
    }

    /// Returns a line's rows, with some source bytes emphasised. `side` is its column, if there are two.
    pub fn rows(&self, NumberedLine { line, numbers }: NumberedLine, side: usize, words: &[Range<usize>]) -> Vec<Line> {
        let blank = self.blank();
        let text = line.signed_text();
        let (marker, bg) = match line.kind {
            LineKind::Added => (Style::fg(Role::Success).bold(), Some((Role::Added, Role::AddedWords))),
            LineKind::Removed => (Style::fg(Role::Error).bold(), Some((Role::Removed, Role::RemovedWords))),
            LineKind::Context => (Style::TEXT, None),
            LineKind::Remark => {
                return vec![Line::at(line.offset).with(format!("{blank}{text}"), Style::MUTED.italic())];
            }
        };
        let mut rows = self.wrapped(line);
        for row in rows.iter_mut().filter(|_| !words.is_empty()) {
            emphasise(row, words, bg.map(|(_, words)| words));
        }
        let numbers = [line.kind.is_in_old().then_some(numbers[0]), line.kind.is_in_new().then_some(numbers[1])];
        let mut first = Line::default().with(self.numbers(numbers, side), Style::MUTED);
        first.mark_up(&text[..1], marker);
        first.decorate(" ", marker);
        hang(&mut rows, &first, &Line::default().with(format!("{blank}  "), Style::MUTED));
        rows.into_iter().map(|row| Line { bg: bg.map(|(row, _)| (0, row)), is_verbatim: true, ..row }).collect()
    }
}

/// Emphasises what a row shows of some source bytes. It is done after wrapping, so that it cannot change the height.
fn emphasise(row: &mut Line, words: &[Range<usize>], bg: Option<Role>) {
    let mut shown = Vec::new();
    let mut start = 0;
    for span in &row.spans {
        let source = span.source.clone().unwrap_or_default();
        for words in words.iter().filter(|words| words.start < source.end && source.start < words.end) {
            let bytes = words.start.max(source.start) - source.start..words.end.min(source.end) - source.start;
            let bytes = if source.len() == span.text.len() { bytes } else { 0..span.text.len() };
            shown.push(start + bytes.start..start + bytes.end);
        }
        start += span.text.len();
    }
    row.restyle(&shown, |span, _| span.style = Style { bg, ..span.style.bold() });
}
