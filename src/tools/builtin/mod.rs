//! Our own tools, with a file for each tool or family of tools.

pub(super) mod agent_actions;
pub(super) mod apply_patch;
pub(super) mod ask_user;
pub(super) mod delete_file;
pub(super) mod finish;
pub(super) mod git_diff;
pub(super) mod list_files;
pub(super) mod project_context;
pub(super) mod read_file;
pub(super) mod replace_text;
pub(super) mod run_command;
pub(super) mod search;
pub(super) mod task;
pub(super) mod text_edit;
pub(super) mod verify_goal;
pub(super) mod web_fetch;
pub(super) mod write_file;

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Context, Needs, Plan, Tool, arguments};
use crate::protocol::{ToolKind, ToolSpec};

/// The short way to write a [`Tool`]: as the type of its arguments, from which its schema is derived.
pub(super) trait BuiltinTool: DeserializeOwned + JsonSchema + 'static {
    const NAME: &'static str;
    const KIND: ToolKind;
    const NEEDS: Needs = Needs::Nothing;
    const DESCRIPTION: &'static str;
    /// Arguments that are taken but not offered, since every request pays for the schema.
    const UNLISTED: &'static [&'static str] = &[];

    fn plan(self, context: &Context) -> Result<Plan>;
}

struct Builtin<Arguments> {
    spec: ToolSpec,
    arguments: PhantomData<fn() -> Arguments>,
}

/// Returns the tool whose arguments have this type.
pub(super) fn tool<Arguments: BuiltinTool>() -> Arc<dyn Tool> {
    let spec = ToolSpec {
        name: Arguments::NAME.into(),
        description: Arguments::DESCRIPTION.into(),
        parameters: arguments::schema::<Arguments>(),
    };
    Arc::new(Builtin::<Arguments> { spec, arguments: PhantomData })
}

impl<Arguments: BuiltinTool> Tool for Builtin<Arguments> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn kind(&self) -> ToolKind {
        Arguments::KIND
    }

    fn needs(&self) -> Needs {
        Arguments::NEEDS
    }

    fn plan(self: Arc<Self>, given: &Value, context: &Context) -> Result<Plan> {
        arguments::parse::<Arguments>(given)?.plan(context)
    }
}
