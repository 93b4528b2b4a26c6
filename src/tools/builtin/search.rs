//! The `search` tool, which searches inside files and shares the room in its result among them.

use std::io::Read;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::{Permission, ToolKind, quoted};
use crate::tools::{BuiltinTool, Context, Plan};
use crate::util::counted;
use crate::workspace::files::encoding::{BINARY_PROBE_BYTES, looks_binary};
use crate::workspace::files::search::{FileMatches, Query, search};

pub const SEARCH: &str = "search";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Regular expression
    query: String,
    /// File or folder
    path: Option<String>,
    /// Such as *.rs
    glob: Option<String>,
    literal: Option<bool>,
    ignore_case: Option<bool>,
    mode: Option<Mode>,
    file_type: Option<String>,
    max_results: Option<usize>,
    context_lines: Option<usize>,
    max_chars: Option<usize>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Content,
    #[serde(alias = "files_with_matches")]
    Files,
}

impl BuiltinTool for Search {
    const NAME: &str = SEARCH;
    const KIND: ToolKind = ToolKind::Search;
    const DESCRIPTION: &str = "Search inside files.";
    const UNLISTED: &[&str] =
        &["literal", "ignore_case", "mode", "file_type", "max_results", "context_lines", "max_chars"];

    fn plan(self, context: &Context) -> Result<Plan> {
        let names_only = self.mode == Some(Mode::Files);
        let max_results = self.max_results.unwrap_or(50).clamp(1, 9999);
        let mut query = Query {
            patterns: &self.query,
            literal: self.literal.unwrap_or(false),
            ignores_case: self.ignore_case.unwrap_or(false),
            start: context.find_file(self.path.as_deref().unwrap_or("."))?.path,
            glob: self.glob.as_deref().filter(|glob| !glob.is_empty()),
            file_type: self.file_type.as_deref().filter(|name| !name.is_empty()),
            context_lines: if names_only { 0 } else { self.context_lines.unwrap_or(2).min(5) },
            // One more than can be shown tells that there are more.
            matches_per_file: if names_only { 1 } else { max_results + 1 },
            with_secrets: context.tool_state.policy().secrets == Permission::Allow,
        };
        if !context.workspace.absolute(&query.start).is_dir() {
            let mut start = Vec::new();
            if let Some(file) = context.workspace.open(&query.start)? {
                file.take(BINARY_PROBE_BYTES).read_to_end(&mut start)?;
            }
            ensure!(!looks_binary(&start), "{} is binary, or UTF-16 without a byte-order mark", query.start);
            context.may_read(&query.start)?;
            query.with_secrets = true;
        }
        let mut found = search(&context.workspace, &query, &context.cancel)?;
        let mut remarks = std::mem::take(&mut found.skips).remark("Not searched");
        if found.fell_back_to_literal {
            remarks += "\n[The query is not a valid regular expression, so it was searched for as plain text.]";
        }
        if found.files.is_empty() {
            let text = if found.complete {
                "No matches. This searches contents; to find a file by name, give list_files a pattern."
            } else {
                "No matches before the time ran out. Narrow the path."
            };
            return Ok(Plan::Answer { text: format!("{text}{remarks}"), outcome: "no matches".into() });
        }

        let max_chars = self.max_chars.unwrap_or(8192).clamp(256, 32768).min(context.output_limit);
        let files = &found.files[..found.files.len().min(max_results)];
        let quotas = share(max_results, &files.iter().map(match_count).collect::<Vec<_>>());
        let sizes: Vec<_> = files
            .iter()
            .zip(&quotas)
            .map(|(file, quota)| excerpt(file, *quota, usize::MAX, query.context_lines).0.len())
            .collect();
        let mut text = String::new();
        let mut shown = 0;
        let mut shown_files = 0;
        for ((file, quota), room) in files.iter().zip(quotas).zip(share(max_chars, &sizes)) {
            let (part, count) = if names_only {
                (format!("{}\n", file.path), 1)
            } else {
                excerpt(file, quota, room, query.context_lines)
            };
            if text.len() + part.len() > max_chars && shown > 0 {
                break;
            }
            text += &part;
            shown += count;
            shown_files += 1;
        }
        if !found.complete || shown < found.files.iter().map(match_count).sum::<usize>() {
            text += "[There are more matches. Narrow the query or the path.]";
        }
        let files = counted(shown_files, "file");
        Ok(Plan::Answer {
            text: text + &remarks,
            outcome: if names_only { files } else { format!("{} in {files}", counted(shown, "match")) },
        })
    }
}

fn match_count(file: &FileMatches) -> usize {
    file.rows.iter().filter(|row| row.is_match).count()
}

/// Splits `total` evenly; what a small need leaves over goes to the larger ones.
fn share(mut total: usize, needs: &[usize]) -> Vec<usize> {
    let mut order: Vec<_> = (0..needs.len()).collect();
    order.sort_by_key(|index| needs[*index]);
    let mut shares = vec![0; needs.len()];
    for (done, index) in order.into_iter().enumerate() {
        shares[index] = needs[index].min(total / (needs.len() - done));
        total -= shares[index];
    }
    shares
}

/// Returns up to `quota` matches of a file as text, and how many it shows. Context is the first thing to go when `room`
/// is short, and one match is always shown.
fn excerpt(file: &FileMatches, quota: usize, room: usize, context_lines: usize) -> (String, usize) {
    let header = format!("File: {}\n", quoted(&file.path));
    let matches = || file.rows.iter().filter(|row| row.is_match).take(quota);
    let last = matches().last().map_or(0, |row| row.number) + context_lines as u64;
    let mut seen = 0;
    let with_context = file.rows.iter().take_while(|row| {
        seen += usize::from(row.is_match);
        row.number <= last && seen <= quota
    });
    let rows: String = with_context
        .map(|row| format!("{}{} {}\n", row.number, if row.is_match { ':' } else { '-' }, row.text))
        .collect();
    if header.len() + rows.len() <= room {
        return (header + &rows, matches().count());
    }
    let mut text = header;
    let mut count = 0;
    for row in matches().map(|row| format!("{}: {}\n", row.number, row.text)) {
        if count > 0 && text.len() + row.len() > room {
            break;
        }
        text += &row;
        count += 1;
    }
    (text, count)
}
