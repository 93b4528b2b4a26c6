//! Turns a template into a request: fills in the arguments, and runs the shell lines.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::agent::turn::context::TurnContext;
use crate::agent::turn::tool_calls::Batch;
use crate::agent::turn::user_request::Expansion;
use crate::extensions::template::{Piece, Template};
use crate::tools::RUN_COMMAND;
use crate::workspace::process::Ending;
use crate::workspace::process::output::abridge;
use crate::workspace::shell::Script;

/// The least room for one output, however many share the window.
const MIN_OUTPUT_BYTES: usize = 400;
/// An error quotes no more of a shell line.
const MAX_QUOTED_BYTES: usize = 200;

/// Returns the request. It fails at the first shell line that is refused or fails. Together, the outputs take at most
/// a byte for each token of the `window`, as one result of a tool does.
pub async fn expand(template: &Template, arguments: &str, window: usize, cx: &TurnContext) -> Result<Expansion> {
    let pieces = template.fill(arguments)?;
    let mut lines_left = pieces.iter().filter(|piece| matches!(piece, Piece::Shell(_))).count();
    let mut room = window;
    let mut text = String::new();
    let mut wording = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(own) => {
                text += &own;
                wording += &own;
            }
            Piece::Argument(argument) => {
                text += &argument;
                wording += &without_mentions(&argument);
            }
            Piece::Shell(line) => {
                let output = output_of(&line, (room / lines_left).max(MIN_OUTPUT_BYTES), cx).await?;
                room = room.saturating_sub(output.len());
                lines_left -= 1;
                text += &output;
                wording.push(' ');
            }
        }
    }
    ensure!(!text.trim().is_empty(), "its text is empty");
    if template.is_from_project {
        // An MCP resource is read unasked, and may lie anywhere.
        for mention in cx.model.project_context.resource_mentions(&wording).into_iter().rev() {
            wording.replace_range(mention.bytes, "");
        }
    }
    // Only the start of a long request is searched for files, so the mentions are repeated there.
    let is_mention = |word: &&str| word.starts_with('@') && !word.contains(['"', '\\']);
    let mentions: Vec<_> = wording.split_whitespace().filter(is_mention).collect();
    Ok(Expansion { text: text.trim().to_owned(), wording: format!("{}\n\n{wording}", mentions.join(" ")) })
}

/// Takes the `@` off an argument's paths. They still name their files, which are attached unless secret or ignored.
fn without_mentions(argument: &str) -> String {
    let is_mark = |at: usize| !argument[..at].ends_with(|before: char| before.is_ascii_alphanumeric());
    argument.char_indices().filter(|(at, letter)| *letter != '@' || !is_mark(*at)).map(|(_, letter)| letter).collect()
}

/// Runs a line as a model's command is run: with a card, an approval, the sandbox and a snapshot.
async fn output_of(line: &str, max_bytes: usize, cx: &TurnContext) -> Result<String> {
    let output = Batch::new(cx).run_own(RUN_COMMAND, json!({"command": line})).await;
    let is_answer = output.succeeded || (output.ending == Some(Ending::Exited(1)) && ends_with_search(line));
    ensure!(is_answer, "`{}` did not succeed ({}).", abridge(line, MAX_QUOTED_BYTES), output.outcome);
    Ok(abridge(output.shown.unwrap_or_default().text.trim_end(), max_bytes))
}

/// Returns whether a line's status is that of a search or a comparison, where 1 says "not found" or "different".
fn ends_with_search(line: &str) -> bool {
    let script = Script::parse(line);
    let words: Vec<_> = script.commands.last().into_iter().flatten().map(|word| word.text.as_str()).collect();
    matches!(words[..], ["grep" | "egrep" | "rg" | "diff", ..] | ["git", "grep" | "diff", ..])
}
