//! Our calls as the user's hooks know them: under Claude Code's names, with absolute paths.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::builtin::{self, replace_text::ReplaceText, write_file::WriteFile};
use super::{Context, Tool, ToolOutput, WRITE_FILE, aliases, arguments};
use crate::protocol::ToolCall;
use crate::workspace::files::encoding::text_of;
use crate::workspace::{ChangeSet, WorkspacePath};

/// The arguments of a tool that the two formats name differently.
type Spellings = &'static [(&'static str, &'static str)];

/// Each row has one of our tools, its name in hooks, and those of its arguments that are spelt differently there.
#[rustfmt::skip]
const NAMES: [(&str, &str, Spellings); 11] = [
    ("run_command", "Bash", &[("background", "run_in_background")]),
    ("read_file", "Read", &[("path", "file_path"), ("start_line", "offset")]),
    ("write_file", "Write", &[("path", "file_path")]),
    ("replace_text", "Edit", &[("path", "file_path"), ("old_text", "old_string"), ("new_text", "new_string")]),
    ("search", "Grep", &[("query", "pattern")]),
    ("list_files", "Glob", &[]),
    ("web_fetch", "WebFetch", &[]),
    ("delegate", "Agent", &[("task", "prompt"), ("name", "subagent_type")]),
    ("update_plan", "TodoWrite", &[("plan", "todos")]),
    ("ask_user", "AskUserQuestion", &[]),
    ("activate_skill", "Skill", &[("name", "skill")]),
];

/// Runs the user's hooks around one call.
#[async_trait]
pub trait CallHooks: Sync {
    /// Returns the input that a hook wants in the place of the first use's, or the call's refusal. `will_ask` says that
    /// the user is going to be asked about the call in any case.
    async fn before_call(&self, uses: &[ToolUse], will_ask: bool) -> Result<Option<Value>, ToolOutput>;
    async fn after_call(&self, uses: &[ToolUse], output: &mut ToolOutput);
}

/// One thing that a call does. An edit has one for each file.
#[derive(Clone)]
pub struct ToolUse {
    /// The id of the call.
    pub id: String,
    pub name: String,
    pub input: Value,
    /// The file that it writes, if it writes one.
    pub written: Option<WorkspacePath>,
}

impl ToolUse {
    /// Translates a call's names, and leaves its paths as the model gave them.
    pub fn as_called(call: &ToolCall) -> Self {
        let (name, spellings) = row(&call.name);
        let respell = |(ours, value): (String, Value)| {
            let theirs = spellings.iter().find(|(own, _)| *own == ours).map(|(_, theirs)| theirs.to_string());
            (theirs.unwrap_or(ours), value)
        };
        let mut input: Map<_, _> = arguments::object(&call.arguments).into_iter().flatten().map(respell).collect();
        if let Some(seconds) = input.shift_remove("timeout_seconds").and_then(|seconds| seconds.as_u64()) {
            input.insert("timeout".into(), seconds.saturating_mul(1000).into());
        }
        if let Some(end) = input.shift_remove("end_line").and_then(|end| end.as_u64()) {
            let start = input.get("offset").and_then(Value::as_u64).unwrap_or(1);
            input.insert("limit".into(), end.saturating_sub(start.saturating_sub(1)).into());
        }
        Self { id: call.id.clone(), name: name.to_owned(), input: input.into(), written: None }
    }

    /// Describes a call that is no edit. A path is that of the file which the call would really open, and so it may block.
    pub(super) fn of_call(tool: &dyn Tool, call: &ToolCall, context: &Context) -> Self {
        let mut tool_use = Self::as_called(call);
        if let Some(name) = tool.name_in_hooks() {
            tool_use.name = name;
        }
        let member = match tool_use.name.as_str() {
            "Read" => "file_path",
            "Grep" | "Glob" => "path",
            _ => return tool_use,
        };
        let given = tool_use.input[member].as_str().unwrap_or(".");
        let found = context.find_file(given).map(|found| context.workspace.absolute(&found.path));
        let path = found.unwrap_or_else(|_| context.workspace.root().join(given));
        tool_use.input[member] = path.to_string_lossy().into();
        tool_use
    }

    /// Describes what an edit would really do to each file, in whatever form the model wrote it.
    pub(super) fn of_edit(changes: &ChangeSet, call: &ToolCall, context: &Context) -> Vec<Self> {
        let new = |name: &str, input, written| Self { id: call.id.clone(), name: name.to_owned(), input, written };
        let absolute = |path| context.workspace.absolute(path).to_string_lossy().into_owned();
        let edit = |path, old: String, new: String| json!({"file_path": absolute(path), "old_string": old, "new_string": new, "replace_all": false});
        let mut uses = Vec::new();
        for (path, before, after) in changes.contents() {
            let [before, after] = [before, after].map(text_of);
            uses.push(if before.is_empty() || call.name == WRITE_FILE {
                new("Write", json!({"file_path": absolute(path), "content": after}), Some(path.clone()))
            } else {
                let [old, replacement] = replaced_passage(&before, &after);
                new("Edit", edit(path, old, replacement), Some(path.clone()))
            });
        }
        // The format has no tool that deletes, so both the guards of files and those of commands hear of it.
        for (path, before) in changes.removals() {
            uses.push(new("Edit", edit(path, text_of(before), String::new()), None));
            let command = shlex::try_join(["rm", &absolute(path)]).unwrap_or_default();
            uses.push(new("Bash", json!({"command": command}), None));
        }
        uses
    }

    /// Returns whether it stands for the loss of a file, which a hook that works on edited files could not open.
    pub fn is_removal(&self) -> bool {
        self.name == "Edit" && self.written.is_none()
    }

    /// Returns what a hook gets as the call's result.
    pub fn response(&self, output: &ToolOutput) -> Value {
        match (self.name.as_str(), &output.shown) {
            _ if self.written.is_some() => json!({"filePath": self.input["file_path"], "success": true}),
            ("Bash", Some(printed)) => json!({"stdout": printed.text, "stderr": "", "interrupted": false}),
            _ => json!({"output": output.text}),
        }
    }
}

fn row(ours: &str) -> (&str, Spellings) {
    NAMES.iter().find(|(own, ..)| *own == ours).map_or((ours, &[]), |(_, theirs, spellings)| (theirs, spellings))
}

/// Returns the call with the `input` that a hook wants. What the hook leaves out stays as it was.
pub(super) fn with_input(call: &ToolCall, input: &Value) -> ToolCall {
    let (name, spellings) = row(&call.name);
    let respell = |(theirs, value): (&String, &Value)| {
        let ours = spellings.iter().find(|(_, own)| own == theirs).map(|(ours, _)| ours.to_string());
        (ours.unwrap_or(theirs.clone()), value.clone())
    };
    let given = Value::Object(input.as_object().into_iter().flatten().map(respell).collect());
    let mut merged = arguments::object(&call.arguments).unwrap_or_default();
    merged.extend(arguments::object(&aliases::arguments(&call.name, name, &given)).unwrap_or_default());
    ToolCall { arguments: merged.into(), ..call.clone() }
}

/// Returns the tool and the call that make an edit with the `input` that a hook wants.
pub(super) fn edit_with_input(uses: &[ToolUse], input: &Value) -> Result<(Arc<dyn Tool>, ToolCall)> {
    let [only @ ToolUse { written: Some(_), .. }] = uses else {
        bail!("a hook rewrites this edit, which it can do only for one file at a time. Change each file by itself.");
    };
    let tool = if only.name == "Write" { builtin::tool::<WriteFile>() } else { builtin::tool::<ReplaceText>() };
    let empty = ToolCall { id: only.id.clone(), name: tool.spec().name.clone(), arguments: json!({}) };
    Ok((tool, with_input(&with_input(&empty, &only.input), input)))
}

/// Returns the lines from the first change to the last, before and after, with enough lines around them to be found once.
fn replaced_passage(before: &str, after: &str) -> [String; 2] {
    let [old, new]: [Vec<_>; 2] = [before, after].map(|text| text.split_inclusive('\n').collect());
    let same_start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let ends = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
    let same_end = ends.take_while(|(old, new)| old == new).count();
    let mut margin = 0;
    loop {
        let passage = |lines: &[&str]| {
            lines[same_start.saturating_sub(margin)..lines.len() - same_end.saturating_sub(margin)].concat()
        };
        let replaced = passage(&old);
        if replaced.len() == before.len() || (!replaced.is_empty() && before.find(&replaced) == before.rfind(&replaced))
        {
            return [replaced, passage(&new)];
        }
        margin = 2 * margin + 1;
    }
}

#[cfg(test)]
mod tests {
    use super::replaced_passage;

    #[test]
    fn replacing_the_passage_once_gives_the_new_text() {
        let mut random = fastrand::Rng::with_seed(25);
        let mut text =
            || String::from_iter((0..random.usize(1..12)).map(|_| ["a\n", "b\n", "a", "\n"][random.usize(..4)]));
        for _ in 0..2000 {
            let [before, after] = [text(), text()];
            let [old, new] = replaced_passage(&before, &after);
            assert_eq!(before.replacen(&old, &new, 1), after, "{before:?}");
            assert_eq!(before.matches(&old).count(), 1, "{before:?}");
        }
    }
}
