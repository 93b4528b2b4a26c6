//! Places a block of new text in a file for which there is no syntax tree, by the lines that the two share.

use anyhow::{Result, bail, ensure};
use similar::DiffTag;

use super::placeholder::find_placeholder;
use crate::workspace::edit::diff::line_changes;
use crate::workspace::edit::indentation::split;

/// How alike two lines have to be for one to count as a new version of the other.
const MIN_SIMILARITY: f64 = 0.5;

/// Returns the file with the block in its place. What the block lacks at its start and its end is taken as not shown,
/// and stays. With `may_remove` it goes, provided that the block still has half of the file.
pub(super) fn place(old: &str, block: &str, may_remove: bool) -> Result<String> {
    if let Some(line) = find_placeholder(old, block) {
        bail!("`{line}` stands for text that is left out. Give the whole file.");
    }
    let old_lines: Vec<_> = old.lines().collect();
    let new_lines: Vec<_> = block.lines().collect();
    let changes = line_changes(&old_lines, &new_lines);
    let shared_runs = changes.iter().filter(|(tag, lines, _)| {
        *tag == DiffTag::Equal && old_lines[lines.clone()].iter().any(|line| line.contains(char::is_alphanumeric))
    });
    let shared_runs: Vec<_> = shared_runs.collect();
    let (Some((_, first_old, first_new)), Some((_, last_old, last_new))) = (shared_runs.first(), shared_runs.last())
    else {
        let is_new_version = old_lines.len() <= new_lines.len() && is_similar(old, block);
        ensure!(old.trim().is_empty() || is_new_version, "it is not clear where this goes. Give the whole file.");
        return Ok(block.to_owned());
    };
    if may_remove && new_lines.len() * 2 >= old_lines.len() {
        return Ok(block.to_owned());
    }
    ensure!(last_old.end - first_old.start <= new_lines.len() * 3 / 2, "this leaves lines out. Give the whole file.");
    let before = replaced_lines(old_lines[..first_old.start].iter().rev(), new_lines[..first_new.start].iter().rev());
    let after = replaced_lines(old_lines[last_old.end..].iter(), new_lines[last_new.end..].iter());
    let mut rest = old_lines[last_old.end + after..].to_vec();
    let mut block = new_lines[..last_new.end].to_vec();
    for line in &new_lines[last_new.end..] {
        // A setting that the section has further down is changed there, and not given twice.
        let is_in_section = |other: &&mut &str| !other.starts_with('[') && split(other).0.len() >= split(line).0.len();
        match rest.iter_mut().take_while(is_in_section).find(|other| key(other).is_some() && key(other) == key(line)) {
            Some(other) if after == 0 => *other = line,
            _ => block.push(line),
        }
    }
    let lines = [&old_lines[..first_old.start - before], &block, &rest].concat();
    Ok(lines.join("\n") + "\n")
}

/// Counts how many of the file's lines next to the shared part are replaced by the block's outer lines.
fn replaced_lines<'a>(old: impl Iterator<Item = &'a &'a str>, mut new: impl Iterator<Item = &'a &'a str>) -> usize {
    old.take_while(|old| new.any(|new| is_similar(old, new))).count()
}

/// Returns the key of a setting, with its indentation.
fn key(line: &str) -> Option<&str> {
    line.split_once(['=', ':']).map(|(key, _)| key.trim_end())
}

fn is_similar(old: &str, new: &str) -> bool {
    match (key(old), key(new)) {
        (Some(old), Some(new)) if !old.trim().contains(' ') => old == new,
        _ => strsim::sorensen_dice(old, new) >= MIN_SIMILARITY,
    }
}
