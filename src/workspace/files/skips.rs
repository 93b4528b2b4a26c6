//! What a search or a listing has passed over, in a line for the model.

use std::collections::BTreeMap;

use super::scope::Exclusion;
use crate::util::first_few;
use crate::workspace::{Workspace, WorkspacePath};

/// The most names that are shown for each reason. The rest are counted.
const MAX_NAMES: usize = 4;

/// Why a path was passed over. The more surprising reasons come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Secret,
    Unreadable,
    TooLarge,
    LongLine,
    NotUtf8,
    Link,
    Ignored,
    Generated,
    Binary,
}

impl Reason {
    fn label(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::Unreadable => "cannot be read",
            Self::TooLarge => "over 256 MiB",
            Self::LongLine => "from a line over 16 MiB on",
            Self::NotUtf8 => "not UTF-8, so only ASCII is found",
            Self::Link => "link",
            Self::Ignored => "ignored by Git",
            Self::Generated => "generated",
            Self::Binary => "binary",
        }
    }
}

/// The paths that a search or a listing has passed over, grouped by reason.
#[derive(Default)]
pub struct Skips(BTreeMap<Reason, Vec<String>>);

impl Skips {
    /// Notes a skipped path. The name of a folder ends in `/`.
    pub fn add(&mut self, name: String, reason: Reason) {
        self.0.entry(reason).or_default().push(name);
    }

    /// Notes an excluded path, unless it is Git's or ours, which nobody expects among the project's files.
    pub fn add_excluded(&mut self, name: String, exclusion: Exclusion) {
        match exclusion {
            Exclusion::Git | Exclusion::Ours => {}
            Exclusion::Generated => self.add(name, Reason::Generated),
            Exclusion::Ignored => self.add(name, Reason::Ignored),
        }
    }

    /// Names the link with the place that it leads to.
    pub fn add_link(&mut self, workspace: &Workspace, link: &WorkspacePath, only_to_folder: bool) {
        let is_folder = workspace.absolute(link).is_dir();
        if is_folder || !only_to_folder {
            let slash = if is_folder { "/" } else { "" };
            let target = workspace.resolve(&link.to_string()).map(|target| format!("{target}{slash}"));
            self.add(format!("{link} -> {}", target.as_deref().unwrap_or("beyond the workspace")), Reason::Link);
        }
    }

    /// Returns a line that starts with a line break and `heading`, or nothing if nothing was skipped.
    pub fn remark(self, heading: &str) -> String {
        let can_be_entered = [Reason::Ignored, Reason::Generated].iter().any(|reason| self.0.contains_key(reason));
        let group = |(reason, mut names): (Reason, Vec<String>)| {
            // A folder stands for the most, and a shallow one is the likeliest to be known.
            names.sort_by_cached_key(|name| (!name.ends_with('/'), name.matches('/').count(), name.clone()));
            let limit = if reason == Reason::Binary { 1 } else { MAX_NAMES };
            format!("{} ({})", first_few(names.iter(), limit), reason.label())
        };
        let groups: Vec<_> = self.0.into_iter().map(group).collect();
        let advice = if can_be_entered { ". To look in one, give it as the path." } else { "" };
        if groups.is_empty() { String::new() } else { format!("\n[{heading}: {}{advice}]", groups.join("; ")) }
    }
}
