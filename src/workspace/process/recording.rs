//! A command's output as lines of text, in bounded memory: its head and its tail.
//!
//! The terminal's own screen cannot serve for this. It drops blanks at the end of a line, a tab at its right edge and
//! bytes that are not UTF-8, and forgets what `clear` erases, while a model quotes what it reads in its edits.

use std::collections::VecDeque;
use std::ops::Range;

use alacritty_terminal::vte::ansi::{
    Attr, ClearMode, Color, Handler, LineClearMode, NamedPrivateMode, PrivateMode, Rgb,
};

use super::answers::Answers;
use super::decoder::Decoder;
use crate::protocol::{AnsiColor, ColorSpan, StyledOutput};

/// The number of rows that the cursor can still go back to.
pub const ROWS: usize = 40;
pub const COLUMNS: usize = 120;
const PREVIEW_ROWS: usize = 8;
/// The most columns in a row. A longer line is kept in pieces.
const MAX_ROW_COLUMNS: usize = 1024;
const ALTERNATE_SCREEN: PrivateMode = PrivateMode::Named(NamedPrivateMode::SwapScreenAndSetRestoreCursor);

#[derive(Clone, Copy, Default, PartialEq)]
struct Pen {
    hue: Option<AnsiColor>,
    bold: bool,
    /// The character is the echo of a key of the user's.
    is_echo: bool,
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

/// The first and the last of any number of rows, up to a limit in bytes.
#[derive(Default)]
struct KeptRows {
    limit: usize,
    head: Vec<Row>,
    tail: VecDeque<Row>,
    bytes: usize,
    omitted_rows: usize,
    omitted_bytes: u64,
}

impl KeptRows {
    fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Returns how many rows have come, those that are left out included.
    fn count(&self) -> usize {
        self.head.len() + self.omitted_rows + self.tail.len()
    }

    fn push(&mut self, row: Row) {
        // An empty row counts as a byte, or any number of them would fit.
        self.bytes += row.bytes().max(1);
        if self.tail.is_empty() && self.omitted_bytes == 0 && self.bytes <= self.limit * 3 / 5 {
            return self.head.push(row);
        }
        self.tail.push_back(row);
        while self.bytes > self.limit
            && let Some(oldest) = self.tail.pop_front()
        {
            self.bytes -= oldest.bytes().max(1);
            self.omitted_rows += 1;
            self.omitted_bytes += oldest.bytes() as u64;
        }
    }

    /// Returns the most columns in a row, so that several rows always fit.
    fn max_columns(&self) -> usize {
        (self.limit / 8).clamp(1, MAX_ROW_COLUMNS)
    }

    /// Adds a row that was made for a higher limit.
    fn push_in_pieces(&mut self, row: &Row) {
        let mut rest = &row.cells[..];
        while let Some((piece, after)) =
            rest.split_at_checked(self.max_columns()).filter(|(_, after)| !after.is_empty())
        {
            self.push(Row { cells: piece.to_vec(), ends_line: false });
            rest = after;
        }
        self.push(Row { cells: rest.to_vec(), ends_line: row.ends_line });
    }

    /// Notes a gap after the rows so far.
    fn skip(&mut self, bytes: u64) {
        for row in self.tail.drain(..) {
            self.bytes -= row.bytes().max(1);
            self.omitted_bytes += row.bytes() as u64;
        }
        self.omitted_bytes += bytes;
    }

    fn text(&self) -> RawText {
        let mut raw = RawText::default();
        raw.append(self.head.iter());
        if self.omitted_bytes > 0 {
            let text = &mut raw.printed.text;
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            *text += &format!("{gap}[… {} bytes omitted …]\n", self.omitted_bytes);
        }
        raw.append(self.tail.iter());
        raw
    }
}

/// Turns a command's output into plain text and colours, without what a progress bar has overwritten.
pub struct Recording {
    decoder: Decoder,
    lines: Lines,
}

struct Lines {
    kept: KeptRows,
    /// The rows that the cursor can still reach, of which there is always at least one.
    live: VecDeque<Row>,
    row: usize,
    column: usize,
    pen: Pen,
    /// The number of the first row that has been written since [`Recording::note_read`].
    first_unread: Option<usize>,
    answers: Answers,
    /// The column of the first echo in the line that is being printed.
    answer_column: Option<usize>,
    is_on_alternate_screen: bool,
    /// The command is the user's own.
    is_users: bool,
}

impl Recording {
    /// Returns a recording that keeps at most `limit` bytes of text.
    pub fn new(limit: usize) -> Self {
        let lines = Lines {
            kept: KeptRows::new(limit),
            live: VecDeque::from([Row::default()]),
            row: 0,
            column: 0,
            pen: Pen::default(),
            first_unread: None,
            answers: Answers::default(),
            answer_column: None,
            is_on_alternate_screen: false,
            is_users: false,
        };
        Self { decoder: Decoder::default(), lines }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.decoder.write(bytes, &mut self.lines);
    }

    /// Returns what the user has typed into the command, which is kept out of the recording.
    pub fn answers(&mut self) -> &mut Answers {
        &mut self.lines.answers
    }

    /// Notes that the user has started the command, and so works in any program of it that fills the screen.
    pub fn note_users_own(&mut self) {
        self.lines.is_users = true;
    }

    pub fn is_empty(&self) -> bool {
        self.lines.kept.count() == 0 && self.lines.live.iter().all(|row| row.bytes() == 0)
    }

    /// Returns the last few rows.
    pub fn preview(&self) -> StyledOutput {
        let live = &self.lines.live;
        let end = live.iter().rposition(|row| !row.cells.is_empty()).map_or(0, |last| last + 1);
        let mut raw = RawText::default();
        raw.append(live.range(end.saturating_sub(PREVIEW_ROWS)..end));
        raw.without(&self.lines.answers)
    }

    /// Notes that the output has ended, and returns all that is kept of it.
    pub fn finish(&mut self) -> StyledOutput {
        self.decoder.finish(&mut self.lines);
        self.abridged(self.lines.kept.limit)
    }

    /// Returns the output in at most `limit` bytes.
    pub fn abridged(&self, limit: usize) -> StyledOutput {
        self.lines.text_from(0, limit)
    }

    pub fn has_unread(&self) -> bool {
        self.lines.first_unread.is_some()
    }

    /// Returns the rows that have been written since [`note_read`](Self::note_read), in at most `limit` bytes.
    pub fn unread(&self, limit: usize) -> StyledOutput {
        let limit = limit.min(self.lines.kept.limit);
        self.lines.first_unread.map(|first| self.lines.text_from(first, limit)).unwrap_or_default()
    }

    pub fn note_read(&mut self) {
        self.lines.first_unread = None;
    }
}

/// Rows as text that still has the user's answers in it.
#[derive(Default)]
struct RawText {
    printed: StyledOutput,
    echoes: Vec<Range<usize>>,
}

impl RawText {
    fn append<'a>(&mut self, rows: impl Iterator<Item = &'a Row>) {
        let StyledOutput { text, color_spans } = &mut self.printed;
        for row in rows {
            for run in row.cells.chunk_by(|left, right| left.1 == right.1) {
                let start = text.len();
                let Pen { hue, bold, is_echo } = run[0].1;
                text.extend(run.iter().map(|(character, _)| character));
                if hue.is_some() || bold {
                    color_spans.push(ColorSpan { bytes: start..text.len(), hue, bold });
                }
                self.echoes.extend(is_echo.then_some(start..text.len()));
            }
            text.extend(row.ends_line.then_some('\n'));
        }
    }

    fn without(mut self, answers: &Answers) -> StyledOutput {
        answers.mask(&mut self.printed.text, self.echoes);
        self.printed
    }
}

impl Lines {
    /// Returns the rows from the one with the number `first` on, in at most `limit` bytes.
    fn text_from(&self, first: usize, limit: usize) -> StyledOutput {
        let KeptRows { head, tail, omitted_rows, omitted_bytes, .. } = &self.kept;
        let tail_start = head.len() + omitted_rows;
        let mut excerpt = KeptRows::new(limit);
        for row in head.iter().skip(first) {
            excerpt.push_in_pieces(row);
        }
        if *omitted_rows > 0 && first < tail_start {
            excerpt.skip(*omitted_bytes);
        }
        for row in tail.iter().chain(&self.live).skip(first.saturating_sub(tail_start)).filter(|row| row.bytes() > 0) {
            excerpt.push_in_pieces(row);
        }
        excerpt.text().without(&self.answers)
    }

    fn next_row(&mut self, ends_line: bool) {
        self.live[self.row].ends_line |= ends_line;
        self.row += 1;
        self.column = 0;
        if self.row == self.live.len() {
            self.live.push_back(Row::default());
        }
        if self.live.len() > ROWS
            && let Some(row) = self.live.pop_front()
        {
            self.kept.push(row);
            self.row -= 1;
        }
    }

    /// Returns whether the user is working in a program that fills the screen, such as an editor.
    fn is_private(&self) -> bool {
        self.is_on_alternate_screen && (self.is_users || self.answers.has_any())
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

/// Only what progress bars use is followed. Clearing the whole screen is not, as that would lose what was printed.
impl Handler for Lines {
    fn input(&mut self, character: char) {
        if self.is_private() {
            return;
        }
        if self.column >= self.kept.max_columns() {
            self.next_row(false);
        }
        let number = self.kept.count() + self.row;
        self.first_unread = Some(self.first_unread.map_or(number, |first| first.min(number)));
        let is_in_edited_answer =
            self.answers.is_edited() && self.answer_column.is_some_and(|first| first <= self.column);
        let is_echo = self.answers.is_echo(character) || is_in_edited_answer;
        self.answer_column = self.answer_column.or(is_echo.then_some(self.column));
        let cells = &mut self.live[self.row].cells;
        if cells.len() <= self.column {
            cells.resize(self.column + 1, (' ', Pen::default()));
        }
        cells[self.column] = (character, Pen { is_echo, ..self.pen });
        self.column += 1;
    }

    fn put_tab(&mut self, _: u16) {
        self.input('\t');
    }

    fn linefeed(&mut self) {
        self.answers.note_line_end();
        self.answer_column = None;
        if !self.is_private() {
            self.next_row(true);
        }
    }

    fn carriage_return(&mut self) {
        self.column = 0;
    }

    fn backspace(&mut self) {
        self.move_backward(1);
    }

    fn move_up(&mut self, rows: usize) {
        self.row = self.row.saturating_sub(rows);
    }

    fn move_up_and_cr(&mut self, rows: usize) {
        self.move_up(rows);
        self.column = 0;
    }

    fn move_down(&mut self, rows: usize) {
        self.row = (self.row + rows).min(self.live.len() - 1);
    }

    fn move_forward(&mut self, columns: usize) {
        self.column += columns.min(COLUMNS);
    }

    fn move_backward(&mut self, columns: usize) {
        self.column = self.column.saturating_sub(columns);
    }

    fn goto_col(&mut self, column: usize) {
        self.column = column.min(COLUMNS - 1);
    }

    fn clear_line(&mut self, mode: LineClearMode) {
        match mode {
            _ if self.is_private() => {}
            LineClearMode::Right => self.live[self.row].cells.truncate(self.column),
            LineClearMode::All => self.live[self.row].cells.clear(),
            LineClearMode::Left => {}
        }
    }

    fn clear_screen(&mut self, mode: ClearMode) {
        if matches!(mode, ClearMode::Below) && !self.is_private() {
            self.live.truncate(self.row + 1);
            self.live[self.row].cells.truncate(self.column);
            self.live[self.row].ends_line = false;
        }
    }

    fn terminal_attribute(&mut self, attribute: Attr) {
        match attribute {
            Attr::Reset => self.pen = Pen::default(),
            Attr::Bold => self.pen.bold = true,
            Attr::CancelBold | Attr::CancelBoldDim => self.pen.bold = false,
            Attr::Foreground(Color::Named(name)) => self.pen.hue = indexed_color(name as u16),
            Attr::Foreground(Color::Indexed(index)) => self.pen.hue = indexed_color(index.into()),
            Attr::Foreground(Color::Spec(Rgb { r, g, b })) => self.pen.hue = nearest_color([r, g, b].map(u16::from)),
            _ => {}
        }
    }

    fn set_private_mode(&mut self, mode: PrivateMode) {
        self.is_on_alternate_screen |= mode == ALTERNATE_SCREEN;
    }

    fn unset_private_mode(&mut self, mode: PrivateMode) {
        if mode == ALTERNATE_SCREEN && self.is_private() {
            self.row = self.live.len() - 1;
            self.column = self.live[self.row].cells.len();
            self.pen = Pen::default();
            self.answers.forget_echo();
        }
        self.is_on_alternate_screen &= mode != ALTERNATE_SCREEN;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(output: &str, limit: usize) -> StyledOutput {
        let mut recording = Recording::new(limit);
        for piece in output.as_bytes().chunks(3) {
            recording.write(piece);
        }
        recording.finish()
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
            let mut recording = Recording::new(4096);
            for byte in output.chunks(1) {
                recording.write(byte);
            }
            assert_eq!(recording.finish().text, expected);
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

    #[test]
    fn what_is_unread_is_given_once_also_when_it_overwrites_an_earlier_row() {
        let mut recording = Recording::new(1000);
        let mut after = |output: &str| {
            recording.write(output.as_bytes());
            let unread = recording.unread(1000).text;
            recording.note_read();
            unread
        };
        assert_eq!(after("a: 1\nb: 1\n"), "a: 1\nb: 1\n");
        assert_eq!(after(""), "");
        assert_eq!(after("\x1b[Ab: 2\n"), "b: 2\n");
        let flood = after(&"line\n".repeat(5000));
        assert!(flood.starts_with("line\n") && flood.contains("bytes omitted") && flood.len() < 1040, "{flood}");
        assert_eq!(after("last\n"), "last\n");
    }

    #[test]
    fn what_the_user_types_is_not_recorded() {
        // Each step is what is typed, whether the terminal may echo it, and the output that follows.
        let recorded = |steps: &[(&str, bool, &str)]| {
            let mut recording = Recording::new(1000);
            for (typed, may_echo, output) in steps {
                recording.answers().note(typed.as_bytes(), *may_echo);
                recording.write(output.as_bytes());
            }
            recording.finish().text
        };
        assert_eq!(recorded(&[("", true, "Go on? "), ("y\r", true, "y\r\nyes, going\n")]), "Go on? *\nyes, going\n");
        // A prompt that draws itself anew prints the earlier keys again.
        assert_eq!(
            recorded(&[("xyz", true, "\rId: xyz"), ("w", true, "\rId: xyzw"), ("\r", true, "\n")]),
            "Id: ****\n"
        );
        let edited = [
            ("", true, "Id: "),
            ("Secet", true, "Secet"),
            ("\x1b[D\x1b[D", true, "\x1b[2D"),
            ("r", true, "\rId: Secret\x1b[2D"),
            ("\r", true, "\r\ngot Secret\n"),
        ];
        assert_eq!(recorded(&edited), "Id: ******\ngot ******\n");
        assert_eq!(recorded(&[("hunter2\r", false, "hello, hunter2\n")]), "hello, *******\n");
        let corrected = [("Zoe", true, "Zoe"), ("\x7f", true, "\x08 \x08"), ("ëy\r", true, "ëy\r\nHi Zoëy\n")];
        assert_eq!(recorded(&corrected), "*****\nHi *****\n");
        assert_eq!(recorded(&[("\x1b[200~abcd\x1b[201~\x1b[A\r", true, "\rId: abcd\n")]), "Id: ****\n");
        assert_eq!(recorded(&[("", true, "a\n\x1b[?1049h"), ("ix", true, "-- x --\n\x1b[?1049lb\n")]), "a\nb\n");
    }
}
