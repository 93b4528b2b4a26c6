//! A question that blocks a turn until some client answers it.

use super::{Changes, FileDiff};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ApprovalId(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub struct Approval {
    pub id: ApprovalId,
    pub subject: Subject,
    /// Without this, [`Answer::Always`] is a refusal.
    pub offers_always: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Edit(Vec<FileDiff>),
    /// An edit that undoes or redoes, as `action` says.
    Restore {
        action: String,
        changes: Changes,
    },
    Command {
        command: String,
        /// Relative to the workspace; empty for its root.
        directory: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Once,
    /// This one, and every later one of its kind in the conversation.
    Always,
    Refuse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub edits: Permission,
    pub commands: Permission,
    /// No answer may cover more than one command.
    pub each_command: bool,
}

impl Policy {
    pub fn offers_always(self, subject: &Subject) -> bool {
        !(self.each_command && matches!(subject, Subject::Command { .. }))
    }
}
