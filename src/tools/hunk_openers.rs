//! Lets a card colour a hunk that starts inside a string or a comment, though it does not keep the rest of the file.

use std::path::Path;

use super::hooks::ToolHook;
use super::{Context, ToolOutput};
use crate::protocol::FileDiff;
use crate::workspace::ChangeSet;
use crate::workspace::syntax::Source;

/// The hook that writes the open delimiter after a hunk's header, where Git names the enclosing function.
pub struct HunkOpeners;

impl ToolHook for HunkOpeners {
    fn after_tool(&self, output: &mut ToolOutput, _: Option<&ChangeSet>, _: &Context) {
        for diff in &mut output.diffs {
            if let Some(hunks) = with_openers(diff) {
                diff.hunks = hunks.into();
            }
        }
    }
}

fn with_openers(diff: &FileDiff) -> Option<String> {
    let source = Source::of_file(Path::new(&diff.path), diff.new_text.as_deref()?)?;
    let text = diff.hunks.as_str();
    let mut marked = String::new();
    let mut copied = 0;
    for hunk in diff.hunks.iter() {
        if let Some(opener) = source.opener_at(hunk.header.new.start.saturating_sub(1)) {
            let header_end = hunk.lines.first()?.offset - 1;
            marked += &format!("{} {opener}", &text[copied..header_end]);
            copied = header_end;
        }
    }
    Some(marked + &text[copied..])
}
