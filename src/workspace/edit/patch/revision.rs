//! Compares a definition with the version of it that a model wrote, for what the model has left out.

use super::placeholder::excuses_omission;
use crate::workspace::edit::indentation::{reindent, split};

const STUBS: [&str; 6] = ["pass", "...", "todo!()", "unimplemented!()", "{", "}"];
const VISIBILITIES: [&str; 5] = ["export default ", "export ", "pub(crate) ", "pub(super) ", "pub "];
/// How alike two lines have to be for one to count as a new version of the other.
const MIN_SIMILARITY: f64 = 0.5;
/// The most lines in a definition that is compared, since that is done pair by pair.
const MAX_COMPARED_LINES: usize = 500;

/// The old and the new code of one definition or statement.
pub(super) struct Revision<'a> {
    pub old: &'a str,
    pub new: &'a str,
    /// The old code's docstring, if the new code has none.
    pub docstring: Option<&'a str>,
}

impl Revision<'_> {
    fn old_lines(&self) -> Vec<&str> {
        let (head, body) =
            self.docstring.and_then(|docstring| self.old.split_once(docstring)).unwrap_or((self.old, ""));
        code_lines(head).chain(code_lines(body)).collect()
    }

    /// Says for each old line whether the new code has nothing like it.
    fn lost_lines(&self) -> Vec<bool> {
        let old = self.old_lines();
        let new: Vec<_> = code_lines(self.new).collect();
        if old.len().max(new.len()) > MAX_COMPARED_LINES {
            return Vec::new();
        }
        // A line that stays as it is cannot also be the new version of another.
        let changed: Vec<_> = new.iter().filter(|line| !old.contains(line)).collect();
        let has_successor =
            |line: &str| changed.iter().any(|other| strsim::sorensen_dice(line, other) >= MIN_SIMILARITY);
        old.iter().map(|line| !new.contains(line) && !has_successor(line)).collect()
    }

    pub fn changes_a_line(&self) -> bool {
        self.old_lines().iter().any(|old| !code_lines(self.new).any(|new| new == *old))
    }

    pub fn loses_half(&self) -> bool {
        let lost = self.lost_lines();
        let count = lost.iter().filter(|is_lost| **is_lost).count();
        count > 0 && count * 2 >= lost.len() - 1
    }

    /// Returns whether the new code is a stub, stops before the end, or has a comment in the place of lost lines.
    pub fn is_abridged(&self) -> bool {
        let lost = self.lost_lines();
        let is_stub = |code: &str| code_lines(code).count() <= 1 && code.trim().lines().count() > 1;
        let has_excuse = self.new.lines().any(|line| excuses_omission(line) && !self.old.contains(line.trim()));
        let lost_at_end = lost.iter().rev().take_while(|is_lost| **is_lost).count();
        let is_shorter = code_lines(self.new).count() + lost_at_end <= lost.len();
        // A body that is all new is a rewrite, and one that keeps its start has been broken off.
        let stops_early = lost_at_end >= 2 && is_shorter && lost.len() - lost_at_end >= 3;
        lost.contains(&true) && (is_stub(self.new) || has_excuse || stops_early)
    }

    /// Returns the new code with the docstring, decorators and visibility that it lacks, at no indentation.
    pub fn completed(&self, may_remove: bool) -> String {
        let old = reindent(self.old, "");
        let mut code = reindent(self.new, "");
        if let (Some(docstring), Some(colon)) = (self.docstring, code.find(":\n")) {
            let body = colon + 2;
            code.insert_str(body, &reindent(docstring, split(&code[body..]).0));
        }
        if may_remove {
            return code;
        }
        let (old_decorators, old_rest) = split_decorators(&old);
        let (new_decorators, new_rest) = split_decorators(&code);
        let mut decorators: Vec<&str> = new_decorators.split_inclusive('\n').collect();
        for (index, decorator) in old_decorators.split_inclusive('\n').enumerate() {
            let name = decorator.split(['(', '\n']).next().unwrap_or_default();
            if !new_decorators.contains(name) {
                decorators.insert(index.min(decorators.len()), decorator);
            }
        }
        let visibility = |code: &str| VISIBILITIES.into_iter().find(|word| code.starts_with(word));
        let missing = visibility(old_rest).filter(|_| visibility(new_rest).is_none()).unwrap_or_default();
        format!("{}{missing}{new_rest}", decorators.concat())
    }
}

/// Returns the lines that do something, without their indentation.
fn code_lines(code: &str) -> impl Iterator<Item = &str> {
    let lines = code.lines().map(|line| line.split("  #").next().unwrap_or(line).trim());
    lines.filter(|line| {
        line.contains(char::is_alphanumeric) && !line.starts_with(['#', '/', '@']) && !STUBS.contains(line)
    })
}

/// Splits code into its decorators and the rest. The decorators end at the first line that starts with a letter and no
/// indentation.
fn split_decorators(code: &str) -> (&str, &str) {
    let decorators =
        code.split_inclusive('\n').take_while(|line| code.starts_with('@') && !line.starts_with(char::is_alphabetic));
    code.split_at(decorators.map(str::len).sum())
}

/// Takes the new documentation and the new attributes, each only if there are any. A plain comment above new code is
/// mostly about the reply, as in "the fixed function", and is left out.
pub(super) fn merged_preamble(old: &str, new: &str) -> String {
    let parts = |text: &str| -> (String, String) {
        reindent(text, "").split_inclusive('\n').partition(|line| !line.starts_with("#["))
    };
    let (old_docs, old_attributes) = parts(old);
    let (new_docs, new_attributes) = parts(new);
    let has_new_docs = new_docs.starts_with("/**") || new_docs.starts_with("///");
    if !has_new_docs && new_attributes.is_empty() {
        return reindent(old, "");
    }
    let docs = if has_new_docs { new_docs } else { old_docs };
    docs + if new_attributes.is_empty() { &old_attributes } else { &new_attributes }
}
