//! What every view may use: the time, the way out for effects, notices and the last hit areas.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::app::layout::Panels;
use super::appearance::Appearance;
use super::canvas::frame::Point;
use super::canvas::highlights::Highlights;
use super::commands;
use super::effect::{ClipboardKind, Effect, FileRequest, Request, RequestId};
use super::hit_map::HitMap;
use super::input::bindings::Action;
use super::input::typing::Typing;
use super::notices::Notices;
use super::pictures::{Pictures, Viewable};
use crate::picture::Size;
use crate::protocol::{
    Anchor, ApprovalId, CommandRegistry, Notice, Op, OpId, Section, SessionId, SetupPrompt, SkillChoice, Status,
    Submission,
};
use crate::util::Waker;

/// The effects that the interface has asked for and the window has yet to take.
#[derive(Default)]
pub struct Outbox {
    pub effects: Vec<Effect>,
    last_request: u64,
    /// What each copy in flight holds, to say so when it is done.
    copies: HashMap<RequestId, &'static str>,
}

impl Outbox {
    /// Sends an op to the agent, and returns the id that its reply will have.
    pub fn send(&mut self, submission: impl Into<Submission>) -> OpId {
        let submission = submission.into();
        let id = submission.id;
        self.effects.push(Effect::Agent(submission));
        id
    }

    pub fn file(&mut self, request: FileRequest) {
        self.request(Request::File(request));
    }

    pub fn request(&mut self, request: Request) -> RequestId {
        self.last_request += 1;
        let id = RequestId(self.last_request);
        self.effects.push(Effect::Service(id, request));
        id
    }

    /// Puts a text on the clipboard. `what` names it in the notice that follows.
    pub fn copy(&mut self, text: String, what: &'static str) {
        let id = self.request(Request::Copy(ClipboardKind::Clipboard, text));
        self.copies.insert(id, what);
    }

    /// Notes that a request is answered, and returns what it has copied if it was a copy.
    pub fn take_copy(&mut self, id: RequestId) -> Option<&'static str> {
        self.copies.remove(&id)
    }
}

/// What a dialog wants done outside itself, once its input has been dealt with.
#[derive(Clone, Debug)]
pub enum Intent {
    /// Carries out an action, with its argument.
    Act(Action, String),
    Send(Op),
    /// Runs the slash command of this name, with this argument.
    Run(String, String),
    /// Opens a session, and goes to this place in it.
    OpenSession(SessionId, Option<Range<Anchor>>),
    /// Opens a picker of the set-up prompt's options.
    SetupPrompt(SetupPrompt),
    /// Empties the draft, which was an answer.
    TakeAnswer,
    SelectDraft,
    /// Refuses an approval, with the draft as the note.
    RefuseWithDraft(ApprovalId),
    /// Replaces these bytes of the draft with this text.
    Replace(Range<usize>, String),
    /// Puts this text before the draft.
    Prefix(String),
    /// Copies a text, which is said to be this.
    Copy(String, &'static str),
    OpenLink(String),
    /// Shows a picture or an attached text in a tab.
    Open(Viewable),
    /// Asks for the text of a review's comment at this place, which has this text so far.
    AskForComment {
        place: String,
        text: String,
    },
    SaveComment(String),
    SetCommentAside(String),
    Find(String),
    StepSearch {
        forwards: bool,
    },
}

/// The state that all views and dialogs share.
pub struct Context {
    pub now: Instant,
    pub appearance: Appearance,
    pub outbox: Outbox,
    pub highlights: Highlights,
    pub pictures: Pictures,
    /// The size of a cell in pixels, as of the last frame.
    pub cell: Size,
    /// Where the pointer is, if it is over the window.
    pub pointer: Option<Point>,
    pub hits: HitMap,
    /// What dialogs and views have asked for, and `App` has yet to do.
    pub intents: Vec<Intent>,
    /// The Skills that the suggestions offer.
    pub skills: Arc<[SkillChoice]>,
    pub commands: CommandRegistry<Action>,
    /// Whether the draft was empty at the last input or frame.
    pub draft_is_empty: bool,
    pub prompt_has_focus: bool,
    pub typing: Typing,
    /// The window's facts about the renderer, kept until the inspector takes them.
    pub renderer_facts: Option<Vec<Section>>,
    /// The panels as they were last laid out.
    pub panels: Panels,
    /// The current match of the search in view, from 1, and how many there are.
    pub search_position: (usize, usize),
    pub notices: Notices,
    /// The commit message that the user has worked on and not committed.
    pub commit_message: String,
    /// What a terminal calls when it has more to show.
    pub waker: Waker,
}

impl Context {
    pub fn new(now: Instant, appearance: Appearance, status: &Status) -> Self {
        Self {
            now,
            appearance,
            outbox: Outbox::default(),
            highlights: Highlights::default(),
            pictures: Pictures::default(),
            cell: [1; 2],
            pointer: None,
            hits: HitMap::default(),
            intents: Vec::new(),
            skills: Arc::default(),
            commands: commands::registry(status),
            draft_is_empty: true,
            prompt_has_focus: true,
            typing: Typing::default(),
            renderer_facts: None,
            panels: Panels::default(),
            search_position: (0, 0),
            notices: Notices::default(),
            commit_message: String::new(),
            waker: Arc::new(|| {}),
        }
    }

    pub fn notify(&mut self, notice: Notice) {
        self.notices.show(notice, self.now);
    }
}
