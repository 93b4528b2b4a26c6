//! Splits what was typed after a command's name, and finds the placeholders that stand for it.

use anyhow::{Context as _, Result};

use super::{Dialect, Template};

const ALL: &str = "ARGUMENTS";
/// The most placeholders that are filled in one stretch of text, since each holds a copy of its argument.
const MAX_PLACEHOLDERS: usize = 200;

/// A run of a template's own text, or what a placeholder in it stands for.
pub enum Token<'a> {
    Literal(&'a str),
    Value(Value),
}

impl Token<'_> {
    pub fn text(&self) -> &str {
        match self {
            Self::Literal(text) => text,
            Self::Value(value) => &value.text,
        }
    }
}

/// None, one or several arguments, as one text and as the words that a shell gets.
pub struct Value {
    pub text: String,
    pub words: Vec<String>,
}

impl Value {
    fn of(words: &[String]) -> Self {
        Self { text: words.join(" "), words: words.to_vec() }
    }
}

/// The arguments of one call of a template.
pub struct Arguments<'a> {
    typed: &'a str,
    template: &'a Template,
    words: Vec<String>,
    /// The words that are found by their number. For Codex, those are the ones that no `$KEY` takes.
    positional: Vec<String>,
    /// The highest number that the template uses.
    last_number: usize,
    /// The number of the first argument under Claude Code's rules.
    first_number: usize,
}

impl<'a> Arguments<'a> {
    pub fn new(typed: &'a str, template: &'a Template) -> Self {
        let words = split(typed);
        let names: Vec<_> = template.text.split('$').skip(1).map(leading_name).collect();
        let is_keyed = |word: &String| {
            let key = word.split_once('=').map(|(key, _)| key);
            template.dialect == Dialect::Codex && key.is_some_and(|key| is_key(key) && names.contains(&key))
        };
        let positional = words.iter().filter(|word| !is_keyed(word)).cloned().collect();
        let unescaped = template.text.replace("\\$", "");
        let numbers: Vec<usize> =
            unescaped.split('$').skip(1).filter_map(|rest| leading_name(rest).parse().ok()).collect();
        // Claude Code used to count from 1, and a template that never takes its first argument was written then.
        let names_first = template.names.first().is_some_and(|first| names.contains(&first.as_str()));
        let takes_first = numbers.contains(&0) || unescaped.contains("$ARGUMENTS[") || names_first;
        let last_number = numbers.into_iter().max().unwrap_or(0);
        Self { typed, template, words, positional, last_number, first_number: usize::from(!takes_first) }
    }

    /// Cuts a text at its placeholders.
    pub fn tokens<'t>(&self, text: &'t str) -> Result<Vec<Token<'t>>> {
        let is_codex = self.template.dialect == Dialect::Codex;
        let mut tokens = Vec::new();
        let mut placeholders = 0;
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            rest = after;
            let name = leading_name(after);
            let is_placeholder = name == ALL || name.parse::<usize>().is_ok() || self.declared(name).is_some();
            if is_codex && let Some(after_both) = after.strip_prefix('$') {
                tokens.extend([Token::Literal(before), Token::Literal("$")]);
                rest = after_both;
            } else if let Some(kept) = before.strip_suffix('\\').filter(|_| is_placeholder && !is_codex) {
                tokens.extend([Token::Literal(kept), Token::Literal("$")]);
            } else if let Some((value, length)) = self.value_at(after)? {
                placeholders += 1;
                anyhow::ensure!(placeholders <= MAX_PLACEHOLDERS, "it has more than {MAX_PLACEHOLDERS} placeholders");
                tokens.extend([Token::Literal(before), Token::Value(value)]);
                rest = &after[length..];
            } else {
                tokens.extend([Token::Literal(before), Token::Literal("$")]);
            }
        }
        tokens.push(Token::Literal(rest));
        Ok(tokens)
    }

    /// Returns the value and the length of the placeholder with which a text starts, after its `$`.
    fn value_at(&self, text: &str) -> Result<Option<(Value, usize)>> {
        let dialect = self.template.dialect;
        let name = leading_name(text);
        let one = |index: usize| self.positional.get(index..=index).map(Value::of);
        let nothing = || Value::of(&[]);
        if dialect == Dialect::Claude
            && let Some((digits, _)) = text.strip_prefix("ARGUMENTS[").and_then(|rest| rest.split_once(']'))
            && let Ok(index) = digits.parse()
        {
            return Ok(one(index).map(|value| (value, "ARGUMENTS[]".len() + digits.len())));
        }
        let value = match (dialect, name.parse::<usize>()) {
            _ if name == ALL => Some(Value { text: self.typed.to_owned(), words: self.words.clone() }),
            (Dialect::Claude, Ok(number)) => number.checked_sub(self.first_number).and_then(one),
            (Dialect::Claude, Err(_)) => self.declared(name).map(|index| one(index).unwrap_or_else(nothing)),
            (Dialect::Codex, Ok(number @ 1..=9)) => Some(one(number - 1).unwrap_or_else(nothing)),
            (Dialect::Codex, Err(_)) if is_key(name) => Some(self.keyed(name)?),
            (Dialect::Codex, _) | (_, Ok(0) | Err(_)) => None,
            (_, Ok(number)) if number == self.last_number => {
                Some(Value::of(self.positional.get(number - 1..).unwrap_or_default()))
            }
            (_, Ok(number)) => Some(one(number - 1).unwrap_or_else(nothing)),
        };
        Ok(value.map(|value| (value, name.len())))
    }

    /// Returns the position of an argument that the front matter names.
    fn declared(&self, name: &str) -> Option<usize> {
        self.template.names.iter().position(|own| own == name).filter(|_| self.template.dialect == Dialect::Claude)
    }

    fn keyed(&self, key: &str) -> Result<Value> {
        let value = self.words.iter().rev().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        Ok(Value::of(&[value.with_context(|| format!("it needs {key}=VALUE"))?.to_owned()]))
    }
}

/// Returns the number or the identifier with which a text starts.
fn leading_name(text: &str) -> &str {
    let is_number = text.starts_with(|first: char| first.is_ascii_digit());
    let goes_on =
        |letter: char| letter.is_ascii_digit() || (!is_number && (letter.is_ascii_alphabetic() || letter == '_'));
    &text[..text.find(|letter| !goes_on(letter)).unwrap_or(text.len())]
}

fn is_key(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_uppercase()) && !name.contains(char::is_lowercase)
}

/// Splits at spaces, except inside quotes. A shell's splitter will not do, since people type `#12` and "Ann's": a
/// quote counts only at the start of a word or a value, and only if it is closed.
fn split(typed: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = typed.trim();
    while !rest.is_empty() {
        let (bare, after_bare) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
        let opening = bare.find(['"', '\'']).filter(|at| *at == 0 || bare[..*at].ends_with(['=', '@']));
        let quoted = opening.and_then(|at| Some((at, rest[at + 1..].split_once(&rest[at..=at])?)));
        let ends_word = |after: &str| after.chars().next().is_none_or(char::is_whitespace);
        let (word, after) = match quoted {
            Some((at, (inner, after))) if ends_word(after) => (format!("{}{inner}", &bare[..at]), after),
            _ => (bare.to_owned(), after_bare),
        };
        words.push(word);
        rest = after.trim_start();
    }
    words
}
