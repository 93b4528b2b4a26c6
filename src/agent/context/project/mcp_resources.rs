//! An MCP server's resources, which a request mentions as `@SERVER:URI`.

use std::ops::Range;

use anyhow::Result;
use serde_json::json;

use super::ProjectContext;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::context::TurnContext;
use crate::extensions::mcp::Server;
use crate::protocol::{ToolCard, ToolKind};
use crate::tools::{Supervisor, ToolOutput};
use crate::util::counted;
use crate::workspace::process::output::abridge;

const MAX_MENTIONS: usize = 16;

/// A request's reference to a resource of an MCP server.
pub struct Mention {
    server: String,
    uri: String,
    /// The mention's position in the request, including its `@`.
    pub bytes: Range<usize>,
}

impl Mention {
    pub fn label(&self) -> String {
        format!("{}:{}", self.server, self.uri)
    }
}

impl ProjectContext {
    /// Returns `SERVER:URI` for each resource that a running server lists.
    pub fn resource_labels(&self) -> Vec<String> {
        let mut labels = Vec::new();
        for server in self.context_snapshot().servers {
            for uri in &server.catalog().unwrap_or_default().resources {
                labels.push(format!("{}:{uri}", server.definition.name));
            }
        }
        labels
    }

    /// Returns the mentions in the order of the request. They need not be listed, as those of a template never are.
    pub fn resource_mentions(&self, request: &str) -> Vec<Mention> {
        let servers = self.context_snapshot().servers;
        let mut mentions: Vec<Mention> = Vec::new();
        for (start, _) in request.match_indices('@') {
            let is_in_word = request[..start].ends_with(|before: char| before.is_ascii_alphanumeric());
            if is_in_word || mentions.last().is_some_and(|last| start < last.bytes.end) {
                continue;
            }
            mentions.extend(servers.iter().find_map(|server| mention_at(request, start, server)));
            if mentions.len() == MAX_MENTIONS {
                break;
            }
        }
        mentions
    }
}

fn mention_at(request: &str, start: usize, server: &Server) -> Option<Mention> {
    let name = &server.definition.name;
    let text = &request[start + 1..];
    let is_quoted = text.starts_with('"');
    let unquoted = text.strip_prefix('"').unwrap_or(text);
    let after_name = unquoted.strip_prefix(name.as_str())?.strip_prefix(':')?;
    let listed = server.catalog().unwrap_or_default();
    let is_listed = |uri: &str| listed.resources.iter().any(|known| known == uri);
    let (uri, length) = if is_quoted {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let label = strings.next()?.ok()?;
        (label.get(name.len() + 1..)?.to_owned(), strings.byte_offset())
    } else {
        let mut uri = after_name.split(char::is_whitespace).next()?;
        // Punctuation at the end belongs to the sentence, unless the server lists the URI with it.
        let closes_bracket = |uri: &str| uri.ends_with(')') && uri.matches('(').count() >= uri.matches(')').count();
        while !is_listed(uri)
            && !closes_bracket(uri)
            && let Some(shorter) = uri.strip_suffix(['.', ',', ';', ':', '!', '?', ')', '"', '\'', '`'])
        {
            uri = shorter;
        }
        (uri.to_owned(), name.len() + 1 + uri.len())
    };
    // A URI has a scheme, unlike the line number in `@docs:12`.
    let is_uri = uri.contains(':') || is_listed(&uri);
    is_uri.then(|| Mention { server: name.clone(), uri, bytes: start..start + 1 + length })
}

/// Reads at most `max_bytes` of a resource, and shows that as a call. The output of a failure is for the model too.
pub async fn read(mention: &Mention, max_bytes: usize, cx: &TurnContext) -> ToolOutput {
    let card = Card::add(cx, ToolCard::new("read_resource", mention.label()).of_kind(ToolKind::Inspect));
    card.announce(&json!({"server": mention.server, "uri": mention.uri}));
    card.starting(None).await;
    let report = ToolOutput::of(fetch(mention, max_bytes, cx).await, &cx.tool_context);
    card.close(&report, &mut cx.journal().lock());
    report
}

async fn fetch(mention: &Mention, max_bytes: usize, cx: &TurnContext) -> Result<ToolOutput> {
    let cancel = &cx.tool_context.cancel;
    let (server, _) = cx.model.project_context.ready_server(&mention.server, cx.journal(), cancel).await?;
    let text = server.read_resource(&mention.uri, cancel).await?;
    let mut outcome = counted(text.lines().count(), "line");
    if text.len() > max_bytes {
        outcome += ", cut to fit";
    }
    Ok(ToolOutput::success(outcome, abridge(&text, max_bytes)))
}
