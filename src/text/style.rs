//! How text looks, in roles. Only the theme knows their colours.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Text,
    Surface,
    /// Behind code and the user's own words.
    Raised,
    Accent,
    Muted,
    Border,
    HeaderBorder,
    Success,
    Warning,
    Error,
    Syntax,
    Info,
    Added,
    Removed,
    /// Behind the very words that changed.
    AddedWords,
    RemovedWords,
    /// Behind what a search found.
    Found,
}

impl Role {
    /// Besides the surface.
    pub const BEHIND_TEXT: [Self; 6] =
        [Self::Raised, Self::Added, Self::Removed, Self::AddedWords, Self::RemovedWords, Self::Found];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub fg: Role,
    /// `None` keeps the background that is there.
    pub bg: Option<Role>,
    pub bold: bool,
    pub italic: bool,
    pub underline: bool,
    pub strike: bool,
}

impl Style {
    pub const TEXT: Self = Self::fg(Role::Text);
    pub const MUTED: Self = Self::fg(Role::Muted);
    pub const ACCENT: Self = Self::fg(Role::Accent);
    pub const BORDER: Self = Self::fg(Role::Border);
    pub const SELECTED: Self = Self::fg(Role::Surface).on(Role::Accent);

    pub const fn fg(fg: Role) -> Self {
        Self { fg, bg: None, bold: false, italic: false, underline: false, strike: false }
    }

    pub const fn on(self, bg: Role) -> Self {
        Self { bg: Some(bg), ..self }
    }

    pub const fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    pub const fn italic(self) -> Self {
        Self { italic: true, ..self }
    }
}
