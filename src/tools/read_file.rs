use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Plan, Tool, counted};
use crate::protocol::Excerpt;
use crate::workspace::{Inside, notebook};

pub const READ_FILE: &str = "read_file";
/// No line is looked for beyond this many bytes.
const MAX_READ_BYTES: u64 = 256 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    path: String,
    start_line: Option<usize>,
    end_line: Option<usize>,
    numbered: Option<bool>,
}

impl Tool for ReadFile {
    const NAME: &str = READ_FILE;
    const DESCRIPTION: &str = "Read a text file, or some of its lines.";
    const UNLISTED: &[&str] = &["numbered"];

    fn plan(self, context: &Context) -> Result<Plan> {
        let lines = self.start_line.unwrap_or(1).max(1)..=self.end_line.unwrap_or(usize::MAX);
        ensure!(!lines.is_empty(), "end_line must not be less than start_line, and lines count from 1");
        let is_range = self.start_line.is_some() || self.end_line.is_some();
        let range = LineRange { lines, numbered: self.numbered.unwrap_or(is_range) };
        if let Some(output) = context.ledger.saved_output(&self.path) {
            return range.read(output?.as_bytes(), &self.path, context);
        }
        let found = context.find_file(&self.path)?;
        let mut plan = range.read_file(&found.path, context)?;
        if let Plan::Excerpt { text, .. } = &mut plan {
            text.insert_str(0, &found.remark);
        }
        Ok(plan)
    }
}

/// The lines of a text that a call asks for.
pub(super) struct LineRange {
    /// Counted from 1.
    pub lines: RangeInclusive<usize>,
    pub numbered: bool,
}

impl LineRange {
    pub fn read_file(&self, path: &Inside, context: &Context) -> Result<Plan> {
        let file = context.open_text(path)?;
        context.ledger.records().misremembered.remove(path);
        let name = path.to_string();
        if name.ends_with(".ipynb")
            && let Ok(Some(snapshot)) = context.workspace.snapshot(path)
            && let Some(sources) = notebook::cell_sources(&snapshot.bytes)
        {
            return self.read(sources.as_bytes(), &name, context);
        }
        self.read(file, &name, context)
    }

    /// Streams the text, so that its size does not matter.
    fn read(&self, source: impl Read, name: &str, context: &Context) -> Result<Plan> {
        let mut reader = BufReader::new(source.take(MAX_READ_BYTES));
        let mut number = 1;
        while number < *self.lines.start() && !context.cancel.is_cancelled() && reader.skip_until(b'\n')? > 0 {
            number += 1;
        }
        let limit = context.output_limit;
        let mut text = String::new();
        let mut count = 0;
        let mut has_more = false;
        while self.lines.contains(&number) {
            let mut bytes = Vec::new();
            if reader.by_ref().take(limit as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            let line = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
            let line = line.strip_prefix('\u{feff}').filter(|_| number == 1).unwrap_or(&line);
            let row = if self.numbered { format!("{number}: {line}") } else { line.to_owned() };
            let fits = text.len() + row.len() <= limit && bytes.len() <= limit;
            if !fits && count > 0 {
                has_more = true;
                break;
            }
            count += 1;
            if !fits {
                text =
                    format!("{}\n[Line {number} is too long and was cut.]\n", &row[..row.floor_char_boundary(limit)]);
                number += 1;
                has_more = (bytes.ends_with(b"\n") || reader.skip_until(b'\n')? > 0) && !reader.fill_buf()?.is_empty();
                break;
            }
            text += &row;
            number += 1;
        }
        if count == 0 {
            ensure!(reader.get_ref().limit() > 0, "only the first {} MiB of {name} can be read", MAX_READ_BYTES >> 20);
            ensure!(number == 1, "{name} has only {}", counted(number - 1, "line", "lines"));
            text += "[The file is empty.]";
        }
        let mut outcome = counted(count, "line", "lines");
        if has_more {
            text += &format!("[Stopped at the size limit. Read on from start_line {number}.]");
            outcome += ", cut at the size limit";
        }
        Ok(Plan::Excerpt { text, outcome, of: Excerpt { path: name.to_owned(), numbered: self.numbered } })
    }
}
