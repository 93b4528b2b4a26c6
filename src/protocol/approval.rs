//! A question that blocks a turn until some client answers it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Changes, EditPart, FileDiff, Question, quoted, unified};

/// The number that ties an answer to the approval that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ApprovalId(pub u64);

/// A question to the user that blocks the turn until it is answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    pub subject: ApprovalRequest,
    /// Whether [`ApprovalDecision::Always`] is on offer. If it is not, that answer counts as a refusal.
    pub offers_always: bool,
    /// Another instance has set the task.
    pub is_relayed: bool,
}

/// What the user is asked to allow or to answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalRequest {
    Edit(Vec<FileDiff>),
    /// An edit that the user has asked for as a whole, such as an undo or a merge, as `action` says.
    Restore {
        action: String,
        changes: Changes,
        /// It reaches beyond the session's own work, so it is asked about even if edits are allowed.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        always_asks: bool,
    },
    Command {
        command: String,
        /// The folder that the command runs in, relative to the workspace; empty for its root.
        directory: String,
        background: bool,
        /// What [`ApprovalDecision::SaveRules`] would save.
        rules: Vec<String>,
        /// Why the command is asked about even if commands are allowed.
        caution: Option<String>,
    },
    /// Reading this file, which usually holds secrets.
    Secret(String),
    /// Something beyond the workspace, which no policy allows, and only a saved rule can.
    External {
        question: String,
        text: String,
        is_json: bool,
        caution: String,
        /// What [`ApprovalDecision::SaveRules`] would save.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        rules: Vec<String>,
        /// It only fetches the web page whose address is `text`, and `rules` are hosts. A client of an earlier release
        /// skips this member, and can still show and answer the question.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_fetch: bool,
    },
    /// Questions that the model puts to the user, which ask for no permission.
    Questions(Vec<Question>),
}

impl ApprovalRequest {
    pub fn rules(&self) -> &[String] {
        if let Self::Command { rules, .. } | Self::External { rules, .. } = self { rules } else { &[] }
    }

    pub fn is_fetch(&self) -> bool {
        matches!(self, Self::External { is_fetch: true, .. })
    }

    /// Returns what one of [`rules`](Self::rules) is called where it is offered.
    pub fn rule_noun(&self) -> &'static str {
        if self.is_fetch() { "host" } else { "rule" }
    }

    /// Returns whether [`ApprovalDecision::Except`] is on offer.
    pub fn has_optional_parts(&self) -> bool {
        matches!(self, Self::Edit(files) if files.iter().all(|file| file.is_optional))
    }

    /// Returns whether the request is asked about even where its kind is allowed.
    pub fn needs_own_answer(&self) -> bool {
        match self {
            Self::Command { caution, .. } => caution.is_some(),
            Self::Edit(files) => files.iter().any(|file| file.is_unread),
            Self::Restore { always_asks, .. } => *always_asks,
            _ => false,
        }
    }

    /// Returns all that there is to decide on, for a client that has only text. A plain command is just its line.
    pub fn text(&self) -> String {
        match self {
            Self::Edit(files) => unified(files),
            Self::Restore { action, changes, .. } => {
                format!("{action}:\n{}{}", unified(&changes.files), changes.caveats.join("\n"))
            }
            Self::External { question, text, caution, .. } => format!("{question}\n{text}\n{caution}"),
            Self::Secret(path) => format!("The model asks to read {path}, which usually holds secrets."),
            Self::Command { command, directory, caution, .. } => {
                let place = (!directory.is_empty()).then(|| format!("It runs in {}.", quoted(directory)));
                place.iter().chain(caution).fold(command.clone(), |text, remark| format!("{text}\n\n{remark}"))
            }
            Self::Questions(questions) => questions.iter().map(|question| format!("{}\n", question.text)).collect(),
        }
    }
}

/// The user's answer to an approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalDecision {
    Once,
    /// Allows this request, and every later one of its kind in the conversation.
    Always,
    /// Allows this request, and from now on whatever its rules cover.
    SaveRules,
    /// Allows an edit without these parts. Unless its files are optional, that counts as a refusal.
    Except(BTreeSet<EditPart>),
    /// Refuses the request, with a note for the model unless the text is empty.
    Refuse(String),
    /// Answers the model's questions, with one answer for each.
    Given {
        answers: Vec<String>,
        supplement: String,
    },
    /// The client has nobody to put the question to.
    NobodyToAsk,
}

/// Whether a kind of action is asked about, allowed or denied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    #[default]
    Ask,
    Allow,
    Deny,
}

impl Permission {
    pub fn label(self) -> &'static str {
        match self {
            Self::Ask => "ask first",
            Self::Allow => "allowed",
            Self::Deny => "denied",
        }
    }
}

/// What the model may do in a session, as clients are told it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub edits: Permission,
    pub commands: Permission,
    pub secrets: Permission,
    pub sandboxed: bool,
    /// No answer may cover more than one command.
    pub each_command: bool,
    /// Nothing may be changed, whatever else is allowed.
    pub read_only: bool,
    /// The session is read-only until a plan is accepted, and commands that only read may run meanwhile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_planning: bool,
    /// Another instance has set the task, and no answer lasts.
    pub is_relayed: bool,
}

/// How freely the model works in a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Ask,
    Plan,
    AcceptEdits,
}

impl Mode {
    /// Returns the mode as `/mode` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::Plan => "plan",
            Self::AcceptEdits => "accept-edits",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Ask, Self::Plan, Self::AcceptEdits].into_iter().find(|mode| mode.name() == name)
    }
}

impl Policy {
    /// Returns the mode, or `None` if the session is read-only for good and so has no choice of one.
    pub fn mode(self) -> Option<Mode> {
        match self.edits {
            _ if self.is_planning => Some(Mode::Plan),
            _ if self.read_only => None,
            Permission::Allow => Some(Mode::AcceptEdits),
            Permission::Ask | Permission::Deny => Some(Mode::Ask),
        }
    }

    /// Returns the mode that one key leads to. Planning comes first, so that holding a turn back never passes through
    /// accepting its edits.
    pub fn next_mode(self) -> Mode {
        match self.mode() {
            Some(Mode::Ask) => Mode::Plan,
            Some(Mode::Plan) if self.edits != Permission::Deny => Mode::AcceptEdits,
            _ => Mode::Ask,
        }
    }

    pub fn offers_always(self, subject: &ApprovalRequest) -> bool {
        match subject {
            _ if self.is_relayed => false,
            _ if subject.needs_own_answer() => false,
            ApprovalRequest::Command { .. } => !self.each_command,
            ApprovalRequest::External { .. } | ApprovalRequest::Questions(_) => false,
            _ => true,
        }
    }

    pub fn edit_label(self) -> &'static str {
        if self.read_only { "read-only" } else { self.edits.label() }
    }

    pub fn command_label(self) -> &'static str {
        match (self.commands, self.each_command, self.sandboxed) {
            _ if self.is_planning && self.commands != Permission::Deny => "reading only",
            _ if self.read_only => "read-only",
            (Permission::Deny, ..) | (_, false, false) => self.commands.label(),
            (_, true, false) => "ask each",
            (_, true, true) => "ask, sandboxed",
            (_, false, true) => "sandboxed",
        }
    }
}
