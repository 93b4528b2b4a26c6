//! Allow and deny rules, each the leading words of a command.
//!
//! Doubt counts against a line both ways: it is allowed only if it surely matches, and it is asked
//! about if it might be denied.

use super::nesting::{DEEPEST, Inner, Reachable, inner};
use super::{Script, Word};
use crate::config::CommandRule;

/// Options with which a harmless program writes files or runs others. A rule has to name them.
#[rustfmt::skip]
const ESCAPES: [(&str, &[&str]); 8] = [
    ("git", &["-c", "-O", "--output", "--exec", "--ext-diff", "--upload-pack", "--receive-pack", "--open-files-in-pager", "--config"]),
    ("find", &["-delete", "-fprint", "-fls"]),
    ("rg", &["--pre", "--hostname-bin"]),
    ("sort", &["-o", "--output", "--compress-program"]),
    ("sed", &["-i", "--in-place"]),
    ("tree", &["-o"]),
    ("cargo", &["--config"]),
    ("printf", &["-v"]),
];
/// Their arguments can hold an array index, which bash evaluates.
const EVALUATING: [&str; 5] = ["test", "[", "read", "let", "wait"];
/// A rule for one of these names the program alone.
const HARMLESS: [&str; 14] =
    ["ls", "cat", "head", "tail", "wc", "grep", "rg", "pwd", "cd", "echo", "diff", "which", "true", "stat"];
/// A rule covers any further arguments, which for these is too much to offer.
#[rustfmt::skip]
const NEVER_OFFERED: [&str; 19] = [
    "rm", "rmdir", "mv", "cp", "ln", "dd", "tee", "chmod", "chown", "truncate", "shred", "kill", "pkill", "curl", "wget", "ssh", "scp", "rsync", "sed",
];

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub allow: Vec<CommandRule>,
    pub deny: Vec<CommandRule>,
}

pub enum Denial<'a> {
    Certain(&'a CommandRule),
    Possible(&'a CommandRule),
}

impl Rules {
    pub fn denial(&self, reachable: &Reachable) -> Option<Denial<'_>> {
        let find = |matches: fn(&[String], &[Word]) -> bool| {
            self.deny.iter().find(|rule| reachable.commands.iter().any(|words| matches(rule.words(), words)))
        };
        let possible = || find(may_start_with).or(self.deny.first().filter(|_| reachable.has_blind_spot));
        find(runs_as).map(Denial::Certain).or_else(|| possible().map(Denial::Possible))
    }

    /// Whether everything that the line can run or write is allowed.
    pub fn covers(&self, line: &str) -> bool {
        self.covers_script(&Script::parse(line), 0)
    }

    fn covers_script(&self, script: &Script, depth: usize) -> bool {
        let writes_nothing = script.writes.iter().all(|target| target.text == "/dev/null");
        script.is_plain
            && writes_nothing
            && !script.commands.is_empty()
            && script.commands.iter().all(|words| self.covers_command(words, depth))
    }

    fn covers_command(&self, words: &[Word], depth: usize) -> bool {
        let (program, inner) = (words[0].program(), inner(words));
        let escapes = ESCAPES.iter().find(|(name, _)| *name == program).map_or(&[][..], |(_, options)| options);
        let is_harmless = |word: &Word| {
            let sets_variable = !inner.is_empty() && !word.is_option() && word.text.contains('=');
            let is_evaluated = EVALUATING.contains(&program) && word.text.contains('[');
            !sets_variable && !is_evaluated && !escapes.iter().any(|option| may_be_option(word, option))
        };
        let covers = |rule: &[String]| {
            let is_covered = |inner: &Inner| match inner {
                Inner::Command { at, .. } | Inner::Script { at, .. } if *at < rule.len() => true,
                Inner::Command { words, .. } => self.covers_command(words, depth + 1),
                Inner::Script { text, .. } => text.literal && self.covers_script(&Script::parse(&text.text), depth + 1),
                Inner::Input => false,
            };
            starts_with(rule, words) && words[rule.len()..].iter().all(is_harmless) && inner.iter().all(is_covered)
        };
        depth <= DEEPEST && self.allow.iter().any(|rule| covers(rule.words()))
    }

    /// The rules that would make the line run unasked; none if no narrow ones can.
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

fn is_program(name: &str, word: &Word) -> bool {
    word.program() == name.rsplit('/').next().unwrap_or_default()
}

fn runs_as(rule: &[String], words: &[Word]) -> bool {
    is_program(&rule[0], &words[0])
        && words.len() >= rule.len()
        && rule.iter().zip(words).skip(1).all(|(wanted, word)| word.text == *wanted)
}

/// An expansion can become anything, and options may come before a subcommand.
fn may_start_with(rule: &[String], words: &[Word]) -> bool {
    let is_unknown = |word: &Word| !word.literal && word.program().contains(['$', '`', '*', '?', '[', '{', '…', '(']);
    if is_unknown(&words[0]) || (!words[0].literal && words[0].text.contains(['{', '(', '`'])) {
        return true;
    }
    let mut wanted = rule[1..].iter().peekable();
    for (before, word) in words.iter().zip(&words[1..]) {
        if wanted.peek().is_some() && !word.literal {
            return is_program(&rule[0], &words[0]);
        } else if wanted.next_if(|wanted| **wanted == word.text).is_none() && !word.is_option() && !before.is_option() {
            break;
        }
    }
    is_program(&rule[0], &words[0]) && wanted.peek().is_none()
}

/// Long options can be cut short, and short ones run together.
fn may_be_option(word: &Word, option: &str) -> bool {
    let name = word.text.split('=').next().unwrap_or_default();
    match option.strip_prefix('-').filter(|letter| letter.len() == 1) {
        _ if !word.literal && word.text.contains('{') => true,
        Some(letter) => word.is_option() && !name.starts_with("--") && name.contains(letter),
        None => name.starts_with(option) || (name.len() > 3 && name.starts_with("--") && option.starts_with(name)),
    }
}

fn rule_for(words: &[Word]) -> Option<CommandRule> {
    let (program, texts) = (words[0].program(), words.iter().map(|word| word.text.clone()));
    let is_subcommand = |word: &Word| {
        word.text.starts_with(|first: char| first.is_ascii_lowercase())
            && word.text.chars().all(|next| next.is_ascii_lowercase() || "-:".contains(next))
    };
    let length = match words {
        _ if NEVER_OFFERED.contains(&program) || !inner(words).is_empty() => return None,
        _ if HARMLESS.contains(&program) => 1,
        [_, runner, _, ..] if matches!(runner.text.as_str(), "run" | "exec" | "-m") => 3,
        [_, second, ..] if is_subcommand(second) => 2,
        // Alone, an interpreter or `git` would stand for anything.
        [only] if !only.text.contains('/') && !matches!(program, "make" | "pytest") => return None,
        _ => words.len(),
    };
    CommandRule::of(texts.take(length).collect())
}
