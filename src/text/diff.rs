//! Unified hunks as rows with a line-number gutter. Rows are counted at once, and made when they are asked for.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::line::Line;
use super::style::{Role, Style};
use super::width::is_invisible;
use super::word_diff::changed_words;
use super::wrap::{Breaks, hang, wrap};
use crate::protocol::diff::{DiffLine, Hunks, LineKind};

/// Removed and added lines are compared in groups of this many, since each is tried against each.
const COMPARED_TOGETHER: usize = 32;
/// The further lines of a longer replacement are not compared word by word.
const MAX_COMPARED_GROUPS: usize = 16;
/// The most cells that one tab, one invisible character or the mark of a carriage return takes.
const MAX_STAND_IN_CELLS: usize = "<U+10FFFF>".len();

/// The rows of one file's hunks at one width. Long lines wrap, since a diff under review must be seen whole.
pub struct DiffLayout {
    items: Vec<Item>,
    height: usize,
    /// The first row of each hunk.
    hunk_starts: Vec<usize>,
    gutter: Gutter,
    /// The items of the removed and added lines of each group that has yet to be compared.
    groups: Vec<Option<[Range<usize>; 2]>>,
    /// The source bytes to emphasise, by item.
    emphasis: HashMap<usize, Vec<Range<usize>>>,
    /// The rows of the items that were last asked for.
    made: BTreeMap<usize, Vec<Line>>,
}

/// One row of a diff.
pub struct DiffRow<'a> {
    pub line: &'a Line,
    pub hunk: usize,
    /// Whether the row stands in the place of the hunk's header.
    pub is_heading: bool,
}

/// A line of the diff, or a hunk's heading.
struct Item {
    bytes: Range<usize>,
    first_row: usize,
    /// What kind of line it is, or `None` for a heading.
    kind: Option<LineKind>,
    /// The line's numbers in the old and the new file, each of which counts only if the line is in that file.
    numbers: [usize; 2],
    group: Option<u32>,
}

/// What stands around the text of each line.
struct Gutter {
    /// The width of a line number, or `None` if there is no room for them.
    digits: Option<usize>,
    /// The cells that are left for the text.
    room: usize,
    /// A carriage return is shown only where it tells lines apart.
    shows_returns: bool,
}

impl DiffLayout {
    /// Counts the rows. Every hunk but the first has a heading, and the first too if `heads_first`.
    pub fn new(hunks: &Hunks, cells: usize, heads_first: bool) -> Self {
        let mut items = Vec::new();
        let mut first_items = Vec::new();
        let mut last_number = 0;
        for hunk in hunks.iter() {
            first_items.push(items.len());
            last_number = hunk.header.old.end.max(hunk.header.new.end);
            let mut numbers = [hunk.header.old.start, hunk.header.new.start];
            if hunk.offset > 0 || heads_first {
                items.push(Item { bytes: hunk.offset..hunk.offset, first_row: 0, kind: None, numbers, group: None });
            }
            for line in &hunk.lines {
                let bytes = line.offset..line.offset + line.raw.len();
                items.push(Item { bytes, first_row: 0, kind: Some(line.kind), numbers, group: None });
                numbers[0] += usize::from(line.kind.is_in_old());
                numbers[1] += usize::from(line.kind.is_in_new());
            }
        }
        let gutter = Gutter::new(items.iter().filter_map(|item| item.line(hunks)), last_number, cells);
        let mut height = 0;
        for item in &mut items {
            item.first_row = height;
            height += item.line(hunks).map_or(1, |line| gutter.height(line));
        }
        let hunk_starts =
            first_items.iter().map(|index| items.get(*index).map_or(height, |item| item.first_row)).collect();
        let groups = group_replacements(&mut items);
        Self { items, height, hunk_starts, gutter, groups, emphasis: HashMap::new(), made: BTreeMap::new() }
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn hunk_starts(&self) -> &[usize] {
        &self.hunk_starts
    }

    /// Returns some of the rows. `hunks` are those that the layout was made for.
    pub fn rows(&mut self, hunks: &Hunks, shown: Range<usize>) -> impl Iterator<Item = DiffRow<'_>> {
        let first = self.items.partition_point(|item| item.first_row <= shown.start).saturating_sub(1);
        let wanted = first..self.items.partition_point(|item| item.first_row < shown.end);
        self.made.retain(|index, _| wanted.contains(index));
        for index in wanted {
            if !self.made.contains_key(&index) {
                let rows = self.make(hunks, index);
                self.made.insert(index, rows);
            }
        }
        let Self { made, items, hunk_starts, .. } = &*self;
        let skipped = items.get(first).map_or(0, |item| shown.start - item.first_row);
        let rows = made.iter().flat_map(move |(index, rows)| {
            let item = &items[*index];
            let hunk = hunk_starts.partition_point(|start| *start <= item.first_row).saturating_sub(1);
            rows.iter().map(move |line| DiffRow { line, hunk, is_heading: item.kind.is_none() })
        });
        rows.skip(skipped).take(shown.len())
    }

    /// Returns the rows from the top, at most `limit` of them.
    pub fn into_lines(mut self, hunks: &Hunks, limit: usize) -> Vec<Line> {
        (0..self.items.len()).flat_map(|index| self.make(hunks, index)).take(limit).collect()
    }

    fn make(&mut self, hunks: &Hunks, index: usize) -> Vec<Line> {
        if let Some(group) = self.items[index].group.and_then(|group| self.groups[group as usize].take()) {
            self.compare(hunks, group);
        }
        let item = &self.items[index];
        let blank = self.gutter.numbers(None, None);
        let Some(line) = item.line(hunks) else {
            return vec![Line::at(item.bytes.start).with(format!("{blank}⋯"), Style::MUTED)];
        };
        let text = line.signed_text();
        let (marker, bg) = match line.kind {
            LineKind::Added => (Style::fg(Role::Success).bold(), Some((Role::Added, Role::AddedWords))),
            LineKind::Removed => (Style::fg(Role::Error).bold(), Some((Role::Removed, Role::RemovedWords))),
            LineKind::Context => (Style::TEXT, None),
            LineKind::Remark => {
                return vec![Line::at(line.offset).with(format!("{blank}{text}"), Style::MUTED.italic())];
            }
        };
        let mut rows = self.gutter.wrapped(line);
        if let Some(words) = self.emphasis.get(&index) {
            for row in &mut rows {
                emphasise(row, words, bg.map(|(_, words)| words));
            }
        }
        let [old, new] = item.numbers;
        let numbers = self.gutter.numbers(line.kind.is_in_old().then_some(old), line.kind.is_in_new().then_some(new));
        let mut first = Line::default().with(numbers, Style::MUTED);
        first.mark_up(&text[..1], marker);
        first.decorate(" ", marker);
        hang(&mut rows, &first, &Line::default().with(format!("{blank}  "), Style::MUTED));
        rows.into_iter().map(|row| Line { bg: bg.map(|(row, _)| (0, row)), ..row }).collect()
    }

    fn compare(&mut self, hunks: &Hunks, group: [Range<usize>; 2]) {
        let [old, new] = group.clone().map(|indices| {
            let lines = self.items[indices].iter().filter_map(|item| item.line(hunks));
            lines.map(|line| &line.signed_text()[1..]).collect::<Vec<_>>()
        });
        for (indices, side) in group.into_iter().zip(changed_words(&old, &new)) {
            for (index, words) in indices.zip(side).filter(|(_, words)| !words.is_empty()) {
                let start = self.items[index].bytes.start + 1;
                self.emphasis.insert(index, words.iter().map(|bytes| start + bytes.start..start + bytes.end).collect());
            }
        }
    }
}

impl Item {
    fn line<'a>(&self, hunks: &'a Hunks) -> Option<DiffLine<'a>> {
        Some(DiffLine { kind: self.kind?, offset: self.bytes.start, raw: &hunks.as_str()[self.bytes.clone()] })
    }
}

impl Gutter {
    fn new<'a>(lines: impl Iterator<Item = DiffLine<'a>> + Clone, last_number: usize, cells: usize) -> Self {
        let digits = Some(last_number.to_string().len().max(2)).filter(|digits| cells >= 2 * digits + 24);
        let mut content = lines.filter(|line| line.kind != LineKind::Remark);
        let shows_returns =
            content.clone().any(|line| line.raw.ends_with("\r\n")) && content.any(|line| !line.raw.ends_with("\r\n"));
        Self { digits, room: cells.saturating_sub(digits.map_or(0, |digits| 2 * digits + 2) + 2), shows_returns }
    }

    fn numbers(&self, old: Option<usize>, new: Option<usize>) -> String {
        let [old, new] = [old, new].map(|number| number.map_or(String::new(), |number| number.to_string()));
        self.digits.map_or(String::new(), |digits| format!("{old:>digits$} {new:>digits$} "))
    }

    fn shows_return(&self, line: DiffLine) -> bool {
        self.shows_returns && line.raw.ends_with("\r\n")
    }

    fn height(&self, line: DiffLine) -> usize {
        if line.kind == LineKind::Remark {
            return 1;
        }
        // No visible character takes more cells than bytes, so most lines are known to fit without being laid out.
        let stand_ins = line.signed_text().chars().filter(|character| is_invisible(*character)).count();
        let widest =
            line.signed_text().len() - 1 + MAX_STAND_IN_CELLS * (stand_ins + usize::from(self.shows_return(line)));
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
}

/// Finds the removed lines that added ones follow, and returns them in groups. Each item is told its group.
fn group_replacements(items: &mut [Item]) -> Vec<Option<[Range<usize>; 2]>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for run in items.chunk_by(|item, next| item.kind == next.kind) {
        if run[0].kind != Some(LineKind::Remark) {
            runs.push((run[0].kind, start..start + run.len()));
        }
        start += run.len();
    }
    let mut groups = Vec::new();
    for [(kind, removed), (next_kind, added)] in runs.array_windows() {
        if (*kind, *next_kind) != (Some(LineKind::Removed), Some(LineKind::Added)) {
            continue;
        }
        let [removed, added] = [removed, added].map(|run| {
            run.clone().step_by(COMPARED_TOGETHER).map(|start| start..run.end.min(start + COMPARED_TOGETHER))
        });
        for (removed, added) in removed.zip(added).take(MAX_COMPARED_GROUPS) {
            for index in removed.clone().chain(added.clone()) {
                items[index].group = u32::try_from(groups.len()).ok();
            }
            groups.push(Some([removed, added]));
        }
    }
    groups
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

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(hunks: &str, cells: usize) -> Vec<Line> {
        let hunks = hunks.into();
        DiffLayout::new(&hunks, cells, false).into_lines(&hunks, usize::MAX)
    }

    fn emphasised(hunks: &str) -> Vec<String> {
        let spans = layout(hunks, 60).into_iter().flat_map(|row| row.spans);
        spans.filter(|span| span.style.bg.is_some()).map(|span| span.text.trim().to_owned()).collect()
    }

    fn rows(hunks: &str, cells: usize) -> Vec<String> {
        layout(hunks, cells).iter().map(Line::text).collect()
    }

    #[test]
    fn lines_are_numbered_on_both_sides_and_shown_whole() {
        let hunks = "@@ -9,2 +9,2 @@\n keep\n-old\n+a new line that is too long for it\n@@ -20 +20,0 @@\n-gone\n";
        let expected = [
            " 9  9   keep",
            "10    - old",
            "   10 + a new line that is too",
            "         long for it",
            "      ⋯",
            "20    - gone",
        ];
        assert_eq!(rows(hunks, 30), expected);
    }

    #[test]
    fn only_the_changed_words_are_emphasised() {
        let hunks = "@@ -1,2 +1,2 @@\n-let port = 8080;\n-one thing\n+let mut port = 9090;\n+quite another\n";
        assert_eq!(emphasised(hunks), ["8080", "mut", "9090"]);
    }

    #[test]
    fn lines_are_compared_with_those_that_they_are_like() {
        let removed = "-width = size(box, 1)\n-height = size(box, 2)\n";
        let added = "+depth = size(box, 0)\n+width = size(box, 10)\n+height = size(box, 20)\n";
        assert_eq!(emphasised(&format!("@@ -1,2 +1,3 @@\n{removed}{added}")), ["1", "2", "10", "20"]);
    }

    #[test]
    fn any_rows_are_the_same_as_in_the_whole_layout() {
        let pieces = ["a", "word ", "\t", "漢", "e\u{301}", "\u{202e}", "👩‍👧", "\r", "é"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let mut text = String::new();
            for index in 0..30 {
                text += if index % 10 == 0 { "@@ -5,9 +5,9 @@\n" } else { "" };
                text += [" ", "-", "+"][random.usize(..3)];
                text.extend((0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]));
                text += "\n";
            }
            let cells = random.usize(6..60);
            let whole = layout(&text, cells);
            assert!(whole.iter().all(|row| row.width() <= cells), "{text}");
            let hunks = text.as_str().into();
            let mut lazy = DiffLayout::new(&hunks, cells, false);
            assert_eq!(lazy.height(), whole.len(), "{text}");
            for _ in 0..5 {
                let start = random.usize(..whole.len());
                let shown = start..random.usize(start..=whole.len());
                let rows: Vec<_> = lazy.rows(&hunks, shown.clone()).map(|row| row.line.clone()).collect();
                assert_eq!(rows, whole[shown], "{text}");
            }
        }
    }

    #[test]
    fn a_change_of_line_ending_alone_is_visible() {
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+a\n", 10), ["- a<CR>", "+ a"]);
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+b\r\n", 10), ["- a", "+ b"]);
    }
}
