//! One entry of `mcpServers`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::config::{ApiKeys, ForwardedServer, ForwardedTransport};
use crate::workspace::process::environment;
use crate::workspace::secrets::is_secret_variable;

const MAX_NAME_BYTES: usize = 80;

/// Where a server's definition comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    User,
    Project,
    /// An editor has forwarded it. It is in no file, and its variables are not expanded.
    Editor,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Project => "project",
            Self::Editor => "editor",
        }
    }
}

/// How a server is reached, with its `${VARIABLES}` as yet unexpanded.
#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    Stdio {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: String,
    },
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
    /// A transport that we lack, with the `type` that names it.
    Unsupported(String),
}

impl Transport {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Stdio { .. } => "stdio",
            Self::Http { .. } => "http",
            Self::Unsupported(_) => "unsupported",
        }
    }
}

/// A server as it is configured: its name, where that comes from, and how to reach it.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub scope: Scope,
    pub enabled: bool,
    pub transport: Transport,
    /// The entry as it was written.
    pub source: Value,
}

/// The members of an entry that we read. Other programs' members are left alone.
#[derive(Deserialize)]
#[serde(expecting = "an object with a command or a url")]
struct Written {
    r#type: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    cwd: Option<String>,
    url: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    enabled: Option<bool>,
    disabled: Option<bool>,
}

impl Definition {
    pub fn forwarded(ForwardedServer { name, transport }: ForwardedServer) -> Self {
        let transport = match transport {
            ForwardedTransport::Stdio { command, args, env } => {
                Transport::Stdio { command, args, env, cwd: String::new() }
            }
            ForwardedTransport::Http { url, headers } => Transport::Http { url, headers },
        };
        Self { name, scope: Scope::Editor, enabled: true, transport, source: Value::Null }
    }

    /// Parses one server's entry. A mistake comes with its line in `json`.
    pub fn parse(name: &str, json: &str, scope: Scope) -> Result<Self, (usize, String)> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len())
            || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.-".contains(letter))
        {
            return Err((1, format!("a name is up to {MAX_NAME_BYTES} of A-Z, a-z, 0-9, _, . and -")));
        }
        let Written { r#type, command, args, env, cwd, url, headers, enabled, disabled } =
            serde_json::from_str(json).map_err(mistake)?;
        let source = serde_json::from_str(json).map_err(mistake)?;
        let command = command.filter(|text| !text.is_empty());
        let url = url.filter(|text| !text.is_empty());
        let usual = if command.is_none() && url.is_some() { "http" } else { "stdio" };
        let transport = match r#type.as_deref().unwrap_or(usual) {
            "stdio" => Transport::Stdio {
                command: command.ok_or((1, "it needs a command".to_owned()))?,
                args: args.unwrap_or_default(),
                env: env.unwrap_or_default(),
                cwd: cwd.unwrap_or_default(),
            },
            "http" | "streamable-http" | "streamableHttp" => Transport::Http {
                url: url.ok_or((1, "it needs a url".to_owned()))?,
                headers: headers.unwrap_or_default(),
            },
            other => Transport::Unsupported(other.to_owned()),
        };
        Ok(Self {
            name: name.to_owned(),
            scope,
            enabled: enabled != Some(false) && disabled != Some(true),
            transport,
            source,
        })
    }
}

/// Returns a JSON error's line, and its message without the position.
pub(super) fn mistake(error: serde_json::Error) -> (usize, String) {
    let text = error.to_string();
    (error.line().max(1), text.rsplit_once(" at line ").map_or(text.as_str(), |(words, _)| words).to_owned())
}

/// Expands each `${NAME}` and `${NAME:-default}` in the text.
pub(super) fn expand(text: &str, keys: &ApiKeys) -> Result<String> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}").expect("a fixed pattern"));
    let mut expanded = String::new();
    let mut position = 0;
    for found in VARIABLE.captures_iter(text) {
        let name = &found[1];
        let default = found.get(2);
        let value = environment::variable(name).filter(|value| !value.is_empty() || default.is_none());
        let value =
            value.map(|value| value.into_string().map_err(|_| anyhow!("{name} is not UTF-8 text"))).transpose()?;
        ensure!(value.is_some() || default.is_some(), "the variable {name} is not set");
        if let Some(value) = &value {
            mask_if_secret(name, value, keys);
        }
        expanded += &text[position..found.get_match().start()];
        expanded += value.as_deref().or(default.map(|default| default.as_str())).unwrap_or_default();
        position = found.get_match().end();
    }
    Ok(expanded + &text[position..])
}

/// Keeps the value of a variable or a header from the screen, the store and the model, if it is a secret.
pub(super) fn mask_if_secret(name: &str, value: &str, keys: &ApiKeys) {
    // The path of a file with a key is no secret, and masking it would hide that file's name everywhere.
    if value.starts_with('/') || !is_secret_variable(name, value) {
        return;
    }
    // A server may repeat the credentials without their scheme, such as `Bearer`.
    let has_scheme = name.to_uppercase().ends_with("AUTHORIZATION");
    let secret = if has_scheme { value.split_whitespace().next_back().unwrap_or_default() } else { value.trim() };
    keys.add(secret);
    // Inside a server's JSON, the secret has its quotes and backslashes escaped.
    let quoted = Value::from(secret).to_string();
    keys.add(&quoted[1..quoted.len() - 1]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_by_name_and_by_value_but_paths_and_settings_are_not() {
        for (name, value, masked) in [
            ("Authorization", "Bearer opensesame-1", "Bearer ************"),
            ("X-Api-Key", "opensesame-1", "************"),
            ("accessKey", "opensesame-1", "************"),
            ("MYSQL_PWD", "opensesame-1", "************"),
            ("DATABASE_URL", "pg://me:word@db", "***************"),
            ("SSH_KEY", "/home/me/key", "/home/me/key"),
            ("REGION", "eu-central-1", "eu-central-1"),
        ] {
            let keys = ApiKeys::default();
            mask_if_secret(name, value, &keys);
            let mut text = value.to_owned();
            keys.mask(&mut text);
            assert_eq!(text, masked, "{name}");
        }
    }
}
