//! Finds the syntax errors that an edit has introduced.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use tree_sitter::Node;

use super::{Item, ItemKind, Language, Source};
use crate::workspace::words::mentions;

const MAX_QUOTE_CHARS: usize = 120;

/// A problem in a source file, with the line that it is on.
#[derive(Debug, PartialEq)]
pub struct SyntaxError {
    /// The line's number, counted from 1.
    pub line: usize,
    problem: String,
    quote: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "line {}: {}: {}", self.line, self.problem, self.quote)
    }
}

/// Returns the syntax errors that an edit has added. Errors that were there before are left out. They are often valid
/// code that the grammar does not know, and a model that is told of them redoes a correct edit.
pub fn new_errors(path: &Path, before: &str, after: &str) -> Vec<SyntaxError> {
    let mut errors = Source::of_file(path, after).map(|source| source.errors()).unwrap_or_default();
    if errors.is_empty() {
        return errors;
    }
    let Some(old) = Source::of_file(path, before).map(|source| source.errors()) else { return Vec::new() };
    if errors.len() <= old.len() {
        return Vec::new();
    }
    let known: HashSet<_> = old.iter().map(|error| &error.quote).collect();
    errors.retain(|error| !known.contains(&error.quote));
    errors
}

/// Finds the first use of each top-level name that an edit has taken out of the file.
pub fn dangling_uses(path: &Path, before: &str, after: &str) -> Vec<SyntaxError> {
    let (Some(old), Some(new)) = (Source::of_file(path, before), Source::of_file(path, after)) else {
        return Vec::new();
    };
    let is_named = |item: &Item| matches!(item.kind, ItemKind::Definition | ItemKind::Variable);
    let mut gone: HashSet<String> = old.outline().into_iter().filter(is_named).map(|item| item.name).collect();
    for item in new.outline() {
        // What has moved to another file is imported now.
        let code = &after[item.code.clone()];
        gone.retain(|name| {
            *name != item.name && !(item.kind == ItemKind::Import && (mentions(code, name) || code.contains('*')))
        });
    }
    let mut uses = Vec::new();
    let mut pending = vec![new.tree.root_node()];
    while let Some(node) = pending.pop().filter(|_| !gone.is_empty() && new.language != Language::Go) {
        let name = after.get(node.byte_range()).unwrap_or_default();
        let is_member = after.get(..node.start_byte()).is_some_and(|before| before.ends_with(['.', ':']));
        if node.kind() == "identifier" && !is_member && gone.remove(name) {
            let row = node.start_position().row;
            let quote = after.lines().nth(row).unwrap_or_default().trim().chars().take(MAX_QUOTE_CHARS).collect();
            uses.push(SyntaxError { line: row + 1, problem: format!("{name} is no longer defined"), quote });
        }
        let first_child = pending.len();
        pending.extend(node.named_children(&mut node.walk()));
        pending[first_child..].reverse();
    }
    uses
}

pub(super) fn find(source: &Source) -> Vec<SyntaxError> {
    let is_python = source.language == Language::Python;
    let mut problems = Vec::new();
    let mut pending = vec![source.tree.root_node()];
    while let Some(node) = pending.pop() {
        let row = node.start_position().row;
        if node.is_missing() {
            problems.push((row, format!("{} is missing", node.kind())));
        } else if node.is_error() {
            problems.push((first_stray_row(node), "invalid syntax".to_owned()));
        } else if node.has_error() || is_python {
            if is_python && let Some((row, problem)) = indentation_problem(node, source.text) {
                problems.push((row, problem.to_owned()));
            }
            pending.extend(node.children(&mut node.walk()));
        }
    }
    problems.sort();
    problems.dedup_by_key(|(row, _)| *row);
    let lines: Vec<_> = source.text.lines().collect();
    let describe = |(row, problem): (usize, String)| {
        // What is missing at the end of the file belongs to its last line.
        let row = row.min(lines.len().saturating_sub(1));
        let quote = lines.get(row).map_or("", |line| line.trim());
        SyntaxError { line: row + 1, problem, quote: quote.chars().take(MAX_QUOTE_CHARS).collect() }
    };
    problems.into_iter().map(describe).collect()
}

/// Returns the row of the first token in an error node that fits nowhere. The node can hold whole statements before it
/// that are fine.
fn first_stray_row(error: Node) -> usize {
    let is_stray = |child: &Node| child.has_error() || (child.child_count() == 0 && !child.is_extra());
    error.children(&mut error.walk()).find(is_stray).unwrap_or(error).start_position().row
}

/// Finds an empty block or uneven indentation, which the Python grammar accepts and Python does not.
fn indentation_problem(node: Node, text: &str) -> Option<(usize, &'static str)> {
    if !matches!(node.kind(), "module" | "block") {
        return None;
    }
    let statements: Vec<_> = node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect();
    if statements.is_empty() && node.kind() == "block" {
        return Some((node.start_position().row, "an indented block is missing"));
    }
    let starts_line = |statement: &&Node| {
        let start = statement.start_byte();
        text.get(start - statement.start_position().column..start).is_some_and(|before| before.trim().is_empty())
    };
    let mut positions = statements.iter().filter(starts_line).map(Node::start_position);
    let column = if node.kind() == "module" { 0 } else { positions.next()?.column };
    positions.find(|position| position.column != column).map(|position| (position.row, "unexpected indentation"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_found_on_its_line_in_each_language() {
        for (path, sound, broken, line) in [
            ("a.py", "x = 1\nprint(x)\n", "x = 1\nprint(x\n", 2),
            ("a.py", "def f():\n    a = 1; b = 2\n    return a\n", "def f():\n    a = 1\n      return a\n", 3),
            ("a.py", "def f():\n    pass\n", "def f():\npass\n", 1),
            ("a.js", "let a = 1;\nf(a);\n", "let a = 1;\nf(a;\n", 2),
            ("a.ts", "let a: number = 1;\n", "let a: = 1;\n", 1),
            ("a.tsx", "let a = <b>c</b>;\n", "let a = <b>c</b;\n", 1),
            ("a.rs", "fn f() {\n    g(1);\n}\n", "fn f() {\n    g(1;\n}\n", 2),
            ("a.go", "package a\nfunc f() {}\n", "package a\nfunc f( {}\n", 2),
            ("A.java", "class A {\n  int a = 1;\n}\n", "class A {\n  int a = 1\n}\n", 2),
            ("a.c", "int a = 1;\n", "int a = ;\n", 1),
            ("a.cpp", "class A {};\n", "class A {;\n", 1),
            ("a.json", "{\"a\": 1}\n", "{\"a\" 1}\n", 1),
            ("a.sh", "if a; then b; fi\n", "if a; then b\n", 1),
        ] {
            let lines = |before, after| -> Vec<_> {
                new_errors(Path::new(path), before, after).iter().map(|error| error.line).collect()
            };
            assert_eq!(lines("", sound), [0; 0], "{sound}");
            assert_eq!(lines(sound, broken), [line], "{broken}");
            assert_eq!(lines(broken, &format!("\n{broken}")), [0; 0], "{broken}");
        }
    }
}
