//! `/colors`: a card on which to see what a screen, or a call's codec, does to colours and fine text.

use super::{Handled, Layer, dialog, dismiss};
use crate::config::themes::ROLES;
use crate::text::style::{Role, Style};
use crate::ui::canvas::frame::Frame;
use crate::ui::canvas::grid::{Rect, Rgb};
use crate::ui::context::Context;
use crate::ui::input::Input;
use crate::ui::widgets::pager::Pager;

const ROLE_CELLS: usize = 28;
const LABEL_CELLS: usize = 10;
const PURE: [u32; 8] = [0xff0000, 0x00ff00, 0x0000ff, 0x00ffff, 0xff00ff, 0xffff00, 0xffffff, 0x000000];
/// Pairs of text and background colours. A codec that thins out colour smears the last three.
const FINE: [[u32; 2]; 5] =
    [[0xffffff, 0x000000], [0x000000, 0xffffff], [0xff0000, 0x000000], [0xff00ff, 0x0000ff], [0x00ff00, 0xc00000]];
const SAMPLE: &str = "Il1|! O0o rn m .,:; {[()]} ▏▏▏▏ ──── quick brown fox 0123456789";

enum Row {
    Heading(&'static str),
    /// A row of the theme's roles, from this index on.
    Roles(usize),
    /// A ramp of greys, from the first value to the second.
    Ramp(u8, u8),
    Pure,
    PureValues,
    Fine([u32; 2]),
}

/// The scrolling dialog of colour swatches and fine text.
#[derive(Default)]
pub struct TestCard(Pager);

fn rows(across: usize) -> Vec<Row> {
    let mut rows = vec![Row::Heading("The theme's roles")];
    rows.extend((0..ROLES.len()).step_by(across).map(Row::Roles));
    rows.extend([
        Row::Heading("Greys: each step should show"),
        Row::Ramp(0, 255),
        Row::Ramp(0, 30),
        Row::Ramp(225, 255),
    ]);
    rows.extend([
        Row::Heading("Pure colours"),
        Row::Pure,
        Row::PureValues,
        Row::Heading("Fine text: it should stay sharp"),
    ]);
    rows.extend(FINE.map(Row::Fine));
    rows
}

fn paint_row(frame: &mut Frame, mut area: Rect, row: &Row, across: usize) {
    let eighth = area.width / PURE.len();
    match *row {
        Row::Heading(text) => _ = frame.label(area, text, Style::TEXT.bold()),
        Row::Roles(first) => {
            for (name, colour) in ROLES.iter().zip(frame.theme.0).skip(first).take(across) {
                let mut place = area.take_left(ROLE_CELLS);
                frame.recolour(place.take_left(4), None, Rgb::hex(colour));
                frame.label(place, &format!(" #{colour:06x} {name}"), Style::TEXT);
            }
        }
        Row::Ramp(first, last) => {
            frame.label(area.take_left(LABEL_CELLS), &format!("{first:02x} to {last:02x}"), Style::MUTED);
            let cells = (area.width / 16).max(1);
            for step in 0..16 {
                frame.recolour(area.take_left(cells), None, Rgb([first + (last - first) / 15 * step; 3]));
            }
        }
        Row::Pure => {
            for colour in PURE {
                frame.recolour(area.take_left(eighth), None, Rgb::hex(colour));
            }
        }
        Row::PureValues => {
            for colour in PURE {
                frame.label(area.take_left(eighth), &format!("#{colour:06x}"), Style::MUTED);
            }
        }
        Row::Fine([fg, bg]) => {
            frame.write(area, &format!(" #{fg:06x} on #{bg:06x}  {SAMPLE}"), Style::TEXT);
            frame.recolour(area, Some(Rgb::hex(fg)), Rgb::hex(bg));
        }
    }
}

impl Layer for TestCard {
    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        if self.0.input(input) { Handled::Taken } else { dismiss(input, context) }
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        let widest = 3 * ROLE_CELLS + 6;
        let across = (context.panels.overlay(widest, usize::MAX).inset(2, 1).width / ROLE_CELLS).max(1);
        let rows = rows(across);
        let area = context.panels.overlay(widest, rows.len() + 2);
        // The colours must match their printed hex values, so their contrast is not raised.
        frame.min_contrast = None;
        dialog(frame, area, "Test card", Role::Accent, |frame, mut body| {
            for row in &rows[self.0.rows(frame, area, body.height, rows.len())] {
                paint_row(frame, body.take_top(1), row, across);
            }
            frame.hints(area, &[("Esc", "close"), ("↑↓", "scroll")]);
        });
    }
}
