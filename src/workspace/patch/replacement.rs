//! Replacing one piece of text: exactly if it is there, and otherwise as a hunk of whole lines.

use anyhow::{Result, bail, ensure};
use similar::DiffTag;

use super::hunks::{Hunk, Miss, Side, locate, splice};
use crate::workspace::Document;
use crate::workspace::diff::line_changes;
use crate::workspace::document::{line_numbers, without_mark};

pub fn replace(document: &Document, old: &str, new: &str) -> Result<Vec<u8>> {
    let (old, new) = (without_mark(old), without_mark(new));
    ensure!(!old.is_empty(), "old_text is empty. Use write_file to create a file.");
    if let Some(replaced) = document.replaced(old, new)? {
        return Ok(replaced);
    }

    // Lines that the model leaves as they are become context, which keeps the file's own bytes.
    let ([old_lines, new_lines], mut hunk) = ([old, new].map(|text| text.lines().collect::<Vec<_>>()), Hunk::default());
    for (tag, removed, added) in line_changes(&old_lines, &new_lines) {
        let stays = tag == DiffTag::Equal;
        old_lines[removed].iter().for_each(|line| hunk.push(if stays { Side::Both } else { Side::Old }, line));
        new_lines[added].iter().filter(|_| !stays).for_each(|line| hunk.push(Side::New, line));
    }
    let lines = document.lines();
    match if old.trim().is_empty() { Err(Miss::Nowhere) } else { locate(document, &lines, &hunk) } {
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
