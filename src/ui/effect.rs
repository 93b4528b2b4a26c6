//! What the interface asks of the world outside it, and the replies.

use std::path::PathBuf;
use std::sync::Arc;

use super::canvas::grid::Image;
use crate::config::themes::Themes;
use crate::picture::{Bitmap, Size};
use crate::protocol::{Attachment, Blob, SessionId, Submission};
use crate::terminal::Terminal;
use crate::text::highlight::{Language, Token};
use crate::text::masking::KnownSecrets;

/// The number that matches a service's reply to its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub u64);

impl RequestId {
    /// The id of what the interface has not asked for. Its own requests count from 1.
    pub const UNASKED: Self = Self(0);
}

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
    /// Asks for a picture's pixels at this size.
    Decode(PictureSource, Size),
    Attach(Attachable),
    /// Runs the user's editor on this text, in this terminal.
    EditDraft(String, Terminal),
    /// Asks for the secrets that presenting hides wherever they appear.
    FindSecrets,
    OpenLink(String),
    Notify {
        title: String,
        text: &'static str,
    },
    /// Asks whether the desktop is light. It is answered again whenever that changes.
    WatchAppearance,
}

/// What a picture's pixels are made from.
#[derive(Clone, Debug, PartialEq)]
pub enum PictureSource {
    File(Blob),
    /// The picture at its own size, which need not be decoded again.
    Pixels(Arc<Bitmap>),
}

/// What the user has chosen to attach.
#[derive(Clone, Debug, PartialEq)]
pub enum Attachable {
    File(PathBuf),
    /// The bytes of a picture's file.
    Picture(Vec<u8>),
}

/// Where a draft is saved: as the window's own, or under a session as [`FileRequest::ParkDraft`] does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DraftFile {
    Window,
    Parked(Option<SessionId>),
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
    /// Reads the attachments of the draft that has been taken over, and of the parked ones.
    LoadAttachments,
    SaveAttachments(DraftFile, Vec<Attachment>),
    LoadSidebar,
    Prefer(Preference),
    LoadThemes,
    LoadProjects,
    /// Makes the workspace the last one used.
    NoteProject,
    SavePicture(Image, Option<PathBuf>),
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
    DraftAttachments(Vec<(DraftFile, Vec<Attachment>)>),
    DraftEdited {
        original: String,
        edited: String,
    },
    Attached(Attachment),
    Decoded(Result<Arc<Bitmap>, String>),
    Secrets(Arc<KnownSecrets>),
    Sidebar(bool),
    Themes(Themes),
    /// The recent projects, the last used first.
    Projects(Vec<PathBuf>),
    DesktopIsLight(bool),
    /// The request is done, and the user is to be told this.
    Info(String),
    Pasted(String),
    /// A pasted or dropped picture, still encoded as it was offered: PNG, JPEG, WebP or GIF.
    PastedPicture(Vec<u8>),
    /// Local files that were copied, as in a file manager.
    PastedFiles(Vec<PathBuf>),
    Highlighted(Vec<Token>),
    Failed(String),
}
