//! The tools, and the one gate through which they change anything.
//!
//! A tool only ever plans. The registry asks for approval and carries the plan out.

mod apply_patch;
mod arguments;
mod delete_file;
mod finish;
mod git_diff;
mod ledger;
mod list_files;
mod read_file;
mod read_file_range;
mod registry;
mod replace_text;
mod run_command;
mod search;
mod write_file;

use std::sync::Arc;

use anyhow::Result;
pub use arguments::{Summary, summarise};
pub use ledger::Ledger;
pub use registry::{Approver, Report, Supervisor, Toolbox, Verdict, blocking, permit};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::protocol::{Excerpt, Outcome};
use crate::workspace::{ChangeSet, Workspace};

/// A tool is the type of its arguments, from which its schema is derived.
trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;

    /// Runs on a thread that may block. It must change nothing.
    fn plan(self, context: &Context) -> Result<Plan>;
}

enum Plan {
    Answer { text: String, outcome: String },
    Excerpt { text: String, outcome: String, of: Excerpt },
    Edit(ChangeSet),
    Command(run_command::Launch),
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
    /// Most bytes in one result.
    pub output_limit: usize,
    pub cancel: CancellationToken,
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
