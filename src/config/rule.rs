//! A rule for commands: their leading words.

use std::fmt;
use std::str::FromStr;

/// The leading words of the commands to allow or deny, of which there is at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandRule(Vec<String>);

impl CommandRule {
    /// Returns the rule with these words, or `None` if they would not read back as a rule.
    pub fn of(words: Vec<String>) -> Option<Self> {
        let rule = Self(words);
        rule.to_string().parse().ok().filter(|read| *read == rule)
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }
}

impl FromStr for CommandRule {
    type Err = &'static str;

    /// Refuses shell syntax, since a deny rule that could never match must not pass for a protection.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains(['*', '|', '&', ';', '<', '>', '(', '`', '\n'])
            || text.split_whitespace().next().is_some_and(|first| first.contains('='))
        {
            return Err("a rule is the leading words of one command, without wildcards, operators or assignments");
        }
        shlex::split(text)
            .filter(|words| !words.is_empty())
            .map(Self)
            .ok_or("a rule needs a word, and its quotes closed")
    }
}

impl fmt::Display for CommandRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        shlex::try_join(self.0.iter().map(String::as_str)).unwrap_or_default().fmt(formatter)
    }
}
