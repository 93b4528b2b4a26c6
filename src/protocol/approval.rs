//! A question that blocks a turn until some client answers it.

use super::FileDiff;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ApprovalId(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub struct Approval {
    pub id: ApprovalId,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Edit(Vec<FileDiff>),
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub edits: Permission,
    pub commands: Permission,
}
