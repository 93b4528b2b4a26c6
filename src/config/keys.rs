//! Our own credentials, which neither commands nor the model get to see.

use std::fmt;

use super::{Host, Variables};

const VARIABLES: [&str; 6] = [
    "OLLAMA_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "DEEPSEEK_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
];
/// A placeholder such as `none` is no secret, and hiding it would garble other text.
const SHORTEST: usize = 8;

#[derive(Clone, Default)]
pub struct Keys {
    /// The variables that hold one.
    pub variables: Vec<&'static str>,
    values: Vec<String>,
}

impl Keys {
    pub fn gather(variables: Variables, host: &Host) -> Self {
        let text = |name| variables(name).and_then(|value| value.into_string().ok());
        let in_variable = text("OLLAMA_HOST").and_then(|host| host.parse::<Host>().ok()?.password().map(str::to_owned));
        let names = VARIABLES.into_iter().chain(in_variable.is_some().then_some("OLLAMA_HOST")).collect();
        let values =
            VARIABLES.into_iter().filter_map(text).chain(in_variable).chain(host.password().map(str::to_owned));
        Self {
            variables: names,
            values: values.map(|value| value.trim().to_owned()).filter(|value| value.len() >= SHORTEST).collect(),
        }
    }

    /// Every byte of a key becomes a star, so that positions in the text still hold.
    pub fn mask(&self, text: &mut String) {
        for key in self.values.iter().filter(|key| text.contains(*key)).collect::<Vec<_>>() {
            *text = text.replace(key, &"*".repeat(key.len()));
        }
    }

    /// Whether `new` has stars where `old` has a key, as it would if it was written from a masked copy.
    pub fn would_be_lost(&self, old: &str, new: &str) -> bool {
        self.values.iter().any(|key| old.contains(key) && !new.contains(key) && new.contains(&"*".repeat(key.len())))
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.variables.fmt(formatter)
    }
}
