//! Divides a source file into its statements, and names those that define something.
//!
//! The grammars share their field names and the endings of their node kinds, so one set of rules serves them all.

use std::ops::Range;
use std::path::Path;

use tree_sitter::Node;

use super::{Language, Source};

/// How many levels of classes and modules are looked into.
const MAX_DEPTH: usize = 4;
const CONTAINERS: [&str; 6] = ["class", "impl_item", "trait_item", "mod_item", "interface", "namespace"];
const IMPORTS: [&str; 5] = ["import", "use_declaration", "preproc_include", "package_", "extern_crate"];
const VARIABLES: [&str; 9] = [
    "assignment",
    "assignment_expression",
    "variable_assignment",
    "lexical_declaration",
    "variable_declaration",
    "field_declaration",
    "const_item",
    "static_item",
    "declaration",
];

/// Whether an item defines something, imports something or is any other statement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ItemKind {
    /// A function or a type.
    Definition,
    Variable,
    Import,
    Statement,
}

/// A statement at the top of a file, or a member of a class or the like.
#[derive(Clone, Debug)]
pub struct Item {
    pub kind: ItemKind,
    /// The name that the item defines. An import is named by its module. A plain statement has no name.
    pub name: String,
    /// Where the comments and attributes above it start, or `code.start` if it has none.
    pub start: usize,
    /// The item's bytes, from the start of its first line to the end of its last.
    pub code: Range<usize>,
    /// The lines of a Python docstring.
    pub docstring: Option<Range<usize>>,
    /// The item belongs in a class, as a function that takes `self` does.
    pub is_method: bool,
    pub members: Vec<Item>,
}

impl Item {
    pub fn is_documented(&self) -> bool {
        self.start < self.code.start || self.docstring.is_some()
    }

    /// Returns the item and all its members, at any depth.
    pub fn with_members(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.members.iter().flat_map(Self::with_members)).collect()
    }
}

/// Returns the functions and types that `before` defines and `after` does not. The members of one are not listed too.
pub fn dropped_definitions(path: &Path, before: &str, after: &str) -> Vec<String> {
    let outlines = [before, after].map(|text| Source::of_file(path, text).map(|source| source.outline()));
    let [Some(old), Some(new)] = outlines else { return Vec::new() };
    let kept: std::collections::HashSet<_> = new.iter().flat_map(Item::with_members).map(|item| &item.name).collect();
    let mut dropped = Vec::new();
    let mut pending: Vec<_> = old.iter().rev().collect();
    while let Some(item) = pending.pop() {
        if kept.contains(&item.name) || item.name.contains(' ') {
            pending.extend(item.members.iter().rev());
        } else if item.kind == ItemKind::Definition {
            dropped.push(item.name.clone());
        }
    }
    dropped
}

pub(super) fn items(source: &Source, parent: Node, depth: usize) -> Vec<Item> {
    let mut items: Vec<Item> = Vec::new();
    // The run of comments and attributes that the next statement may own.
    let mut preamble: Option<Range<usize>> = None;
    for node in parent.named_children(&mut parent.walk()) {
        let code = whole_lines(source.text, node.byte_range());
        if let Some(last) = items.last_mut().filter(|last| code.start < last.code.end) {
            last.code.end = last.code.end.max(code.end);
            continue;
        }
        let start = preamble.take().filter(|above| above.end >= code.start).map_or(code.start, |above| above.start);
        if node.kind().contains("comment") || matches!(node.kind(), "attribute_item" | "decorator") {
            preamble = Some(start..code.end);
            continue;
        }
        let node = unwrap(node);
        let (kind, mut name) = classify(node, source.text);
        if let Some(qualifier) = qualifier(node, source) {
            name = format!("{qualifier}.{name}");
        } else if source.language == Language::Go && node.kind() == "import_declaration" {
            name = "import".to_owned();
        }
        let body = node.child_by_field_name("body");
        let is_container = depth < MAX_DEPTH && CONTAINERS.iter().any(|kind| node.kind().contains(kind));
        let members = body.filter(|_| is_container).map(|body| self::items(source, body, depth + 1));
        let first_parameter = node.child_by_field_name("parameters").and_then(|list| list.named_child(0));
        // The Java grammar takes these outside a class too.
        let is_java_member =
            source.language == Language::Java && matches!(node.kind(), "method_declaration" | "field_declaration");
        items.push(Item {
            kind,
            name,
            start,
            docstring: body.and_then(docstring).map(|bytes| whole_lines(source.text, bytes)),
            is_method: is_java_member
                || first_parameter.is_some_and(|parameter| {
                    parameter.kind() == "self_parameter" || matches!(text_of(parameter, source.text), "self" | "cls")
                }),
            // A class on one line has no members that could be replaced by lines.
            members: members.filter(|all| all.iter().all(|member| member.start > code.start)).unwrap_or_default(),
            code,
        });
    }
    items
}

fn whole_lines(text: &str, bytes: Range<usize>) -> Range<usize> {
    let bytes = text.floor_char_boundary(bytes.start)..text.floor_char_boundary(bytes.end);
    let start = text[..bytes.start].rfind('\n').map_or(0, |newline| newline + 1);
    let last = bytes.start + text[bytes].trim_end().len();
    start..text[last..].find('\n').map_or(text.len(), |newline| last + newline + 1)
}

fn text_of<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

/// Looks through decorators, `export` and templates.
fn unwrap(node: Node) -> Node {
    let inner = match node.kind() {
        "decorated_definition" => node.child_by_field_name("definition"),
        "export_statement" => node.child_by_field_name("declaration"),
        "template_declaration" => node.named_children(&mut node.walk()).last(),
        "expression_statement" | "type_declaration" => node.named_child(0),
        _ => None,
    };
    inner.unwrap_or(node)
}

/// Returns what tells a definition from others of its name: a Go method's type, or that it is a property's setter.
fn qualifier<'a>(node: Node, source: &Source<'a>) -> Option<&'a str> {
    if let Some(receiver) = node.child_by_field_name("receiver") {
        return Some(
            text_of(receiver.named_child(0)?.child_by_field_name("type")?, source.text).trim_start_matches('*'),
        );
    }
    let head = source.text.get(node.parent()?.start_byte()..node.start_byte()).filter(|head| head.starts_with('@'));
    let accessor =
        ["setter", "deleter"].into_iter().find(|word| head.is_some_and(|head| head.contains(&format!(".{word}"))));
    accessor.or_else(|| {
        (node.kind() == "method_definition" && text_of(node, source.text).starts_with("set ")).then_some("set")
    })
}

fn docstring(body: Node) -> Option<Range<usize>> {
    let first = unwrap(body.named_child(0).filter(|_| body.kind() == "block")?);
    let has_own_line = first.start_position().row > body.parent()?.start_position().row;
    (first.kind() == "string" && has_own_line).then(|| first.byte_range())
}

fn classify(node: Node, text: &str) -> (ItemKind, String) {
    let field = |node: Node, name| node.child_by_field_name(name).map(|child| text_of(child, text).to_owned());
    let kind = node.kind();
    if IMPORTS.iter().any(|import| kind.contains(import)) {
        let module = field(node, "module_name").or(field(node, "source"));
        return (ItemKind::Import, module.unwrap_or_else(|| text_of(node, text).trim().to_owned()));
    }
    if kind == "impl_item" {
        let implemented = field(node, "trait").map(|name| format!("{name} for ")).unwrap_or_default();
        return (ItemKind::Definition, format!("impl {implemented}{}", field(node, "type").unwrap_or_default()));
    }
    let is_variable = VARIABLES.contains(&kind);
    let is_definition = ["_definition", "_declaration", "_item", "_spec", "_specifier", "_signature"]
        .iter()
        .any(|ending| kind.ends_with(ending));
    if !is_variable && !is_definition {
        return (ItemKind::Statement, String::new());
    }
    // C nests the name in declarators, and JavaScript and Java put it in one.
    let mut named = node.named_child(0).filter(|child| child.kind() == "variable_declarator").unwrap_or(node);
    while let Some(inner) = named.child_by_field_name("declarator") {
        named = inner;
    }
    let name = field(named, "name").or(field(named, "left")).or(field(named, "property"));
    let Some(name) = name.or_else(|| (named != node).then(|| text_of(named, text).to_owned())) else {
        return (ItemKind::Statement, String::new());
    };
    let value = named.child_by_field_name("value").or(named.child_by_field_name("right"));
    match value {
        Some(value) if text_of(value, text).starts_with("require(") => (ItemKind::Import, text_of(value, text).into()),
        Some(value) if value.kind().contains("function") => (ItemKind::Definition, name),
        _ if is_variable => (ItemKind::Variable, name),
        _ => (ItemKind::Definition, name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definitions_of_each_language_are_named() {
        for (path, text, expected) in [
            ("a.py", "import os\nA = 1\n@b\ndef f(): pass\nclass C:\n    def m(self): pass\n", "f C"),
            (
                "a.js",
                "const a = require('a');\nexport function f() {}\nconst g = () => 1;\nexports.h = function () {};\n",
                "f g exports.h",
            ),
            ("a.ts", "interface I {}\ntype T = 1;\nexport class C {}\n", "I T C"),
            ("a.rs", "use a::b;\n#[derive(Debug)]\nstruct S;\nimpl S {\n    fn m(&self) {}\n}\n", "S m"),
            ("a.go", "package a\ntype T struct{}\nfunc (t T) m() {}\nfunc f() {}\n", "T T.m f"),
            ("A.java", "package a;\nclass A {\n  void m() {}\n}\n", "A"),
            ("a.c", "#include <a.h>\nint n = 1;\nchar *f(void) { return 0; }\n", "f"),
            ("a.sh", "A=1\nf() { :; }\n", "f"),
        ] {
            assert_eq!(dropped_definitions(Path::new(path), text, "").join(" "), expected);
            assert_eq!(dropped_definitions(Path::new(path), text, text), [""; 0]);
        }
    }
}
