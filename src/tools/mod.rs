//! The tools, and the one gate through which they change anything.
//!
//! A tool only ever plans. The registry asks for approval and carries the plan out.

mod aliases;
mod approval;
mod arguments;
mod builtin;
mod command_spec;
mod edit_guards;
mod exec_policy;
mod execute;
mod external;
mod named_files;
mod output;
mod paths;
mod registry;
mod secrets;
mod seen_files;
mod session_state;

use std::sync::Arc;

use anyhow::Result;
pub use approval::{Approver, Verdict, permit};
pub use arguments::{Summary, summarise};
pub use builtin::finish::FINISH;
pub use builtin::project_context::{ACTIVATE_SKILL, ContextSource, REMEMBER};
pub use builtin::read_file::READ_FILE;
pub use builtin::run_command::RUN_COMMAND;
pub use builtin::team::AgentAction;
pub use builtin::text_edit::{TEXT_EDIT, TextEdit, TextEdits};
pub use builtin::verify_goal::VERIFY_GOAL;
pub use command_spec::CommandSpec;
pub use exec_policy::{Decision, ExecPolicy};
pub use execute::typed_command;
pub use external::{ApprovalNeed, ExternalTool};
pub use output::{Refusal, ToolEffect, ToolOutput};
pub use registry::{Supervisor, Teamwork, ToolRegistry};
use schemars::JsonSchema;
pub use seen_files::SeenFiles;
use serde::de::DeserializeOwned;
pub use session_state::ToolSessionState;
use tokio_util::sync::CancellationToken;

use crate::protocol::{Excerpt, Outcome, Question};
use crate::workspace::{ChangeSet, Workspace, WorkspacePath};

/// A tool is the type of its arguments, from which its schema is derived.
trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    /// Arguments that are taken but not offered, since every request pays for the schema.
    const UNLISTED: &'static [&'static str] = &[];

    /// Works out what the call would do, and must change nothing. It runs on a thread that may block.
    fn plan(self, context: &Context) -> Result<Plan>;
}

enum Plan {
    Answer {
        text: String,
        outcome: String,
    },
    Excerpt {
        text: String,
        outcome: String,
        of: Excerpt,
    },
    /// An edit is refused, with the lines that the model has to see first.
    Unread {
        text: String,
        of: Excerpt,
    },
    Edit(ChangeSet),
    Command(CommandSpec),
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
