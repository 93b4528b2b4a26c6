//! The colour of each role, as the sRGB bytes that reach the screen.

use super::grid::Rgb;
use crate::text::style::Role;

#[derive(Clone, Copy, Debug, Default)]
pub struct Theme;

impl Theme {
    pub fn colour(self, role: Role) -> Rgb {
        Rgb::hex(match role {
            Role::Surface => 0x18212b,
            Role::Raised => 0x1f2a37,
            Role::Text => 0xd8dee9,
            Role::Accent => 0x88c0d0,
            Role::Muted => 0x8293a6,
            Role::Border | Role::HeaderBorder => 0x46596c,
            Role::Success => 0xa3be8c,
            Role::Warning => 0xebcb8b,
            Role::Error => 0xbf616a,
            Role::Syntax => 0xb48ead,
            Role::Info => 0x81a1c1,
            Role::Added => 0x20382c,
            Role::Removed => 0x46282b,
            Role::AddedWords => 0x2c5a3f,
            Role::RemovedWords => 0x73363c,
            Role::Found => 0x5c5236,
        })
    }
}
