use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Plan, Tool, counted};
use crate::protocol::Excerpt;

/// No line is looked for beyond this many bytes.
const FURTHEST: u64 = 256 << 20;

pub(super) const READ_ON: &str = "[Stopped at the size limit. Read on with read_file_range";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFileRange {
    /// Relative path
    path: String,
    /// From 1
    start_line: usize,
    /// Inclusive
    end_line: usize,
}

impl Tool for ReadFileRange {
    const NAME: &str = "read_file_range";
    const DESCRIPTION: &str = "Read some lines of a file, numbered.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let lines = self.start_line.max(1)..=self.end_line;
        ensure!(!lines.is_empty(), "end_line must not be less than start_line, and lines count from 1");
        read_lines(context, &self.path, lines, true)
    }
}

/// Streams the file, so that its size does not matter.
pub(super) fn read_lines(context: &Context, path: &str, wanted: RangeInclusive<usize>, numbered: bool) -> Result<Plan> {
    let inside = context.workspace.resolve_existing(path)?;
    let mut reader = BufReader::new(context.open_text(&inside)?.take(FURTHEST));
    context.ledger.records().misremembered.remove(&inside);

    let mut number = 1;
    while number < *wanted.start() && !context.cancel.is_cancelled() && reader.skip_until(b'\n')? > 0 {
        number += 1;
    }
    let (mut text, mut count, limit) = (String::new(), 0, context.output_limit);
    while wanted.contains(&number) {
        let mut bytes = Vec::new();
        if reader.by_ref().take(limit as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let line = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        let line = line.strip_prefix('\u{feff}').filter(|_| number == 1).unwrap_or(&line);
        let row = if numbered { format!("{number}: {line}") } else { line.to_owned() };
        if text.len() + row.len() > limit || bytes.len() > limit {
            let mut more = true;
            if count == 0 {
                text =
                    format!("{}\n[Line {number} is too long and was cut.]\n", &row[..row.floor_char_boundary(limit)]);
                (number, count) = (number + 1, 1);
                more = (bytes.ends_with(b"\n") || reader.skip_until(b'\n')? > 0) && !reader.fill_buf()?.is_empty();
            }
            if more {
                text += &format!("{READ_ON} from start_line {number}.]");
            }
            break;
        }
        text += &row;
        (number, count) = (number + 1, count + 1);
    }
    if count == 0 {
        ensure!(reader.get_ref().limit() > 0, "only the first {} MiB of {path} can be read", FURTHEST >> 20);
        ensure!(number == 1, "{path} has only {}", counted(number - 1, "line", "lines"));
        text += "[The file is empty.]";
    }
    Ok(Plan::Excerpt {
        text,
        outcome: counted(count, "line", "lines"),
        of: Excerpt { path: inside.to_string(), numbered },
    })
}
