//! What a terminal would show of a command's output, in bounded memory: its head and its tail.

use std::collections::VecDeque;

use anstyle_parse::{Params, Perform};

use super::terminal_decoder::Decoder;
use crate::protocol::{AnsiColor, ColorSpan, StyledOutput};

/// The number of rows that the cursor can still go back to.
pub const ROWS: usize = 40;
pub const COLUMNS: usize = 120;
const PREVIEW_ROWS: usize = 8;
/// The most columns in a row. A longer line is kept in pieces.
const MAX_ROW_COLUMNS: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq)]
struct Pen {
    hue: Option<AnsiColor>,
    bold: bool,
}

#[derive(Default)]
struct Row {
    cells: Vec<(char, Pen)>,
    ends_line: bool,
}

impl Row {
    fn bytes(&self) -> usize {
        self.cells.iter().map(|(character, _)| character.len_utf8()).sum::<usize>() + usize::from(self.ends_line)
    }
}

/// A small terminal emulator that turns a command's output into plain text and colours.
pub struct Terminal {
    decoder: Decoder,
    screen: Screen,
}

struct Screen {
    limit: usize,
    head: (Vec<Row>, usize),
    omitted: u64,
    tail: (VecDeque<Row>, usize),
    /// The rows that the cursor can still reach, of which there is always at least one.
    live: VecDeque<Row>,
    row: usize,
    column: usize,
    pen: Pen,
}

impl Terminal {
    /// Returns a terminal that keeps at most `limit` bytes of text.
    pub fn new(limit: usize) -> Self {
        let live = VecDeque::from([Row::default()]);
        let screen = Screen {
            limit,
            head: Default::default(),
            omitted: 0,
            tail: Default::default(),
            live,
            row: 0,
            column: 0,
            pen: Pen::default(),
        };
        Self { decoder: Decoder::default(), screen }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.decoder.write(bytes, &mut self.screen);
    }

    /// Returns the last few rows.
    pub fn preview(&self) -> StyledOutput {
        let live = &self.screen.live;
        let end = live.iter().rposition(|row| !row.cells.is_empty()).map_or(0, |last| last + 1);
        let mut printed = StyledOutput::default();
        append(&mut printed, live.range(end.saturating_sub(PREVIEW_ROWS)..end));
        printed
    }

    pub fn finish(self) -> StyledOutput {
        let mut screen = self.screen;
        self.decoder.finish(&mut screen);
        while !screen.live.is_empty() {
            screen.scroll();
        }
        let mut printed = StyledOutput::default();
        append(&mut printed, screen.head.0.iter());
        if screen.omitted > 0 {
            let gap = if printed.text.ends_with('\n') { "" } else { "\n" };
            printed.text += &format!("{gap}[… {} bytes omitted …]\n", screen.omitted);
        }
        append(&mut printed, screen.tail.0.iter());
        printed
    }
}

fn append<'a>(printed: &mut StyledOutput, rows: impl Iterator<Item = &'a Row>) {
    for row in rows {
        for run in row.cells.chunk_by(|left, right| left.1 == right.1) {
            let start = printed.text.len();
            let Pen { hue, bold } = run[0].1;
            printed.text.extend(run.iter().map(|(character, _)| character));
            if hue.is_some() || bold {
                printed.color_spans.push(ColorSpan { bytes: start..printed.text.len(), hue, bold });
            }
        }
        printed.text.extend(row.ends_line.then_some('\n'));
    }
}

impl Screen {
    /// Moves the top row out of the cursor's reach.
    fn scroll(&mut self) {
        let Some(row) = self.live.pop_front() else { return };
        let bytes = row.bytes();
        let (head, head_bytes) = &mut self.head;
        let (tail, tail_bytes) = &mut self.tail;
        self.row = self.row.saturating_sub(1);
        if tail.is_empty() && self.omitted == 0 && *head_bytes + bytes <= self.limit * 3 / 5 {
            *head_bytes += bytes;
            return head.extend((bytes > 0).then_some(row));
        }
        *tail_bytes += bytes;
        tail.extend((bytes > 0).then_some(row));
        while *head_bytes + *tail_bytes > self.limit {
            let Some(oldest) = tail.pop_front() else { break };
            *tail_bytes -= oldest.bytes();
            self.omitted += oldest.bytes() as u64;
        }
    }

    fn next_row(&mut self, ends_line: bool) {
        self.live[self.row].ends_line |= ends_line;
        self.row += 1;
        self.column = 0;
        if self.row == self.live.len() {
            self.live.push_back(Row::default());
        }
        if self.live.len() > ROWS {
            self.scroll();
        }
    }

    fn set_pen(&mut self, parameters: &Params) {
        let mut codes = parameters.iter().flatten().copied();
        while let Some(code) = codes.next() {
            match code {
                0 => self.pen = Pen::default(),
                1 | 22 => self.pen.bold = code == 1,
                30..=37 | 90..=97 => self.pen.hue = hue(code % 10),
                39 => self.pen.hue = None,
                38 | 48 | 58 => {
                    let chosen = match codes.next() {
                        Some(5) => codes.next().and_then(indexed_color),
                        _ => nearest_color([(); 3].map(|()| codes.next().unwrap_or(0))),
                    };
                    self.pen.hue = if code == 38 { chosen } else { self.pen.hue };
                }
                _ => {}
            }
        }
    }
}

/// Returns the colour with this ANSI number, whose bits are red, green and blue. Black and white are the text's own
/// colour.
fn hue(number: u16) -> Option<AnsiColor> {
    [AnsiColor::Red, AnsiColor::Green, AnsiColor::Yellow, AnsiColor::Blue, AnsiColor::Magenta, AnsiColor::Cyan]
        .get(usize::from(number).checked_sub(1)?)
        .copied()
}

fn indexed_color(index: u16) -> Option<AnsiColor> {
    match index {
        0..16 => hue(index % 8),
        16..232 => nearest_color([36, 6, 1].map(|place| (index - 16) / place % 6)),
        _ => None,
    }
}

fn nearest_color(channels: [u16; 3]) -> Option<AnsiColor> {
    let strongest = u32::from(channels.into_iter().max()?);
    hue((0..3).map(|index| u16::from(u32::from(channels[index]) * 3 > strongest * 2) << index).sum())
}

impl Perform for Screen {
    fn print(&mut self, character: char) {
        if self.column >= MAX_ROW_COLUMNS.min(self.limit / 8).max(1) {
            self.next_row(false);
        }
        let cells = &mut self.live[self.row].cells;
        if cells.len() <= self.column {
            cells.resize(self.column + 1, (' ', Pen::default()));
        }
        cells[self.column] = (character, self.pen);
        self.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.next_row(true),
            b'\r' => self.column = 0,
            b'\x08' => self.column = self.column.saturating_sub(1),
            b'\t' => self.print('\t'),
            // A NUL separates the names that `find -print0` gives.
            0 => self.print('␀'),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], ignored: bool, action: u8) {
        let first = usize::from(parameters.iter().flatten().next().copied().unwrap_or(0));
        let count = first.clamp(1, COLUMNS);
        match action {
            _ if ignored || !intermediates.is_empty() => {}
            b'm' => self.set_pen(parameters),
            b'A' => self.row = self.row.saturating_sub(count),
            b'F' => (self.row, self.column) = (self.row.saturating_sub(count), 0),
            b'B' => self.row = (self.row + count).min(self.live.len() - 1),
            b'C' => self.column += count,
            b'D' => self.column = self.column.saturating_sub(count),
            b'G' => self.column = count - 1,
            b'K' if first == 0 => self.live[self.row].cells.truncate(self.column),
            b'K' if first == 2 => self.live[self.row].cells.clear(),
            // Clearing the whole screen is not followed, as it would lose what was printed.
            b'J' if first == 0 => {
                self.live.truncate(self.row + 1);
                self.live[self.row].cells.truncate(self.column);
                self.live[self.row].ends_line = false;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(output: &str, limit: usize) -> StyledOutput {
        let mut terminal = Terminal::new(limit);
        for piece in output.as_bytes().chunks(3) {
            terminal.write(piece);
        }
        terminal.finish()
    }

    #[test]
    fn what_is_overwritten_is_gone() {
        for (output, expected) in [
            ("10%\r100%\r\n\tdone 日本", "100%\n\tdone 日本"),
            ("building 1/2\r\x1b[Kok\n", "ok\n"),
            ("a: 1\nb: 1\n\x1b[2Aa: 2\n\x1b[2Kb: 2\n", "a: 2\nb: 2\n"),
            ("\x1b]0;title\x07\x1b[?25l\x1b[2Jx\x08y", "y"),
        ] {
            assert_eq!(shown(output, 4096).text, expected);
        }
    }

    #[test]
    fn neither_a_stray_byte_nor_an_open_sequence_costs_other_text() {
        for (output, expected) in [
            (&b"caf\xe9\nsald\xe4-5"[..], "caf\\xE9\nsald\\xE4-5"),
            (b"\xe6\x97\x1b[1m\xe6\x97\xa5\xf0\x9f", "\\xE6\\x97日\\xF0\\x9F"),
            (b"a\x1b]b\nc\x1bPd\x1b[0me\x1b_f", "ab\ncdef"),
            (b"\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\", "link"),
            ("\x1b[日本 x".as_bytes(), "日本 x"),
        ] {
            let mut terminal = Terminal::new(4096);
            for byte in output.chunks(1) {
                terminal.write(byte);
            }
            assert_eq!(terminal.finish().text, expected);
        }
    }

    #[test]
    fn colours_of_any_depth_become_hues() {
        let printed = shown("\x1b[1;31ma\x1b[mb\x1b[38;5;46mc\x1b[48;2;0;0;255;38;2;250;240;10md\x1b[37me", 4096);
        let color_spans: Vec<_> =
            printed.color_spans.iter().map(|tint| (&printed.text[tint.bytes.clone()], tint.hue, tint.bold)).collect();
        assert_eq!(
            color_spans,
            [
                ("a", Some(AnsiColor::Red), true),
                ("c", Some(AnsiColor::Green), false),
                ("d", Some(AnsiColor::Yellow), false)
            ]
        );
    }

    #[test]
    fn head_and_tail_are_kept_of_any_amount() {
        for middle in [
            "line\n".repeat(50_000),
            "é".repeat(50_000),
            format!("\x1b]0;{}\x07{}", "x".repeat(99_999), "\x1b[99Cx".repeat(9999)),
        ] {
            let text = shown(&format!("start\n{middle}\nend"), 1000).text;
            assert!(text.starts_with("start\n") && text.ends_with("\nend") && text.contains("bytes omitted"), "{text}");
            assert!(text.len() < 1040);
        }
        assert_eq!(shown(&"x".repeat(1000), 1000).text, "x".repeat(1000));
    }
}
