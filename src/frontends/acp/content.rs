//! What a client sends, in our own terms.

use agent_client_protocol_schema::v1 as acp;
use agent_client_protocol_schema::v1::{ContentBlock, EmbeddedResourceResource};
use serde_json::Value;

use super::rpc::{error, invalid};
use crate::picture;
use crate::protocol::*;
use crate::util::blocking;

/// zcoder's code for every refusal of its queue.
pub const QUEUE_REFUSES: acp::ErrorCode = acp::ErrorCode::Other(-32000);

/// Returns what a prompt asks for, and the pictures that its text names.
pub async fn prompt(blocks: &[ContentBlock], status: &Status) -> Result<(Op, Vec<Attachment>), acp::Error> {
    let mut pictures = Vec::new();
    let op = CommandRegistry::of_agent(status).op_for(joined(blocks, &mut pictures).await?);
    if !pictures.is_empty() && !status.capabilities.contains(&Capability::Attachments) {
        return Err(invalid(NO_ATTACHMENTS));
    }
    let is_for_model = match &op {
        Ok(Op::Submit { text, .. }) => typed_command(text).is_none() && status.prompts.command(text).is_none(),
        Ok(Op::Command(invocation)) => invocation.kind == CommandKind::Request,
        _ => false,
    };
    // A file's text would become part of a command line.
    if !is_for_model && blocks.iter().any(|block| !matches!(block, ContentBlock::Text(_))) {
        return Err(invalid("This command takes no attachment or mention. Write the path as text."));
    }
    Ok((op.map_err(|problem| invalid(problem.to_string()))?, pictures))
}

/// Returns a picture as an editor shows it, or `None` for an attachment that is no picture or lacks its content.
pub fn image(attachment: &Attachment) -> Option<ContentBlock> {
    let image = || acp::ImageContent::new(attachment.content.to_base64(), attachment.media_type());
    (attachment.is_picture() && !attachment.content.is_empty()).then(|| ContentBlock::Image(image()))
}

async fn joined(blocks: &[ContentBlock], pictures: &mut Vec<Attachment>) -> Result<String, acp::Error> {
    use EmbeddedResourceResource::{BlobResourceContents, TextResourceContents};
    let mut parts = Vec::new();
    for block in blocks {
        parts.push(match block {
            ContentBlock::Text(block) => block.text.clone(),
            ContentBlock::ResourceLink(link) => format!("[The user refers to {}]", quoted(&link.uri)),
            ContentBlock::Resource(acp::EmbeddedResource { resource: TextResourceContents(file), .. }) => {
                // The file may hold anything, but not a hash of itself.
                let mark = &blake3::hash(file.text.as_bytes()).to_hex()[..12];
                format!("[Attachment {mark}: {}]\n{}\n[End of attachment {mark}]", quoted(&file.uri), file.text)
            }
            ContentBlock::Resource(acp::EmbeddedResource { resource: BlobResourceContents(file), .. }) => {
                attach(Some(&file.uri), &file.blob, pictures).await?
            }
            ContentBlock::Image(image) => attach(image.uri.as_deref(), &image.data, pictures).await?,
            _ => {
                return Err(invalid(
                    "A prompt can hold text, pictures, resource links and text resources, and nothing else",
                ));
            }
        });
    }
    let text = parts.join("\n\n");
    if text.trim().is_empty() { Err(invalid("The prompt is empty")) } else { Ok(text) }
}

/// Adds a picture to those of a prompt, and returns its chip.
async fn attach(uri: Option<&str>, base64: &str, pictures: &mut Vec<Attachment>) -> Result<String, acp::Error> {
    if pictures.len() == MAX_PICTURES {
        return Err(invalid(format!("A prompt can hold {MAX_PICTURES} pictures at most")));
    }
    let name = uri.and_then(|uri| uri.rsplit('/').next()).filter(|name| picture::has_picture_name(name));
    let own_name = name.unwrap_or("Picture").to_owned();
    let file = Blob::from_base64(base64).ok_or_else(|| invalid("A picture's data is not base64"))?;
    let picture = blocking(move || Ok(Attachment::picture(&own_name, &file)?)).await;
    let picture = picture.map_err(|error| invalid(format!("{} {error}", name.unwrap_or("An attachment"))))?;
    Ok(pictures.push_mut(picture).chip())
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
