//! The two ways in which a hook is narrowed to some events: its group's `matcher`, and its own `if`.

use anyhow::{Context, Result, anyhow};
use globset::{GlobBuilder, GlobMatcher};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use crate::workspace::shell::Script;

/// Says which names an event may have.
#[derive(Clone)]
pub enum Matcher {
    All,
    /// Exact names, with `|` or `,` between them.
    Names(String),
    Pattern(Regex),
}

impl Matcher {
    pub fn new(written: &str) -> Result<Self> {
        let written = written.trim();
        if ["", "*"].contains(&written) {
            return Ok(Self::All);
        } else if written.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-,| ".contains(letter)) {
            return Ok(Self::Names(written.to_owned()));
        }
        let pattern = RegexBuilder::new(written).unicode(false).build().map_err(|error| {
            let text = error.to_string();
            let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
            anyhow!("its matcher {written:?} cannot be read: {cause}")
        })?;
        Ok(Self::Pattern(pattern))
    }

    pub fn written(&self) -> Option<&str> {
        match self {
            Self::All => None,
            Self::Names(names) => Some(names),
            Self::Pattern(pattern) => Some(pattern.as_str()),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        let is_matched = |name: &str| match self {
            Self::All => true,
            Self::Names(names) => names.split(['|', ',']).any(|own| own.trim() == name),
            Self::Pattern(pattern) => pattern.is_match(name.as_bytes()),
        };
        // The format has renamed this tool, and knows it by both names.
        is_matched(name) || (name == "Agent" && is_matched("Task"))
    }
}

/// A rule such as `Bash(git *)` or `Edit(*.ts)`, which a call has to fit.
#[derive(Clone)]
pub struct Condition {
    written: String,
    tool: String,
    pattern: Option<GlobMatcher>,
}

impl Condition {
    pub fn new(written: &str) -> Result<Self> {
        let rule = written.trim();
        let (tool, argument) = rule.strip_suffix(')').and_then(|rule| rule.split_once('(')).unwrap_or((rule, "*"));
        let glob = match tool {
            _ if argument == "*" => None,
            "Bash" => {
                let argument = argument.strip_suffix(":*").map_or(argument.to_owned(), |start| format!("{start} *"));
                let parts: Vec<_> = argument.split('*').map(globset::escape).collect();
                Some(GlobBuilder::new(&parts.join("*")).backslash_escape(false).build())
            }
            "Read" | "Edit" | "Write" => {
                let path = argument.trim_start_matches("./").trim_start_matches(['~', '/']);
                Some(GlobBuilder::new(&format!("**/{path}")).literal_separator(true).build())
            }
            _ => None,
        };
        let glob = glob.transpose().with_context(|| format!("its rule {rule:?} cannot be read"))?;
        Ok(Self { written: rule.to_owned(), tool: tool.to_owned(), pattern: glob.map(|glob| glob.compile_matcher()) })
    }

    pub fn written(&self) -> &str {
        &self.written
    }

    /// Returns whether the call in an event's input fits. In doubt it does, since the hook may be a guard.
    pub fn holds(&self, input: &Value) -> bool {
        let tool = input["tool_name"].as_str().unwrap_or_default();
        if tool != self.tool && (tool, self.tool.as_str()) != ("Write", "Edit") {
            return false;
        }
        let Some(pattern) = &self.pattern else { return true };
        let argument = |name| input["tool_input"][name].as_str().unwrap_or_default();
        if tool != "Bash" {
            return pattern.is_match(argument("file_path"));
        }
        let script = Script::parse(argument("command"));
        let mut lines =
            script.commands.iter().map(|words| Vec::from_iter(words.iter().map(|word| word.text.as_str())).join(" "));
        // With the space, `git push *` takes a bare `git push` too.
        !script.is_plain || lines.any(|line| pattern.is_match(&line) || pattern.is_match(line + " "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn plain_names_are_exact_and_anything_else_is_a_pattern() {
        for (written, name, expected) in [
            ("", "Bash", true),
            ("*", "Bash", true),
            ("Edit|Write", "Write", true),
            ("Edit, Write", "Write", true),
            ("Write", "TodoWrite", false),
            ("bash", "Bash", false),
            ("Task", "Agent", true),
            ("Write$", "TodoWrite", true),
            (r"mcp__[\w-]+__get.*", "mcp__brave-search__get_page", true),
            ("^(Edit|Write)$", "Read", false),
        ] {
            assert_eq!(Matcher::new(written).unwrap().matches(name), expected, "{written} on {name}");
        }
        assert!(Matcher::new("^(?!Read)").err().unwrap().to_string().contains("look-around"));
    }

    #[test]
    fn a_rule_looks_at_each_command_of_a_line_and_at_a_files_path() {
        for (rule, tool, argument, expected) in [
            ("Bash(git push *)", "Bash", "npm test && git push origin a/b", true),
            ("Bash(git push *)", "Bash", "git push", true),
            ("Bash(git commit:*)", "Bash", "git commit -m '[x]'", true),
            ("Bash(git push *)", "Bash", "git pull", false),
            ("Bash(git push *)", "Bash", "$GIT push", true),
            ("Bash", "Read", "/p/a.ts", false),
            ("Edit(*.ts)", "Write", "/p/src/a.ts", true),
            ("Edit(src/**)", "Edit", "/p/src/deep/a.rs", true),
            ("Edit(*.ts)", "Edit", "/p/a.rs", false),
        ] {
            let input = json!({"tool_name": tool, "tool_input": {"command": argument, "file_path": argument}});
            assert_eq!(Condition::new(rule).unwrap().holds(&input), expected, "{rule} on {argument}");
        }
    }
}
