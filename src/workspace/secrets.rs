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
