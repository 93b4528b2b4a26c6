//! What a client sends, in our own terms.

use agent_client_protocol_schema::v1 as acp;
use agent_client_protocol_schema::v1::{ContentBlock, EmbeddedResourceResource};
use serde_json::Value;

use super::rpc::{error, invalid};
use crate::protocol::*;

/// zcoder's code for every refusal of its queue.
pub const QUEUE_REFUSES: acp::ErrorCode = acp::ErrorCode::Other(-32000);

/// Returns what a prompt asks for.
pub fn prompt(blocks: &[ContentBlock], status: &Status) -> Result<Op, acp::Error> {
    let op = CommandRegistry::of_agent(status).op_for(joined(blocks)?);
    let is_for_model = match &op {
        Ok(Op::Submit { text, .. }) => typed_command(text).is_none() && status.prompts.command(text).is_none(),
        Ok(Op::Command(invocation)) => invocation.kind == CommandKind::Request,
        _ => false,
    };
    // A file's text would become part of a command line.
    if !is_for_model && blocks.iter().any(|block| !matches!(block, ContentBlock::Text(_))) {
        return Err(invalid("This command takes no attachment or mention. Write the path as text."));
    }
    op.map_err(|problem| invalid(problem.to_string()))
}

fn joined(blocks: &[ContentBlock]) -> Result<String, acp::Error> {
    let part = |block: &ContentBlock| match block {
        ContentBlock::Text(block) => Ok(block.text.clone()),
        ContentBlock::ResourceLink(link) => Ok(format!("[The user refers to {}]", quoted(&link.uri))),
        ContentBlock::Resource(acp::EmbeddedResource {
            resource: EmbeddedResourceResource::TextResourceContents(file),
            ..
        }) => {
            // The file may hold anything, but not a hash of itself.
            let mark = &blake3::hash(file.text.as_bytes()).to_hex()[..12];
            Ok(format!("[Attachment {mark}: {}]\n{}\n[End of attachment {mark}]", quoted(&file.uri), file.text))
        }
        _ => Err(invalid("A prompt can hold text, resource links and text resources, and nothing else")),
    };
    let text = blocks.iter().map(part).collect::<Result<Vec<_>, _>>()?.join("\n\n");
    if text.trim().is_empty() { Err(invalid("The prompt is empty")) } else { Ok(text) }
}

/// Parses the parameters of `_zcoder/input`.
pub fn input_request(params: &Value) -> Result<InputRequest, acp::Error> {
    let members = params.as_object().filter(|members| members.values().all(Value::is_string));
    let members = members.ok_or_else(|| invalid("The parameters are a flat object of strings"))?;
    let text = |name: &str| members.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
    let work = WorkId(text("turnId"));
    let documents = Vec::new();
    let fields = NamedInput { work, id: text("messageId"), text: text("text"), mode: text("mode"), documents };
    let action = Some(text("action")).filter(|action| !action.is_empty()).unwrap_or("submit".into());
    let action = InputAction::named(&action, fields).map_err(|problem| error(QUEUE_REFUSES, problem))?;
    Ok(InputRequest { session: SessionId(text("sessionId")), action })
}
