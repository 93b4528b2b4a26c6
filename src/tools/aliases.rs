//! Translates the tool and argument names that models know from other agents into ours.
//!
//! Only a name whose meaning is evident is translated. Any other argument stays, and the call fails on it.

use serde_json::{Map, Value};

use super::arguments;

#[rustfmt::skip]
const TOOLS: [(&str, &[&str]); 12] = [
    ("read_file", &["read", "readfilerange", "view", "viewfile", "open", "openfile", "cat"]),
    ("list_files", &["ls", "list", "listdir", "listdirectory", "glob", "find", "findfiles", "findbyname", "filesearch", "printtree"]),
    ("search", &["grep", "rg", "ripgrep", "grepsearch", "grepfiles", "searchfiles", "searchfilecontent", "searchcode"]),
    ("write_file", &["write", "create", "createfile", "writetofile", "savefile"]),
    ("replace_text", &["edit", "editfile", "multiedit", "replace", "strreplace", "searchreplace", "replaceinfile", "replacestringinfile"]),
    ("apply_patch", &["patch", "applydiff"]),
    ("delete_file", &["delete", "removefile"]),
    ("run_command", &["bash", "sh", "shell", "exec", "run", "terminal", "execcommand", "executecommand", "executebash", "shellcommand", "runshellcommand", "runterminalcmd", "runinterminal"]),
    ("web_fetch", &["fetch", "fetchurl", "readurl", "readurlcontent"]),
    ("update_plan", &["todowrite", "writetodos"]),
    ("ask_user", &["askuserquestion"]),
    ("finish", &["attemptcompletion", "finalanswer"]),
];
/// Anthropic's editor is one tool, whose `command` says which of ours is meant.
const EDITORS: [&str; 2] = ["strreplaceeditor", "strreplacebasededittool"];
/// Models put these before a name: OpenAI's namespace, gpt-oss's own tools, and Gemini's.
const NAMESPACES: [&str; 5] = ["functions.", "repo_browser.", "container.", "default_api.", "tools."];

const PATH: &[&str] = &["filepath", "file", "filename", "absolutepath", "relativepath", "targetfile"];
const FOLDER: &[&str] = &["dir", "directory", "folder", "dirpath", "targetdirectory", "filepath", "file"];
const OLD_TEXT: &[&str] = &["oldstring", "oldstr", "old", "search", "find", "oldcontent"];
const NEW_TEXT: &[&str] = &["newstring", "newstr", "new", "replace", "replacement", "newcontent"];

/// Each row has a tool, one of its arguments, and the other spellings of that.
#[rustfmt::skip]
const ARGUMENTS: &[(&str, &str, &[&str])] = &[
    ("read_file", "path", PATH),
    ("read_file", "start_line", &["linestart", "start", "offset", "fromline"]),
    ("read_file", "end_line", &["lineend", "end", "toline"]),
    ("list_files", "path", FOLDER),
    ("list_files", "pattern", &["glob", "globpattern", "name", "query"]),
    ("list_files", "max_entries", &["limit", "maxresults"]),
    ("search", "query", &["pattern", "regex", "text", "searchterm"]),
    ("search", "path", FOLDER),
    ("search", "glob", &["include", "includepattern", "filepattern"]),
    ("search", "file_type", &["type"]),
    ("search", "max_results", &["limit", "headlimit"]),
    ("search", "context_lines", &["context", "c", "a", "b"]),
    ("search", "ignore_case", &["i", "caseinsensitive"]),
    ("search", "literal", &["fixedstrings"]),
    ("search", "mode", &["outputmode"]),
    ("write_file", "path", PATH),
    ("write_file", "content", &["contents", "text", "filetext", "filecontent", "code"]),
    ("replace_text", "path", PATH),
    ("replace_text", "old_text", OLD_TEXT),
    ("replace_text", "new_text", NEW_TEXT),
    ("replace_text", "replace_all", &["all"]),
    ("apply_patch", "patch", &["input", "diff", "patchtext"]),
    ("delete_file", "path", PATH),
    ("git_diff", "path", FOLDER),
    ("run_command", "command", &["cmd", "commandline", "script"]),
    ("run_command", "cwd", &["workdir", "workingdirectory", "directory", "dirpath"]),
    ("run_command", "background", &["runinbackground", "isbackground"]),
    ("run_command", "timeout_seconds", &[]),
    ("web_fetch", "url", &["uri", "link", "address"]),
    ("web_fetch", "part", &["page"]),
    ("task", "id", &["taskid", "task", "name"]),
    ("delegate", "name", &["subagenttype", "agent"]),
    ("delegate", "task", &["prompt"]),
    ("update_plan", "plan", &["todos"]),
    ("finish", "response", &["result", "answer", "message"]),
];
/// Arguments that only explain a call to a person, and change nothing about it.
const COMMENTS: [&str; 5] = ["description", "explanation", "reason", "justification", "instruction"];

/// Drops case and separators, so that `oldText`, `old_text` and `-i` each need one row.
fn key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Returns the one of `known` that a name stands for.
pub(super) fn tool<'a>(name: &str, arguments: &Value, known: &[&'a str]) -> Option<&'a str> {
    // gpt-oss runs on into its next token, as in `read_file<|channel|>commentary`.
    let name = name.trim().split(['<', ' ', '(']).next().unwrap_or_default();
    let name = key(NAMESPACES.iter().find_map(|namespace| name.strip_prefix(namespace)).unwrap_or(name));
    let name = if EDITORS.contains(&name.as_str()) { key(arguments["command"].as_str()?) } else { name };
    // Claude Code's tool for sub-agents has the name of ours for background tasks.
    let delegates = matches!(name.as_str(), "task" | "agent") && arguments.get("prompt").is_some();
    let name = if delegates { "delegate".to_owned() } else { name };
    let ours = TOOLS.iter().find(|(_, aliases)| aliases.contains(&name.as_str())).map(|(ours, _)| *ours);
    let same = known.iter().find(|known| key(known) == name);
    same.or_else(|| known.iter().find(|known| Some(**known) == ours)).copied()
}

/// Returns the arguments as our `tool` spells them. `called` is the name that the model used.
pub(super) fn arguments(tool: &str, called: &str, arguments: &Value) -> Value {
    let Ok(mut object) = arguments::object(arguments) else { return arguments.clone() };
    if !ARGUMENTS.iter().any(|(own, ..)| *own == tool) {
        return arguments.clone();
    }
    if EDITORS.contains(&key(called).as_str()) {
        object.shift_remove("command");
    }
    object.retain(|name, _| !COMMENTS.contains(&name.as_str()));
    let mut object = renamed(tool, object);
    match tool {
        "read_file" => translate_range(&mut object),
        "list_files" => object.retain(|name, _| !matches!(name.as_str(), "recursive" | "depth" | "max_depth")),
        "search" => translate_search(&mut object),
        "write_file" => translate_content(&mut object),
        "replace_text" => translate_edits(&mut object),
        "run_command" => translate_command(&mut object),
        // The model gets the page itself, always as Markdown, and the time limit is the user's.
        "web_fetch" => object.retain(|name, _| !matches!(name.as_str(), "prompt" | "format" | "timeout")),
        "finish" => _ = object.entry("status").or_insert("complete".into()),
        _ => {}
    }
    object.into()
}

fn renamed(tool: &str, object: Map<String, Value>) -> Map<String, Value> {
    let mut result = Map::new();
    for (name, value) in &object {
        let spelling = key(name);
        let is_meant = |(own, ours, aliases): &&(&str, &str, &[&str])| {
            *own == tool && (key(ours) == spelling || aliases.contains(&spelling.as_str()))
        };
        let ours = ARGUMENTS.iter().find(is_meant).map(|(_, ours, _)| *ours);
        // Two spellings with different values are left for the tool to refuse.
        let agrees = |ours: &&str| object.get(*ours).or(result.get(*ours)).is_none_or(|other| other == value);
        result.insert(ours.filter(agrees).unwrap_or(name).to_owned(), value.clone());
    }
    result
}

fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.trim().parse().ok())
}

fn translate_range(object: &mut Map<String, Value>) {
    if let Some(Value::Array(range)) = object.get("view_range").cloned()
        && let [start, end] = &range[..]
    {
        object.shift_remove("view_range");
        object.insert("start_line".into(), start.clone());
        object.insert("end_line".into(), end.clone());
    }
    if let Some(limit) = object.get("limit").and_then(number).filter(|_| !object.contains_key("end_line")) {
        let start = object.get("start_line").and_then(number).unwrap_or(1).max(1);
        object.shift_remove("limit");
        object.insert("end_line".into(), start.saturating_add(limit.saturating_sub(1)).into());
    }
    if object.get("end_line").and_then(number) == Some(-1) {
        object.shift_remove("end_line");
    }
}

fn translate_search(object: &mut Map<String, Value>) {
    // Lines are always numbered, and their context is the same on both sides.
    object.retain(|name, _| !matches!(name.as_str(), "-n" | "-A" | "-B"));
    if let Some(is_sensitive) = object.get("case_sensitive").and_then(Value::as_bool) {
        object.shift_remove("case_sensitive");
        object.insert("ignore_case".into(), (!is_sensitive).into());
    }
}

fn translate_content(object: &mut Map<String, Value>) {
    let is_json_file = object.get("path").and_then(Value::as_str).is_some_and(|path| path.ends_with(".json"));
    if let Some(content @ (Value::Object(_) | Value::Array(_))) = object.get_mut("content").filter(|_| is_json_file) {
        *content = format!("{content:#}\n").into();
    }
}

/// Translates the list of replacements that several other agents take.
fn translate_edits(object: &mut Map<String, Value>) {
    // Text that has to occur once needs no line numbers.
    if object.contains_key("old_text") && object.get("replace_all").is_none_or(|all| *all == false) {
        object.retain(|name, _| !matches!(name.as_str(), "start_line" | "end_line" | "line" | "line_number"));
    }
    let Some(Value::Array(edits)) = object.get("edits").filter(|_| !object.contains_key("old_text")) else { return };
    let edits = edits.iter().map(|edit| Some(renamed("replace_text", edit.as_object()?.clone())));
    if let Some((first, further)) = edits.collect::<Option<Vec<_>>>().as_deref().and_then(<[_]>::split_first) {
        object.shift_remove("edits");
        object.extend(first.clone());
        object.insert("further_edits".into(), further.to_vec().into());
    }
}

fn translate_command(object: &mut Map<String, Value>) {
    // Codex and gpt-oss give the words of a command, which are most often `bash -lc SCRIPT`.
    if let Some(Value::Array(words)) = object.get("command")
        && let Some(words) = words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()
    {
        let line = match words[..] {
            ["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", script] => Some(script.to_owned()),
            [line] => Some(line.to_owned()),
            _ => shlex::try_join(words).ok(),
        };
        object.extend(line.map(|line| ("command".to_owned(), line.into())));
    }
    for name in ["timeout", "timeout_ms"] {
        if let Some(timeout) = object.get(name).and_then(number).filter(|_| !object.contains_key("timeout_seconds")) {
            // `timeout` is in milliseconds for some agents and in seconds for others. No timeout is over an hour.
            let is_milliseconds = name == "timeout_ms" || timeout > 3600;
            object.shift_remove(name);
            object.insert(
                "timeout_seconds".into(),
                if is_milliseconds { (timeout / 1000).max(1) } else { timeout }.into(),
            );
        }
    }
}
