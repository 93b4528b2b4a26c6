//! The tools, and the one gate through which they change anything.
//!
//! A tool only ever plans. The registry asks for approval and carries the plan out.

mod aliases;
mod approval;
mod arguments;
mod builtin;
mod command_spec;
mod dispatch;
mod edit_guards;
mod exec_policy;
mod execute;
mod external;
mod filter;
mod hooks;
mod hunk_openers;
mod named_files;
mod nested_instructions;
mod output;
mod partial_edit;
mod paths;
mod registry;
mod secrets;
mod seen_files;
mod session_state;
mod syntax_check;
mod tool_use;
mod web;

use std::sync::Arc;

use anyhow::Result;
pub use approval::{Approver, Verdict, permit};
pub use arguments::{Summary, object as argument_object, summarise};
use builtin::BuiltinTool;
pub use builtin::agent_actions::{AgentAction, MAX_AGENT_NAME_CHARS};
pub use builtin::apply_patch::APPLY_PATCH;
pub use builtin::finish::FINISH;
pub use builtin::list_files::LIST_FILES;
pub use builtin::project_context::{ACTIVATE_SKILL, ContextSource, REMEMBER};
pub use builtin::read_file::READ_FILE;
pub use builtin::run_command::RUN_COMMAND;
pub use builtin::search::SEARCH;
pub use builtin::task::TaskAction;
pub use builtin::text_edit::{TEXT_EDIT, TextEdit, TextEdits};
pub use builtin::verify_goal::VERIFY_GOAL;
pub use builtin::write_file::WRITE_FILE;
pub use command_spec::{CommandIo, CommandSpec, program};
pub use exec_policy::{Decision, ExecPolicy};
pub use execute::{Author, Offer, setup_command, user_edit, users_command};
pub use external::{ApprovalNeed, ExternalCall};
pub use filter::ToolFilter;
pub use output::{Refusal, ToolEffect, ToolOutput};
pub use registry::{Supervisor, Teamwork, ToolRegistry};

pub use seen_files::SeenFiles;
use serde_json::Value;
pub use session_state::ToolSessionState;
use tokio_util::sync::CancellationToken;
pub use tool_use::{CallHooks, ToolUse};
pub use web::{HostDecision, HostPolicy, PageRequest};

use crate::protocol::{ActiveSkill, Attachment, Excerpt, Outcome, Question, ToolKind, ToolSpec};
use crate::workspace::{ChangeSet, Workspace, WorkspacePath};

/// Something that a model can call. It only plans: the registry gets any approval, and carries the plan out.
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;
    fn kind(&self) -> ToolKind;
    fn needs(&self) -> Needs;

    /// Returns the name by which the user's hooks know the tool, if that does not follow from its own.
    fn name_in_hooks(&self) -> Option<String> {
        None
    }

    /// Works out what the call would do, and must change nothing. It runs on a thread that may block.
    fn plan(self: Arc<Self>, arguments: &Value, context: &Context) -> Result<Plan>;
}

/// The right that a tool needs, which decides whether it is offered and who allows its calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Edits,
    Commands,
    Memory,
    Relay,
    /// It changes nothing, but each host has to be allowed.
    Web,
    /// Another program carries the tool out, under this rule of approval.
    External(ApprovalNeed),
}

/// What a call would do.
pub enum Plan {
    Answer {
        text: String,
        outcome: String,
    },
    Excerpt {
        text: String,
        outcome: String,
        of: Excerpt,
    },
    Picture {
        text: String,
        picture: Attachment,
    },
    /// An edit is refused, with the lines that the model has to see first.
    Unread {
        text: String,
        of: Excerpt,
    },
    /// The result is a Skill's text, which activates it.
    Skill(ActiveSkill),
    Edit(ChangeSet),
    External(ExternalCall),
    Command(CommandSpec),
    Fetch(PageRequest),
    Remember(String),
    Ask(Vec<Question>),
    AgentAction(AgentAction),
    Finish(Conclusion),
}

/// The model's own end to a turn.
#[derive(Debug)]
pub struct Conclusion {
    pub outcome: Outcome,
    pub response: String,
}

/// What a tool call works with: the workspace, the policies, the output limit and the cancellation token.
#[derive(Clone)]
pub struct Context {
    pub workspace: Workspace,
    pub tool_state: Arc<ToolSessionState>,
    pub seen_files: Arc<SeenFiles>,
    pub exec_policy: Arc<ExecPolicy>,
    pub project_context: Option<Arc<dyn ContextSource>>,
    /// The secret files that the user has let this call read.
    pub disclosed: Vec<WorkspacePath>,
    /// Those of the user's latest requests that may ask for a definition to be removed.
    pub removal_requests: Arc<str>,
    /// The command with which the project checks itself.
    pub check_command: Option<Arc<str>>,
    /// The most bytes in one result.
    pub output_limit: usize,
    pub cancel: CancellationToken,
}
