//! The ops that cross the link. What is not here is for the server's owner to decide, and no client can ask for it.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use crate::protocol::*;

/// An [`Op`] as a client posts it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkOp {
    Sync,
    Submit {
        text: String,
        documents: Vec<String>,
        delivery: Option<Delivery>,
    },
    Attach(WithContent),
    Input(InputRequest),
    Cancel(AfterCancel),
    Answer(ApprovalId, ApprovalDecision),
    #[serde(rename = "order")]
    Command(LinkCommand),
    LoadPage(PageRequest),
    LoadDetail(EntryId),
    LoadAttachment(AttachmentId),
    #[serde(rename = "recount")]
    ReadEntries {
        session: SessionId,
        after: Option<EntryId>,
    },
    SaveView(SessionId, SavedView),
    Export,
    Find(String),
    FindPaths {
        query: String,
        rescan: bool,
    },
    ReadDocument(String),
    ReadPicture(String),
    CheckModel,
    ListSessions,
    SearchSessions(String),
    NewSession,
    OpenSession(SessionId),
    DeleteSession(SessionId),
}

impl LinkOp {
    /// Returns the op's form on the link, or `None` if the link does not offer it.
    pub fn of(op: Op) -> Option<Self> {
        Some(match op {
            Op::Sync => Self::Sync,
            Op::Submit { text, documents, delivery } => Self::Submit { text, documents, delivery },
            Op::Attach(attachment) => Self::Attach(WithContent(attachment)),
            Op::LoadAttachment(id) => Self::LoadAttachment(id),
            Op::ReadPicture(path) => Self::ReadPicture(path),
            Op::Input(request) => Self::Input(request),
            Op::Cancel(after) => Self::Cancel(after),
            Op::Answer(id, decision) => Self::Answer(id, decision),
            Op::Command(invocation) => Self::Command(LinkCommand::of(&invocation)?),
            Op::LoadPage(request) => Self::LoadPage(request),
            Op::LoadDetail(entry) => Self::LoadDetail(entry),
            Op::ReadEntries { session, after } => Self::ReadEntries { session, after },
            Op::SaveView(session, view) => Self::SaveView(session, view),
            Op::Export => Self::Export,
            Op::Find(query) => Self::Find(query),
            Op::FindPaths { query, rescan } => Self::FindPaths { query, rescan },
            Op::ReadDocument(path) => Self::ReadDocument(path),
            Op::CheckModel => Self::CheckModel,
            Op::ListSessions => Self::ListSessions,
            Op::SearchSessions(query) => Self::SearchSessions(query),
            Op::NewSession => Self::NewSession,
            Op::OpenSession(id) => Self::OpenSession(id),
            Op::DeleteSession(id) => Self::DeleteSession(id),
            Op::SetKey(_)
            | Op::WarmUp
            | Op::Presenting(_)
            | Op::ListModels
            | Op::ListModelsThatSee
            | Op::ReopenEmptySession(_)
            | Op::RevealSecret(_)
            | Op::OpenEditor { .. }
            | Op::StartShell(_)
            | Op::OutputWidth(_) => return None,
        })
    }

    /// Returns the op for an agent with these commands.
    pub fn into_op(self, commands: &AgentCommands) -> Result<Op, CommandError> {
        Ok(match self {
            Self::Sync => Op::Sync,
            Self::Submit { text, documents, delivery } => Op::Submit { text, documents, delivery },
            Self::Attach(WithContent(attachment)) => Op::Attach(attachment),
            Self::LoadAttachment(id) => Op::LoadAttachment(id),
            Self::ReadPicture(path) => Op::ReadPicture(path),
            Self::Input(request) => Op::Input(request),
            Self::Cancel(after) => Op::Cancel(after),
            Self::Answer(id, decision) => Op::Answer(id, decision),
            Self::Command(command) => Op::Command(command.invoke(commands)?),
            Self::LoadPage(request) => Op::LoadPage(request),
            Self::LoadDetail(entry) => Op::LoadDetail(entry),
            Self::ReadEntries { session, after } => Op::ReadEntries { session, after },
            Self::SaveView(session, view) => Op::SaveView(session, view),
            Self::Export => Op::Export,
            Self::Find(query) => Op::Find(query),
            Self::FindPaths { query, rescan } => Op::FindPaths { query, rescan },
            Self::ReadDocument(path) => Op::ReadDocument(path),
            Self::CheckModel => Op::CheckModel,
            Self::ListSessions => Op::ListSessions,
            Self::SearchSessions(query) => Op::SearchSessions(query),
            Self::NewSession => Op::NewSession,
            Self::OpenSession(id) => Op::OpenSession(id),
            Self::DeleteSession(id) => Op::DeleteSession(id),
        })
    }
}

/// A slash command that a remote client may run, with its argument parsed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkCommand {
    Undo,
    ListTurns,
    Rewind(usize),
    Redo,
    ListBackups,
    Recover {
        backup: i64,
        path: Option<String>,
    },
    Diff,
    DiffOf(DiffScope),
    Revert(ChangeSelection),
    Stage(ChangeSelection),
    Unstage(ChangeSelection),
    /// Commits with this message, or drafts one if it is empty.
    Commit(String),
    ListQueue,
    ResumeQueue,
    DropQueued(String),
    Context,
    Compact,
    Goal(GoalCommand),
    ShowPlan,
    ClearPlan,
    Plan(String),
    AcceptPlan(String),
    Mode(Option<Mode>),
    Status,
    Cost,
    Rename(String),
}

impl LinkCommand {
    /// Returns the command's form on the link, or `None` if the link does not offer it.
    pub fn of(Invocation { name, argument, .. }: &Invocation) -> Option<Self> {
        let words: Vec<_> = argument.split_whitespace().take(2).collect();
        Some(match (name.as_str(), &words[..]) {
            ("undo", _) => Self::Undo,
            ("rewind", []) => Self::ListTurns,
            ("rewind", [turn]) => Self::Rewind(turn.parse().ok()?),
            ("redo", _) => Self::Redo,
            ("recover", []) => Self::ListBackups,
            ("recover", [backup, ..]) => {
                let path = argument.split_once(' ').map(|(_, path)| path.trim().to_owned());
                Self::Recover { backup: backup.parse().ok()?, path }
            }
            ("diff", [] | ["session"]) => Self::Diff,
            ("diff", _) => Self::DiffOf(DiffScope::named(argument)?),
            ("revert", _) => Self::Revert(ChangeSelection::parse(argument).ok()?),
            ("stage", _) => Self::Stage(ChangeSelection::parse(argument).ok()?),
            ("unstage", _) => Self::Unstage(ChangeSelection::parse(argument).ok()?),
            ("commit", _) => Self::Commit(argument.clone()),
            ("queue", []) => Self::ListQueue,
            ("queue", ["resume"]) => Self::ResumeQueue,
            ("queue", ["drop", id]) => Self::DropQueued(id.to_string()),
            ("context", []) => Self::Context,
            ("compact", _) => Self::Compact,
            ("goal", _) => Self::Goal(GoalCommand::parse(argument).ok()?),
            ("plan", []) => Self::ShowPlan,
            ("plan", ["clear"]) => Self::ClearPlan,
            ("plan", _) => Self::Plan(argument.clone()),
            ("accept-plan", _) => Self::AcceptPlan(argument.clone()),
            ("mode", _) => Self::Mode(Mode::named(argument)),
            ("status", _) => Self::Status,
            ("cost", _) => Self::Cost,
            ("rename", _) => Self::Rename(argument.clone()),
            _ => return None,
        })
    }

    /// Returns the command that an op runs, if it runs one that the link offers.
    pub fn in_op(op: &Op) -> Option<Self> {
        if let Op::Command(invocation) = op { Self::of(invocation) } else { None }
    }

    fn invoke(self, commands: &AgentCommands) -> Result<Invocation, CommandError> {
        let (name, argument) = match self {
            Self::Undo => ("undo", String::new()),
            Self::ListTurns => ("rewind", String::new()),
            Self::Rewind(turn) => ("rewind", turn.to_string()),
            Self::Redo => ("redo", String::new()),
            Self::ListBackups => ("recover", String::new()),
            Self::Recover { backup, path: None } => ("recover", backup.to_string()),
            Self::Recover { backup, path: Some(path) } => ("recover", format!("{backup} {path}")),
            Self::Diff => ("diff", String::new()),
            Self::DiffOf(scope) => ("diff", scope.name().to_owned()),
            Self::Revert(selection) => ("revert", selection.argument()),
            Self::Stage(selection) => ("stage", selection.argument()),
            Self::Unstage(selection) => ("unstage", selection.argument()),
            Self::Commit(message) => ("commit", message),
            Self::ListQueue => ("queue", String::new()),
            Self::ResumeQueue => ("queue", "resume".to_owned()),
            Self::DropQueued(id) => ("queue", format!("drop {id}")),
            Self::Context => ("context", String::new()),
            Self::Compact => ("compact", String::new()),
            Self::Goal(command) => {
                let argument = command.argument();
                // An objective such as "clear" must not be taken for the action of that name.
                if GoalCommand::parse(&argument).is_ok_and(|parsed| discriminant(&parsed) != discriminant(&command)) {
                    return Err(CommandError::WrongArgument(
                        "goal".to_owned(),
                        "an objective that is no action's name",
                    ));
                }
                ("goal", argument)
            }
            Self::ShowPlan => ("plan", String::new()),
            Self::ClearPlan => ("plan", "clear".to_owned()),
            Self::Plan(request) => ("plan", request),
            Self::AcceptPlan(plan) => ("accept-plan", plan),
            Self::Mode(mode) => ("mode", mode.map_or("", Mode::name).to_owned()),
            Self::Status => ("status", String::new()),
            Self::Cost => ("cost", String::new()),
            Self::Rename(title) => ("rename", title),
        };
        commands.invoke(name, &argument)
    }
}
