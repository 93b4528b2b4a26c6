//! Syntax colouring with syntect, in theme roles.

use std::ops::Range;

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::style::Role;

/// Longer lines are minified or data, and some grammars take seconds over them.
const MAX_LINE_BYTES: usize = 2000;

/// The role of each scope. The first rule that matches the innermost scope possible decides.
const RULES: &[(&str, Role)] = &[
    ("comment", Role::Muted),
    ("constant.character.escape", Role::Warning),
    ("meta.mapping.key", Role::Info),
    ("string", Role::Success),
    ("constant", Role::Warning),
    ("keyword.operator", Role::Info),
    ("keyword", Role::Syntax),
    ("storage", Role::Syntax),
    ("entity.name.tag", Role::Info),
    ("entity.name.function", Role::Accent),
    ("entity.other", Role::Accent),
    ("entity.name", Role::Warning),
    ("support.type", Role::Info),
    ("support.class", Role::Info),
    ("support", Role::Accent),
    ("variable.function", Role::Accent),
    ("variable.language", Role::Info),
    ("markup.heading", Role::Accent),
    ("markup.inserted", Role::Success),
    ("markup.deleted", Role::Error),
    ("meta.diff", Role::Muted),
];

/// Some bytes of source code, and the role that colours them.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub bytes: Range<usize>,
    pub role: Role,
}

/// What selects the grammar for a block of code, and how its lines are framed.
#[derive(Clone, Debug, PartialEq)]
pub struct Language {
    /// A fence's tag or a file's name.
    pub name: String,
    pub framing: Framing,
}

/// What stands before the code on each line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Bare,
    /// The marker of a unified diff.
    Diff,
    /// A line number, such as `12: `.
    Numbered,
}

impl Framing {
    /// Returns the code on a line without its framing, or `None` if the line holds no code.
    pub fn code(self, line: &str) -> Option<&str> {
        match self {
            Self::Bare => Some(line),
            Self::Diff => line.strip_prefix([' ', '+', '-']),
            Self::Numbered => line.trim_start_matches(|digit: char| digit.is_ascii_digit()).strip_prefix(": "),
        }
    }
}

/// The grammars, and the rules that turn their scopes into roles.
pub struct Highlighter {
    syntaxes: SyntaxSet,
    rules: Vec<(Scope, Role)>,
}

/// Where the grammar stands after some whole lines.
#[derive(Clone, PartialEq)]
struct Position {
    parser: ParseState,
    scopes: ScopeStack,
}

/// How far a block of code has been coloured.
#[derive(Clone)]
pub struct HighlightState {
    framing: Framing,
    /// The position before any line, to which each hunk of a diff goes back.
    start: Position,
    current: Position,
    /// The position in the old file of a diff, for as long as it differs from that in the new.
    old: Option<Position>,
}

impl Default for Highlighter {
    fn default() -> Self {
        let rules = RULES.iter().filter_map(|(scope, role)| Some((Scope::new(scope).ok()?, *role)));
        Self { syntaxes: two_face::syntax::extra_newlines(), rules: rules.collect() }
    }
}

impl Highlighter {
    pub fn begin(&self, language: &Language) -> HighlightState {
        let name = match language.name.rsplit('/').next().unwrap_or_default() {
            "shell" | "console" => "sh",
            "csharp" => "cs",
            "golang" => "go",
            "jsx" => "tsx",
            name => name,
        };
        let syntax = [Some(name), name.rsplit('.').next()]
            .into_iter()
            .flatten()
            .find_map(|token| self.syntaxes.find_syntax_by_token(token));
        let parser = ParseState::new(syntax.unwrap_or_else(|| self.syntaxes.find_syntax_plain_text()));
        let start = Position { parser, scopes: ScopeStack::new() };
        HighlightState { framing: language.framing, current: start.clone(), start, old: None }
    }

    /// Colours `text`, which starts at `offset`. `progress` moves past its whole lines only, so
    /// an unfinished last line can be given again when it has grown.
    pub fn advance(&self, progress: &mut HighlightState, text: &str, mut offset: usize) -> Vec<Token> {
        let mut tokens = Vec::new();
        for line in text.split_inclusive('\n') {
            if line.ends_with('\n') {
                self.colour_framed(progress, line, offset, &mut tokens);
            } else {
                self.colour_framed(&mut progress.clone(), line, offset, &mut tokens);
            }
            offset += line.len();
        }
        tokens
    }

    /// Colours one line with its framing. The two files of a diff are followed apart, as a line that opens a string in
    /// one may be missing from the other.
    fn colour_framed(&self, progress: &mut HighlightState, line: &str, offset: usize, tokens: &mut Vec<Token>) {
        let HighlightState { framing, start, current, old } = progress;
        if let Some(header) = line.strip_prefix("@@").filter(|_| *framing == Framing::Diff) {
            current.clone_from(start);
            *old = None;
            let enclosing = header.split_once("@@ ").filter(|_| line.len() <= MAX_LINE_BYTES);
            if let Some((_, code)) = enclosing {
                self.colour_line(current, code, offset, &mut Vec::new());
            }
        }
        let Some(code) = framing.code(line).filter(|code| code.len() <= MAX_LINE_BYTES) else { return };
        let offset = offset + line.len() - code.len();
        match line.as_bytes().first().filter(|_| *framing == Framing::Diff) {
            Some(b'-') => self.colour_line(old.get_or_insert_with(|| current.clone()), code, offset, tokens),
            Some(b'+') => {
                old.get_or_insert_with(|| current.clone());
                self.colour_line(current, code, offset, tokens);
            }
            _ => {
                self.colour_line(current, code, offset, tokens);
                if let Some(old) = old {
                    self.colour_line(old, code, offset, &mut Vec::new());
                }
                old.take_if(|old| old == current);
            }
        }
    }

    fn colour_line(&self, progress: &mut Position, line: &str, offset: usize, tokens: &mut Vec<Token>) {
        // A line that its grammar fails on stays uncoloured.
        let changes = progress.parser.parse_line(line, &self.syntaxes).unwrap_or_default();
        let mut start = 0;
        for (end, change) in changes.iter().map(|(at, change)| (*at, Some(change))).chain([(line.len(), None)]) {
            if end > start
                && let Some(role) = self.role(&progress.scopes)
            {
                tokens.push(Token { bytes: offset + start..offset + end, role });
            }
            start = end;
            if change.is_some_and(|change| progress.scopes.apply(change).is_err()) {
                return;
            }
        }
    }

    fn role(&self, scopes: &ScopeStack) -> Option<Role> {
        let rule_for = |scope: &Scope| self.rules.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        scopes.as_slice().iter().rev().find_map(rule_for).map(|(_, role)| *role)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_languages_get_roles() {
        let highlighter = Highlighter::default();
        for (name, framing, text, word, role) in [
            ("rust", Framing::Bare, "fn main() {}\n", "fn", Role::Syntax),
            ("toml", Framing::Bare, "port = 80\n", "80", Role::Warning),
            ("ts", Framing::Bare, "// note\n", "note", Role::Muted),
            ("src/app.py", Framing::Diff, "@@ -1 +1 @@\n+x = 'hi'\n", "hi", Role::Success),
        ] {
            let mut progress = highlighter.begin(&Language { name: name.into(), framing });
            let tokens = highlighter.advance(&mut progress, text, 0);
            let at = text.find(word).unwrap();
            assert_eq!(
                tokens.iter().find(|token| token.bytes.contains(&at)).map(|token| token.role),
                Some(role),
                "{name}"
            );
        }
    }
}
