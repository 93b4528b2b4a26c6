//! Which files and hunks of an edit the user takes.

use std::collections::BTreeSet;

use crate::protocol::{EditPart, FileDiff};

/// The parts of an edit, and those of them that are left out.
pub struct Choice {
    /// Each file, followed by its hunks if they can be chosen one by one.
    parts: Vec<EditPart>,
    /// A file is never in here together with a hunk of its own, nor are all the hunks of a file.
    left_out: BTreeSet<EditPart>,
    is_offered: bool,
}

/// How much of a part is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Taken {
    All,
    Some,
    None,
}

impl Choice {
    pub fn new(files: &[FileDiff]) -> Self {
        let is_optional = files.iter().all(|diff| diff.is_optional);
        let mut parts = Vec::new();
        for (file, diff) in files.iter().enumerate() {
            parts.push(EditPart::whole(file));
            let hunks = if is_optional { diff.hunks.iter().count() } else { 0 };
            if hunks > 1 {
                parts.extend((0..hunks).map(|hunk| EditPart { file, hunk: Some(hunk) }));
            }
        }
        Self { is_offered: is_optional && parts.len() > 1, parts, left_out: BTreeSet::new() }
    }

    /// Returns whether there is anything to choose.
    pub fn is_offered(&self) -> bool {
        self.is_offered
    }

    pub fn parts(&self) -> &[EditPart] {
        &self.parts
    }

    pub fn index_of(&self, part: EditPart) -> Option<usize> {
        self.parts.binary_search(&part).ok()
    }

    /// Returns the hunks of a file that can be chosen one by one.
    pub fn hunks_of(&self, file: usize) -> &[EditPart] {
        let start = self.parts.partition_point(|part| *part <= EditPart::whole(file));
        &self.parts[start..self.parts.partition_point(|part| part.file <= file)]
    }

    pub fn left_out(&self) -> &BTreeSet<EditPart> {
        &self.left_out
    }

    pub fn takes_nothing(&self) -> bool {
        self.is_offered && self.parts.iter().all(|part| self.taken(*part) == Taken::None)
    }

    pub fn taken(&self, part: EditPart) -> Taken {
        let mut of_file = self.left_out.range(EditPart::whole(part.file)..EditPart::whole(part.file + 1));
        if self.left_out.contains(&part) || self.left_out.contains(&EditPart::whole(part.file)) {
            Taken::None
        } else if part.hunk.is_none() && of_file.next().is_some() {
            Taken::Some
        } else {
            Taken::All
        }
    }

    /// Leaves a part out if all of it is taken, and else takes all of it.
    pub fn toggle(&mut self, toggled: EditPart) {
        if !self.is_offered {
            return;
        }
        let leaves = self.taken(toggled) == Taken::All;
        let hunks = self.hunks_of(toggled.file);
        let is_left = |hunk: &&EditPart| {
            if toggled.hunk.is_none() || **hunk == toggled { leaves } else { self.taken(**hunk) == Taken::None }
        };
        let mut left: Vec<_> = hunks.iter().filter(is_left).copied().collect();
        if leaves && left.len() == hunks.len() {
            left = vec![EditPart::whole(toggled.file)];
        }
        self.left_out.retain(|part| part.file != toggled.file);
        self.left_out.extend(left);
    }
}
