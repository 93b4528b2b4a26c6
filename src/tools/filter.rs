//! The tools to which a named agent is restricted, in Claude Code's notation. A filter only ever takes away: what it
//! lets through still meets the usual policy.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::builtin::web_fetch::WEB_FETCH;
use super::*;
use crate::config::CommandRule;
use crate::workspace::shell::{Reachable, Rules};

const REPLACE_TEXT: &str = "replace_text";
const MCP_PREFIX: &str = "mcp__";
/// Claude Code's names that stand for more than the one tool of which they are an alias.
const GROUPS: [(&str, &[&str]); 2] =
    [("Read", &[READ_FILE, "git_diff"]), ("Skill", &[ACTIVATE_SKILL, "read_skill_resource", "discover_skills"])];
/// Claude Code has neither of these tools, so an agent gets them if it may both edit and write.
const GENERAL_EDITORS: [&str; 2] = [APPLY_PATCH, "delete_file"];

/// Which tools an agent may use, and which commands. The default allows all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolFilter {
    /// What is allowed, or `None` for all that is not denied.
    allowed: Option<Vec<Entry>>,
    denied: Vec<Entry>,
}

/// One item of a list of tools.
#[derive(Clone, Debug, PartialEq)]
enum Entry {
    Tool(String),
    /// The commands that start with some words, or that are just those words.
    Command {
        rule: CommandRule,
        is_exact: bool,
    },
}

impl ToolFilter {
    /// The filter that takes nothing away.
    pub const NONE: &Self = &Self { allowed: None, denied: Vec::new() };

    /// Reads two lists such as `Read, Bash(git *)`. Also returns the items that cannot be followed as they are written.
    /// Such an item allows nothing, and denies its whole tool.
    pub fn parse(allowed: Option<&str>, denied: &str) -> (Self, Vec<String>) {
        let mut unknown = Vec::new();
        let mut read = |list: &str, is_denial: bool| -> Vec<Entry> {
            let entry_of = |item: &str| {
                let (name, pattern) = item.split_once('(').unwrap_or((item, "*"));
                let entry = Entry::parse(name, pattern.strip_suffix(')').unwrap_or(pattern).trim());
                if entry.is_none() || !is_known(name) {
                    unknown.push(item.to_owned());
                }
                entry.or(is_denial.then(|| Entry::Tool(name.to_owned())))
            };
            items(list).filter_map(entry_of).collect()
        };
        let allowed = allowed.filter(|list| !["*", "all", "all tools"].contains(&list.trim().to_lowercase().as_str()));
        let filter = Self { allowed: allowed.map(|list| read(list, false)), denied: read(denied, true) };
        (filter, unknown)
    }

    /// Returns whether a tool of this name may be offered and called.
    pub fn allows(&self, tool: &str) -> bool {
        if names(&self.denied, tool) {
            return false;
        }
        let Some(allowed) = &self.allowed else { return self.allows_by_others(tool).unwrap_or(true) };
        names(allowed, tool)
            || (tool == RUN_COMMAND && rules(allowed, |_| true).next().is_some())
            || self.allows_by_others(tool).unwrap_or(false)
    }

    /// Returns the verdict on a tool that Claude Code lacks, and that no list is therefore likely to name.
    fn allows_by_others(&self, tool: &str) -> Option<bool> {
        match tool {
            FINISH => Some(true),
            TEXT_EDIT => Some(self.allows(WRITE_FILE) || self.allows(REPLACE_TEXT)),
            _ if GENERAL_EDITORS.contains(&tool) => Some(self.allows(WRITE_FILE) && self.allows(REPLACE_TEXT)),
            _ => None,
        }
    }

    pub fn allows_edits(&self) -> bool {
        self.allows(TEXT_EDIT)
    }

    pub fn allows_mcp_tool(&self, server: &str, tool: &str) -> bool {
        self.allows(&format!("{MCP_PREFIX}{server}__{tool}"))
    }

    /// Returns a tool whose plans are held against this filter.
    pub(super) fn around(&self, tool: Arc<dyn Tool>) -> Arc<dyn Tool> {
        Arc::new(Filtered { tool, filter: self.clone() })
    }

    fn check_command(&self, line: &str) -> Result<()> {
        let denials = Rules { allow: Vec::new(), deny: rules(&self.denied, |_| true).collect() };
        ensure!(denials.denial(&Reachable::of(line)).is_none(), "this agent's disallowedTools forbid that command");
        let Some(allowed) = self.allowed.as_ref().filter(|allowed| !names(allowed, RUN_COMMAND)) else { return Ok(()) };
        let prefixes = Rules { allow: rules(allowed, |is_exact| !is_exact).collect(), deny: Vec::new() };
        let is_listed = |rule: CommandRule| line.parse() == Ok(rule) && !line.contains(['$', '#']);
        let listed: Vec<_> = rules(allowed, |_| true).map(|rule| format!("`{rule}`")).collect();
        ensure!(
            prefixes.covers(line) || rules(allowed, |is_exact| is_exact).any(is_listed),
            "this agent may run only these, with no redirection or substitution: {}",
            listed.join(", ")
        );
        Ok(())
    }
}

impl Entry {
    /// Returns the entry for `name(pattern)`, or `None` if no entry says just that.
    fn parse(name: &str, pattern: &str) -> Option<Self> {
        if pattern == "*" {
            return Some(Self::Tool(name.to_owned()));
        }
        let prefix = pattern.strip_suffix(":*").or(pattern.strip_suffix('*'));
        let rule = prefix.unwrap_or(pattern).parse().ok().filter(|_| stands_for(name, RUN_COMMAND))?;
        Some(Self::Command { rule, is_exact: prefix.is_none() })
    }
}

/// Splits a list at the commas and spaces outside parentheses.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let parts = list.split(move |letter: char| {
        match letter {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (letter == ',' || letter.is_whitespace())
    });
    parts.map(|item| item.trim_matches(['"', '\''])).filter(|item| !item.is_empty())
}

/// Returns the rules of those entries for commands that `is_wanted` picks by whether they are exact.
fn rules(entries: &[Entry], is_wanted: fn(bool) -> bool) -> impl Iterator<Item = CommandRule> {
    entries.iter().filter_map(move |entry| match entry {
        Entry::Command { rule, is_exact } if is_wanted(*is_exact) => Some(rule.clone()),
        _ => None,
    })
}

/// Returns whether an entry names the whole of a tool.
fn names(entries: &[Entry], tool: &str) -> bool {
    entries.iter().any(|entry| matches!(entry, Entry::Tool(name) if stands_for(name, tool)))
}

/// Returns whether a name in a list stands for this tool of ours.
fn stands_for(name: &str, tool: &str) -> bool {
    if name.starts_with(MCP_PREFIX) || tool.starts_with(MCP_PREFIX) {
        let plain = |name: &str| name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let tool = plain(tool);
        return match name.strip_suffix('*') {
            Some(start) => tool.starts_with(&plain(start)),
            None => tool == plain(name) || tool.starts_with(&format!("{}__", plain(name))),
        };
    }
    let is_in_group = GROUPS.iter().any(|(group, tools)| group.eq_ignore_ascii_case(name) && tools.contains(&tool));
    // The tool for edits in text is called `edit`, which is not Claude Code's `Edit`.
    name == "*" || is_in_group || (tool != TEXT_EDIT && aliases::tool(name, &Value::Null, &[tool]).is_some())
}

/// Returns whether a name stands for any tool that a sub-agent can have.
fn is_known(name: &str) -> bool {
    let own = [READ_FILE, LIST_FILES, SEARCH, WRITE_FILE, REPLACE_TEXT, RUN_COMMAND, WEB_FETCH];
    let mut tools = own.iter().chain(&GENERAL_EDITORS).chain(GROUPS.iter().flat_map(|(_, tools)| *tools));
    name.starts_with(MCP_PREFIX) || tools.any(|tool| stands_for(name, tool))
}

/// A tool of a restricted agent.
struct Filtered {
    tool: Arc<dyn Tool>,
    filter: ToolFilter,
}

impl Tool for Filtered {
    fn spec(&self) -> &ToolSpec {
        self.tool.spec()
    }

    fn kind(&self) -> ToolKind {
        self.tool.kind()
    }

    fn needs(&self) -> Needs {
        self.tool.needs()
    }

    fn name_in_hooks(&self) -> Option<String> {
        self.tool.name_in_hooks()
    }

    fn plan(self: Arc<Self>, arguments: &Value, context: &Context) -> Result<Plan> {
        let plan = self.tool.clone().plan(arguments, context)?;
        match &plan {
            Plan::Command(spec) => self.filter.check_command(&spec.line)?,
            Plan::Edit(changes) if !self.filter.allows(WRITE_FILE) => {
                let creates = changes.originals().any(|(_, original)| original.is_none());
                ensure!(!creates, "this agent may change files, but not create them");
            }
            _ => {}
        }
        Ok(plan)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claude_codes_names_stand_for_our_tools() {
        let all = [READ_FILE, SEARCH, LIST_FILES, WRITE_FILE, REPLACE_TEXT, APPLY_PATCH, TEXT_EDIT, RUN_COMMAND];
        for (allowed, denied, expected) in [
            (Some("Read, Grep Glob"), "", "read_file search list_files"),
            (Some("Edit,Bash(git add:*)"), "", "replace_text edit run_command"),
            (Some("Write,MultiEdit,Bash"), "Bash(a * b)", "write_file replace_text apply_patch edit"),
            (None, "Write, Edit, Bash(rm *)", "read_file search list_files run_command"),
            (Some("*"), "Edit Read(./secrets/**)", "search list_files write_file edit run_command"),
            (Some("Edit(docs/**), Unheard"), "", ""),
            (Some(""), "", ""),
        ] {
            let (filter, _) = ToolFilter::parse(allowed, denied);
            let kept: Vec<_> = all.into_iter().filter(|tool| filter.allows(tool)).collect();
            assert_eq!(kept.join(" "), expected, "{allowed:?} {denied}");
        }
        assert_eq!(ToolFilter::parse(Some("Read, Edit(docs/**), Unheard"), "").1, ["Edit(docs/**)", "Unheard"]);
    }

    #[test]
    fn an_mcp_name_stands_for_a_tool_or_a_server() {
        let (filter, _) = ToolFilter::parse(Some("mcp__my-db, mcp__git__*, mcp__web__get"), "mcp__git__push");
        for (server, tool, expected) in [
            ("my-db", "query", true),
            ("my-db2", "query", false),
            ("git", "log", true),
            ("git", "push", false),
            ("web", "get", true),
            ("web", "get_all", false),
        ] {
            assert_eq!(filter.allows_mcp_tool(server, tool), expected, "{server} {tool}");
        }
    }

    #[test]
    fn a_command_has_to_match_in_all_its_parts() {
        let (filter, _) = ToolFilter::parse(Some("Bash(git *), Bash(npm test)"), "Bash(git push:*)");
        for line in ["git log -3", "git status && git diff", "npm test"] {
            assert!(filter.check_command(line).is_ok(), "{line}");
        }
        for line in ["git push", "git log; ls", "git log > a", "git log $(ls)", "npm test -- -u", "npm test\nls"] {
            assert!(filter.check_command(line).is_err(), "{line}");
        }
    }
}
