//! The records that make up a transcript. Their JSON is what the store holds: add, never rename.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocol::{Attachment, FileDiff, TurnRecord, Usage, WantedInput};

/// An entry's number, which rises through a session and is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub u64);

/// The number of the entry that holds the turn's request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TurnId(pub u64);

/// One item of a transcript, such as a request, a reply or a tool call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: EntryId,
    pub turn: Option<TurnId>,
    pub body: Body,
    /// What a request has attached, or the pictures in a call's result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

impl Entry {
    pub fn new(id: EntryId, turn: Option<TurnId>, body: Body) -> Self {
        Self { id, turn, body, attachments: Vec::new() }
    }
}

/// The content of an entry, by its kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Request(String),
    Reply(Reply),
    Tool(ToolCard),
    Notice(Notice),
    Summary(TurnSummary),
    Quote(Quote),
}

/// Words that are neither the user's nor the model's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub role: QuoteRole,
    pub heading: String,
    pub text: String,
    /// The name of the harness that is quoted, if one is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness: Option<String>,
}

/// Where a quote comes from: another instance, or a harness that was consulted or set to work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuoteRole {
    Relay,
    Consultation,
    Worker,
}

impl Body {
    pub fn is_in_progress(&self) -> bool {
        match self {
            Self::Reply(reply) => reply.state == ReplyState::Receiving,
            Self::Tool(card) => matches!(card.state, ToolState::Pending | ToolState::Running),
            _ => false,
        }
    }

    /// Marks work in progress as cut short, and says whether there was any.
    pub fn interrupt(&mut self) -> bool {
        let was_in_progress = self.is_in_progress();
        match self {
            Self::Reply(reply) if was_in_progress => reply.state = ReplyState::Interrupted,
            Self::Tool(card) if was_in_progress => {
                card.state = ToolState::Interrupted;
                card.outcome = "interrupted".to_owned();
            }
            _ => {}
        }
        was_in_progress
    }

    /// Takes out a detail that is too large to travel with its card.
    pub fn take_large_detail(&mut self) -> Option<ToolDetail> {
        let Self::Tool(card) = self else { return None };
        card.detail.take_if(|detail| {
            detail.output.len() + detail.diffs.iter().map(|diff| diff.hunks.as_str().len() + 100).sum::<usize>()
                > 8 * 1024
        })
    }
}

/// The text and the reasoning of one answer from the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    /// How long the model has reasoned, which is set once the reasoning has ended.
    pub thought_for: Option<Duration>,
    pub state: ReplyState,
}

/// Whether a reply is still arriving, and if not, how it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplyState {
    #[default]
    Receiving,
    Complete,
    /// Stopped by the user. The model does not see it again.
    Stopped,
    /// The stream failed or was unusable. The model does not see it again.
    Broken,
    /// Ended by a token limit.
    CutOff,
    /// The program ended while it was being received. The model does not see it again.
    Interrupted,
}

impl ReplyState {
    /// Returns what a reader must be told about a reply that is not whole.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Receiving | Self::Complete => None,
            Self::Stopped => Some("Partial text: stopped, and not kept for the model"),
            Self::Broken => Some("Partial text: the reply failed, and is not kept for the model"),
            Self::CutOff => Some("Partial text: cut off at a token limit"),
            Self::Interrupted => Some("Partial text: interrupted, and not kept for the model"),
        }
    }
}

/// The half of a reply that a delta extends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Text,
    Reasoning,
}

impl Reply {
    pub fn extend(&mut self, channel: Channel, text: &str) {
        match channel {
            Channel::Text => self.text.push_str(text),
            Channel::Reasoning => self.reasoning.push_str(text),
        }
    }
}

/// A tool call as the transcript shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCard {
    pub name: String,
    /// What the tool does, unless the card comes from where that was not said. Read it with [`kind`](Self::kind).
    #[serde(rename = "kind", default, skip_serializing_if = "Option::is_none")]
    pub declared_kind: Option<ToolKind>,
    /// The argument that the call is about.
    pub subject: String,
    /// The other short arguments, by name.
    pub arguments: Vec<(String, String)>,
    pub state: ToolState,
    /// How the call ended, in a few words: `exit 0`, `timed out`.
    pub outcome: String,
    /// The detail shows without being asked for: an edit that was made, or a command's output.
    pub starts_open: bool,
    /// How long a command has run.
    pub elapsed: Option<Duration>,
    /// The user typed the command, after `!`.
    pub by_user: bool,
    /// The call failed on a mistake that the model is told how to put right, so it is shown quietly.
    #[serde(rename = "is_slip", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_model_mistake: bool,
    /// What the running command is waiting for.
    #[serde(skip)]
    pub wanted: Option<WantedInput>,
    /// The output and diffs, or `None` while a large detail is still in the store: ask with `Op::LoadDetail`.
    pub detail: Option<ToolDetail>,
}

impl ToolCard {
    /// Returns the card of a call that has yet to run.
    pub fn new(name: &str, subject: String) -> Self {
        Self {
            name: name.to_owned(),
            declared_kind: None,
            subject,
            arguments: Vec::new(),
            state: ToolState::Pending,
            outcome: String::new(),
            starts_open: false,
            elapsed: None,
            by_user: false,
            is_model_mistake: false,
            wanted: None,
            detail: Some(ToolDetail::default()),
        }
    }

    pub fn of_kind(self, kind: ToolKind) -> Self {
        Self { declared_kind: Some(kind), ..self }
    }

    /// Returns what the tool does. Sessions before schema 5 and protocol 1 give only a name, which then has to tell. A
    /// new tool declares its kind, and needs no row here.
    pub fn kind(&self) -> ToolKind {
        self.declared_kind.unwrap_or_else(|| match self.name.as_str() {
            "read_file" | "read_file_range" => ToolKind::Read,
            "list_files" | "git_diff" | "list_agents" | "read_skill_resource" | "read_resource" | "get_prompt" => {
                ToolKind::Inspect
            }
            "search" | "discover_skills" => ToolKind::Search,
            "write_file" | "replace_text" | "edit" | "apply_patch" | "undo" | "redo" | "recover" => ToolKind::Edit,
            "delete_file" => ToolKind::Delete,
            "run_command" => ToolKind::Execute,
            "finish" => ToolKind::Finish,
            name if name.starts_with("mcp__") => ToolKind::External,
            _ => ToolKind::Other,
        })
    }

    /// Returns the call as text: name, subject, and ` · name value` for each other argument.
    pub fn headline(&self) -> String {
        let named: String = self.arguments.iter().map(|(name, value)| format!(" · {name} {value}")).collect();
        format!("{} {}{named}", self.name, self.subject)
    }
}

/// What a tool does, as far as clients treat tools differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// It reads one file of the workspace.
    Read,
    /// It reads something else, such as a listing or a diff.
    Inspect,
    Search,
    Edit,
    Delete,
    Execute,
    /// It reads a web page.
    Fetch,
    /// Another program carries it out.
    External,
    /// It hands in the answer, which comes as a reply, so adapters leave the call out.
    Finish,
    /// A kind that only a later release knows is read as this one too.
    #[serde(other)]
    Other,
}

/// How far a tool call has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolState {
    Pending,
    Running,
    Done,
    Failed,
    /// The program ended before the call did.
    Interrupted,
}

/// The output and diffs that a card shows when it is unfolded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolDetail {
    pub output: String,
    /// The coloured ranges of `output`, in order.
    #[serde(rename = "tints")]
    pub color_spans: Vec<ColorSpan>,
    /// The file that the output is part of, if it is.
    pub excerpt: Option<Excerpt>,
    pub diffs: Vec<FileDiff>,
    /// The output quotes a secret file, and so is left out of exports.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_secret: bool,
}

/// A command's output as plain text, with its colours beside it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StyledOutput {
    pub text: String,
    pub color_spans: Vec<ColorSpan>,
}

impl StyledOutput {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), color_spans: Vec::new() }
    }
}

/// The colour and weight of a range of a command's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColorSpan {
    pub bytes: Range<usize>,
    pub hue: Option<AnsiColor>,
    pub bold: bool,
}

/// One of the six terminal colours that a command's output keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnsiColor {
    Red,
    Green,
    Yellow,
    Blue,
    Magenta,
    Cyan,
}

/// The file that a tool's output quotes, which decides how it is highlighted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub path: String,
    /// Each line starts with `N: `.
    pub numbered: bool,
}

/// A message from the program itself to the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub level: Level,
    pub text: String,
}

/// How serious a notice is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

impl Notice {
    pub fn info(text: impl Into<String>) -> Self {
        Self { level: Level::Info, text: text.into() }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self { level: Level::Warning, text: text.into() }
    }

    /// Returns a warning that a request was handed back, for a client that has no draft to put it in.
    pub fn returned(request: &str) -> Self {
        let start: String = request.trim().lines().next().unwrap_or_default().chars().take(80).collect();
        Self::warning(format!("The model does not have this request, which you can send again: {start}"))
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { level: Level::Error, text: text.into() }
    }
}

/// The entry that closes a turn: how it ended, and what it took and did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnSummary {
    pub outcome: Outcome,
    pub elapsed: Duration,
    pub usage: Usage,
    /// What the turn did, or `None` for a turn that was interrupted, or saved by a release that kept no record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<TurnRecord>,
}

/// How a turn has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Complete,
    /// The model said that it cannot go on.
    Blocked,
    Stopped,
    Failed,
    /// The program ended in the middle of the turn.
    Interrupted,
}
