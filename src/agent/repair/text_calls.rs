//! Tool calls that a model wrote as text: in its call markup outside code, or as its whole reply.

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Map, Value};

use super::python;
use crate::protocol::ToolCall;

/// How calls start. Those of a kind that cannot be read are still known for calls, and so are never an answer.
#[rustfmt::skip]
pub const MARKUP: [&str; 14] = [
    "<tool_call", "<function=", "[TOOL_CALLS]", "<invoke ", "<function_call", "<tool_use", "<tool_code", "<seed:tool_call",
    "<minimax:tool_call", "<start_function_call", "[TOOL_REQUEST]", "[TOOL_CALL]",
    // Special tokens are written between bars, which are full-width for DeepSeek.
    "<|", "<｜",
];
const DSML_TAGS: [(&str, &str); 4] = [("<｜DSML｜", "<"), ("</｜DSML｜", "</"), ("<|DSML|", "<"), ("</|DSML|", "</")];
const INVOKE_WRAPPERS: [&str; 3] = ["function_calls>", "tool_calls>", "minimax:tool_call>"];
const MAX_CALLS: usize = 128;

/// Returns the prose and the calls in a text, or `None` unless there are calls and every one can be read.
pub fn recover(text: &str) -> Option<(String, Vec<ToolCall>)> {
    if let Some((calls, rest)) = listed(text.trim())
        && rest.is_empty()
    {
        return Some((String::new(), calls));
    }
    let mut prose = String::new();
    let mut calls = Vec::new();
    let mut position = 0;
    let mut is_in_sentence = false;
    while let Some(start) = find_in_prose(text, position, &MARKUP) {
        let (more, rest) = marked(&text[start..])?;
        is_in_sentence |= !starts_line(&text[position..], start - position);
        prose += &text[position..start];
        calls.extend(more);
        position = text.len() - rest.len();
        // A fence that opens after some words is none to Markdown, but is meant as one.
        if calls.len() > MAX_CALLS || prose.matches("```").count() % 2 == 1 {
            return None;
        }
    }
    // A call with words on both sides is being talked about, and one beside a `think` tag is being thought about.
    let is_mentioned = is_in_sentence && !text[position..].trim().is_empty();
    prose += &text[position..];
    (!calls.is_empty() && !is_mentioned && !prose.contains("think>")).then(|| (prose.trim().to_owned(), calls))
}

/// Returns the position of the first call that `is_known` and has its lines to itself, in a fence or outside one.
pub fn find_on_own_lines(text: &str, is_known: impl Fn(&ToolCall) -> bool) -> Option<usize> {
    let is_call = |start: &usize| {
        let Some((calls, rest)) = listed(&text[*start..]) else { return false };
        let rest_of_line = rest.lines().next().unwrap_or_default();
        rest_of_line.trim().trim_matches('`').is_empty() && calls.iter().any(&is_known)
    };
    let brackets = text.match_indices(['{', '[']).map(|(start, _)| start);
    // Each try may read all the rest of the text, so their number is limited.
    brackets.filter(|start| starts_line(text, *start)).take(MAX_CALLS).find(is_call)
}

pub fn starts_line(text: &str, position: usize) -> bool {
    let before = text[..position].trim_end_matches(|letter: char| letter.is_whitespace() && letter != '\n');
    before.is_empty() || before.ends_with('\n')
}

/// Returns the position of the first of `markers` after `from` that is in no code and no block quote.
pub fn find_in_prose(text: &str, from: usize, markers: &[&str]) -> Option<usize> {
    let text = &text[from..];
    let mut found = text
        .match_indices(['<', '['])
        .map(|(start, _)| start)
        .filter(|start| markers.iter().any(|marker| text[*start..].starts_with(marker)))
        // With a space after it, this is the pipe operator of F# and Elm.
        .filter(|start| !text[*start..].starts_with("<| "));
    let mut next = found.next()?;
    for (event, bytes) in Parser::new(text).into_offset_iter() {
        let is_quoted = match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_)) => true,
            Event::Start(Tag::HtmlBlock) => {
                ["<pre", "<code"].iter().any(|tag| text[bytes.clone()].trim_start().starts_with(tag))
            }
            _ => false,
        };
        if bytes.start > next {
            break;
        } else if is_quoted && bytes.contains(&next) {
            next = found.find(|start| *start >= bytes.end)?;
        }
    }
    Some(from + next)
}

fn call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { id: String::new(), name: name.trim().to_owned(), arguments }
}

fn skip<'a>(text: &'a str, token: &str) -> &'a str {
    text.trim_start().strip_prefix(token).unwrap_or(text)
}

/// Reads the markup that `text` starts with, and returns its calls and what follows them.
fn marked(text: &str) -> Option<(Vec<ToolCall>, &str)> {
    if text.starts_with("<|start|>") || text.starts_with("<|channel|>") {
        return harmony_call(text).map(|(call, rest)| (vec![call], rest));
    } else if let Some(found) = invocations(text) {
        return Some(found);
    }
    let openers = ["<tool_call>", "<|tool_call_start|>", "<|python_tag|>", "[TOOL_CALLS]"];
    let body = openers.iter().find_map(|opener| text.strip_prefix(opener)).unwrap_or(text).trim_start();
    let (calls, rest) = if let Some(function) = body.strip_prefix("<function=") {
        tagged(function).map(|(call, rest)| (vec![call], rest))?
    } else if text.starts_with("<tool_call>") && body.starts_with(char::is_alphabetic) {
        keyed(body).map(|(call, rest)| (vec![call], rest))?
    } else if body.starts_with(['{', '[']) || !text.starts_with('[') {
        listed(body)?
    } else {
        let (name, arguments) = body.split_once("[ARGS]")?;
        json(arguments).map(|(arguments, rest)| (vec![call(name, arguments)], rest))?
    };
    Some((calls, ["</tool_call>", "<|tool_call_end|>", "<|eom_id|>"].into_iter().fold(rest, skip)))
}

/// Reads `NAME><parameter=KEY>VALUE</parameter></function>`, which may have JSON in place of the parameters.
fn tagged(text: &str) -> Option<(ToolCall, &str)> {
    let (name, mut rest) = text.split_once('>')?;
    let mut parameters = Map::new();
    while let Some(parameter) = rest.trim_start().strip_prefix("<parameter=") {
        let (key, after_key) = parameter.split_once('>')?;
        let (value, after) = after_key.split_once("</parameter>")?;
        // A missing end tag must not write the next parameter into a file.
        if value.contains("\n<parameter=") {
            return None;
        }
        let value = value.strip_prefix('\n').unwrap_or(value);
        parameters.insert(key.trim().to_owned(), value.strip_suffix('\n').unwrap_or(value).into());
        rest = after;
    }
    let (arguments, rest) = if parameters.is_empty() && rest.trim_start().starts_with('{') {
        json(rest)?
    } else {
        (parameters.into(), rest)
    };
    Some((call(name, arguments), rest.trim_start().strip_prefix("</function>")?))
}

/// Reads a call as GLM writes it: `NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>`.
fn keyed(text: &str) -> Option<(ToolCall, &str)> {
    let (name, mut rest) = text.split_at(text.find('<')?);
    let mut parameters = Map::new();
    while let Some(pair) = rest.trim_start().strip_prefix("<arg_key>") {
        let (key, after_key) = pair.split_once("</arg_key>")?;
        let (value, after) = after_key.trim_start().strip_prefix("<arg_value>")?.split_once("</arg_value>")?;
        if value.contains("<arg_key>") {
            return None;
        }
        parameters.insert(key.trim().to_owned(), value.into());
        rest = after;
    }
    Some((call(name, parameters.into()), rest.trim_start().strip_prefix("</tool_call>")?))
}

/// Strips `<NAME` or `</NAME`, with or without DeepSeek's mark after the bracket.
fn strip_tag<'a>(text: &'a str, bracket: &str, name: &str) -> Option<&'a str> {
    let marked = DSML_TAGS.iter().filter(|(_, plain)| *plain == bracket).map(|(marked, _)| *marked);
    marked.chain([bracket]).find_map(|start| text.trim_start().strip_prefix(start)?.strip_prefix(name))
}

/// Reads DeepSeek's DSML, and the XML that it is modelled on: `<invoke name="NAME"><parameter
/// name="KEY">VALUE</parameter>`.
fn invocations(text: &str) -> Option<(Vec<ToolCall>, &str)> {
    let unwrapped =
        |text, bracket| INVOKE_WRAPPERS.iter().find_map(|name| strip_tag(text, bracket, name)).unwrap_or(text);
    let mut rest = unwrapped(text, "<");
    let mut calls = Vec::new();
    while let Some(invocation) = strip_tag(rest, "<", "invoke name=\"") {
        let (name, mut body) = invocation.split_once("\">")?;
        let mut parameters = Map::new();
        while let Some(parameter) = strip_tag(body, "<", "parameter name=\"") {
            let (head, after_head) = parameter.split_once('>')?;
            let mut ends = after_head.match_indices("</").map(|(end, _)| end);
            let (end, after) = ends.find_map(|end| Some((end, strip_tag(&after_head[end..], "</", "parameter>")?)))?;
            let value = &after_head[..end];
            // A missing end tag must not write the next parameter into a file.
            if value.lines().any(|line| strip_tag(line, "<", "parameter name=").is_some()) {
                return None;
            }
            let value =
                if head.contains("string=\"false\"") { serde_json::from_str(value).ok()? } else { value.into() };
            parameters.insert(head.split('"').next()?.to_owned(), value);
            body = after;
        }
        calls.push(call(name, parameters.into()));
        rest = strip_tag(body, "</", "invoke>")?;
    }
    (!calls.is_empty()).then(|| (calls, unwrapped(rest, "</")))
}

/// Reads a call as gpt-oss writes it: `<|channel|>commentary to=functions.NAME<|message|>JSON<|call|>`.
fn harmony_call(text: &str) -> Option<(ToolCall, &str)> {
    let (header, message) = text.split_once("<|message|>")?;
    let name = header.split_once("to=")?.1.split([' ', '<', '\n']).next()?;
    let (arguments, rest) = json(message)?;
    Some((call(name, arguments), ["<|call|>", "<|end|>"].into_iter().fold(rest, skip)))
}

/// Splits gpt-oss's channels into its reasoning and the rest, in which calls keep their markup.
pub fn split_harmony(text: &str) -> Option<(String, String)> {
    let text =
        Some(text.trim_start()).filter(|text| text.starts_with("<|channel|>") || text.starts_with("<|start|>"))?;
    let mut reasoning = String::new();
    let mut rest = String::new();
    for message in text.split("<|end|>") {
        match message.split_once("<|message|>").filter(|(header, _)| !header.contains("to=")) {
            Some((header, body)) if header.contains("analysis") => reasoning += body,
            Some((_, body)) => rest += &format!("{}\n", body.trim_end_matches("<|return|>")),
            None => rest += &format!("{message}\n"),
        }
    }
    Some((reasoning, rest.trim().to_owned()))
}

fn json(text: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, &text[values.byte_offset()..]))
}

/// Reads one call or a list of calls, in JSON or in Python, and returns them with the text that follows.
pub fn listed(text: &str) -> Option<(Vec<ToolCall>, &str)> {
    let from_json = |value: &Value| {
        let object = value.get("function").unwrap_or(value).as_object()?;
        let member = |names: [&str; 2]| names.into_iter().find_map(|name| object.get(name));
        Some(call(member(["name", "tool_name"])?.as_str()?, member(["arguments", "parameters"])?.clone()))
    };
    let (calls, rest): (Vec<_>, _) = match json(text) {
        Some((Value::Array(values), rest)) => (values.iter().map(from_json).collect::<Option<_>>()?, rest),
        Some((value, rest)) => (vec![from_json(&value)?], rest),
        None => python::calls(text)
            .map(|(calls, rest)| (calls.into_iter().map(|(name, arguments)| call(name, arguments)).collect(), rest))?,
    };
    (1..=MAX_CALLS).contains(&calls.len()).then_some((calls, rest))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Option<Value> {
        let (prose, calls) = recover(text)?;
        Some(json!([prose, calls.into_iter().map(|call| json!([call.name, call.arguments])).collect::<Vec<_>>()]))
    }

    #[test]
    fn each_model_family_has_its_markup_read() {
        let object = r#"{"name": "read", "arguments": {"path": "a"}}"#;
        for text in [
            object,
            &format!(" [{object}]\n"),
            &format!("<tool_call>\n{object}\n</tool_call>"),
            &format!("<tool_call>[{object}]"),
            &format!("[TOOL_CALLS][{object}]"),
            r#"[TOOL_CALLS]read[ARGS]{"path": "a"}"#,
            r#"<|python_tag|>{"name": "read", "parameters": {"path": "a"}}"#,
            r#"<function=read>{"path": "a"}</function>"#,
            "<function=read>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
            "<tool_call>\n<function=read><parameter=path>a</parameter></function></tool_call>",
            "<|tool_call_start|>[read(path=\"a\")]<|tool_call_end|>",
            "[read(path='a')]",
            "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n</tool_call>",
            "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"read\">\n<｜DSML｜parameter name=\"path\" string=\"true\">a</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>",
            r#"<invoke name="read"><parameter name="path" string="false">"a"</parameter></invoke>"#,
            r#"<|start|>assistant<|channel|>commentary to=read <|constrain|>json<|message|>{"path": "a"}<|call|>"#,
        ] {
            assert_eq!(read(text), Some(json!(["", [["read", {"path": "a"}]]])), "{text}");
        }
    }

    #[test]
    fn arguments_keep_their_fences_and_the_prose_stays() {
        let text = "First:\n<function=write>\n<parameter=content>\n```\n  x\n\n</parameter>\n</function>\nThen `b`: \
            <|tool_call_start|>[f(a=-1.5, b=[True, None,], c={'k': '''it's\\n\\u00e9\\d'''}), g()]<|tool_call_end|>";
        let calls = json!([["write", {"content": "```\n  x\n"}], ["f", {"a": -1.5, "b": [true, null], "c": {"k": "it's\né\\d"}}], ["g", {}]]);
        assert_eq!(read(text), Some(json!(["First:\n\nThen `b`:", calls])));
    }

    #[test]
    fn what_is_quoted_or_incomplete_is_no_call() {
        let call = r#"<tool_call>{"name": "read", "arguments": {}}</tool_call>"#;
        for text in [
            format!("```xml\n{call}\n```"),
            format!("~~~\n```\n{call}\n~~~"),
            format!("````\n```\n{call}\n```\n````"),
            format!("1. ```\n   {call}"),
            format!("Like this: ```\n{call}\n```"),
            format!("Write `{call}` or ``a ` {call}``."),
            format!("> {call}"),
            format!("> It says:\n{call}"),
            format!("It says:\n\n    {call}"),
            format!("It says `a\n{call}\nb`"),
            format!("<pre><code>\n{call}\n</code></pre>"),
            format!("It says \"{call}\", which I ignore."),
            format!("Sure.\n<think>\n{call}\n</think>\nNo."),
            format!("{call} <tool_call>{{\"name\": \"read\", \"argu"),
            r#"It sends {"name": "read", "arguments": {}}"#.to_owned(),
            r#"{"name": "read"}"#.to_owned(),
            "<function=write><parameter=content>half".to_owned(),
            "<function=write>\n<parameter=a>\n1\n<parameter=b>\n2\n</parameter></function>".to_owned(),
            "[read(\"a\")]".to_owned(),
            "[]".to_owned(),
            format!("[f(a={}", "[".repeat(100_000)),
        ] {
            assert_eq!(read(&text), None, "{text}");
        }
    }

    #[test]
    fn no_mixture_of_markup_panics() {
        let parts = [
            &MARKUP[..],
            &[
                "_start|>", "f", "(", ")", "[", "]", "{", "}", "=", "'", "\"", "\\", "u00", "é", "`", "```", "\n", ">",
                ",",
            ],
        ]
        .concat();
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..14)).map(|_| parts[random.usize(..parts.len())]).collect();
            assert!(
                recover(&text).is_none_or(|(prose, calls)| prose.len() < text.len() && !calls.is_empty()),
                "{text}"
            );
        }
    }
}
