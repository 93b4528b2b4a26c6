//! What each service refuses in a chat request.

use std::collections::{HashSet, VecDeque};

use image::ImageFormat;
use serde_json::{Value, json};

use super::{Service, signature};
use crate::support::pictures::files_in;

type Verdict = Result<(), String>;

fn require(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn only(object: &Value, members: &str) -> Verdict {
    let unknown =
        object.as_object().ok_or("not an object")?.keys().find(|name| !members.split(' ').any(|known| known == *name));
    unknown.map_or(Ok(()), |name| Err(format!("unknown member {name}")))
}

fn is_plain(text: &Value, longest: usize) -> bool {
    text.as_str().is_some_and(|text| {
        (1..=longest).contains(&text.len())
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
    })
}

/// Each call needs its result next, and each result its call.
#[derive(Default)]
struct Pairs {
    open: VecDeque<Value>,
    seen: HashSet<Value>,
}

impl Pairs {
    fn call(&mut self, id: &Value) -> Verdict {
        self.open.push_back(id.clone());
        require(self.seen.insert(id.clone()), "ids must be unique")
    }

    fn result(&mut self, id: &Value) -> Verdict {
        require(self.open.pop_front().as_ref() == Some(id), "a result without its call")
    }

    fn closed(&self) -> Verdict {
        require(self.open.is_empty(), "a call without its result")
    }
}

/// `issued` is the reasoning that preceded each call, by its id.
pub fn check(service: Service, body: &Value, issued: &[(String, &'static str)]) -> Verdict {
    require(body.get("tools").is_none_or(|tools| !list(tools).is_empty()), "tools must not be empty")?;
    for tool in list(&body["tools"]).iter().map(|tool| tool.get("function").unwrap_or(tool)) {
        let schema = tool.get("parameters").unwrap_or(&tool["input_schema"]);
        require(is_plain(&tool["name"], 64), "bad tool name")?;
        require(
            ["anyOf", "oneOf", "allOf"].iter().all(|union| schema.get(union).is_none()),
            "a union at the top of a schema",
        )?;
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            require(is_plain(&name.replace('.', "_").into(), 64), "bad property name")?;
            require(
                property.is_object() && (property["type"] != "array" || property["items"].is_object()),
                "bad property",
            )?;
        }
    }
    alternation(body)?;
    pictures(body)?;
    let reasoning_before = |id: &Value| issued.iter().find(|(call, _)| id == call).map(|(_, reasoning)| *reasoning);
    match service {
        Service::Responses => responses(body, &reasoning_before),
        Service::Anthropic => messages(body, &reasoning_before),
        _ => chat(service, body, &reasoning_before),
    }
}

/// The limits that hold for the pictures of a request to any service.
fn pictures(body: &Value) -> Verdict {
    let files = files_in(body);
    require(files.len() <= 20, "too many images")?;
    for (declared, file) in files {
        let format = image::guess_format(&file).map_err(|_| "not an image")?;
        require(matches!(format, ImageFormat::Png | ImageFormat::Jpeg), "unsupported image format")?;
        require(
            declared.is_none_or(|declared| declared == format.to_mime_type()),
            "the media type is not the image's",
        )?;
        require(file.to_base64().len() <= 5_000_000, "image exceeds 5 MB")?;
        let image = image::load_from_memory(&file).map_err(|_| "could not process image")?;
        require(image.width().max(image.height()) <= 2000, "image dimensions are too large")?;
    }
    Ok(())
}

/// Checks a content that is a list of parts, each of which has to be a text or an image of the given shapes.
fn parts(content: &Value, is_known: impl Fn(&str, &Value) -> bool) -> Verdict {
    let is_known = |part: &Value| is_known(part["type"].as_str().unwrap_or_default(), part);
    require(content.is_string() || (content.is_array() && list(content).iter().all(is_known)), "bad content")
}

fn chat_parts(content: &Value) -> Verdict {
    parts(content, |kind, part| match kind {
        "image_url" => part["image_url"]["url"].is_string() && only(&part["image_url"], "url detail").is_ok(),
        _ => kind == "text" && part["text"].is_string(),
    })
}

fn responses_parts(content: &Value) -> Verdict {
    parts(content, |kind, part| match kind {
        "input_image" => part["image_url"].is_string() && part["detail"].is_string(),
        _ => kind == "input_text" && part["text"].is_string(),
    })
}

fn messages_parts(content: &Value) -> Verdict {
    parts(content, |kind, part| match kind {
        "image" => only(&part["source"], "type media_type data").is_ok() && part["source"]["type"] == "base64",
        _ => kind == "text" && part["text"].is_string(),
    })
}

/// The rule of Mistral's templates, which can lie behind any format: but for calls and their results, the user and the
/// assistant take turns.
pub fn alternation(body: &Value) -> Verdict {
    let items = list(body.get("messages").unwrap_or(&body["input"]));
    let mut expected = ["user", "assistant"].into_iter().cycle();
    for (index, item) in items.iter().enumerate() {
        let has_block = |kind: &str| list(&item["content"]).iter().any(|block| block["type"] == kind);
        let precedes_call = items.get(index + 1).is_some_and(|next| next["type"] == "function_call");
        let speaks = match item["role"].as_str() {
            Some("user") => !has_block("tool_result") || has_block("text"),
            Some("assistant") => list(&item["tool_calls"]).is_empty() && !has_block("tool_use") && !precedes_call,
            _ => false,
        };
        if speaks {
            require(item["role"].as_str() == expected.next(), "conversation roles must alternate")?;
            require(item["content"] != "", "a message must have content or calls")?;
        }
    }
    require(expected.next() == Some("assistant"), "it must be the assistant's turn")
}

type Issued<'a> = &'a dyn Fn(&Value) -> Option<&'static str>;

fn chat(service: Service, body: &Value, reasoning_before: Issued) -> Verdict {
    let (members, of_messages) = match service {
        Service::Ollama => ("options truncate shift keep_alive think format", "thinking tool_name images"),
        Service::OpenAi => ("stream_options max_completion_tokens reasoning_effort", ""),
        Service::OpenRouter => ("stream_options max_tokens reasoning", "reasoning reasoning_details"),
        _ => ("stream_options max_tokens thinking reasoning_effort", "reasoning_content"),
    };
    only(body, &format!("model messages stream tools {members}"))?;
    require(body["stream"] == true || body.get("stream_options").is_none(), "stream_options needs stream")?;
    require(service != Service::OpenRouter || body["max_tokens"].as_u64() <= Some(4096), "max_tokens is too large")?;
    let mut pairs = Pairs::default();
    for message in list(&body["messages"]) {
        only(message, &format!("role content tool_calls tool_call_id {of_messages}"))?;
        let calls = list(&message["tool_calls"]);
        if message["role"] == "user" && service != Service::Ollama {
            chat_parts(&message["content"])?;
        } else {
            require(
                message["content"].is_string() || (!calls.is_empty() && service != Service::Ollama),
                "content must be a string",
            )?;
        }
        if message["role"] == "tool" { pairs.result(&message["tool_call_id"]) } else { pairs.closed() }?;
        for call in calls {
            pairs.call(&call["id"])?;
            let arguments = &call["function"]["arguments"];
            let parsed = arguments.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
            require(
                if service == Service::Ollama {
                    arguments.is_object()
                } else {
                    parsed.is_some() && call["type"] == "function"
                },
                "bad arguments",
            )?;
            require(
                service != Service::OpenAi || (is_plain(&call["id"], 40) && is_plain(&call["function"]["name"], 64)),
                "bad id or name",
            )?;
        }
        let reasoning = calls.first().and_then(|call| reasoning_before(&call["id"]));
        match (service, reasoning) {
            (Service::DeepSeek, _) if message["role"] == "assistant" => {
                let replayed = message["reasoning_content"].as_str();
                require(
                    replayed.is_some() && (reasoning.is_none() || replayed == reasoning),
                    "reasoning_content must be passed back",
                )?
            }
            (Service::OpenRouter, Some(text)) => {
                let whole = json!([{"type": "reasoning.text", "index": 0, "text": text, "signature": signature(text)}]);
                require(message["reasoning_details"] == whole, "reasoning_details must be passed back whole")?
            }
            _ => require(
                service != Service::OpenRouter || message.get("reasoning_details").is_none() || calls.is_empty(),
                "foreign reasoning",
            )?,
        }
    }
    pairs.closed()
}

fn responses(body: &Value, reasoning_before: Issued) -> Verdict {
    only(body, "model instructions input stream store max_output_tokens tools reasoning include")?;
    require(body["store"] == false && body["max_output_tokens"].as_u64() >= Some(16), "store or max_output_tokens")?;
    require(
        list(&body["tools"]).iter().all(|tool| tool["name"].is_string() && tool["strict"] == false),
        "tools are flat, and not strict",
    )?;
    let mut pairs = Pairs::default();
    let mut reasoning = None;
    for item in list(&body["input"]) {
        match item["type"].as_str() {
            Some("reasoning") => reasoning = Some(item["encrypted_content"].as_str().ok_or("item not found")?),
            Some("function_call") => {
                require(
                    is_plain(&item["call_id"], 64) && is_plain(&item["name"], 64) && item["arguments"].is_string(),
                    "bad call",
                )?;
                let expected = reasoning_before(&item["call_id"]).map(signature);
                require(expected.is_none() || expected.as_deref() == reasoning, "a call without its reasoning")?;
                pairs.call(&item["call_id"])?
            }
            Some("function_call_output") => pairs.result(&item["call_id"]).and(responses_parts(&item["output"]))?,
            Some("message") => require(item["id"].is_null() || item["phase"].is_string(), "phase must be kept")?,
            _ => {
                require(item["role"] == "user", "Cannot determine type of 'item'")?;
                pairs.closed().and(only(item, "role content")).and(responses_parts(&item["content"]))?
            }
        }
    }
    pairs.closed()
}

fn messages(body: &Value, reasoning_before: Issued) -> Verdict {
    only(body, "model system messages max_tokens stream tools thinking output_config")?;
    require((1..=4096).contains(&body["max_tokens"].as_u64().unwrap_or(0)), "max_tokens")?;
    require(list(&body["tools"]).iter().all(|tool| tool["input_schema"]["type"] == "object"), "input_schema")?;
    require(body.to_string().matches("cache_control").count() <= 4, "at most 4 blocks with cache_control")?;
    require(body["thinking"]["type"] != "enabled", "this model takes no budget")?;
    let mut pairs = Pairs::default();
    let messages = list(&body["messages"]);
    require(messages.len() % 2 == 1, "the conversation must end with the user")?;
    for (message, role) in messages.iter().zip(["user", "assistant"].iter().cycle()) {
        let blocks = list(&message["content"]);
        require(message["role"] == *role && !blocks.is_empty(), "roles must alternate, each with content")?;
        for block in blocks {
            match block["type"].as_str().unwrap_or_default() {
                "text" => pairs.closed().and(require(
                    !block["text"].as_str().unwrap_or_default().trim().is_empty(),
                    "text must not be blank",
                ))?,
                "thinking" => require(
                    block["signature"] == signature(block["thinking"].as_str().unwrap_or_default()),
                    "the block was changed",
                )?,
                "image" => pairs.closed().and(messages_parts(&json!([block])))?,
                "tool_result" => pairs.result(&block["tool_use_id"]).and(messages_parts(&block["content"]))?,
                "tool_use" => {
                    require(
                        is_plain(&block["id"], 200) && block["input"].is_object() && body.get("tools").is_some(),
                        "bad tool_use",
                    )?;
                    require(
                        reasoning_before(&block["id"]).is_none_or(|text| blocks[0]["thinking"] == text),
                        "reasoning must come first",
                    )?;
                    pairs.call(&block["id"])?
                }
                other => return Err(format!("unknown block {other}")),
            }
        }
    }
    pairs.closed()
}
