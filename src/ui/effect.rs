//! What the interface asks of the world outside it, and the replies.

use std::path::PathBuf;

use crate::config::themes::Themes;
use crate::protocol::{SessionId, Submission};
use crate::text::highlight::{Language, Token};

/// The number that matches a service's reply to its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub u64);

/// Something that the interface asks the window to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Agent(Submission),
    Service(RequestId, Request),
    /// Asks the window for [`App::show_renderer`](super::App::show_renderer).
    DescribeRenderer,
    AskForAttention,
    ToggleFullScreen,
    /// Saves a picture of the window to this file, or to one of our own choosing.
    Screenshot(Option<PathBuf>),
    OpenProject(PathBuf),
    Quit,
}

/// Work for one of the window's services, which answers with a [`Reply`].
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
    /// Asks whether the desktop is light. It is answered again whenever that changes.
    WatchAppearance,
}

/// A read or write of one of the window's own files.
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
    LoadParkedDrafts,
    /// Keeps the draft of a session that is out of view, or of the new session for `None`. An empty text removes it.
    ParkDraft(Option<SessionId>, String),
    LoadSidebar,
    Prefer(Preference),
    LoadThemes,
    LoadProjects,
    /// Makes the workspace the last one used.
    NoteProject,
    SavePicture(Screenshot, Option<PathBuf>),
}

/// One choice that later windows take over.
#[derive(Clone, Debug, PartialEq)]
pub enum Preference {
    /// Whether the sidebar is shown.
    Sidebar(bool),
    /// Whether tabs stand beside the transcript.
    Beside(bool),
    Theme(String),
    Zoom(i32),
    Size([u32; 2]),
}

/// The saved choices and the themes, which have to be known before the first frame.
pub struct Preferences {
    pub themes: Themes,
    pub theme: Option<String>,
    pub zoom: i32,
    pub is_beside: bool,
    pub size: Option<[u32; 2]>,
}

/// A picture of the window, on its way to a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Screenshot {
    pub width: usize,
    /// The pixels row by row, as `0x00RRGGBB`.
    pub pixels: Vec<u32>,
}

/// Which of the system's two clipboards is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClipboardKind {
    Clipboard,
    /// The primary selection, which is set by selecting and pasted with the middle button.
    Primary,
}

/// A request to colour more of a code block: `text` starts at `offset`, after the last whole line already given.
#[derive(Clone, Debug, PartialEq)]
pub struct HighlightRequest {
    pub block: u64,
    pub language: Language,
    pub offset: usize,
    pub text: String,
}

/// A service's answer to a [`Request`].
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    /// The earlier prompts, oldest first.
    History(Vec<String>),
    Draft(String),
    ParkedDrafts(Vec<(Option<SessionId>, String)>),
    Sidebar(bool),
    Themes(Themes),
    /// The recent projects, the last used first.
    Projects(Vec<PathBuf>),
    DesktopIsLight(bool),
    Said(String),
    Pasted(String),
    Highlighted(Vec<Token>),
    Failed(String),
}
