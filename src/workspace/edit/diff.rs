//! The true difference between two states of a file.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use similar::{ChangeTag, DiffOp, DiffTag, TextDiff};

use crate::protocol::diff::{Hunks, LineKind};
use crate::protocol::{ChangeKind, FileDiff};
use crate::workspace::FileContents;
use crate::workspace::files::encoding::{Encoding, decode};
use crate::workspace::secrets::holds_secrets;

/// The time allowed for a diff. Past this the diff is still correct, only less minimal.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// Returns runs of old lines, and the new ones that take their place.
pub(crate) fn line_changes(old: &[&str], new: &[&str]) -> Vec<(DiffTag, Range<usize>, Range<usize>)> {
    TextDiff::configure().timeout(DIFF_TIME).diff_slices(old, new).ops().iter().map(DiffOp::as_tag_tuple).collect()
}

pub fn file_diff(path: String, before: Option<&FileContents>, after: Option<&FileContents>) -> FileDiff {
    let kind = match (before, after) {
        (None, _) => ChangeKind::Create,
        (_, None) => ChangeKind::Delete,
        _ => ChangeKind::Modify,
    };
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
    let lines = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new);
    for hunk in lines.unified_diff().iter_hunks() {
        diff.hunks.push_str(&format!("{}\n", hunk.header()));
        for change in hunk.iter_changes() {
            diff.added += usize::from(change.tag() == ChangeTag::Insert);
            diff.removed += usize::from(change.tag() == ChangeTag::Delete);
            diff.hunks.push_str(&format!("{}{}", change.tag(), change.value()));
            if !change.value().ends_with('\n') {
                diff.hunks.push_str("\n\\ No newline at end of file\n");
            }
        }
    }
    diff
}

/// Returns `after` with the old lines back in some of the `hunks` that lead to it from `before`. Returns `None` if there
/// are no such hunks, or if lines of the two sides cannot stand in one file.
///
/// The lines come from the two sides, since the hunks' own text may be masked.
pub(super) fn without_hunks(before: &[u8], after: &[u8], hunks: &Hunks, left_out: &BTreeSet<usize>) -> Option<Vec<u8>> {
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
