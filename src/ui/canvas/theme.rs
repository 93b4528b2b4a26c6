//! The colour of each role, as the sRGB bytes that reach the screen.

use super::grid::{Pane, Rgb};
use crate::config::themes::{BUILT_IN, Palette};
use crate::text::style::Role;

/// The palette that a frame is painted in, with one colour for each role.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Theme(pub Palette);

impl Default for Theme {
    fn default() -> Self {
        Self(BUILT_IN[0].1)
    }
}

impl Theme {
    /// A terminal's sixteen colours. Signs tell the lines of a diff apart, as there are no dim backgrounds.
    #[rustfmt::skip]
    pub const BASIC: Self = Self([
        0xffffff, 0x000000, 0x000000, 0x00ffff, 0xc0c0c0, 0x808080, 0x808080, 0x00ff00, 0xffff00, 0xff0000, 0xff00ff, 0x00ffff,
        0x000000, 0x000000, 0x008000, 0x800000, 0x000080,
    ]);

    pub fn basic_remote() -> Self {
        let mut palette = Self::BASIC.0;
        palette[Role::Accent as usize] = 0xff00ff;
        palette[Role::HeaderBorder as usize] = 0x00ff00;
        Self(palette)
    }

    pub fn mono() -> Self {
        let mut palette = [0xffffff; _];
        for role in [Role::Surface].iter().chain(&Role::BEHIND_TEXT) {
            palette[*role as usize] = 0;
        }
        Self(palette)
    }

    pub fn colour(&self, role: Role) -> Rgb {
        Rgb::hex(self.0[role as usize])
    }
}

impl Rgb {
    pub fn linear(self) -> [f64; 3] {
        self.0
            .map(|byte| f64::from(byte) / 255.0)
            .map(|value| if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) })
    }

    /// Returns WCAG's contrast ratio, from 1 to 21.
    pub fn contrast(self, other: Self) -> f64 {
        let [own, other] = [self, other]
            .map(Self::linear)
            .map(|[red, green, blue]| 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05);
        (own / other).max(other / own)
    }

    /// Returns whether white stands out on this colour more than black does.
    pub fn is_dark(self) -> bool {
        let [white, black] = [0xffffff, 0].map(Self::hex);
        white.contrast(self) > black.contrast(self)
    }

    /// Returns this colour moved towards white or black, just far enough for a contrast of `least` with `bg`.
    pub fn legible_on(self, bg: Self, least: f64) -> Self {
        let goal = if bg.is_dark() { 255 } else { 0 };
        let moved = |step: i32| Self(self.0.map(|byte| (i32::from(byte) + (goal - i32::from(byte)) * step / 32) as u8));
        (0..32).map(moved).find(|fg| fg.contrast(bg) >= least).unwrap_or(moved(32))
    }
}

/// Gives all text at least this contrast with what is behind it. Lines and blocks stay as they are.
pub fn make_legible<'a>(panes: impl IntoIterator<Item = &'a mut Pane>, least: f64) {
    let mut known = Vec::new();
    for cell in panes.into_iter().flat_map(|pane| &mut pane.rows).flat_map(|row| &mut row.cells) {
        if !matches!(cell.symbol, ' ' | '─'..='▟') {
            let pair = (cell.fg, cell.bg);
            cell.fg = known.iter().find(|(seen, _)| *seen == pair).map(|(_, fg)| *fg).unwrap_or_else(|| {
                let fg = cell.fg.legible_on(cell.bg, least);
                known.push((pair, fg));
                fg
            });
        }
    }
}
