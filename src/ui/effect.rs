//! What the interface asks of the world outside it, and the replies.

use std::path::PathBuf;

use crate::config::themes::Themes;
use crate::protocol::Op;
use crate::text::highlight::{Language, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Agent(Op),
    Service(RequestId, Request),
    /// Asks the window for [`App::show_renderer`](super::App::show_renderer).
    DescribeRenderer,
    AskForAttention,
    ToggleFullScreen,
    /// To this file, or to one of our own choosing.
    Screenshot(Option<PathBuf>),
    OpenProject(PathBuf),
    Quit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Copy(ClipboardKind, String),
    Paste(ClipboardKind),
    Highlight(HighlightRequest),
    File(FileRequest),
    OpenLink(String),
    Notify {
        title: String,
        text: &'static str,
    },
    /// It is answered whenever the desktop changes.
    WatchAppearance,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FileRequest {
    LoadHistory,
    /// Adds a prompt to the history.
    Remember(String),
    /// Removes from the history what was typed in a deleted session.
    Forget(Vec<String>),
    /// Takes over a draft that an earlier window of the workspace has left.
    LoadDraft,
    SaveDraft(String),
    LoadSidebar,
    Prefer(Preference),
    LoadThemes,
    LoadProjects,
    /// Makes the workspace the last one used.
    NoteProject,
    SavePicture(Screenshot, Option<PathBuf>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Preference {
    /// Whether it is shown.
    Sidebar(bool),
    Theme(String),
    Zoom(i32),
    Size([u32; 2]),
}

/// What has to be known before the first frame.
pub struct Preferences {
    pub themes: Themes,
    pub theme: Option<String>,
    pub zoom: i32,
    pub size: Option<[u32; 2]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Screenshot {
    pub width: usize,
    /// Row by row, as `0x00RRGGBB`.
    pub pixels: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClipboardKind {
    Clipboard,
    /// Set by selecting, and pasted with the middle button.
    Primary,
}

/// More of a block of code: `text` starts at `offset`, after the last whole line already given.
#[derive(Clone, Debug, PartialEq)]
pub struct HighlightRequest {
    pub block: u64,
    pub language: Language,
    pub offset: usize,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    /// Oldest first.
    History(Vec<String>),
    Draft(String),
    Sidebar(bool),
    Themes(Themes),
    /// The last used first.
    Projects(Vec<PathBuf>),
    DesktopIsLight(bool),
    Said(String),
    Pasted(String),
    Highlighted(Vec<Token>),
    Failed(String),
}
