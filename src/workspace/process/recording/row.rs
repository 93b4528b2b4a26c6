//! A row of a recording, and rows as text.

use std::ops::Range;

use crate::protocol::{AnsiColor, ColorSpan, StyledOutput};
use crate::workspace::process::answers::Answers;

/// How a character was printed.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Pen {
    pub hue: Option<AnsiColor>,
    pub bold: bool,
    /// The character is the echo of a key of the user's.
    pub is_echo: bool,
}

/// A line of output, or a piece of a long one.
#[derive(Default)]
pub struct Row {
    pub cells: Vec<(char, Pen)>,
    pub ends_line: bool,
}

impl Row {
    pub fn bytes(&self) -> usize {
        self.cells.iter().map(|(character, _)| character.len_utf8()).sum::<usize>() + usize::from(self.ends_line)
    }
}

/// Rows as text that still has the user's answers in it.
#[derive(Default)]
pub struct RawText {
    printed: StyledOutput,
    echoes: Vec<Range<usize>>,
}

impl RawText {
    pub fn append<'a>(&mut self, rows: impl Iterator<Item = &'a Row>) {
        let StyledOutput { text, color_spans } = &mut self.printed;
        for row in rows {
            for run in row.cells.chunk_by(|left, right| left.1 == right.1) {
                let start = text.len();
                let Pen { hue, bold, is_echo } = run[0].1;
                text.extend(run.iter().map(|(character, _)| character));
                if hue.is_some() || bold {
                    color_spans.push(ColorSpan { bytes: start..text.len(), hue, bold });
                }
                if is_echo {
                    self.echoes.push(start..text.len());
                }
            }
            if row.ends_line {
                text.push('\n');
            }
        }
    }

    /// Adds a line that says how many bytes are left out here.
    pub fn append_gap(&mut self, bytes: u64) {
        let text = &mut self.printed.text;
        let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        *text += &format!("{line_end}[… {bytes} bytes omitted …]\n");
    }

    pub fn without(mut self, answers: &Answers) -> StyledOutput {
        answers.mask(&mut self.printed.text, self.echoes);
        self.printed
    }
}
