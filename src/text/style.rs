//! How text looks, in roles. Only the theme knows their colours.

/// What a colour is for. The theme gives each role its colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Text,
    Surface,
    /// The background of code and of the user's own words.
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
    /// The background of the very words that were added.
    AddedWords,
    RemovedWords,
    /// The background of what a search found.
    Found,
}

impl Role {
    /// The roles that are backgrounds of text, besides the surface.
    pub const BEHIND_TEXT: [Self; 6] =
        [Self::Raised, Self::Added, Self::Removed, Self::AddedWords, Self::RemovedWords, Self::Found];
}

/// The colours, as roles, and the attributes of some text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub fg: Role,
    /// The background, or `None` to keep the one that is there.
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
