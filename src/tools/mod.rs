//! The tools, and the one gate through which they change anything.
//!
//! A tool only ever plans. The registry asks for approval and carries the plan out.

mod aliases;
mod apply_patch;
mod arguments;
mod ask_user;
mod carry_out;
mod delete_file;
mod edit_guards;
mod finish;
mod foreign;
mod git_diff;
mod knowledge;
mod launch;
mod ledger;
mod list_files;
mod named_files;
mod paths;
mod permit;
mod read_file;
mod registry;
mod replace_text;
mod report;
mod run_command;
mod safeguards;
mod search;
mod secrets;
mod seen_files;
mod team;
mod text_edit;
mod verify_goal;
mod write_file;

use std::sync::Arc;

use anyhow::Result;
pub use arguments::{Summary, summarise};
pub use carry_out::typed_command;
pub use finish::FINISH;
pub use foreign::{Foreign, Gate};
pub use knowledge::{ACTIVATE_SKILL, Knowledge, REMEMBER};
pub use launch::Launch;
pub use ledger::Ledger;
pub use permit::{Approver, Verdict, permit};
pub use read_file::READ_FILE;
pub use registry::{Supervisor, Teamwork, Toolbox, blocking};
pub use report::{Effect, Refusal, Report};
pub use run_command::RUN_COMMAND;
pub use safeguards::{Decision, Safeguards};
use schemars::JsonSchema;
pub use seen_files::SeenFiles;
use serde::de::DeserializeOwned;
pub use team::Appeal;
pub use text_edit::{TEXT_EDIT, TextEdit, TextEdits};
use tokio_util::sync::CancellationToken;
pub use verify_goal::VERIFY_GOAL;

use crate::protocol::{Excerpt, Outcome, Question};
use crate::workspace::{ChangeSet, Inside, Workspace};

/// A tool is the type of its arguments, from which its schema is derived.
trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    /// Arguments that are taken but not offered, since every request pays for the schema.
    const UNLISTED: &'static [&'static str] = &[];

    /// Runs on a thread that may block. It must change nothing.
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
    Command(Launch),
    Remember(String),
    Ask(Vec<Question>),
    Appeal(Appeal),
    Finish(Conclusion),
}

/// The model's own end to a turn.
#[derive(Debug)]
pub struct Conclusion {
    pub outcome: Outcome,
    pub response: String,
}

#[derive(Clone)]
pub struct Context {
    pub workspace: Workspace,
    pub ledger: Arc<Ledger>,
    pub seen_files: Arc<SeenFiles>,
    pub safeguards: Arc<Safeguards>,
    pub knowledge: Option<Arc<dyn Knowledge>>,
    /// The secret files that the user has let this call read.
    pub disclosed: Vec<Inside>,
    /// Those of the user's latest requests that may ask for a definition to be removed.
    pub removal_requests: Arc<str>,
    /// The command with which the project checks itself.
    pub check_command: Option<Arc<str>>,
    /// Most bytes in one result.
    pub output_limit: usize,
    pub cancel: CancellationToken,
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
