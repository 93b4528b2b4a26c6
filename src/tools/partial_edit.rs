//! Tells the model and the card what the user has left out of an edit.

use std::collections::BTreeSet;

use super::ToolOutput;
use crate::protocol::{EditPart, FileDiff};
use crate::workspace::process::output::abridge;

const INTRODUCTION: &str = "That is all that was applied. The user has left out the following, which is NOT in the \
    files. Do not make these changes again, and do not report them as made.";

/// The parts of an edit that were not applied, in words.
pub(super) struct LeftOut {
    /// How many files and hunks they are.
    summary: String,
    /// Each file by its name, and each hunk as a diff.
    details: String,
}

impl LeftOut {
    /// Describes some parts of `diffs` in about `limit` bytes. Returns `None` if there are none.
    pub fn new(diffs: &[FileDiff], parts: &BTreeSet<EditPart>, limit: usize) -> Option<Self> {
        if parts.is_empty() {
            return None;
        }
        let mut files = Vec::new();
        let mut hunks = Vec::new();
        for (file, diff) in diffs.iter().enumerate() {
            if parts.contains(&EditPart::whole(file)) {
                let remark = diff.remark.as_ref().map(|remark| format!(" ({remark})")).unwrap_or_default();
                files.push(format!("- All of the change to {}{remark}\n", diff.path));
                continue;
            }
            for (index, hunk) in diff.hunks.iter().enumerate() {
                if parts.contains(&EditPart { file, hunk: Some(index) }) {
                    // The lines around a change to a secret file are not the model's to see.
                    let lines: String = hunk.lines.iter().filter(|_| !diff.is_secret).map(|line| line.raw).collect();
                    hunks.push(format!("- Hunk {} of {}\n{lines}", index + 1, diff.path));
                }
            }
        }
        Some(Self { summary: EditPart::tally(parts), details: abridge(&(files.concat() + &hunks.concat()), limit) })
    }

    pub fn add_to(self, output: &mut ToolOutput) {
        output.is_partial = true;
        output.outcome += &format!(", {} left out", self.summary);
        output.text += &format!("\n{INTRODUCTION}\n{}", self.details.trim_end());
    }
}
