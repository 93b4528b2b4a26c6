//! The `read_file` tool, which reads a text file or a command's saved output within the output limit, or a picture.

use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;

use anyhow::{Context as _, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::picture;
use crate::protocol::{Attachment, Excerpt, ToolKind};
use crate::tools::{BuiltinTool, Context, Plan};
use crate::util::counted;
use crate::workspace::files::encoding::{
    BINARY_PROBE_BYTES, ESCAPES_EXPLAINED, Encoding, decode, escape, without_mark,
};
use crate::workspace::{MAX_FILE_BYTES, WorkspacePath, notebook};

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
    skip_bytes: Option<usize>,
}

impl BuiltinTool for ReadFile {
    const NAME: &str = READ_FILE;
    const KIND: ToolKind = ToolKind::Read;
    const DESCRIPTION: &str = "Read a file or picture, or some of its lines.";
    const UNLISTED: &[&str] = &["numbered", "skip_bytes"];

    fn plan(self, context: &Context) -> Result<Plan> {
        let lines = self.start_line.unwrap_or(1).max(1)..=self.end_line.unwrap_or(usize::MAX);
        ensure!(!lines.is_empty(), "end_line must not be less than start_line, and lines count from 1");
        let is_range = self.start_line.is_some() || self.end_line.is_some();
        let range =
            LineRange { lines, numbered: self.numbered.unwrap_or(is_range), skip_bytes: self.skip_bytes.unwrap_or(0) };
        if let Some(output) = context.tool_state.saved_output(&self.path) {
            return Ok(range.read(output?.as_bytes(), &self.path, context)?.into_plan(self.path, &range));
        }
        let found = context.find_file(&self.path)?;
        let mut plan = match context.workspace.picture_file(&found.path)? {
            Some(file) => read_picture(&found.path, &file, context)?,
            None => range.read_file(&found.path, context)?,
        };
        if let Plan::Excerpt { text, .. } | Plan::Picture { text, .. } = &mut plan {
            text.insert_str(0, &found.remark);
        }
        Ok(plan)
    }
}

fn read_picture(path: &WorkspacePath, file: &[u8], context: &Context) -> Result<Plan> {
    context.check_disclosed(path, file)?;
    let explain = |error| anyhow!("{path} {error}");
    let [width, height] = picture::dimensions(file).map_err(explain)?;
    let picture = Attachment::picture(&path.to_string(), file).map_err(explain)?;
    let scaled = picture.picture_size().filter(|size| *size != [width, height]);
    let scaled = scaled.map(|[width, height]| format!(", scaled to {width}×{height}")).unwrap_or_default();
    Ok(Plan::Picture { text: format!("[{path} is a picture of {width}×{height} pixels{scaled}.]"), picture })
}

/// The lines of a text that a call asks for.
pub(crate) struct LineRange {
    /// The line numbers, counted from 1.
    pub lines: RangeInclusive<usize>,
    pub numbered: bool,
    /// How many bytes to skip of the first line, whose start has been read already.
    pub skip_bytes: usize,
}

/// What has been read of a text.
#[derive(Default)]
struct Reading {
    text: String,
    /// The lines that `text` holds in full, without their numbers.
    whole_lines: String,
    count: usize,
    is_cut: bool,
    has_escapes: bool,
}

impl Reading {
    fn add_remark(&mut self, remark: &str) {
        let gap = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
        self.text += &format!("{gap}[{remark}]");
    }

    fn into_plan(mut self, path: String, range: &LineRange) -> Plan {
        let mut outcome = counted(self.count, "line");
        if self.is_cut {
            outcome += ", cut at the size limit";
        }
        if self.has_escapes {
            self.add_remark(&format!("This file {ESCAPES_EXPLAINED}"));
            outcome += ", not UTF-8";
        }
        Plan::Excerpt { text: self.text, outcome, of: Excerpt { path, numbered: range.numbered } }
    }
}

impl LineRange {
    pub fn read_file(&self, path: &WorkspacePath, context: &Context) -> Result<Plan> {
        let file = context.workspace.open(path)?.with_context(|| format!("{path} does not exist"))?;
        let mut content = Vec::new();
        (&file).take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
        let name = path.to_string();
        if content.len() as u64 > MAX_FILE_BYTES {
            // Such a file is never changed, so its version does not matter.
            ensure!(
                !content[..BINARY_PROBE_BYTES as usize].contains(&0),
                "{path} is binary, or UTF-16 of over {} MiB",
                MAX_FILE_BYTES >> 20
            );
            context.check_disclosed(path, &content)?;
            return Ok(self.read(content.chain(file), &name, context)?.into_plan(name, self));
        }
        let decoded = decode(&content)
            .with_context(|| format!("{path} is binary, or UTF-16 that is damaged or has no byte-order mark"))?;
        context.check_disclosed(path, &content)?;
        let sources = name.ends_with(".ipynb").then(|| notebook::cell_sources(&content)).flatten();
        let text = sources.as_deref().unwrap_or(decoded.without_mark());
        let mut reading = self.read(text.as_bytes(), &name, context)?;
        context.seen_files.show(path, &content, &reading.whole_lines);
        reading.has_escapes |= decoded.encoding == Encoding::Unknown;
        if text.starts_with("#!") && text.split('\n').next().is_some_and(|first| first.ends_with('\r')) {
            reading.add_remark("Its lines end in CRLF, which keeps a script from starting.");
        }
        Ok(reading.into_plan(name, self))
    }

    /// Reads the lines from a stream, so that the size of the text does not matter.
    fn read(&self, source: impl Read, name: &str, context: &Context) -> Result<Reading> {
        let mut reader = BufReader::new(source.take(MAX_READ_BYTES));
        let mut number = 1;
        while number < *self.lines.start() && !context.cancel.is_cancelled() && reader.skip_until(b'\n')? > 0 {
            number += 1;
        }
        let mut skipped = Vec::new();
        reader.by_ref().take(self.skip_bytes as u64).read_until(b'\n', &mut skipped)?;
        ensure!(
            skipped.len() == self.skip_bytes && !skipped.ends_with(b"\n"),
            "line {number} is shorter than skip_bytes"
        );

        let limit = context.output_limit;
        let mut reading = Reading::default();
        while self.lines.contains(&number) {
            let mut bytes = Vec::new();
            if reader.by_ref().take(limit as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            let is_too_long = bytes.len() > limit;
            if is_too_long {
                let end = (limit.saturating_sub(3)..=limit).rfind(|at| bytes[*at] & 0xc0 != 0x80);
                bytes.truncate(end.unwrap_or(limit));
            }
            let line = escape(&bytes).replace("\r\n", "\n");
            let line = if number == 1 { without_mark(&line) } else { &line };
            let row = if self.numbered { format!("{number}: {line}") } else { line.to_owned() };
            if reading.count > 0 && (is_too_long || reading.text.len() + row.len() > limit) {
                reading.is_cut = true;
                reading.add_remark(&format!("Stopped at the size limit. Read on from start_line {number}."));
                break;
            }
            reading.text += &row;
            reading.count += 1;
            reading.has_escapes |= str::from_utf8(&bytes).is_err();
            if is_too_long {
                reading.is_cut = true;
                let rest = format!("start_line {number} and skip_bytes {}", self.skip_bytes + bytes.len());
                reading.add_remark(&format!("Line {number} is too long and was cut. Read on with {rest}."));
                break;
            } else if reading.count > 1 || self.skip_bytes == 0 {
                reading.whole_lines += line;
            }
            number += 1;
        }
        if reading.count == 0 {
            ensure!(reader.get_ref().limit() > 0, "only the first {} MiB of {name} can be read", MAX_READ_BYTES >> 20);
            ensure!(self.skip_bytes == 0, "line {number} ends at skip_bytes");
            ensure!(number == 1, "{name} has only {}", counted(number - 1, "line"));
            reading.add_remark("The file is empty.");
        }
        Ok(reading)
    }
}
