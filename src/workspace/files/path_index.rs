//! The project's paths, for completion by fuzzy match.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::walk::Walk;
use crate::workspace::{Workspace, WorkspacePath};

const MAX_PATHS: usize = 500_000;
const MAX_MATCHES: usize = 100;

/// A list of the project's paths, to match against what the user types.
#[derive(Default)]
pub struct PathIndex(Vec<String>);

impl PathIndex {
    /// Walks the workspace and lists its paths. Folders end in `/`.
    pub fn scan(workspace: &Workspace) -> Self {
        let mut walk = Walk::new(workspace, &WorkspacePath::default());
        Self(walk.included().take(MAX_PATHS).map(|entry| entry.shown()).collect())
    }

    /// Adds other things that can be mentioned as paths are.
    pub fn extend(&mut self, names: Vec<String>) {
        self.0.extend(names);
    }

    /// Returns the matches, best first; of equal ones the shallower comes first, then the shorter.
    pub fn best(&self, query: &str) -> Vec<String> {
        let pattern = Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
        let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
        let mut buffer = Vec::new();
        let ranked = self.0.iter().filter_map(|path| {
            let score = pattern.score(Utf32Str::new(path, &mut buffer), &mut matcher)?;
            let depth = path.trim_end_matches('/').bytes().filter(|byte| *byte == b'/').count();
            let hidden = path.starts_with('.');
            let length = if query.is_empty() { 0 } else { path.len() };
            Some((Reverse(score), depth, hidden, length, path))
        });
        let mut ranked: Vec<_> = ranked.collect();
        if ranked.len() > MAX_MATCHES {
            ranked.select_nth_unstable(MAX_MATCHES);
            ranked.truncate(MAX_MATCHES);
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., path)| path.clone()).collect()
    }
}
