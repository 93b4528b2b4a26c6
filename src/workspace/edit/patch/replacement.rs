//! Replacing one piece of text: exactly if it is there, and otherwise as a hunk of whole lines.

use anyhow::{Result, bail, ensure};
use similar::DiffTag;

use super::hunks::{Hunk, Miss, Side, locate, splice};
use super::misquote;
use crate::workspace::Document;
use crate::workspace::edit::diff::line_changes;
use crate::workspace::edit::document::line_numbers;
use crate::workspace::edit::indentation::split;
use crate::workspace::files::encoding::without_mark;

pub fn replace(document: &Document, old: &str, new: &str) -> Result<Vec<u8>> {
    replace_as_quoted(document, old, new).or_else(|error| {
        let text = document.text();
        match misquote::correct(&text, old, new).filter(|_| !text.contains(old)) {
            Some((old, new)) => replace_as_quoted(document, &old, &new),
            None => Err(error),
        }
    })
}

pub fn replace_all(document: &Document, old: &str, new: &str) -> Result<Vec<u8>> {
    let text = document.text();
    let exact = old.replace("\r\n", "\n");
    if exact.is_empty() || !text.contains(&exact) {
        return replace(document, old, new);
    }
    document.rewritten(&text.replace(&exact, new))
}

fn replace_as_quoted(document: &Document, old: &str, new: &str) -> Result<Vec<u8>> {
    let old = without_mark(old);
    let new = without_mark(new);
    ensure!(!old.is_empty(), "old_text is empty. Use write_file to create a file.");
    let lines = document.lines();
    if let Some(replaced) = document.replaced(old, new)?.filter(|_| !matches_by_accident(&lines, old, new)) {
        return Ok(replaced);
    }

    let mut placed = if old.trim().is_empty() { Err(Miss::Nowhere) } else { locate(&lines, &hunk(old, new)) };
    // Models start a quote at its first word, and indent the rest as it is.
    if let Ok((start, _)) | Err(Miss::Misnested(start)) = placed
        && let mut rest =
            old.lines().zip(&lines[start..]).skip(1).filter(|(quoted, _)| !quoted.trim().is_empty()).peekable()
        && rest.peek().is_some()
        && rest.all(|(quoted, (real, _))| split(quoted).0 == split(real).0)
        && let Some(missing) = split(lines[start].0).0.strip_suffix(split(old).0)
    {
        let new = if new.is_empty() { String::new() } else { format!("{missing}{new}") };
        placed = Ok((start, hunk(&format!("{missing}{old}"), &new)));
    }
    match placed {
        Ok(placed) => splice(document, &lines, vec![placed]),
        Err(Miss::Several(starts)) => bail!(
            "old_text is not there exactly, and but for its spacing it occurs more than once ({}). Include more of the text around it.",
            line_numbers(&starts)
        ),
        Err(Miss::Misnested(start)) => {
            bail!("old_text is indented otherwise than the file from line {}.{}", start + 1, document.nearest(old))
        }
        Err(Miss::Nowhere | Miss::NoContext) => {
            bail!("old_text was not found. Copy it exactly.{}", document.nearest(old))
        }
    }
}

/// Returns a replacement as a hunk. Lines that the model leaves as they are become context, which keeps the file's own
/// bytes.
fn hunk(old: &str, new: &str) -> Hunk {
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let mut hunk = Hunk::default();
    for (tag, removed, added) in line_changes(&old, &new) {
        let stays = tag == DiffTag::Equal;
        for line in &old[removed] {
            hunk.push(if stays { Side::Both } else { Side::Old }, line);
        }
        for line in new[added].iter().filter(|_| !stays) {
            hunk.push(Side::New, line);
        }
    }
    hunk
}

/// Returns whether `old` matches only as the end of a line that is indented further. Taken as exact, it would leave
/// added lines too far left, or the rest of that line's indentation to the line after it.
fn matches_by_accident(lines: &[(&str, &str)], old: &str, new: &str) -> bool {
    let first = old.lines().next().unwrap_or_default();
    let adds_lines = old.lines().count() == 1 && new.lines().count() > 1 && !split(first).0.is_empty();
    let removes_lines = old.ends_with('\n') && new.is_empty();
    let mut holders = lines.iter().filter_map(|(line, _)| line.strip_suffix(first)).peekable();
    (adds_lines || removes_lines)
        && !first.trim().is_empty()
        && holders.peek().is_some()
        && holders.all(|before| !before.is_empty() && before.trim().is_empty())
}
