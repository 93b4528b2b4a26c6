//! The names of files, folders and variables that usually hold secrets.

use std::path::Path;

#[rustfmt::skip]
const NAMES: [&str; 27] = [
    ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".dev.vars", ".my.cnf",
    ".s3cfg", ".boto", ".dockercfg", ".vault-token", ".terraformrc", ".authinfo", ".secrets", ".credentials.json",
    "credentials", "credentials.tfrc.json", "kubeconfig", ".bash_history", ".zsh_history", ".psql_history",
    ".mysql_history", ".python_history", "fish_history",
];
/// Files with these stems are secret as data. With another ending they are the code that handles secrets.
const STEMS: [&str; 4] = ["credentials", "secrets", "secret", "kubeconfig"];
const DATA_ENDINGS: [&str; 8] = ["json", "toml", "yaml", "yml", "ini", "csv", "properties", "txt"];
#[rustfmt::skip]
const ENDINGS: [&str; 13] = [
    ".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".tfstate", ".tfvars", ".kubeconfig",
];
const STARTS: [&str; 8] = [".env.", ".env-", ".env_", ".env ", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// Files that only their place marks as secret.
#[rustfmt::skip]
const PLACES: [&str; 10] = [
    ".docker/config.json", "containers/auth.json", ".codex/auth.json", "opencode/auth.json", "composer/auth.json",
    "huggingface/token", "huggingface/stored_tokens", "rclone/rclone.conf", ".m2/settings.xml", ".gradle/gradle.properties",
];
#[rustfmt::skip]
const FOLDERS: [&str; 17] = [
    ".ssh", ".gnupg", ".aws", ".kube", ".azure", ".secrets", ".password-store", ".config/gh", ".config/gcloud", ".config/op",
    ".config/github-copilot", ".local/share/keyrings", ".mozilla", ".thunderbird", ".config/google-chrome", ".config/chromium",
    ".config/BraveSoftware",
];
/// Files with these endings are meant to be shared, or are code such as `.env.d.ts`.
const PUBLIC_ENDINGS: [&str; 6] = [".pub", ".example", ".sample", ".template", ".dist", ".d.ts"];
/// Editors, merges, people and our own recovery add these to a copy's name, perhaps with a number after them.
const COPY_ENDINGS: [&str; 12] =
    ["~", "#", ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".swo", ".tmp", " copy", ".recovered"];

const VARIABLE_WORDS: [&str; 9] =
    ["TOKEN", "SECRET", "SECRETS", "PASS", "PW", "PASSPHRASE", "CREDENTIALS", "APIKEY", "COOKIE"];
#[rustfmt::skip]
const VARIABLE_ENDINGS: [&str; 12] = [
    "PASSWORD", "PASSWD", "TOKEN", "KEY", "SECRET", "COOKIE", "AUTHORIZATION", "_PWD", "_KEY_ID", "_AUTH", "_PAT", "_DSN",
];

pub fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let mut original = name.trim_start_matches('#');
    while let Some(shorter) = COPY_ENDINGS.iter().find_map(|ending| without_number(original).strip_suffix(ending)) {
        original = shorter;
    }
    // Vim puts a dot before the name of a swap file.
    let is_secret = is_secret_file_name(original)
        || (original != name && is_secret_file_name(original.trim_start_matches('.')))
        || PLACES.iter().any(|place| path.ends_with(place))
        || path.ancestors().skip(1).any(is_secret_folder);
    is_secret && !PUBLIC_ENDINGS.iter().any(|ending| original.ends_with(ending))
}

fn without_number(name: &str) -> &str {
    name.trim_end_matches(|character: char| character.is_ascii_digit() || matches!(character, '-' | ' '))
}

fn is_secret_file_name(name: &str) -> bool {
    NAMES.contains(&name)
        || name.rsplit_once('.').is_some_and(|(stem, ending)| STEMS.contains(&stem) && DATA_ENDINGS.contains(&ending))
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || STARTS.iter().any(|start| name.starts_with(start))
}

pub(super) fn is_secret_folder(path: &Path) -> bool {
    // This runs for every folder above every file of a search, and nearly none of those has a dot.
    path.as_os_str().as_encoded_bytes().contains(&b'.') && FOLDERS.iter().any(|folder| path.ends_with(folder))
}

pub(super) fn is_secret_variable_name(name: &str) -> bool {
    let name = name.to_uppercase().replace('-', "_");
    // `ZCODER_HOTKEY` and its like name a key on the keyboard.
    let has_secret_ending = VARIABLE_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.ends_with("HOTKEY");
    has_secret_ending || name.split('_').any(|word| VARIABLE_WORDS.contains(&word) || word == "PASSWORD")
}
