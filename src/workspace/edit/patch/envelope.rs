//! The `*** Begin Patch` form that some models are trained on.

use anyhow::{Result, bail};

use super::FilePatch;
use super::hunks::Hunk;
use crate::protocol::quoted;

const ADD: &str = "*** Add File:";
const UPDATE: &str = "*** Update File:";
const DELETE: &str = "*** Delete File:";
pub const MARKERS: [&str; 3] = [ADD, UPDATE, DELETE];

pub fn parse(lines: &[&str]) -> Result<Vec<FilePatch>> {
    let mut files: Vec<FilePatch> = Vec::new();
    // The first line from here on that is not blank.
    let mut next_text = 0;
    for (index, line) in lines.iter().enumerate() {
        let value = |marker: &str| line.strip_prefix(marker).map(|value| value.trim().to_owned());
        if MARKERS.iter().any(|marker| line.starts_with(marker)) {
            let old = value(UPDATE).or(value(DELETE));
            let new = value(UPDATE).or(value(ADD));
            files.push(FilePatch { old, new, ..FilePatch::default() });
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        let is_blank = |line: &&str| line.starts_with(['\r', '\n']);
        next_text = next_text.max(index);
        next_text += lines[next_text..].iter().copied().take_while(is_blank).count();
        if let Some(path) = value("*** Move to:") {
            file.new = Some(path);
        } else if let Some(heading) = value("@@") {
            let heading = Some(heading).filter(|heading| !heading.is_empty() && !heading.starts_with('-'));
            // Several `@@` lines in a row narrow the place down.
            let mut hunk = file.hunks.pop_if(|hunk| hunk.lines.is_empty()).unwrap_or_default();
            hunk.headings.extend(heading);
            file.hunks.push(hunk);
        } else if line.starts_with("*** End of File") {
            if let Some(hunk) = file.hunks.last_mut() {
                hunk.at_end = true;
            }
        } else if line.starts_with("*** End Patch") || line.starts_with("*** Begin Patch") {
        } else if is_blank(line) && lines.get(next_text).is_none_or(|next| next.starts_with(['*', '@'])) {
            // The blank line only separates one part from the next.
        } else {
            if file.hunks.is_empty() {
                file.hunks.push(Hunk::default());
            }
            if !file.hunks.last_mut().is_some_and(|hunk| hunk.push_unified(line)) {
                bail!("the hunk line {} does not start with a space, + or -", quoted(line.trim_end()));
            }
        }
    }
    for file in &mut files {
        file.hunks.retain(|hunk| !hunk.lines.is_empty());
    }
    Ok(files)
}
