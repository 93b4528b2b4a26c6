//! Reduces a terminal's colours to the six hues that a card shows.

use alacritty_terminal::vte::ansi::{Color, Rgb};

use crate::protocol::AnsiColor;

/// Returns the hue of a colour, or `None` for black, white and grey.
pub fn hue_of(color: Color) -> Option<AnsiColor> {
    match color {
        Color::Named(name) => indexed_color(name as u16),
        Color::Indexed(index) => indexed_color(index.into()),
        Color::Spec(Rgb { r, g, b }) => nearest_color([r, g, b].map(u16::from)),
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
