//! Allow and deny rules, each the leading words of a command.
//!
//! Doubt counts against a line both ways: it is allowed only if it surely matches, and it is asked
//! about if it might be denied.

use super::deny::{self, Likelihood};
use super::nesting::{Inner, MAX_NESTING_DEPTH, Reachable, inner};
use super::{Script, Word};
use crate::config::CommandRule;

/// Options with which a harmless program writes files or runs others. A rule has to name them.
#[rustfmt::skip]
const UNSAFE_OPTIONS: [(&str, &[&str]); 8] = [
    ("git", &["-O", "--output", "--exec", "--ext-diff", "--upload-pack", "--receive-pack", "--open-files-in-pager", "--config"]),
    ("find", &["-delete", "-fprint", "-fls"]),
    ("rg", &["--pre", "--hostname-bin"]),
    ("sort", &["-o", "--output", "--compress-program"]),
    ("sed", &["-i", "--in-place"]),
    ("tree", &["-o"]),
    ("cargo", &["--config"]),
    ("printf", &["-v"]),
];
/// The commands whose arguments can hold an array index, which bash evaluates.
const EVALUATING: [&str; 5] = ["test", "[", "read", "let", "wait"];
/// A rule for one of these names the program alone.
const HARMLESS: [&str; 14] =
    ["ls", "cat", "head", "tail", "wc", "grep", "rg", "pwd", "cd", "echo", "diff", "which", "true", "stat"];
/// A rule for one of these subcommands stops after it. Any other has all the words of its command.
const CHECKS: [&str; 8] = ["test", "build", "check", "clippy", "fmt", "vet", "lint", "bench"];
pub(super) const GIT_QUERIES: [&str; 8] = ["status", "diff", "log", "show", "blame", "grep", "ls-files", "rev-parse"];
/// The programs for which no rule is offered, because it would cover any further arguments.
#[rustfmt::skip]
const NEVER_OFFERED: [&str; 19] = [
    "rm", "rmdir", "mv", "cp", "ln", "dd", "tee", "chmod", "chown", "truncate", "shred", "kill", "pkill", "curl", "wget", "ssh", "scp", "rsync", "sed",
];

/// The rules by which commands run unasked or are refused.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub allow: Vec<CommandRule>,
    pub deny: Vec<CommandRule>,
}

/// A deny rule that a line surely or possibly matches.
pub enum Denial<'a> {
    Certain(&'a CommandRule),
    Possible(&'a CommandRule),
}

impl Rules {
    pub fn denial(&self, reachable: &Reachable) -> Option<Denial<'_>> {
        let find = |likelihood| {
            let matches = |rule: &&CommandRule| {
                reachable.commands.iter().any(|words| deny::likelihood(rule.words(), words) == likelihood)
            };
            self.deny.iter().find(matches)
        };
        let possible = || find(Likelihood::Possible).or(self.deny.first().filter(|_| reachable.has_blind_spot));
        find(Likelihood::Certain).map(Denial::Certain).or_else(|| possible().map(Denial::Possible))
    }

    /// Returns whether a rule is just this word, as that for an MCP tool is.
    pub fn names(rules: &[CommandRule], name: &str) -> bool {
        rules.iter().any(|rule| rule.words() == [name])
    }

    /// Returns whether everything that the line can run or write is allowed.
    pub fn covers(&self, line: &str) -> bool {
        self.covers_script(&Script::parse(line), 0)
    }

    fn covers_script(&self, script: &Script, depth: usize) -> bool {
        let writes_nothing = script
            .writes
            .iter()
            .all(|target| ["/dev/null", "/dev/stdout", "/dev/stderr"].contains(&target.text.as_str()));
        script.is_plain
            && writes_nothing
            && !script.commands.is_empty()
            && script.commands.iter().all(|words| self.covers_command(words, depth))
    }

    fn covers_command(&self, words: &[Word], depth: usize) -> bool {
        let program = words[0].program();
        let inner = inner(words);
        let unsafe_options =
            UNSAFE_OPTIONS.iter().find(|(name, _)| *name == program).map_or(&[][..], |(_, options)| options);
        let is_harmless = |word: &Word| {
            let sets_variable =
                matches!(program, "env" | "sudo" | "doas" | "time") && !word.is_option() && word.text.contains('=');
            let is_evaluated = EVALUATING.contains(&program) && word.text.contains('[');
            !sets_variable && !is_evaluated && !unsafe_options.iter().any(|option| may_be_option(word, option))
        };
        let covers = |rule: &[String]| {
            let is_covered = |inner: &Inner| match inner {
                Inner::Command { at, .. } | Inner::Script { at, .. } if *at < rule.len() => true,
                Inner::Command { words, .. } => self.covers_command(words, depth + 1),
                Inner::Script { text, .. } => text.literal && self.covers_script(&Script::parse(&text.text), depth + 1),
                Inner::Input => false,
            };
            // Before its subcommand, git takes settings that name programs to run.
            let sets_up_git = program == "git" && rule.len() == 1 && words.iter().any(|word| word.text == "-c");
            starts_with(rule, words)
                && words[rule.len()..].iter().all(is_harmless)
                && !sets_up_git
                && inner.iter().all(is_covered)
        };
        depth <= MAX_NESTING_DEPTH && self.allow.iter().any(|rule| covers(rule.words()))
    }

    /// Returns the rules that would make the line run unasked, or none if no narrow ones can.
    pub fn proposal(&self, line: &str) -> Vec<CommandRule> {
        let mut wider = self.clone();
        for words in Script::parse(line).commands {
            if !wider.covers_command(&words, 0) {
                wider.allow.extend(rule_for(&words));
            }
        }
        if wider.covers(line) { wider.allow.split_off(self.allow.len()) } else { Vec::new() }
    }
}

fn starts_with(rule: &[String], words: &[Word]) -> bool {
    words.len() >= rule.len() && rule.iter().zip(words).all(|(wanted, word)| word.literal && word.text == *wanted)
}

/// Returns whether a word may give `option`. Long options can be cut short, and short ones run together.
fn may_be_option(word: &Word, option: &str) -> bool {
    let name = word.text.split('=').next().unwrap_or_default();
    match option.strip_prefix('-').filter(|letter| letter.len() == 1) {
        _ if !word.literal && word.text.contains(['{', '…']) => true,
        // Git's `-S` and `-G` take the rest of the word.
        Some("O") if name.starts_with("-S") || name.starts_with("-G") => false,
        Some(letter) => word.is_option() && !name.starts_with("--") && name.contains(letter),
        None => name.starts_with(option) || (name.len() > 3 && name.starts_with("--") && option.starts_with(name)),
    }
}

fn rule_for(words: &[Word]) -> Option<CommandRule> {
    let program = words[0].program();
    let texts = words.iter().map(|word| word.text.clone());
    let second = words.get(1).map_or("", |word| word.text.as_str());
    let length = match words {
        _ if NEVER_OFFERED.contains(&program) || !inner(words).is_empty() => return None,
        _ if HARMLESS.contains(&program) => 1,
        _ if program == "git" => GIT_QUERIES.contains(&second).then_some(2)?,
        _ if CHECKS.contains(&second) => 2,
        [_, _, _, ..] if matches!((program, second), ("npm" | "pnpm" | "yarn", "run")) => 3,
        [_, _, module, ..] if second == "-m" && matches!(module.text.as_str(), "pytest" | "unittest") => 3,
        // Alone, an interpreter would stand for anything.
        [only] if !only.text.contains('/') && !matches!(program, "make" | "pytest") => return None,
        _ => words.len(),
    };
    CommandRule::of(texts.take(length).collect())
}
