//! A terminal's sixteen colours, from the roles of the theme.

use crate::terminal::Palette;
use crate::text::style::Role;
use crate::ui::canvas::theme::Theme;

pub fn of(theme: &Theme) -> Palette {
    let colour = |role| theme.colour(role).0;
    let luminance = |role| theme.colour(role).linear().iter().sum::<f64>();
    let is_dark = luminance(Role::Surface) < luminance(Role::Text);
    // A bright colour stands out more from the surface, so on a light one it is darker.
    let strongest = if is_dark { [255; 3] } else { [0; 3] };
    let bright = |role| mix(colour(role), strongest, 25);
    let [black, white, bright_white] = if is_dark {
        [colour(Role::Raised), colour(Role::Text), bright(Role::Text)]
    } else {
        [colour(Role::Text), colour(Role::Border), colour(Role::Raised)]
    };
    let hues = [Role::Error, Role::Success, Role::Warning, Role::Info, Role::Syntax, Role::Accent];
    let mut sixteen = [black; 16];
    sixteen[1..7].copy_from_slice(&hues.map(colour));
    sixteen[7] = white;
    sixteen[8] = colour(Role::Muted);
    sixteen[9..15].copy_from_slice(&hues.map(bright));
    sixteen[15] = bright_white;
    Palette { sixteen, foreground: colour(Role::Text), background: colour(Role::Surface) }
}

/// Returns a colour that has gone `percent` of the way to another.
pub fn mix(from: [u8; 3], to: [u8; 3], percent: u16) -> [u8; 3] {
    [0, 1, 2]
        .map(|channel| ((u16::from(from[channel]) * (100 - percent) + u16::from(to[channel]) * percent) / 100) as u8)
}
