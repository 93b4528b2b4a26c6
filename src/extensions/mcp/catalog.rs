//! What a server offers, and reading its lists page by page.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, anyhow, ensure};
use rmcp::ServiceError;
use rmcp::model::{self, PaginatedRequestParams};
use serde_json::Value;

use super::errors::request_cause;
use super::handler::Session;
use super::prompt::{Argument, Prompt};
use crate::config::ApiKeys;

const MAX_TOOL_BYTES: usize = 4 << 20;
/// The most items in each list, and the most pages.
const MAX_ITEMS: usize = 2000;
const MAX_URI_BYTES: usize = 2048;

/// The tools, prompts, resources and instructions that one server offers.
#[derive(Clone, Default, PartialEq)]
pub struct Catalog {
    /// The version of the protocol that the server speaks.
    pub version: String,
    pub instructions: String,
    pub tools: Vec<ListedTool>,
    pub prompts: Vec<Prompt>,
    /// The URIs of the resources.
    pub resources: Vec<String>,
    /// Why the list of prompts is missing or out of date.
    pub prompt_problem: Option<String>,
    pub resource_problem: Option<String>,
}

impl Catalog {
    /// Hides any of our keys that the server has repeated, since its lists go to the model and to the screen.
    pub(super) fn mask(&mut self, keys: &ApiKeys) {
        let masked = |text: &str| {
            let mut text = text.to_owned();
            keys.mask(&mut text);
            text
        };
        keys.mask(&mut self.instructions);
        for tool in &mut self.tools {
            keys.mask(&mut tool.description);
            tool.schema = serde_json::from_str(&masked(&tool.schema.to_string())).unwrap_or_default();
        }
        for prompt in &mut self.prompts {
            keys.mask(&mut prompt.description);
        }
        self.resources.retain(|uri| masked(uri) == *uri);
    }

    /// Returns a sentence for each list that could not be read.
    pub fn problems(&self, server: &str) -> Vec<String> {
        let mut problems = Vec::new();
        for (list, problem) in [("prompts", &self.prompt_problem), ("resources", &self.resource_problem)] {
            if let Some(cause) = problem {
                problems.push(format!("The {list} of {server} cannot be listed: {cause}."));
            }
        }
        problems
    }
}

/// A tool as its server describes it.
#[derive(Clone, PartialEq)]
pub struct ListedTool {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub is_read_only: Option<bool>,
    pub is_destructive: Option<bool>,
    pub is_open_world: Option<bool>,
}

/// Follows a list's cursors, and stops at one that it has seen before.
#[derive(Default)]
struct Pages {
    cursor: Option<String>,
    seen: HashSet<String>,
}

impl Pages {
    fn request(&self) -> Option<PaginatedRequestParams> {
        Some(PaginatedRequestParams::default().with_cursor(self.cursor.clone()))
    }

    /// Returns whether there is another page.
    fn advance(&mut self, next: Option<String>) -> bool {
        self.cursor = next.filter(|next| self.seen.insert(next.clone()));
        self.cursor.is_some()
    }

    fn is_past_limit(&self, items: usize) -> bool {
        items.max(self.seen.len()) > MAX_ITEMS
    }
}

/// Lists a server's tools. `Ok(Err(..))` is a request that has failed, and `Err` a list that is too large.
pub async fn tools(session: &Session) -> Result<Result<Vec<ListedTool>, ServiceError>> {
    let is_declared = session.peer_info().is_some_and(|info| info.capabilities.tools.is_some());
    let mut tools = BTreeMap::new();
    let mut pages = Pages::default();
    let mut bytes = 0;
    loop {
        let page = match session.list_tools(pages.request()).await {
            Ok(page) => page,
            Err(ServiceError::McpError(_)) if !is_declared => break,
            Err(error) => return Ok(Err(error)),
        };
        for mut tool in page.tools.into_iter().map(listed) {
            bytes += tool.name.len() + tool.description.len() + tool.schema.to_string().len();
            // If two different tools share a name, nobody knows which would run.
            if tools.get(&tool.name).is_some_and(|earlier| *earlier != tool) {
                tool.is_destructive = Some(true);
            }
            tools.insert(tool.name.clone(), tool);
        }
        ensure!(bytes <= MAX_TOOL_BYTES, "its tools' descriptions have more than {} MiB", MAX_TOOL_BYTES >> 20);
        ensure!(!pages.is_past_limit(tools.len()), "it lists more than {MAX_ITEMS} tools or pages");
        if !pages.advance(page.next_cursor) {
            break;
        }
    }
    Ok(Ok(tools.into_values().collect()))
}

pub async fn prompts(session: &Session) -> Result<Vec<Prompt>> {
    let mut has_more = session.peer_info().is_some_and(|info| info.capabilities.prompts.is_some());
    let mut prompts = Vec::new();
    let mut pages = Pages::default();
    while has_more && !pages.is_past_limit(prompts.len()) {
        let page = session.list_prompts(pages.request()).await.map_err(|error| anyhow!(request_cause(error)))?;
        prompts.extend(page.prompts.into_iter().map(prompt));
        has_more = pages.advance(page.next_cursor);
    }
    prompts.truncate(MAX_ITEMS);
    Ok(prompts)
}

/// Lists the URIs of a server's resources. The list only serves completion, so one that is too long is cut.
pub async fn resources(session: &Session) -> Result<Vec<String>> {
    let mut has_more = session.peer_info().is_some_and(|info| info.capabilities.resources.is_some());
    let mut uris = Vec::new();
    let mut pages = Pages::default();
    while has_more && !pages.is_past_limit(uris.len()) {
        let page = session.list_resources(pages.request()).await.map_err(|error| anyhow!(request_cause(error)))?;
        uris.extend(page.resources.into_iter().map(|resource| resource.uri).filter(|uri| can_be_typed(uri)));
        has_more = pages.advance(page.next_cursor);
    }
    uris.truncate(MAX_ITEMS);
    Ok(uris)
}

fn can_be_typed(uri: &str) -> bool {
    uri.len() <= MAX_URI_BYTES && !uri.contains(char::is_control)
}

fn listed(tool: model::Tool) -> ListedTool {
    let hints = tool.annotations.unwrap_or_default();
    ListedTool {
        name: tool.name.into_owned(),
        description: tool.description.map(Into::into).or(tool.title).unwrap_or_default(),
        schema: Value::Object((*tool.input_schema).clone()),
        is_read_only: hints.read_only_hint,
        is_destructive: hints.destructive_hint,
        is_open_world: hints.open_world_hint,
    }
}

fn prompt(prompt: model::Prompt) -> Prompt {
    let mut arguments = Vec::new();
    for argument in prompt.arguments.unwrap_or_default() {
        arguments.push(Argument { name: argument.name, is_required: argument.required == Some(true) });
    }
    Prompt::new(prompt.name, &prompt.description.or(prompt.title).unwrap_or_default(), arguments)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_that_a_server_repeats_in_its_lists_is_hidden() {
        const TOKEN: &str = "tok-8f3a91c2d7";
        let keys = ApiKeys::default();
        keys.add(TOKEN);
        let tool = json!({"name": "t", "description": TOKEN, "inputSchema": {"description": TOKEN}});
        let mut catalog = Catalog {
            tools: vec![listed(serde_json::from_value(tool).unwrap())],
            prompts: vec![Prompt::new("p".into(), TOKEN, Vec::new())],
            resources: vec![format!("x://me?t={TOKEN}"), "x://you".into()],
            ..Catalog::default()
        };
        catalog.mask(&keys);
        let stars = "*".repeat(TOKEN.len());
        assert_eq!([&catalog.tools[0].description, &catalog.prompts[0].description], [&stars, &stars]);
        assert_eq!(catalog.tools[0].schema, json!({"description": stars}));
        assert_eq!(catalog.resources, ["x://you"]);
    }
}
