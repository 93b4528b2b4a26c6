//! A server's prompt as a slash command: its name, and reading its arguments from a line.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

const MAX_DESCRIPTION_CHARS: usize = 200;

/// A prompt that a server offers, with the arguments that it takes.
#[derive(Clone, PartialEq)]
pub struct Prompt {
    /// The name by which its server knows it.
    pub name: String,
    /// The first line of its description.
    pub description: String,
    arguments: Vec<Argument>,
}

/// One value that a prompt takes.
#[derive(Clone, PartialEq)]
pub struct Argument {
    pub name: String,
    pub is_required: bool,
}

impl Prompt {
    pub(super) fn new(name: String, description: &str, arguments: Vec<Argument>) -> Self {
        let first_line = description.trim().lines().next().unwrap_or_default();
        Self { name, description: first_line.chars().take(MAX_DESCRIPTION_CHARS).collect(), arguments }
    }

    /// Returns `SERVER:PROMPT`, as one word.
    pub fn command(&self, server: &str) -> String {
        format!("{}:{}", one_word(server), one_word(&self.name))
    }

    /// Returns the arguments as the help shows them, such as `CODE [LANGUAGE]`.
    pub fn usage(&self) -> String {
        let mut words = Vec::new();
        for argument in &self.arguments {
            let word = one_word(&argument.name).to_uppercase();
            words.push(if argument.is_required { word } else { format!("[{word}]") });
        }
        words.join(" ")
    }

    pub fn needs_argument(&self) -> bool {
        self.arguments.iter().any(|argument| argument.is_required)
    }

    /// Reads the arguments from a line, in order or as `name=value`. The last argument that is left takes the rest of
    /// the line.
    pub fn read_arguments(&self, line: &str) -> Result<Map<String, Value>> {
        let mut open: Vec<_> = self.arguments.iter().collect();
        let mut values = Map::new();
        let mut rest = line.trim();
        while !rest.is_empty() {
            ensure!(!open.is_empty(), "it takes no argument");
            let mut index = 0;
            if let Some((name, value)) = rest.split_once('=')
                && let Some(named) = open.iter().position(|argument| argument.name.eq_ignore_ascii_case(name))
            {
                index = named;
                rest = value;
            }
            let argument = open.remove(index);
            let (value, after) = first_value(rest, open.is_empty());
            values.insert(argument.name.clone(), value.into());
            rest = after.trim_start();
        }
        if let Some(missing) = open.iter().find(|argument| argument.is_required) {
            bail!("{} is missing; it takes {}", one_word(&missing.name).to_uppercase(), self.usage());
        }
        Ok(values)
    }
}

fn one_word(name: &str) -> String {
    name.replace(|character: char| character.is_whitespace() || character.is_control(), "_")
}

/// Returns a value and what follows it. Only double quotes group words, since prose is full of apostrophes.
fn first_value(text: &str, takes_rest: bool) -> (String, &str) {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    if text.starts_with('"')
        && let Some(Ok(quoted)) = strings.next()
    {
        let after = &text[strings.byte_offset()..];
        if after.is_empty() || (!takes_rest && after.starts_with(char::is_whitespace)) {
            return (quoted, after);
        }
    }
    match text.split_once(char::is_whitespace) {
        Some((word, after)) if !takes_rest => (word.to_owned(), after),
        _ => (text.to_owned(), ""),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_come_in_order_or_by_name() {
        let argument = |name: &str, is_required| Argument { name: name.to_owned(), is_required };
        let prompt = Prompt::new("code review".into(), "", vec![argument("file", true), argument("focus", false)]);
        assert_eq!((prompt.command("s").as_str(), prompt.usage().as_str()), ("s:code_review", "FILE [FOCUS]"));
        for (line, expected) in [
            ("a.py", json!({"file": "a.py"})),
            ("a.py what's x=1 for?", json!({"file": "a.py", "focus": "what's x=1 for?"})),
            (r#""my file.py" "all""#, json!({"file": "my file.py", "focus": "all"})),
            (r#"a.py "this" and that"#, json!({"file": "a.py", "focus": r#""this" and that"#})),
            (r#"FOCUS="é b" file=a=b"#, json!({"focus": "é b", "file": "a=b"})),
            (r#""open quote"#, json!({"file": "\"open", "focus": "quote"})),
        ] {
            assert_eq!(Value::Object(prompt.read_arguments(line).unwrap()), expected, "{line}");
        }
        assert_eq!(prompt.read_arguments("focus=x").unwrap_err().to_string(), "FILE is missing; it takes FILE [FOCUS]");
        assert!(Prompt::new("bare".into(), "", Vec::new()).read_arguments("x").is_err());
    }
}
