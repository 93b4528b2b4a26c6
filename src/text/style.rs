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
    pub ink: Role,
    /// `None` keeps the background that is there.
    pub fill: Option<Role>,
    pub bold: bool,
    pub italic: bool,
    pub underline: bool,
    pub strike: bool,
}

impl Style {
    pub const TEXT: Self = Self::ink(Role::Text);
    pub const MUTED: Self = Self::ink(Role::Muted);
    pub const ACCENT: Self = Self::ink(Role::Accent);
    pub const BORDER: Self = Self::ink(Role::Border);
    pub const SELECTED: Self = Self::ink(Role::Surface).on(Role::Accent);

    pub const fn ink(ink: Role) -> Self {
        Self { ink, fill: None, bold: false, italic: false, underline: false, strike: false }
    }

    pub const fn on(self, fill: Role) -> Self {
        Self { fill: Some(fill), ..self }
    }

    pub const fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    pub const fn italic(self) -> Self {
        Self { italic: true, ..self }
    }
}
