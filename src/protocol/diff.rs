//! Changes to files, as hunks. Their JSON is stored: add, never rename.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::WithContent;
use crate::util::counted;

/// The change to one file, ready to be shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    pub kind: ChangeKind,
    /// What the hunks cannot show, such as a new mode.
    pub remark: Option<String>,
    pub hunks: Hunks,
    pub added: usize,
    pub removed: usize,
    /// The file holds secrets, so its hunks are shown for approval and not kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_secret: bool,
    /// The change replaces what the model has not seen, which no policy allows and only the user can.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unread: bool,
    /// At an approval, the user may leave this file, or some of its hunks, out of the edit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_optional: bool,
    /// All of the changed file, for a review's colours and further context. A card does not keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_text: Option<Arc<str>>,
    /// The file before and after the change, on each side where it is a picture. A card does not keep them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pictures: Option<Box<[Option<WithContent>; 2]>>,
}

/// A part of an edit that can be left out, by its place among the edit's diffs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EditPart {
    pub file: usize,
    /// One hunk of the file, or `None` for all of the change to it.
    pub hunk: Option<usize>,
}

impl EditPart {
    pub fn whole(file: usize) -> Self {
        Self { file, hunk: None }
    }

    /// Returns how many of some parts are files and how many hunks, as in `2 files and 1 hunk`.
    pub fn tally(parts: &BTreeSet<Self>) -> String {
        let files = parts.iter().filter(|part| part.hunk.is_none()).count();
        let counts = [(files, "file"), (parts.len() - files, "hunk")].into_iter().filter(|(count, _)| *count > 0);
        counts.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(" and ")
    }
}

/// Whether a file is created, modified or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Create,
    Modify,
    Delete,
}

impl ChangeKind {
    pub fn of(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (false, _) => Self::Create,
            (_, false) => Self::Delete,
            _ => Self::Modify,
        }
    }

    pub fn past_tense(self) -> &'static str {
        match self {
            Self::Create => "Created",
            Self::Modify => "Changed",
            Self::Delete => "Deleted",
        }
    }
}

impl FileDiff {
    /// Returns a diff that has no hunks yet.
    pub fn new(path: String, kind: ChangeKind) -> Self {
        Self {
            path,
            kind,
            remark: None,
            hunks: Hunks::default(),
            added: 0,
            removed: 0,
            is_secret: false,
            is_unread: false,
            is_optional: false,
            new_text: None,
            pictures: None,
        }
    }

    /// Drops all of the file's content, and says why.
    pub fn withhold(&mut self, reason: &str) {
        self.hunks = Hunks::default();
        self.new_text = None;
        self.pictures = None;
        self.add_remark(reason);
    }

    /// Lets `mask` hide secrets in the file's content. It must leave the lines and their signs as they are.
    pub fn mask_with(&mut self, mask: impl Fn(&mut String)) {
        mask(Arc::make_mut(&mut self.hunks.0));
        if let Some(text) = &mut self.new_text {
            let mut masked = text.to_string();
            mask(&mut masked);
            *text = masked.into();
        }
    }

    pub fn add_remark(&mut self, remark: &str) {
        self.remark =
            Some(self.remark.take().map_or_else(|| remark.to_owned(), |earlier| format!("{earlier}, {remark}")));
    }

    /// Returns how many lines the diffs add and remove in all.
    pub fn totals(files: &[Self]) -> (usize, usize) {
        files.iter().fold((0, 0), |(added, removed), file| (added + file.added, removed + file.removed))
    }

    pub fn unified(&self) -> String {
        let side = |prefix: &str, absent: ChangeKind| {
            if self.kind == absent { "/dev/null".to_owned() } else { format!("{prefix}/{}", self.path) }
        };
        let old = side("a", ChangeKind::Create);
        let new = side("b", ChangeKind::Delete);
        let remark = self.remark.as_ref().map(|remark| format!("({remark})\n"));
        format!("--- {old}\n+++ {new}\n{}{}", remark.unwrap_or_default(), self.hunks.as_str())
    }
}

pub fn unified(files: &[FileDiff]) -> String {
    files.iter().map(FileDiff::unified).collect()
}

/// The hunks of one file. They are kept as unified text without file headers, since places in a transcript are bytes
/// of that text, and are read only through [`iter`](Self::iter).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hunks(Arc<String>);

/// One run of changes, with its context.
#[derive(Debug, PartialEq)]
pub struct Hunk<'a> {
    /// The byte at which the hunk's header starts.
    pub offset: usize,
    pub header: HunkHeader,
    pub lines: Vec<DiffLine<'a>>,
}

/// The numbers of the lines that a hunk covers, in the old file and in the new.
#[derive(Clone, Debug, PartialEq)]
pub struct HunkHeader {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// One line of a hunk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiffLine<'a> {
    pub kind: LineKind,
    /// The byte at which the line starts.
    pub offset: usize,
    /// The line as it stands in the diff, with its sign and its line end.
    pub raw: &'a str,
}

/// Which of the two files a line of a hunk belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
    /// The line belongs to neither. It says that the line before it has no line end.
    Remark,
}

impl LineKind {
    pub fn of(line: &str) -> Self {
        match line.as_bytes().first() {
            Some(b'+') => Self::Added,
            Some(b'-') => Self::Removed,
            Some(b' ') => Self::Context,
            _ => Self::Remark,
        }
    }

    pub fn is_in_old(self) -> bool {
        matches!(self, Self::Context | Self::Removed)
    }

    pub fn is_in_new(self) -> bool {
        matches!(self, Self::Context | Self::Added)
    }
}

impl HunkHeader {
    /// Reads a line such as `@@ -1,2 +3,4 @@`. Returns `None` for a line that is no header.
    pub fn parse(line: &str) -> Option<Self> {
        let words = line.strip_prefix("@@")?;
        let [old, new] = ['-', '+'].map(|sign| {
            let range = words.split_whitespace().find_map(|word| word.strip_prefix(sign)).unwrap_or("");
            let (start, length) = range.split_once(',').unwrap_or((range, "1"));
            let [start, length] = [start, length].map(|number| number.parse::<u32>().unwrap_or(0) as usize);
            start..start + length
        });
        Some(Self { old, new })
    }
}

impl<'a> DiffLine<'a> {
    /// Returns the line with its sign, and without its line end.
    pub fn signed_text(&self) -> &'a str {
        self.raw.strip_suffix('\n').map_or(self.raw, |line| line.strip_suffix('\r').unwrap_or(line))
    }
}

impl Hunk<'_> {
    /// Returns the hunk's text in one of the two files. `is_in` is [`LineKind::is_in_old`] or [`LineKind::is_in_new`].
    pub fn side(&self, is_in: fn(LineKind) -> bool) -> String {
        let mut text = String::new();
        let mut last = LineKind::Remark;
        for line in &self.lines {
            if is_in(line.kind) {
                text.push_str(&line.raw[1..]);
            } else if line.kind == LineKind::Remark && is_in(last) {
                text.pop();
            }
            last = line.kind;
        }
        text
    }

    /// Returns the number of the line, in the new file, at which the hunk first changes something.
    pub fn first_change(&self) -> Option<usize> {
        let context = self.lines.iter().position(|line| line.kind != LineKind::Context)?;
        Some(self.header.new.start.max(1) + context)
    }
}

impl Hunks {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends unified text: a hunk's header, or its lines.
    pub fn push_str(&mut self, text: &str) {
        Arc::make_mut(&mut self.0).push_str(text);
    }

    /// Returns the number, in the new file, of the line at a byte of the hunks, or of the next line if that is removed.
    pub fn new_line_at(&self, byte: usize) -> usize {
        let Some(hunk) = self.iter().take_while(|hunk| hunk.offset <= byte).last() else { return 1 };
        let above = hunk.lines.iter().filter(|line| line.kind.is_in_new() && line.offset + line.raw.len() <= byte);
        hunk.header.new.start.max(1) + above.count()
    }

    pub fn iter(&self) -> impl Iterator<Item = Hunk<'_>> {
        let mut offset = 0;
        let lines = self.0.split_inclusive('\n').map(move |raw| {
            offset += raw.len();
            DiffLine { kind: LineKind::of(raw), offset: offset - raw.len(), raw }
        });
        let mut lines = lines.peekable();
        std::iter::from_fn(move || {
            let offset = lines.peek()?.offset;
            // Lines before any header are no reason to hide a change.
            let header = lines.next_if(|line| line.raw.starts_with("@@")).and_then(|line| HunkHeader::parse(line.raw));
            let own = std::iter::from_fn(|| lines.next_if(|line| !line.raw.starts_with("@@")));
            Some(Hunk { offset, header: header.unwrap_or(HunkHeader { old: 0..0, new: 0..0 }), lines: own.collect() })
        })
    }
}

impl From<&str> for Hunks {
    fn from(unified: &str) -> Self {
        unified.to_owned().into()
    }
}

impl From<String> for Hunks {
    fn from(unified: String) -> Self {
        Self(Arc::new(unified))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_is_the_text_before_and_after_with_the_line_of_its_first_change() {
        let text = "@@ -1,2 +1,2 @@\n a\n-@b\n+c\n@@ -9 +9,2 @@\n-end\n\\ No newline at end of file\n+end\n+more\n";
        let hunks = Hunks::from(text);
        let sides = |hunk: Hunk| (hunk.side(LineKind::is_in_old), hunk.side(LineKind::is_in_new), hunk.first_change());
        let expected = [("a\n@b\n".into(), "a\nc\n".into(), Some(2)), ("end".into(), "end\nmore\n".into(), Some(9))];
        assert_eq!(hunks.iter().map(sides).collect::<Vec<_>>(), expected);
        assert_eq!(hunks.iter().last().unwrap().header, HunkHeader { old: 9..10, new: 9..11 });
    }
}
