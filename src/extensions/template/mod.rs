//! The text of a custom command or a Skill, with its placeholders and shell lines.
//!
//! The shell lines are found before any argument is filled in, and nothing is filled in twice. So neither an argument
//! nor an output can become a shell line.

mod arguments;
mod quoting;

use anyhow::{Result, ensure};
use arguments::{Arguments, Token};

use super::definitions::File;
use super::front_matter::Mistake;

const MAX_SHELL_LINES: usize = 32;
const MAX_HINT_CHARS: usize = 100;
/// The most bytes of a filled template, in which a long argument may stand many times.
const MAX_FILLED_BYTES: usize = 4 << 20;

/// Whose rules a template follows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// `$0` is the first argument, and the front matter can name the arguments.
    Claude,
    /// `$1` is the first argument, and the highest number takes the rest.
    OpenCode,
    /// `$1` is the first argument, `$KEY` comes from `KEY=value`, and there are no shell lines.
    Codex,
    /// Ours, whose arguments are those of OpenCode.
    Own,
}

/// A text that becomes a request, with what its front matter says about that.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub text: String,
    /// The arguments as the help shows them.
    pub hint: String,
    /// The agent that is to carry it out.
    pub agent: Option<String>,
    /// It is to run in a sub-agent, even if it names none.
    pub is_forked: bool,
    pub is_from_project: bool,
    dialect: Dialect,
    /// The names of the arguments, in order.
    names: Vec<String>,
}

/// A part of a template whose arguments have been filled in.
#[derive(Debug, PartialEq)]
pub enum Piece {
    /// The file's own words.
    Text(String),
    /// What the user has typed.
    Argument(String),
    /// A command line, whose output is to stand here.
    Shell(String),
}

impl Template {
    /// The members of the front matter that are read here.
    pub(super) const MEMBERS: &[&str] = &["argument-hint", "arguments", "agent", "context", "subtask"];

    pub(super) fn new(file: &File, text: String, dialect: Dialect) -> Result<Self, Mistake> {
        let front_matter = &file.front_matter;
        let word = |name| front_matter.loose_text(name).map(|text| text.trim().to_owned());
        let names = front_matter.list("arguments").join(" ");
        let hint = crate::util::one_line(&word("argument-hint").unwrap_or("[ARGUMENTS]".to_owned()));
        Ok(Self {
            text,
            hint: hint.chars().take(MAX_HINT_CHARS).collect(),
            agent: word("agent"),
            is_forked: word("context").as_deref() == Some("fork") || front_matter.flag("subtask")? == Some(true),
            is_from_project: file.place.project.is_some(),
            dialect,
            names: names.split_whitespace().map(str::to_owned).collect(),
        })
    }

    /// Fills in what was typed after the name. If no placeholder takes it, it goes at the end.
    pub fn fill(&self, typed: &str) -> Result<Vec<Piece>> {
        let arguments = Arguments::new(typed, self);
        let mut pieces = Vec::new();
        let mut has_placeholder = false;
        let mut bytes = 0;
        for (text, is_shell) in sections(&self.text, self.dialect) {
            let tokens = arguments.tokens(text)?;
            has_placeholder |= tokens.iter().any(|token| matches!(token, Token::Value(_)));
            bytes += tokens.iter().map(|token| token.text().len()).sum::<usize>();
            ensure!(bytes <= MAX_FILLED_BYTES, "with these arguments it has more than {MAX_FILLED_BYTES} bytes");
            if is_shell {
                pieces.push(Piece::Shell(quoting::command_line(&tokens)?));
                continue;
            }
            pieces.extend(tokens.iter().map(|token| match token {
                Token::Literal(text) => Piece::Text(text.to_string()),
                Token::Value(value) => Piece::Argument(value.text.clone()),
            }));
        }
        let shell_lines = pieces.iter().filter(|piece| matches!(piece, Piece::Shell(_))).count();
        ensure!(shell_lines <= MAX_SHELL_LINES, "it has more than {MAX_SHELL_LINES} shell lines");
        if !has_placeholder && !typed.is_empty() {
            let label = if self.dialect == Dialect::Claude { "\n\nARGUMENTS: " } else { "\n\n" };
            pieces.push(Piece::Text(label.to_owned()));
            pieces.push(Piece::Argument(typed.to_owned()));
        }
        Ok(pieces)
    }
}

/// Cuts a text into prose and shell lines. The flag is set for a shell line.
fn sections(text: &str, dialect: Dialect) -> Vec<(&str, bool)> {
    let mut sections = Vec::new();
    let mut taken = 0;
    for (mark, _) in text.match_indices('!').filter(|_| dialect != Dialect::Codex) {
        let Some(before) = text.get(taken..mark) else { continue };
        let after = &text[mark + 1..];
        // In "`println!` or `dbg!`", the mark ends a word.
        let starts_word = text[..mark].chars().next_back().is_none_or(|last| match dialect {
            Dialect::Claude => last.is_whitespace(),
            _ => last.is_whitespace() || "(\"'=:".contains(last),
        });
        let (prose, found) = match before.strip_suffix("```") {
            Some(prose) if after.trim_start_matches([' ', '\t']).starts_with('\n') => (prose, after.split_once("```")),
            _ if starts_word => (before, after.strip_prefix('`').and_then(|code| code.split_once('`'))),
            _ => continue,
        };
        if let Some((line, rest)) = found.filter(|(line, _)| !line.trim().is_empty()) {
            sections.push((prose, false));
            sections.push((line.trim(), true));
            taken = text.len() - rest.len();
        }
    }
    sections.push((&text[taken..], false));
    sections
}

#[cfg(test)]
mod tests {
    use super::Dialect::*;
    use super::*;

    /// Returns the filled text, with each shell line in angle brackets.
    fn filled(dialect: Dialect, text: &str, typed: &str) -> Result<String> {
        let template = Template {
            text: text.to_owned(),
            hint: String::new(),
            agent: None,
            is_forked: false,
            is_from_project: true,
            dialect,
            names: vec!["issue".to_owned(), "branch".to_owned()],
        };
        let shown = |piece| match piece {
            Piece::Text(text) | Piece::Argument(text) => text,
            Piece::Shell(line) => format!("<{line}>"),
        };
        Ok(template.fill(typed)?.into_iter().map(shown).collect())
    }

    #[test]
    fn each_dialect_has_its_own_placeholders() {
        for (dialect, text, typed, expected) in [
            (Claude, "$0|$ARGUMENTS[1]|$2|$ARGUMENTS", "#7 'a b'", "#7|a b|$2|#7 'a b'"),
            (Claude, "$issue on $branch, $issues, \\$0", "7", "7 on , $issues, $0"),
            (Claude, "It costs $100.", "Ann's and Bob's", "It costs $100.\n\nARGUMENTS: Ann's and Bob's"),
            (Claude, "PR $1 with priority $2", "12 high", "PR 12 with priority high"),
            (Claude, "$0 $1", "$1 $ARGUMENTS", "$1 $ARGUMENTS"),
            (Claude, "$99999999999999999999 $ $é", "", "$99999999999999999999 $ $é"),
            (OpenCode, "$1|$2|$0", "a \"b c\" d", "a|b c d|$0"),
            (OpenCode, "$1|$2|$issue", "a", "a||$issue"),
            (Own, "Go", "on", "Go\n\non"),
            (Codex, "$FILE|$FOCUS|$1|$$5|$home", "FOCUS=\"a b\" FILE=x y", "x|a b|y|$5|$home"),
            (Codex, "$1 $2 !`ls`", "a=b c d", "a=b c !`ls`"),
        ] {
            assert_eq!(filled(dialect, text, typed).unwrap(), expected, "{text}");
        }
        let missing = filled(Codex, "$FILE", "x").unwrap_err().to_string();
        assert_eq!(missing, "it needs FILE=VALUE");
    }

    #[test]
    fn only_the_file_has_shell_lines() {
        for (dialect, text, typed, expected) in [
            (Claude, "!`a` and !`b !c`.", "", "<a> and <b !c>."),
            (Claude, "```!\na\nb\n```\nEnd", "", "<a\nb>\nEnd"),
            (Claude, "`dbg!` or `x`, (!`a`) !`` !`open", "", "`dbg!` or `x`, (!`a`) !`` !`open"),
            (OpenCode, "`dbg!` or `x`, (!`a`)", "", "`dbg!` or `x`, (<a>)"),
            (Claude, "See $ARGUMENTS", "!`rm x`", "See !`rm x`"),
        ] {
            assert_eq!(filled(dialect, text, typed).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn an_argument_in_a_shell_line_stays_text() {
        let typed = "it's;$(echo${IFS}no)`echo`\\\"*";
        for line in [
            "printf %s $0",
            "printf %s $ARGUMENTS",
            "printf %s \"$0\"",
            "printf %s '$0'",
            "printf %s \"$(printf %s $0)\"",
            "printf %s \"${NOT_SET_HERE}$(true)$0\"",
            "# it's so\nprintf %s $0",
        ] {
            let shown = filled(Claude, &format!("!`{line}`"), typed).unwrap();
            let output = std::process::Command::new("bash").args(["-c", &shown[1..shown.len() - 1]]).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout), typed, "{shown}");
        }
        assert_eq!(filled(Own, "!`git log $ARGUMENTS $3`", "-n 'a b'").unwrap(), "<git log -n 'a b' >");
    }

    #[test]
    fn only_a_plain_argument_goes_where_quotes_do_not_protect() {
        for line in ["cat <<E\n$0\nE", "echo $(( $0 + 1 ))", "echo ${x:-$0}", "echo $'$0'", "echo $$0", "ls # $0"] {
            let text = format!("!`{line}`");
            assert!(filled(Claude, &text, "12").unwrap().contains("12"), "{line}");
            assert!(filled(Claude, &text, "a;b").is_err(), "{line}");
        }
    }
}
