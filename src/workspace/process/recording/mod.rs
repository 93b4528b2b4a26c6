//! A command's output as lines of text, in bounded memory: its head and its tail.
//!
//! The terminal's own screen cannot serve for this. It drops blanks at the end of a line, a tab at its right edge and
//! bytes that are not UTF-8, and forgets what `clear` erases, while a model quotes what it reads in its edits.

mod colors;
mod kept_rows;
mod lines;
mod row;

use lines::Lines;
use row::RawText;

use super::answers::Answers;
use super::decoder::Decoder;
use crate::protocol::StyledOutput;

/// The number of rows that the cursor can still go back to.
pub const ROWS: usize = 40;
pub const COLUMNS: usize = 120;
const PREVIEW_ROWS: usize = 8;

/// Turns a command's output into plain text and colours, without what a progress bar has overwritten.
pub struct Recording {
    decoder: Decoder,
    lines: Lines,
}

impl Recording {
    /// Returns a recording that keeps at most `limit` bytes of text.
    pub fn new(limit: usize) -> Self {
        Self { decoder: Decoder::default(), lines: Lines::new(limit) }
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
        self.abridged(self.lines.kept.limit())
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
        let limit = limit.min(self.lines.kept.limit());
        self.lines.first_unread.map(|first| self.lines.text_from(first, limit)).unwrap_or_default()
    }

    pub fn note_read(&mut self) {
        self.lines.first_unread = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::AnsiColor;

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
