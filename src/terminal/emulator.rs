//! Alacritty's emulator, with the answers to what programs ask of it.

use std::sync::Arc;
use std::time::Instant;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::{Config, MIN_COLUMNS, MIN_SCREEN_LINES, Osc52, TermMode};
use alacritty_terminal::vte::ansi::{Color, NamedColor, Processor, Rgb};
use parking_lot::Mutex;

use super::{Activity, last_command, text};

const ESCAPE: u8 = 0x1b;
/// The byte that ends whatever sequence the parser is in.
const CANCEL: u8 = 0x18;
/// The parser keeps all of an unfinished sequence, so one is ended when this much has come since the last escape.
const MAX_SEQUENCE_BYTES: usize = 4 << 20;

pub type Term = alacritty_terminal::Term<Events>;

/// The size of a screen, in cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

impl Dimensions for Size {
    fn total_lines(&self) -> usize {
        self.screen_lines()
    }

    fn screen_lines(&self) -> usize {
        self.rows.max(MIN_SCREEN_LINES)
    }

    fn columns(&self) -> usize {
        self.columns.max(MIN_COLUMNS)
    }
}

/// The colours that programs choose by name, as sRGB bytes.
#[derive(Clone, Copy, Default)]
pub struct Palette {
    pub sixteen: [[u8; 3]; 16],
    pub foreground: [u8; 3],
    pub background: [u8; 3],
}

impl Palette {
    /// Returns the colour at an index of the emulator's table: the sixteen, xterm's cube and greys, and the defaults.
    fn at(&self, index: usize) -> [u8; 3] {
        match index {
            0..16 => self.sixteen[index],
            16..232 => [36, 6, 1].map(|place| [0, 95, 135, 175, 215, 255][(index - 16) / place % 6]),
            232..256 => [(8 + 10 * (index - 232)) as u8; 3],
            _ if index == NamedColor::Background as usize => self.background,
            _ => self.foreground,
        }
    }
}

/// The emulator's requests that have yet to be seen to.
#[derive(Clone, Default)]
pub struct Events(Arc<Mutex<Vec<Event>>>);

impl EventListener for Events {
    fn send_event(&self, event: Event) {
        if matches!(event, Event::PtyWrite(_) | Event::ColorRequest(..) | Event::ClipboardStore(..)) {
            self.0.lock().push(event);
        }
    }
}

/// A screen with its scrollback, and the parser that writes to it.
pub struct Emulator {
    pub term: Term,
    pub palette: Palette,
    /// The text that a program has last asked to have on the clipboard.
    pub copied: Option<String>,
    pub activity: Activity,
    parser: Processor,
    events: Events,
    bytes_since_escape: usize,
    /// The user has entered a command line of this many lines, and the shell has yet to echo its end.
    entered_lines: Option<usize>,
}

impl Emulator {
    pub(super) fn new(size: Size, scrollback_rows: usize, may_copy: bool) -> Self {
        let osc52 = if may_copy { Osc52::OnlyCopy } else { Osc52::Disabled };
        let config = Config { scrolling_history: scrollback_rows, osc52, ..Config::default() };
        let events = Events::default();
        Self {
            term: Term::new(config, &size, events.clone()),
            palette: Palette::default(),
            copied: None,
            activity: Activity::default(),
            parser: Processor::new(),
            events,
            bytes_since_escape: 0,
            entered_lines: None,
        }
    }

    pub fn size(&self) -> Size {
        Size { columns: self.term.columns(), rows: self.term.screen_lines() }
    }

    /// Returns whether the size has changed.
    pub(super) fn resize(&mut self, size: Size) -> bool {
        let before = self.size();
        self.term.resize(size);
        self.size() != before
    }

    pub(super) fn feed(&mut self, mut bytes: &[u8]) {
        self.bytes_since_escape = if bytes.contains(&ESCAPE) { 0 } else { self.bytes_since_escape + bytes.len() };
        if let Some(lines) = self.entered_lines
            && let Some(line_end) = bytes.iter().position(|byte| *byte == b'\n')
        {
            self.parser.advance(&mut self.term, &bytes[..line_end]);
            self.activity.note_line(last_command::mark(&mut self.term, lines));
            self.entered_lines = None;
            bytes = &bytes[line_end..];
        }
        self.parser.advance(&mut self.term, bytes);
        if self.term.mode().contains(TermMode::ALT_SCREEN) && self.activity.is_in_period() {
            let bottom = self.term.bottommost_line();
            for (first, last) in [(Line(0), Line(0)), ((bottom - 1i32).max(Line(0)), bottom)] {
                self.activity.note_status_rows(&text::rows(&self.term, first, last));
            }
        }
        // Inside a character, the cancel would break that.
        if self.bytes_since_escape > MAX_SEQUENCE_BYTES && bytes.last().is_some_and(u8::is_ascii) {
            self.parser.advance(&mut self.term, &[CANCEL]);
            self.bytes_since_escape = 0;
        }
    }

    pub(super) fn held_until(&self) -> Option<Instant> {
        self.parser.sync_timeout().sync_timeout()
    }

    pub(super) fn release_held_output(&mut self) {
        self.parser.stop_sync(&mut self.term);
    }

    /// Sees to the requests in the output so far, and returns what the program is to be told.
    pub(super) fn take_answers(&mut self) -> String {
        let events = std::mem::take(&mut *self.events.0.lock());
        let mut answers = String::new();
        for event in events {
            match event {
                Event::PtyWrite(answer) => answers += &answer,
                Event::ColorRequest(index, answer) => {
                    let [r, g, b] = self.colour_at(index);
                    answers += &answer(Rgb { r, g, b });
                }
                Event::ClipboardStore(_, text) => self.copied = Some(text),
                _ => {}
            }
        }
        answers
    }

    pub fn colour(&self, colour: Color) -> [u8; 3] {
        match colour {
            Color::Spec(Rgb { r, g, b }) => [r, g, b],
            Color::Named(name) => self.colour_at(name as usize),
            Color::Indexed(index) => self.colour_at(index.into()),
        }
    }

    /// A colour that the program has redefined wins over the palette's.
    fn colour_at(&self, index: usize) -> [u8; 3] {
        self.term.colors()[index].map_or_else(|| self.palette.at(index), |Rgb { r, g, b }| [r, g, b])
    }

    /// Notes that the user has entered a command line of this many lines at the shell's prompt.
    pub fn note_command(&mut self, lines: usize) {
        self.entered_lines = Some(lines);
    }

    /// Returns whether the cursor stands after some text, as it does at a prompt.
    pub fn is_mid_line(&self) -> bool {
        self.term.grid().cursor.point.column > 0
    }

    /// Returns whether the screen looks as it does when a command has just ended.
    pub(super) fn may_show_new_prompt(&self) -> bool {
        self.is_mid_line() && self.entered_lines.is_none() && self.activity.is_in_period()
    }

    pub fn has_run_command(&self) -> bool {
        !self.activity.lines.is_empty()
    }

    /// Returns the last command line with its prompt and output. `has_ended` says that the next prompt follows it.
    pub fn last_command(&self, has_ended: bool) -> Option<String> {
        self.has_run_command().then(|| last_command::text(&self.term, has_ended)).filter(|text| !text.is_empty())
    }

    /// Returns the rows in view as text.
    pub fn screen_text(&self) -> String {
        let top = Line(0) - self.term.grid().display_offset();
        text::rows(&self.term, top, top + (self.term.screen_lines() - 1))
    }
}
