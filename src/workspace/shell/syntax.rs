//! A command line as the simple commands in it, found with a real bash grammar.

use tree_sitter::{Node, Parser};

/// All that a line may be made of if it is to run unasked. Whatever expands a variable, assigns
/// one or branches can do more than its words say.
#[rustfmt::skip]
const PLAIN_SYNTAX: [&str; 16] = [
    "program", "list", "pipeline", "subshell", "negated_command", "redirected_statement", "file_redirect", "file_descriptor",
    "command", "command_name", "word", "number", "raw_string", "string", "string_content", "concatenation",
];
const WORD_SYNTAX: [&str; 7] =
    ["command_name", "word", "number", "raw_string", "string", "string_content", "concatenation"];

/// The deepest nesting of commands and functions within each other. Each level is read again by those around it.
const MAX_SYNTAX_DEPTH: usize = 16;

/// One word of a command, and whether the shell would expand it.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// The word without its quotes. Expansions stand as they were written.
    pub text: String,
    /// The shell passes on just this text.
    pub literal: bool,
}

/// A parsed command line: its commands, its redirections, and how far that reading can be trusted.
#[derive(Debug, Default)]
pub struct Script {
    /// The simple commands, wherever they stand: in substitutions, loops and functions too. Each has at least one word.
    pub commands: Vec<Vec<Word>>,
    /// Where output is redirected to.
    pub writes: Vec<Word>,
    /// Where input is redirected from.
    pub reads: Vec<Word>,
    /// The text of here-documents and here-strings.
    pub inputs: Vec<String>,
    /// The line does nothing but run `commands` and write `writes`.
    pub is_plain: bool,
    /// The grammar is sure of the line, so that `commands` are all there are.
    pub is_whole: bool,
    /// Each command runs only if the one before has succeeded.
    pub is_one_chain: bool,
    /// Parsing was given up, because the line nests too deeply.
    pub too_deep: bool,
    pub leaves_jobs: bool,
    /// A function starts more than one copy of itself.
    pub is_fork_bomb: bool,
}

impl Script {
    pub fn parse(line: &str) -> Self {
        // To the grammar these separate words, and to the shell they do not.
        let has_odd_space =
            line.contains(|character: char| character.is_control() && !matches!(character, '\n' | '\t'));
        let mut script = Self { is_plain: true, is_whole: !has_odd_space, ..Self::default() };
        script.read(line);
        if line.contains("\\\n") {
            // A continuation joins two lines, unless it is in a comment or quotes. Both readings count.
            script.read(&line.replace("\\\n", ""));
            script.is_plain = false;
        }
        script.is_plain &= script.is_whole;
        script.is_one_chain =
            script.is_plain && !line.replace("&&", "").trim_end().contains([';', '\n', '|', '&', '(', '!']);
        script.leaves_jobs &= script.commands.iter().all(|words| words[0].text != "wait");
        script
    }

    fn read(&mut self, line: &str) {
        let mut parser = Parser::new();
        let tree = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().and_then(|()| parser.parse(line, None));
        let Some(tree) = tree else {
            self.is_whole = false;
            return;
        };
        self.is_whole &= !tree.root_node().has_error();
        // Each command is kept with the place in the line where it ends.
        let mut commands: Vec<(usize, Vec<Word>)> = Vec::new();
        let mut enclosing = Vec::new();
        for node in descendants(tree.root_node()) {
            let source = &line[node.byte_range()];
            let kind = node.kind();
            enclosing.retain(|end| *end > node.start_byte());
            if matches!(
                kind,
                "command" | "function_definition" | "file_redirect" | "heredoc_redirect" | "herestring_redirect"
            ) {
                enclosing.push(node.end_byte());
            }
            if enclosing.len() > MAX_SYNTAX_DEPTH {
                self.too_deep = true;
                self.is_whole = false;
                break;
            }
            self.is_plain &= !node.is_named() || PLAIN_SYNTAX.contains(&kind) || kind == "comment";
            match kind {
                "&" => self.leaves_jobs |= node.parent().is_some_and(|parent| parent.kind() != "binary_expression"),
                "comment" => {
                    self.is_whole &=
                        node.start_byte() == 0 || line[..node.start_byte()].ends_with([' ', '\t', '\n', ';'])
                }
                // Backticks nest by escapes, which the grammar does not undo.
                "command_substitution" => self.is_whole &= !(source.starts_with('`') && source.contains('\\')),
                "word" | "regex" => self.is_whole &= !source.contains(['\n', '`']) && !source.contains("$("),
                "heredoc_body" => {
                    self.inputs.push(source.to_owned());
                    self.is_whole &=
                        !source.replace("\\\\", "").replace("\\`", "").contains('`') || is_quoted_document(node, line);
                }
                "herestring_redirect" => self.inputs.extend(node.named_child(0).map(|text| word(&[text], line).text)),
                "function_definition" => self.is_fork_bomb |= calls_itself_twice(node, line),
                "command" => {
                    let parts: Vec<_> = ["name", "argument"].iter().flat_map(|field| fields(node, field)).collect();
                    commands.push((node.end_byte(), self.words(&parts, line)));
                }
                "file_redirect" | "heredoc_redirect" => {
                    let mut words = self
                        .words(&fields(node, if kind == "file_redirect" { "destination" } else { "argument" }), line);
                    let operator = node
                        .children(&mut node.walk())
                        .find(|child| !child.is_named())
                        .map_or("", |child| child.kind());
                    if kind == "file_redirect" && !operator.ends_with('-') && !words.is_empty() {
                        self.redirect(operator, words.remove(0));
                    }
                    // The grammar gives a redirection the arguments that follow it.
                    if !words.is_empty() {
                        match commands
                            .iter_mut()
                            .filter(|(end, _)| *end <= node.start_byte())
                            .max_by_key(|(end, _)| *end)
                        {
                            Some((_, earlier)) => earlier.extend(words),
                            None => self.is_whole = false,
                        }
                    }
                }
                _ => {}
            }
        }
        self.commands.extend(commands.into_iter().map(|(_, words)| words).filter(|words| !words.is_empty()));
    }

    fn redirect(&mut self, operator: &str, target: Word) {
        let is_descriptor = operator.ends_with('&') && target.text.bytes().all(|byte| byte.is_ascii_digit());
        match operator {
            _ if is_descriptor => {}
            // Bash opens connections for some names under /dev.
            "<" => {
                self.is_plain &= target.literal && (!target.text.starts_with("/dev/") || target.text == "/dev/null");
                self.reads.push(target);
            }
            _ => self.writes.push(target),
        }
    }

    /// Joins nodes into words. Nodes that touch are one word to the shell, whatever the grammar makes of them.
    fn words(&mut self, parts: &[Node], line: &str) -> Vec<Word> {
        let gaps = parts.windows(2).filter_map(|pair| line.get(pair[0].end_byte()..pair[1].start_byte()));
        self.is_whole &= gaps.into_iter().all(|gap| !gap.replace("\\\n", "").contains(['\n', '\\']));
        parts.chunk_by(|left, right| left.end_byte() == right.start_byte()).map(|nodes| word(nodes, line)).collect()
    }
}

fn word(nodes: &[Node], line: &str) -> Word {
    let source: String = nodes.iter().map(|node| &line[node.byte_range()]).collect();
    let is_fixed = |node: Node| match node.kind() {
        "word" => {
            let text = &line[node.byte_range()];
            let has_alternatives = text.contains('{') && (source.contains(',') || source.contains(".."));
            !(text.contains(['*', '?', '[', '$'])
                || has_alternatives
                || text.starts_with('~')
                || text.contains("=~")
                || text.contains(":~"))
        }
        kind => WORD_SYNTAX.contains(&kind) || (!node.is_named() && kind != "$"),
    };
    let unquoted = shlex::split(&source).filter(|words| !words.is_empty());
    let literal = unquoted.as_ref().is_some_and(|words| words.len() == 1)
        && nodes.iter().flat_map(|node| descendants(*node)).all(is_fixed);
    Word { text: unquoted.map_or(source, |words| words.join(" ")), literal }
}

fn fields<'tree>(node: Node<'tree>, name: &str) -> Vec<Node<'tree>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

fn is_quoted_document(body: Node, line: &str) -> bool {
    let start = body.parent().and_then(|redirect| descendants(redirect).find(|node| node.kind() == "heredoc_start"));
    start.is_some_and(|start| line[start.byte_range()].contains(['\'', '"', '\\']))
}

fn calls_itself_twice(function: Node, line: &str) -> bool {
    let name = function.child_by_field_name("name").map(|name| &line[name.byte_range()]);
    let calls =
        descendants(function).filter(|node| node.kind() == "command_name" && Some(&line[node.byte_range()]) == name);
    let in_parallel = descendants(function).any(|node| matches!(node.kind(), "&" | "|"));
    in_parallel && calls.count() > 1
}

/// Returns a node and all below it, in the order of the text, and without recursion, as nesting has no limit.
fn descendants(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = Some(root.walk());
    std::iter::from_fn(move || {
        let walk = cursor.as_mut()?;
        let node = walk.node();
        if !walk.goto_first_child() {
            while !cursor.as_mut()?.goto_next_sibling() {
                if !cursor.as_mut()?.goto_parent() {
                    cursor = None;
                    break;
                }
            }
        }
        Some(node)
    })
}
