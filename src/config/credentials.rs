//! Our own credentials, which neither commands nor the model get to see.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;

use super::file::read_text;

/// The fewest bytes in a real key. A placeholder such as `none` is no secret, and hiding it would garble other text.
const MIN_KEY_LENGTH: usize = 8;
/// Local servers want some key, and their manuals suggest one made of these, such as `lm-studio` or `not-needed`.
#[rustfmt::skip]
const PLACEHOLDER_WORDS: &[&str] = &[
    "lm", "studio", "lmstudio", "ollama", "llama", "cpp", "llamacpp", "vllm", "local", "localai", "localhost", "lemonade", "openai",
    "anthropic", "openrouter", "deepseek", "sk", "no", "not", "none", "api", "key", "apikey", "token", "needed", "required", "used",
    "unused", "dummy", "placeholder", "empty", "fake", "example", "any", "anything", "whatever", "undefined", "your", "goes", "here",
    "change", "replace", "me", "changeme", "abc123", "string", "value",
];

/// The secret that a provider is sent, which `Debug` never prints.
#[derive(Clone, PartialEq)]
pub struct ApiKey {
    pub secret: String,
    /// The secret is a bearer token. Anthropic takes an API key in a header of its own, and a token as others do.
    pub is_token: bool,
}

impl ApiKey {
    /// Returns a key, unless `secret` is blank. `origin` is the variable or setting that holds it.
    pub fn new(secret: &str, origin: &str) -> Option<Self> {
        let secret = Some(secret.trim().to_owned()).filter(|secret| !secret.is_empty())?;
        Some(Self { secret, is_token: origin == "ANTHROPIC_AUTH_TOKEN" })
    }

    /// Returns the key that the workspace's `.env` gives to one of `variables`. It takes nothing else from the file,
    /// and expands nothing: `$NAME` could fetch another provider's key.
    pub fn in_dotenv(workspace: &Path, variables: &[String]) -> Option<Self> {
        let text = dotenv(workspace);
        variables.iter().find_map(|variable| assigned(&text, variable))
    }
}

/// Returns the text of the workspace's `.env`, which is empty unless that is a plain file that can be read.
fn dotenv(workspace: &Path) -> String {
    Some(workspace.join(".env"))
        .filter(|file| file.is_file())
        .and_then(|file| read_text(&file).ok())
        .unwrap_or_default()
}

fn assigned(dotenv: &str, variable: &str) -> Option<ApiKey> {
    let value = dotenv.lines().rev().find_map(|line| {
        let (name, value) = line.split_once('=')?;
        (name.trim().trim_start_matches("export ").trim() == variable).then_some(value)
    });
    ApiKey::new(shlex::split(value?)?.first()?, variable)
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Key")
    }
}

/// All known secrets, to be masked in text and withheld from programs. Clones share what has been added.
#[derive(Clone, Default)]
pub struct ApiKeys {
    /// The environment variables that hold a key.
    pub variables: Vec<String>,
    secrets: Arc<RwLock<Vec<String>>>,
}

impl ApiKeys {
    pub fn add(&self, secret: &str) {
        let mut secrets = self.secrets.write();
        if !is_placeholder(secret) && !secrets.iter().any(|known| known == secret) {
            secrets.push(secret.to_owned());
        }
    }

    pub fn all(&self) -> Vec<String> {
        self.secrets.read().clone()
    }

    pub fn add_all(&self, other: &Self) {
        for secret in &other.all() {
            self.add(secret);
        }
    }

    /// Adds the keys in the workspace's `.env`, also those that are not in use.
    pub fn add_dotenv(&self, workspace: &Path) {
        let text = dotenv(workspace);
        for key in self.variables.iter().filter_map(|variable| assigned(&text, variable)) {
            self.add(&key.secret);
        }
    }

    /// Removes the keys' variables from a program's environment, except those that are `its_own`.
    pub fn withhold_from(&self, command: &mut tokio::process::Command, its_own: impl Fn(&str) -> bool) {
        for name in self.variables.iter().filter(|name| !its_own(name)) {
            command.env_remove(name);
        }
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.secrets.read().iter().any(|key| text.contains(key))
    }

    /// Turns every byte of a key into a star, so that positions in the text still hold.
    pub fn mask(&self, text: &mut String) {
        for key in self.secrets.read().iter() {
            if text.contains(key) {
                *text = text.replace(key, &"*".repeat(key.len()));
            }
        }
    }

    /// Counts the runs of stars that stand for a key, as in text that was copied from a masked result.
    pub fn count_masks(&self, text: &str) -> usize {
        let secrets = self.secrets.read();
        let is_mask = |run: &str| secrets.iter().any(|key| key.len() == run.len());
        // A rule or a comment's banner has no words on its line.
        let lines = text.lines().filter(|line| line.contains("********") && line.contains(char::is_alphanumeric));
        let lines = lines.filter(|line| !line.trim_start().starts_with(['*', '/']));
        lines.flat_map(|line| line.split(|character| character != '*')).filter(|run| is_mask(run)).count()
    }
}

fn is_placeholder(secret: &str) -> bool {
    let is_filler =
        |word: &str| PLACEHOLDER_WORDS.contains(&word) || word.chars().all(|character| word.starts_with(character));
    let lower = secret.to_lowercase();
    secret.len() < MIN_KEY_LENGTH || (secret.is_ascii() && lower.split(['-', '_', ' ', '<', '>']).all(is_filler))
}

impl fmt::Debug for ApiKeys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.variables.fmt(formatter)
    }
}
