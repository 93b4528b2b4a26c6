//! What every view may use: the time, the way out for effects, notices and the last hit areas.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::app::layout::Panels;
use super::appearance::Appearance;
use super::canvas::frame::{Hit, Point, Target};
use super::canvas::highlights::Highlights;
use super::commands;
use super::effect::{ClipboardKind, Effect, FileRequest, Request, RequestId};
use super::input::bindings::Action;
use super::input::typing::Typing;
use super::notices::Notices;
use super::pictures::{Pictures, Viewable};
use crate::picture::Size;
use crate::protocol::{
    Anchor, ApprovalId, CommandRegistry, Notice, Op, OpId, Section, SessionId, SetupPrompt, SkillChoice, Status,
    Submission,
};
use crate::terminal::Waker;

/// The effects that the interface has asked for and the window has yet to take.
#[derive(Default)]
pub struct Outbox {
    pub effects: Vec<Effect>,
    requests: u64,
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
        self.requests += 1;
        self.effects.push(Effect::Service(RequestId(self.requests), request));
        RequestId(self.requests)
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
    pub hits: Vec<Hit>,
    /// How many layers there were when `hits` were made.
    pub layers_painted: usize,
    /// The stack index of the layer being offered input, unless the stack has changed since `hits` were made.
    pub addressee: Option<usize>,
    /// What each copy in flight holds, to say so when it is done.
    pub copies: HashMap<RequestId, &'static str>,
    pub intents: Vec<Intent>,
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
            hits: Vec::new(),
            layers_painted: 0,
            addressee: None,
            copies: HashMap::new(),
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

    fn hit_at(&self, point: Point) -> Option<&Hit> {
        self.hits.iter().rev().find(|hit| hit.contains(point))
    }

    pub fn target_at(&self, point: Point) -> Option<Target> {
        self.hit_at(point).map(|hit| hit.target)
    }

    /// Returns what is at `point`, unless a layer has painted it. An approval has the same kinds of target as the review.
    pub fn panel_target_at(&self, point: Point) -> Option<Target> {
        self.hit_at(point).filter(|hit| hit.layer.is_none()).map(|hit| hit.target)
    }

    /// Returns what is at `point`, provided that the layer being offered input painted it. Every dialog numbers its
    /// choices from 0, so one must never take another's click for its own.
    pub fn own_target_at(&self, point: Point) -> Option<Target> {
        self.hit_at(point).filter(|hit| hit.layer.is_some() && hit.layer == self.addressee).map(|hit| hit.target)
    }

    pub fn is_on_dialog(&self, point: Point) -> bool {
        self.own_target_at(point).is_some()
    }

    pub fn copy(&mut self, text: String, what: &'static str) {
        let id = self.outbox.request(Request::Copy(ClipboardKind::Clipboard, text));
        self.copies.insert(id, what);
    }

    pub fn notify(&mut self, notice: Notice) {
        self.notices.show(notice, self.now);
    }
}
