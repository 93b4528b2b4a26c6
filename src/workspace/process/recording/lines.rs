//! Follows the cursor of a command's output over its last rows.

use std::collections::VecDeque;

use alacritty_terminal::vte::ansi::{Attr, ClearMode, Handler, LineClearMode, NamedPrivateMode, PrivateMode};

use super::colors::hue_of;
use super::kept_rows::KeptRows;
use super::row::{Pen, Row};
use super::{COLUMNS, ROWS};
use crate::protocol::StyledOutput;
use crate::workspace::process::answers::Answers;

const ALTERNATE_SCREEN: PrivateMode = PrivateMode::Named(NamedPrivateMode::SwapScreenAndSetRestoreCursor);

/// Takes what a decoder finds in the output, and passes each row on once the cursor can no longer reach it.
pub struct Lines {
    pub kept: KeptRows,
    /// The rows that the cursor can still reach, of which there is always at least one.
    pub live: VecDeque<Row>,
    row: usize,
    column: usize,
    pen: Pen,
    /// The number of the first row that has been written since the output was last read.
    pub first_unread: Option<usize>,
    pub answers: Answers,
    /// The column of the first echo in the line that is being printed.
    answer_column: Option<usize>,
    is_on_alternate_screen: bool,
    /// The command is the user's own.
    pub is_users: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self {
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
        }
    }

    /// Returns the rows from the one with the number `first` on, in at most `limit` bytes.
    pub fn text_from(&self, first: usize, limit: usize) -> StyledOutput {
        self.kept.text_from(first, &self.live, limit).without(&self.answers)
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
            Attr::Foreground(color) => self.pen.hue = hue_of(color),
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
