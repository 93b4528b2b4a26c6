//! Context diffs, as `diff -c` writes them: each hunk lists its old lines, then its new ones.

use anyhow::{Context, Result};

use super::FilePatch;
use super::hunks::{Hunk, Side};

pub const HUNK_START: &str = "***************";

pub fn parse(lines: &[&str]) -> Result<Vec<FilePatch>> {
    let mut files: Vec<FilePatch> = Vec::new();
    let mut rest = lines;
    while !rest.is_empty() {
        rest = match rest {
            [start, old_range, after @ ..] if start.starts_with(HUNK_START) => {
                let (old, after) = section(after);
                let (new, after) = section(after.get(1..).context("a context hunk lacks its `--- N,M ----` line")?);
                let first = old_range.split([' ', ',']).nth(1).and_then(|number| number.parse().ok());
                let file = files.last_mut().context("a hunk comes before any file name")?;
                file.hunks.push(interleave(first, old, new));
                after
            }
            [old, new, after @ ..] if old.starts_with("*** ") && new.starts_with("--- ") => {
                files.push_mut(FilePatch::default()).name(&old[4..], &new[4..]);
                after
            }
            _ => &rest[1..],
        };
    }
    Ok(files)
}

fn section<'a>(lines: &'a [&'a str]) -> (&'a [&'a str], &'a [&'a str]) {
    let in_body = |line: &&&str| ["  ", "- ", "+ ", "! ", "\\ "].iter().any(|mark| line.starts_with(mark));
    lines.split_at(lines.iter().take_while(in_body).count())
}

/// Joins the old and the new section into one hunk. A side without changes is left out, so the context comes from
/// whichever side has it.
fn interleave(old_start: Option<usize>, old: &[&str], new: &[&str]) -> Hunk {
    let mut hunk = Hunk { old_start, ..Hunk::default() };
    let mut old = old.iter().peekable();
    let mut new = new.iter().peekable();
    loop {
        for (lines, side) in [(&mut old, Side::Old), (&mut new, Side::New)] {
            while let Some(line) = lines.next_if(|line| !line.starts_with(' ')) {
                if line.starts_with('\\') { hunk.mark_unterminated() } else { hunk.push(side, &line[2..]) }
            }
        }
        let Some(context) = old.next().or(new.next()) else { return hunk };
        hunk.push(Side::Both, &context[2..]);
    }
}
