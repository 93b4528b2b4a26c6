//! A server's results as plain text and pictures. They come as the protocol writes them.

use serde_json::{Value, json};

use crate::protocol::{Attachment, Blob, MAX_PICTURES};

/// Takes the pictures out of a tool's result, and leaves a line of text in the place of each. One that is for the user
/// alone stays, to be left out with other binary content.
pub fn take_pictures(result: &mut Value) -> Vec<Attachment> {
    let mut pictures = Vec::new();
    let is_only_repeated =
        !result["structuredContent"].is_null() && repeats(&result["structuredContent"], list(&result["content"]));
    for block in result.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
        let (data, media_type) = match string(&block["type"]) {
            "image" => (&block["data"], &block["mimeType"]),
            _ => (&block["resource"]["blob"], &block["resource"]["mimeType"]),
        };
        let audience = list(&block["annotations"]["audience"]);
        let is_for_model = audience.is_empty() || audience.iter().any(|role| role == "assistant");
        if !is_for_model
            || !string(media_type).starts_with("image/")
            || !data.is_string()
            || pictures.len() == MAX_PICTURES
        {
            continue;
        }
        let name = format!("Picture {}", pictures.len() + 1);
        let text = match Attachment::picture(&name, &Blob::from_base64(string(data)).unwrap_or_default()) {
            Ok(picture) => format!("[{}]", pictures.push_mut(picture).caption()),
            Err(error) => format!("[A picture is left out, since it {error}.]"),
        };
        *block = json!({"type": "text", "text": text});
    }
    if is_only_repeated {
        result["structuredContent"] = Value::Null;
    }
    pictures
}

/// Returns a tool's result as text. Its structured result is added only if its text does not say the same.
pub fn tool_result(result: &Value) -> String {
    let blocks = list(&result["content"]);
    let mut parts: Vec<_> = blocks.iter().map(block).collect();
    let structured = &result["structuredContent"];
    if !structured.is_null() && !repeats(structured, blocks) {
        parts.push(structured.to_string());
    }
    let text = parts.join("\n");
    if text.trim().is_empty() { "[no content]".to_owned() } else { text }
}

pub fn resource(result: &Value) -> String {
    match list(&result["contents"]) {
        [only] => contents(only),
        several => several.iter().map(labelled_contents).collect::<Vec<_>>().join("\n\n"),
    }
}

/// Returns a prompt as text. All of it becomes one request, so a dialogue in it gets the names of its speakers.
pub fn prompt(result: &Value) -> String {
    let messages = list(&result["messages"]);
    let is_dialogue = messages.iter().any(|message| message["role"] == "assistant");
    let mut parts = Vec::new();
    for message in messages {
        let speaker = match string(&message["role"]) {
            _ if !is_dialogue => "",
            "assistant" => "Assistant: ",
            _ => "User: ",
        };
        parts.push(format!("{speaker}{}", block(&message["content"])));
    }
    parts.join("\n\n")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn block(block: &Value) -> String {
    match string(&block["type"]) {
        "text" => string(&block["text"]).to_owned(),
        "resource" => labelled_contents(&block["resource"]),
        "resource_link" => {
            let link =
                format!("[{}]({}) {}", string(&block["name"]), string(&block["uri"]), string(&block["description"]));
            link.trim_end().to_owned()
        }
        _ => left_out(&block["mimeType"], &block["data"]),
    }
}

fn contents(resource: &Value) -> String {
    match resource["text"].as_str() {
        Some(text) => text.to_owned(),
        None => left_out(&resource["mimeType"], &resource["blob"]),
    }
}

fn labelled_contents(resource: &Value) -> String {
    format!("[{}]\n{}", string(&resource["uri"]), contents(resource))
}

/// Returns a placeholder for binary content. No model reads base64, and it would crowd out the rest.
fn left_out(media_type: &Value, base64: &Value) -> String {
    let bytes = string(base64).trim_end_matches('=').len() * 3 / 4;
    format!("[{}, {bytes} bytes left out]", media_type.as_str().unwrap_or("binary data"))
}

/// Returns whether the blocks already say what the structured result does. SDKs put a value that is no object under a
/// single key, and Python's gives each item of a list a block of its own.
fn repeats(structured: &Value, blocks: &[Value]) -> bool {
    let wrapped = structured.as_object().filter(|object| object.len() == 1).and_then(|object| object.values().next());
    let is_one_block = |value: &Value| blocks.iter().any(|block| says(block, value));
    let is_all_blocks = |value: &Value| {
        let items = list(value);
        !items.is_empty()
            && items.len() == blocks.len()
            && blocks.iter().zip(items).all(|(block, item)| says(block, item))
    };
    [structured].into_iter().chain(wrapped).any(|value| is_one_block(value) || is_all_blocks(value))
}

fn says(block: &Value, value: &Value) -> bool {
    let is_its_json = |text| serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value);
    block == value || block["text"].as_str().is_some_and(|text| value == text || is_its_json(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_structured_result_is_added_only_if_it_says_more() {
        for (texts, structured, expected) in [
            (vec!["a \"b\"\nc"], json!({"result": "a \"b\"\nc"}), "a \"b\"\nc"),
            (vec!["16"], json!({"result": 16}), "16"),
            (vec!["{\n \"b\": 1, \"a\": 2}"], json!({"a": 2, "b": 1}), "{\n \"b\": 1, \"a\": 2}"),
            (vec!["x", "{\"y\": 1}"], json!({"result": ["x", {"y": 1}]}), "x\n{\"y\": 1}"),
            (vec!["Found:", "[1,2]"], json!({"ids": [1, 2]}), "Found:\n[1,2]"),
            (vec!["Found 12"], json!({"a": 1, "b": 2}), "Found 12\n{\"a\":1,\"b\":2}"),
            (vec![], json!({"result": []}), "{\"result\":[]}"),
            (vec![], Value::Null, "[no content]"),
        ] {
            let blocks: Value = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
            assert_eq!(tool_result(&json!({"content": blocks, "structuredContent": structured})), expected);
        }
    }

    #[test]
    fn other_blocks_are_named_and_their_bytes_left_out() {
        let blocks = json!([
            {"type": "image", "mimeType": "image/png", "data": "QUJDRA=="},
            {"type": "resource", "resource": {"uri": "a://b", "text": "Words"}},
            {"type": "resource", "resource": {"uri": "a://c", "blob": "QUJD"}},
            {"type": "resource_link", "uri": "a://d", "name": "D"},
        ]);
        assert_eq!(
            tool_result(&json!({"content": blocks, "structuredContent": {"content": blocks}})),
            "[image/png, 4 bytes left out]\n[a://b]\nWords\n[a://c]\n[binary data, 3 bytes left out]\n[D](a://d)"
        );
    }
}
