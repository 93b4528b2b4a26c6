//! Parses source files with tree-sitter, to find their syntax errors and their definitions.

mod errors;
mod outline;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use errors::{SyntaxError, dangling_uses, new_errors};
pub use outline::{Item, ItemKind, dropped_definitions};
use regex::Regex;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Point, Tree};

/// Larger files are generated or minified, and are treated as plain text.
const MAX_SOURCE_BYTES: usize = 1 << 20;
const MAX_SHORT_DOC_LINES: usize = 4;
/// The time allowed for parsing, since recovering from errors can take quadratic time.
const PARSE_TIMEOUT: Duration = Duration::from_secs(2);

/// The start of a string or a comment that can run over several lines.
static OPENER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^(?:/\*|[A-Za-z]{0,2}\#*(?:"""|'''|["'`]))"#).expect("the pattern is valid"));

/// A language for which a grammar is built in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Bash,
    C,
    Cpp,
    Go,
    Java,
    JavaScript,
    Json,
    Python,
    Rust,
    Tsx,
    TypeScript,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        Self::named(path.extension()?.to_str()?)
    }

    /// Returns the language for a file's extension, or for the tag of a Markdown code block.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "sh" | "bash" => Self::Bash,
            "c" => Self::C,
            // A header may be either, and the C++ grammar reads nearly all C.
            "h" | "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" => Self::Cpp,
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "cjs" | "mjs" | "jsx" | "javascript" => Self::JavaScript,
            "json" | "ipynb" => Self::Json,
            "py" | "pyi" | "python" => Self::Python,
            "rs" | "rust" => Self::Rust,
            "tsx" => Self::Tsx,
            "ts" | "cts" | "mts" | "typescript" => Self::TypeScript,
            _ => return None,
        })
    }

    fn grammar(self) -> tree_sitter::Language {
        let grammar = match self {
            Self::Bash => tree_sitter_bash::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Json => tree_sitter_json::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        };
        grammar.into()
    }
}

/// A text with its syntax tree.
pub struct Source<'a> {
    pub text: &'a str,
    pub language: Language,
    tree: Tree,
}

impl<'a> Source<'a> {
    /// Parses a text, or returns `None` if it is too large or too slow to parse.
    pub fn parse(language: Language, text: &'a str) -> Option<Self> {
        if text.len() > MAX_SOURCE_BYTES {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;
        let deadline = Instant::now() + PARSE_TIMEOUT;
        let mut keep_going =
            |_: &ParseState| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let options = ParseOptions::new().progress_callback(&mut keep_going);
        let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut read, None, Some(options))?;
        Some(Self { text, language, tree })
    }

    /// Parses a file's text as [`parse`](Self::parse) does, and returns `None` also if there is no grammar for the
    /// file.
    pub fn of_file(path: &Path, text: &'a str) -> Option<Self> {
        Self::parse(Language::of(path)?, text)
    }

    pub fn errors(&self) -> Vec<SyntaxError> {
        errors::find(self)
    }

    /// Returns the text without the long comments and docstrings of its definitions, which a merge puts back.
    pub fn without_long_docs(&self) -> String {
        let outline = self.outline();
        let definitions = outline.iter().flat_map(Item::with_members).filter(|item| item.kind == ItemKind::Definition);
        let docs = definitions.flat_map(|item| [Some(item.start..item.code.start), item.docstring.clone()]).flatten();
        let mut text = String::new();
        let mut position = 0;
        for bytes in docs {
            let doc = &self.text[bytes.clone()];
            if bytes.start >= position && doc.lines().count() > MAX_SHORT_DOC_LINES && !doc.contains("#[") {
                text += &self.text[position..bytes.start];
                position = bytes.end;
            }
        }
        text + &self.text[position..]
    }

    /// Returns the delimiter that has opened a string or comment, if a line starts inside one. `line` is an index.
    pub fn opener_at(&self, line: usize) -> Option<&str> {
        let point = Point::new(line, 0);
        let innermost = self.tree.root_node().descendant_for_point_range(point, point)?;
        let is_quoted = |node: &Node| node.kind().contains("string") || node.kind().contains("comment");
        let quoted = std::iter::successors(Some(innermost), Node::parent).take_while(is_quoted).last()?;
        let start = self.text.get(quoted.start_byte()..).filter(|_| quoted.start_position().row < line)?;
        OPENER.find(start).map(|opener| opener.as_str())
    }

    /// Returns the top-level statements, in order.
    pub fn outline(&self) -> Vec<Item> {
        outline::items(self, self.tree.root_node(), 0)
    }
}
