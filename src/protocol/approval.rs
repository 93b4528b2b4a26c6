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
        background: bool,
        /// What [`Answer::SaveRules`] would save.
        rules: Vec<String>,
        /// Why it is asked about whatever has been allowed.
        caution: Option<String>,
    },
    /// Reading this file, which usually holds secrets.
    Secret(String),
    /// Something beyond the workspace, which no policy and no earlier answer allows. `text` is JSON.
    External {
        question: String,
        text: String,
        caution: &'static str,
    },
}

impl Subject {
    pub fn rules(&self) -> &[String] {
        if let Self::Command { rules, .. } = self { rules } else { &[] }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Once,
    /// This one, and every later one of its kind in the conversation.
    Always,
    /// This one, and from now on whatever its rules cover.
    SaveRules,
    /// With a note for the model, unless that is empty.
    Refuse(String),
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
    pub secrets: Permission,
    pub sandboxed: bool,
    /// No answer may cover more than one command.
    pub each_command: bool,
}

impl Policy {
    pub fn offers_always(self, subject: &Subject) -> bool {
        match subject {
            Subject::Command { caution, .. } => !self.each_command && caution.is_none(),
            Subject::External { .. } => false,
            _ => true,
        }
    }

    pub fn command_label(self) -> &'static str {
        match (self.commands, self.each_command, self.sandboxed) {
            (Permission::Deny, ..) | (_, false, false) => self.commands.label(),
            (_, true, false) => "ask each",
            (_, true, true) => "ask, sandboxed",
            (_, false, true) => "sandboxed",
        }
    }
}
