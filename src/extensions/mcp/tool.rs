//! A server's tool as one of ours: its name, what it may do, and its result.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use serde_json::{Map, Value};

use super::catalog::ListedTool;
use super::content;
use super::schema::{self, Portable};
use super::server::Server;
use crate::protocol::{ToolKind, ToolSpec, quoted};
use crate::tools::{ApprovalNeed, Context, ExternalCall, Needs, Plan, Tool, ToolOutput, argument_object};
use crate::util::{blocking, counted};
use crate::workspace::process::output::abridge;

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 4096;
const READING_VERBS: &str = "get list read search find fetch show view inspect lookup query status check resolve describe explain analyse analyze locate scan echo";

/// A server's tool as the model is offered it, with the approval that its calls need.
pub struct McpTool {
    pub server: Arc<Server>,
    /// The name by which its server knows it.
    pub name: String,
    pub approval: ApprovalNeed,
    pub spec: ToolSpec,
    renamed: Vec<(String, String)>,
}

/// Returns the tools of each server, and none for one that is not ready. A tool's name depends on no other server's
/// tools, nor on whether that has started.
pub fn tools_of(servers: &[Arc<Server>]) -> Vec<Vec<Arc<McpTool>>> {
    let of = |server: &Arc<Server>| {
        let Some(catalog) = server.catalog() else { return Vec::new() };
        let listed = &catalog.tools;
        let own = &server.definition.name;
        let rivals = servers.iter().map(|other| &other.definition.name).filter(|other| *other != own);
        let rivals: Vec<_> = rivals.map(|other| format!("mcp__{}__", plain(other))).collect();
        let mut seen = HashSet::new();
        let shared: HashSet<_> =
            listed.iter().map(|tool| plain(&tool.name)).filter(|name| !seen.insert(name.clone())).collect();
        let tool = |listed: &ListedTool| {
            let usual = format!("mcp__{}__{}", plain(own), plain(&listed.name));
            let is_contested =
                shared.contains(&plain(&listed.name)) || rivals.iter().any(|start| usual.starts_with(start));
            let name =
                if is_contested || usual.len() > MAX_NAME_BYTES { tagged(&usual, own, &listed.name) } else { usual };
            let Portable { parameters, renamed } = schema::portable(&listed.schema);
            let description =
                listed.description[..listed.description.floor_char_boundary(MAX_DESCRIPTION_BYTES)].trim().to_owned();
            let spec = ToolSpec { name, description, parameters };
            Arc::new(McpTool {
                server: server.clone(),
                name: listed.name.clone(),
                approval: approval_need(listed),
                spec,
                renamed,
            })
        };
        listed.iter().map(tool).collect()
    };
    servers.iter().map(of).collect()
}

fn plain(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

/// Returns a name that is made unique by a hash. If it is too long the middle goes, as the end of a name tends to say
/// the most.
fn tagged(usual: &str, server: &str, tool: &str) -> String {
    let cut = usual.len().saturating_sub(MAX_NAME_BYTES - 9);
    let (start, end) = usual.split_at(usual.len().min(20));
    format!("{start}{}_{}", &end[cut..], &blake3::hash(format!("{server}\0{tool}").as_bytes()).to_hex()[..8])
}

/// Decides when a tool's calls need approval. A hint that is missing has the default of the specification: not
/// read-only, destructive, and in an open world.
fn approval_need(tool: &ListedTool) -> ApprovalNeed {
    // The verb has to be a whole word, so that `checkout` is no `check`.
    let starts_with = |verb: &str| {
        let is_there = tool.name.get(..verb.len()).is_some_and(|start| start.eq_ignore_ascii_case(verb));
        let ends_word = |rest: &str| {
            !rest.starts_with(|next: char| {
                next.is_ascii_lowercase() || (next.is_ascii_uppercase() && !tool.name.contains(char::is_lowercase))
            })
        };
        is_there && ends_word(&tool.name[verb.len()..])
    };
    match (tool.is_read_only, tool.is_destructive, tool.is_open_world) {
        // The other hints mean nothing then.
        (Some(true), ..) => ApprovalNeed::Never,
        (_, Some(false), Some(false)) => ApprovalNeed::Usually,
        (None, None | Some(false), _) if READING_VERBS.split(' ').any(starts_with) => ApprovalNeed::Usually,
        _ => ApprovalNeed::Always,
    }
}

impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn name_in_hooks(&self) -> Option<String> {
        // The name that the model is offered may have lost its hyphens, or have been shortened.
        let plain = |name: &str| name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
        Some(format!("mcp__{}__{}", plain(&self.server.definition.name), plain(&self.name)))
    }

    fn kind(&self) -> ToolKind {
        ToolKind::External
    }

    fn needs(&self) -> Needs {
        Needs::External(self.approval)
    }

    fn plan(self: Arc<Self>, arguments: &Value, context: &Context) -> Result<Plan> {
        let arguments = self.as_the_server_names_them(argument_object(arguments).context("wrong arguments")?);
        let context = context.clone();
        Ok(Plan::External(ExternalCall {
            name: self.spec.name.clone(),
            approval: self.approval,
            question: format!("Let the MCP server {} act?", self.server.definition.name),
            json: format!("{} {:#}", quoted(&self.name), Value::Object(arguments.clone())),
            run: Box::pin(async move { self.call(arguments, &context).await }),
        }))
    }
}

impl McpTool {
    fn as_the_server_names_them(&self, arguments: Map<String, Value>) -> Map<String, Value> {
        let restore = |(name, mut value): (String, Value)| {
            schema::unquote(&mut value, &self.spec.parameters["properties"][&name]);
            (self.renamed.iter().find(|(ours, _)| *ours == name).map_or(name, |(_, theirs)| theirs.clone()), value)
        };
        arguments.into_iter().map(restore).collect()
    }

    async fn call(&self, arguments: Map<String, Value>, context: &Context) -> Result<ToolOutput> {
        let mut result = self.server.call(&self.name, arguments, &context.cancel).await?;
        let (pictures, result) = blocking(move || Ok((content::take_pictures(&mut result), result))).await?;
        let mut text = content::tool_result(&result);
        context.exec_policy.keys.mask(&mut text);
        let outcome =
            if pictures.is_empty() { counted(text.len(), "byte") } else { counted(pictures.len(), "picture") };
        let text = abridge(&text, context.output_limit);
        let output = if result["isError"] == true {
            ToolOutput::failure("the tool reports an error", &text)
        } else {
            ToolOutput::success(outcome, text)
        };
        Ok(ToolOutput { pictures, ..output })
    }
}

#[cfg(test)]
mod tests {
    use super::ApprovalNeed::*;
    use super::*;

    #[test]
    fn hints_decide_before_the_first_word_of_the_name() {
        let yes = Some(true);
        let no = Some(false);
        for (name, is_destructive, is_read_only, is_open_world, expected) in [
            ("send", yes, yes, no, Never),
            ("send", None, yes, yes, Never),
            ("send", None, no, no, Always),
            ("send", no, no, no, Usually),
            ("send", no, no, None, Always),
            ("get_it", None, no, None, Always),
            ("get_it", yes, None, None, Always),
        ] {
            let tool = ListedTool {
                name: name.into(),
                description: String::new(),
                schema: Value::Null,
                is_read_only,
                is_destructive,
                is_open_world,
            };
            assert_eq!(approval_need(&tool), expected, "{name}");
        }
        for (names, expected) in
            [("echo get-sum listFiles GET_ALL Search", Usually), ("checkout CHECKOUT getaway forget é", Always)]
        {
            for name in names.split(' ') {
                let tool = ListedTool {
                    name: name.into(),
                    description: String::new(),
                    schema: Value::Null,
                    is_read_only: None,
                    is_destructive: None,
                    is_open_world: None,
                };
                assert_eq!(approval_need(&tool), expected, "{name}");
            }
        }
    }
}
