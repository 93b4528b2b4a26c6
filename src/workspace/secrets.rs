//! Files that usually hold secrets.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

#[rustfmt::skip]
const NAMES: [&str; 15] = [
    ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".dev.vars", "credentials", "credentials.json",
    "credentials.toml", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml",
];
const ENDINGS: [&str; 9] = [".env", ".pem", ".key", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".tfstate"];
const STARTS: [&str; 6] = [".env.", ".env-", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const FOLDERS: [&str; 4] = [".ssh", ".gnupg", ".aws", ".kube"];
/// These are meant to be shared.
const PUBLIC_ENDINGS: [&str; 5] = [".pub", ".example", ".sample", ".template", ".dist"];

const FIRST_BYTES: usize = 64;

pub fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_secret = NAMES.contains(&name.as_str())
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || STARTS.iter().any(|start| name.starts_with(start))
        || path.iter().any(|folder| FOLDERS.iter().any(|secret| folder == *secret));
    is_secret && !PUBLIC_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// A private key says what it is in its first line, whatever it is called.
pub fn holds_secrets(path: &Path, content: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&content[..content.len().min(FIRST_BYTES)]);
    has_secret_name(path) || (start.starts_with("-----BEGIN") && start.contains("PRIVATE KEY"))
}

pub fn is_secret(path: &Path, file: &File) -> bool {
    let mut start = [0; FIRST_BYTES];
    let length = file.read_at(&mut start, 0).unwrap_or(0);
    holds_secrets(path, &start[..length])
}

/// Returns whether a line gives a password, a token or a key as a literal. Such a file is never sent on a guess.
pub fn has_credential(text: &str) -> bool {
    text.lines().filter_map(|line| line.split_once(['=', ':'])).any(|(name, value)| {
        let name = name.to_ascii_lowercase();
        let name = name.trim_end_matches([' ', '"', '\'']);
        let is_secret_name =
            ["password", "passwd", "_pw", "secret", "token", "_key", "apikey"].iter().any(|end| name.ends_with(end));
        let value = value.trim().trim_end_matches([',', ';']);
        let is_quoted = value.starts_with(['"', '\'']) && value.len() >= 6;
        let is_bare = value.contains(|letter: char| letter.is_ascii_digit())
            && value.len() >= 4
            && !value.contains([' ', '(', '[']);
        let is_in_url = value
            .split_once("://")
            .and_then(|(_, rest)| rest.split_once('@'))
            .is_some_and(|(user, _)| user.contains(':'));
        (is_secret_name && (is_quoted || is_bare)) || is_in_url
    })
}
