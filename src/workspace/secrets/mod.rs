//! The one answer to what is secret, by name and by content.

mod content;
mod names;
mod sources;
mod survey;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use content::has_credential;
pub use names::has_secret_name;
pub use sources::{secret_texts, secret_values};
pub use survey::{Finding, Findings, Survey};

use super::files::encoding::{self, BINARY_PROBE_BYTES, looks_binary};
use super::files::read::MAX_FILE_BYTES;

/// Returns whether a file is secret, by its name or its `content`, which may be only a part of it.
pub fn holds_secrets(path: &Path, content: &[u8]) -> bool {
    if has_secret_name(path) && !is_plainly_public(path, content) {
        return true;
    } else if is_git_config(path) {
        return encoding::escape(content).lines().any(content::is_secret_git_setting);
    }
    match content {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => content::has_key_or_token(encoding::text_of(content).as_bytes()),
        _ => content::has_key_or_token(content),
    }
}

/// Returns whether an open file is secret, reading on from its current position.
pub fn is_secret(path: &Path, file: &File) -> bool {
    holds_secrets(path, &read_start(file, MAX_FILE_BYTES))
}

/// Returns whether a variable or an HTTP header holds a secret, by its name or by its value.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    // A limit or a switch, such as `MAX_TOKEN=80` or `SKIP_AUTH=true`, is no secret.
    let is_setting = value.len() < 4 || matches!(value, "true" | "false");
    (names::is_secret_variable_name(name) && !is_setting)
        || content::has_login_in_url(value)
        || content::has_key_or_token(value.as_bytes())
}

/// Returns whether a command's output has a line of a secret file, as `grep` prints them, or a login.
pub fn shows_secrets(output: &str) -> bool {
    let is_from_secret_file =
        |line: &str| line.split_once(':').is_some_and(|(name, _)| has_secret_name(Path::new(name)));
    output.lines().any(is_from_secret_file)
        || content::has_login_in_url(output)
        || content::has_key_or_token(output.as_bytes())
}

/// Returns what can be shown in place of a file of Git's settings, without which Git would not work.
pub fn git_config_without_secrets(path: &Path) -> Option<String> {
    let bytes = is_git_config(path).then(|| std::fs::read(path).ok())??;
    let mut kept = String::new();
    let mut drops_section = false;
    for line in encoding::escape(&bytes).lines() {
        let is_secret = content::is_secret_git_setting(line);
        if line.trim_start().starts_with('[') {
            drops_section = is_secret;
        }
        if !is_secret && !drops_section {
            kept.extend([line, "\n"]);
        }
    }
    Some(kept)
}

fn read_start(file: &File, max_bytes: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    // What cannot be read cannot leak either.
    let _ = file.take(BINARY_PROBE_BYTES).read_to_end(&mut bytes);
    if !looks_binary(&bytes) {
        let _ = file.take(max_bytes.saturating_sub(BINARY_PROBE_BYTES)).read_to_end(&mut bytes);
    }
    bytes
}

/// Returns whether a file with a secret name is harmless. Some names are also those of files that projects share and
/// programs need: certificates, and plain settings.
fn is_plainly_public(path: &Path, content: &[u8]) -> bool {
    let text = || encoding::text_of(content).to_ascii_lowercase();
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    match name.as_str() {
        ".npmrc" => {
            !["_auth", "_password", "key", "token"].iter().any(|word| text().contains(word))
                && !content::has_login_in_url(&text())
        }
        ".envrc" => !text().contains('='),
        _ => name.ends_with(".pem") && text().contains("-----begin certificate") && !text().contains("private key"),
    }
}

fn is_git_config(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let is_in_repository = || path.iter().any(|folder| folder == ".git") || path.ends_with("git/config");
    name == ".gitconfig" || ((name == "config" || name == "config.worktree") && is_in_repository())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_known_in_their_copies_too() {
        let secret = ".env~ .env.bak #.env# .env.local.swp .kubeconfig.swp kubeconfig ops/prod.kubeconfig secrets.yml.orig \
                      terraform.tfstate.backup .docker/config.json a/.ssh/config prod.tfvars credentials.csv kubeconfig.recovered-2";
        for name in secret.split(' ') {
            assert!(has_secret_name(Path::new(name)), "{name}");
        }
        for name in
            ".env.example~ .ssh/id_rsa.pub secrets.py credentials.rs config.json env.rs .environment notes~".split(' ')
        {
            assert!(!has_secret_name(Path::new(name)), "{name}");
        }
    }

    #[test]
    fn keys_and_tokens_are_known_but_not_the_code_that_handles_them() {
        let header = ["-----BEGIN", "PRIVATE KEY-----"].join(" ");
        let token = format!("ghp_{}", "aB3".repeat(12));
        for (path, content, expected) in [
            ("account.json", format!(r#"{{"id": 1, "private_key": "{header}\nMIIEvQIB\n"}}"#), true),
            ("deploy.yaml", format!("{}key: |\r\n  {header}\r\n  MIIEvQIB", "# note\n".repeat(9999)), true),
            ("ci.sh", format!("curl -H 'Authorization: token {token}'"), true),
            (".git/config", "[remote \"origin\"]\n\turl = https://me:word@example.org/a\n".into(), true),
            (".git/modules/a/config", "[http]\n\textraHeader = Authorization: basic bWU=\n".into(), true),
            (".git/config", "[remote \"origin\"]\n\turl = ssh://git@example.org/a\n".into(), false),
            ("pem.py", format!(r#"pem = "{header}\n" + encoded"#), false),
            ("README.md", format!("TOKEN=ghp_{} and AKIAIOSFODNN7EXAMPLE", "x".repeat(36)), false),
            ("README.md", format!("KEY=\"{header}\nKh9NV...\n"), false),
            (".npmrc", "save-exact=true\n".into(), false),
            (".npmrc", "//example.org/:_authToken=word\n".into(), true),
            ("cacert.pem", "# Issuer\n-----BEGIN CERTIFICATE-----\nMIIE\n".into(), false),
            ("both.pem", format!("-----BEGIN CERTIFICATE-----\nMIIE\n{header}\n"), true),
        ] {
            assert_eq!(holds_secrets(Path::new(path), content.as_bytes()), expected, "{path}");
        }
    }

    #[test]
    fn variables_are_known_by_name_and_by_value() {
        for name in
            ["GITHUB_TOKEN", "PGPASSWORD", "MYSQL_PWD", "AWS_SECRET_ACCESS_KEY", "SMTP_PW", "npm_config__authToken"]
        {
            assert!(is_secret_variable(name, "word"), "{name}");
        }
        for name in ["Authorization", "X-Api-Key", "Set-Cookie", "github-pat", "db-pass", "accessKey", "clientSecret"] {
            assert!(is_secret_variable(name, "word"), "{name}");
        }
        for name in ["PWD", "OLDPWD", "PATH", "TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_0", "GIT_AUTHOR_NAME"] {
            assert!(!is_secret_variable(name, "word"), "{name}");
        }
        assert!(!is_secret_variable("ZCODER_HOTKEY", "ctrl+space"));
        assert!(is_secret_variable("DATABASE_URL", "postgres://me:word@db/shop"));
        assert!(!is_secret_variable("DATABASE_URL", "postgres://me@db:5432/shop"));
    }
}
