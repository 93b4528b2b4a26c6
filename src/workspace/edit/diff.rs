//! The true difference between two states of a file.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::picture;
use crate::protocol::diff::{Hunks, LineKind};
use crate::protocol::{Attachment, ChangeKind, FileDiff, WithContent};
use crate::workspace::FileContents;
use crate::workspace::files::encoding::{Encoding, decode};
use crate::workspace::secrets::holds_secrets;

/// The time allowed for a diff. Past this the diff is still correct, only less minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
const CONTEXT_LINES: usize = 3;
/// The diff of a larger file comes without the whole text.
const MAX_WHOLE_TEXT_BYTES: usize = 2 << 20;

/// A run of old lines, and the new ones that take its place.
pub(crate) type LineChange = (DiffTag, Range<usize>, Range<usize>);

/// Returns the runs that make up two texts, those that are equal included.
pub(crate) fn line_changes<Line: Eq + Hash>(old: &[Line], new: &[Line]) -> Vec<LineChange> {
    let mut ends = (0, 0);
    let operations = capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIMEOUT));
    // The places are counted here, so that each run starts where the last has ended on both sides.
    let changes = operations.iter().map(|operation| {
        let starts = ends;
        ends = (starts.0 + operation.old_range().len(), starts.1 + operation.new_range().len());
        (operation.tag(), starts.0..ends.0, starts.1..ends.1)
    });
    changes.collect()
}

/// Like [`line_changes`], without the runs that are equal.
pub(crate) fn differences<Line: Eq + Hash>(old: &[Line], new: &[Line]) -> Vec<LineChange> {
    line_changes(old, new).into_iter().filter(|(tag, ..)| *tag != DiffTag::Equal).collect()
}

pub fn file_diff(path: String, before: Option<&FileContents>, after: Option<&FileContents>) -> FileDiff {
    let kind = ChangeKind::of(before.is_some(), after.is_some());
    let [old, new] = [before, after].map(|side| side.map_or(&[][..], |side| &side.bytes));
    let remark = match (before.and_then(|side| side.mode), after.and_then(|side| side.mode)) {
        (Some(old), Some(new)) if old != new => Some(format!("mode {old:o} → {new:o}")),
        (None, Some(new)) if new & 0o111 != 0 => Some("executable".to_owned()),
        _ => None,
    };
    let is_secret = [before, after].into_iter().flatten().any(|side| holds_secrets(Path::new(&path), &side.bytes));
    let mut diff = FileDiff { remark, is_secret, ..FileDiff::new(path, kind) };
    let Some(sides) = decode(old).zip(decode(new)).map(<[_; 2]>::from) else {
        diff.remark = Some(format!("binary, {} → {} bytes", old.len(), new.len()));
        let pictures = [old, new].map(|side| {
            picture::media_type(side).filter(|_| !is_secret)?;
            Attachment::original_picture(&diff.path, side.to_vec().into()).ok().map(WithContent)
        });
        diff.pictures = pictures.iter().any(Option::is_some).then(|| pictures.into());
        return diff;
    };
    let encodings = [before.map(|_| sides[0].encoding), after.map(|_| sides[1].encoding)];
    match encodings {
        [Some(old), Some(new)] if old != new => diff.add_remark(&format!("{} → {}", old.label(), new.label())),
        [Some(only), _] | [_, Some(only)] if only != Encoding::Utf8 => diff.add_remark(only.label()),
        _ => {}
    }

    // Split here, because `similar` would also end a line at a lone carriage return.
    let [old, new] = sides.each_ref().map(|side| side.text.split_inclusive('\n').collect::<Vec<_>>());
    let changes = differences(&old, &new);
    diff.removed = changes.iter().map(|(_, old, _)| old.len()).sum();
    diff.added = changes.iter().map(|(.., new)| new.len()).sum();
    diff.hunks = unified(&changes, &old, &new).into();
    let has_context = kind == ChangeKind::Modify && !changes.is_empty();
    let new_text = Some(&*sides[1].text).filter(|text| text.len() <= MAX_WHOLE_TEXT_BYTES);
    diff.new_text = new_text.filter(|_| has_context && !is_secret).map(Into::into);
    diff
}

/// Writes the differences between two texts as hunks.
fn unified(changes: &[LineChange], old: &[&str], new: &[&str]) -> String {
    let mut text = String::new();
    let write = |text: &mut String, sign: char, lines: &[&str]| {
        for line in lines {
            text.push(sign);
            text.push_str(line);
            if !line.ends_with('\n') {
                text.push_str("\n\\ No newline at end of file\n");
            }
        }
    };
    for hunk in changes.chunk_by(|(_, left, _), (_, right, _)| right.start - left.end <= 2 * CONTEXT_LINES) {
        let (_, first_old, first_new) = &hunk[0];
        let (_, last_old, last_new) = &hunk[hunk.len() - 1];
        let above = CONTEXT_LINES.min(first_old.start);
        let below = CONTEXT_LINES.min(old.len() - last_old.end);
        let old_lines = first_old.start - above..last_old.end + below;
        let new_lines = first_new.start - above..last_new.end + below;
        text += &format!("@@ -{} +{} @@\n", header_range(&old_lines), header_range(&new_lines));
        let mut written = old_lines.start;
        for (_, removed, added) in hunk {
            write(&mut text, ' ', &old[written..removed.start]);
            write(&mut text, '-', &old[removed.clone()]);
            write(&mut text, '+', &new[added.clone()]);
            written = removed.end;
        }
        write(&mut text, ' ', &old[written..old_lines.end]);
    }
    text
}

/// Returns the indices of some lines as a hunk's header gives them. No lines are placed by the line before them.
fn header_range(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

/// Returns `after` with the old lines back in some of the `hunks` that lead to it from `before`. Returns `None` if there
/// are no such hunks, or if lines of the two sides cannot stand in one file.
///
/// The lines come from the two sides, since the hunks' own text may be masked.
pub(crate) fn without_hunks(before: &[u8], after: &[u8], hunks: &Hunks, left_out: &BTreeSet<usize>) -> Option<Vec<u8>> {
    let sides = [decode(before)?, decode(after)?];
    let [old_encoding, new_encoding] = sides.each_ref().map(|side| side.encoding);
    let is_utf16 = |encoding| matches!(encoding, Encoding::Utf16Le | Encoding::Utf16Be);
    if old_encoding != new_encoding && (is_utf16(old_encoding) || is_utf16(new_encoding)) {
        return None;
    }
    let [old, new] = sides.each_ref().map(|side| side.text.split_inclusive('\n').collect::<Vec<_>>());
    let hunks: Vec<_> = hunks.iter().collect();
    let mut bytes = Vec::with_capacity(after.len());
    let mut copied = 0;
    for index in left_out {
        let hunk = hunks.get(*index)?;
        let lines = |first: usize, is_in: fn(LineKind) -> bool| {
            let start = first.saturating_sub(1);
            start..start + hunk.lines.iter().filter(|line| is_in(line.kind)).count()
        };
        let old_lines = lines(hunk.header.old.start, LineKind::is_in_old);
        let new_lines = lines(hunk.header.new.start, LineKind::is_in_new);
        bytes.extend(new_encoding.encode(&new.get(copied..new_lines.start)?.concat()));
        bytes.extend(old_encoding.encode(&old.get(old_lines)?.concat()));
        copied = new_lines.end;
    }
    bytes.extend(new_encoding.encode(&new.get(copied..)?.concat()));
    Some(bytes)
}
