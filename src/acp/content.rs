//! What a client sends, in our own terms.

use agent_client_protocol_schema::v1::{self as acp, ContentBlock, EmbeddedResourceResource, McpServer};
use serde_json::{Value, json};

use super::rpc::{error, invalid};
use crate::config::ForwardedServer;
use crate::protocol::*;

/// zcoder's code for every refusal of its queue.
pub const QUEUE_REFUSES: acp::ErrorCode = acp::ErrorCode::Other(-32000);

/// What a prompt asks for, and its text.
pub fn prompt(blocks: &[ContentBlock]) -> Result<(Op, String), acp::Error> {
    let text = joined(blocks)?;
    let op = Op::read(text.clone());
    let is_for_model = match &op {
        Ok(Op::Submit { text, .. }) => typed_command(text).is_none(),
        Ok(Op::Order(order)) => order.holds_request(),
        _ => false,
    };
    // A file's text would become part of a command line.
    if !is_for_model && blocks.iter().any(|block| !matches!(block, ContentBlock::Text(_))) {
        return Err(invalid("This command takes no attachment or mention. Write the path as text."));
    }
    Ok((op.map_err(invalid)?, text))
}

fn joined(blocks: &[ContentBlock]) -> Result<String, acp::Error> {
    let part = |block: &ContentBlock| match block {
        ContentBlock::Text(block) => Ok(block.text.clone()),
        ContentBlock::ResourceLink(link) => Ok(format!("[The user refers to {}]", quoted(&link.uri))),
        ContentBlock::Resource(acp::EmbeddedResource {
            resource: EmbeddedResourceResource::TextResourceContents(file),
            ..
        }) => {
            // It may hold anything, but not a hash of itself.
            let mark = &blake3::hash(file.text.as_bytes()).to_hex()[..12];
            Ok(format!("[Attachment {mark}: {}]\n{}\n[End of attachment {mark}]", quoted(&file.uri), file.text))
        }
        _ => Err(invalid("A prompt can hold text, resource links and text resources, and nothing else")),
    };
    let text = blocks.iter().map(part).collect::<Result<Vec<_>, _>>()?.join("\n\n");
    if text.trim().is_empty() { Err(invalid("The prompt is empty")) } else { Ok(text) }
}

/// zcoder's clients may leave out the lists that are empty.
pub fn with_lists(mut params: Value) -> Value {
    let fill = |object: &mut Value, name: &str| {
        _ = object.as_object_mut().map(|members| members.entry(name).or_insert(json!([])))
    };
    fill(&mut params, "mcpServers");
    for server in params.get_mut("mcpServers").and_then(Value::as_array_mut).into_iter().flatten() {
        ["args", "env"].into_iter().for_each(|name| fill(server, name));
    }
    params
}

pub fn forwarded(servers: Vec<McpServer>) -> Result<Vec<ForwardedServer>, acp::Error> {
    let convert = |server| match server {
        McpServer::Stdio(server) if !server.name.is_empty() => Ok(ForwardedServer {
            name: server.name,
            command: server.command.to_string_lossy().into_owned(),
            args: server.args,
            env: server.env.into_iter().map(|variable| (variable.name, variable.value)).collect(),
        }),
        _ => Err(invalid("A forwarded MCP server has a name, and runs on stdio")),
    };
    servers.into_iter().map(convert).collect()
}

/// The parameters of `_zcoder/input`.
pub fn input_request(params: &Value) -> Result<InputRequest, acp::Error> {
    let members = params.as_object().filter(|members| members.values().all(Value::is_string));
    let members = members.ok_or_else(|| invalid("The parameters are a flat object of strings"))?;
    let text = |name: &str| members.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
    let (work, documents) = (WorkId(text("turnId")), Vec::new());
    let fields = NamedInput { work, id: text("messageId"), text: text("text"), mode: text("mode"), documents };
    let action = Some(text("action")).filter(|action| !action.is_empty()).unwrap_or("submit".into());
    let action = InputAction::named(&action, fields).map_err(|problem| error(QUEUE_REFUSES, problem))?;
    Ok(InputRequest { session: SessionId(text("sessionId")), action })
}
