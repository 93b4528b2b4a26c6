//! Secrets that give themselves away by their shape, whatever file they are in.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// The patterns of keys and tokens. Each starts with a literal, which lets the search for all of them run at the speed
/// of memory.
const SHAPES: [&str; 15] = [
    // Code that only builds or checks a key has its header too, but no body after it. A manual cuts the body short with
    // dots.
    r#"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\\r|\r)?(?:\\n|\n)(?:[\s+-]*[A-Za-z0-9/][A-Za-z0-9+/=]{3,}(?:[^.A-Za-z0-9+/=]|$)|[\s"'+,]*[A-Za-z0-9+/]{32})"#,
    r"PuTTY-User-Key-File-[0-9]: ",
    r"AGE-SECRET-KEY-1[A-Z0-9]{50}",
    r#"client-key-data"?: +"?[A-Za-z0-9+/]{16}"#,
    r"gh[pousr]_[A-Za-z0-9]{36}",
    r"github_pat_\w{36}",
    r"glpat-[\w-]{20}",
    r"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{32}",
    r"T3BlbkFJ[A-Za-z0-9]{20}",
    r#"(?:aws_secret_access_key|AWS_SECRET_ACCESS_KEY)[ "=:]+[A-Za-z0-9/+]{40}"#,
    r"sk_live_[A-Za-z0-9]{24}",
    r"xox[abprs]-[0-9]{8}[\w-]{16}",
    r"AKIA[A-Z2-7]{16}\b",
    r"hf_[A-Za-z]{34}\b",
    r"pypi-AgE[\w-]{50}",
];
/// Documentation fills the shape of a token with these.
const FILLERS: [&str; 5] = ["example", "xxxxxx", "000000", "your", "aaaaaaaaaaaaaaaa"];

static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!("(?-u){}", SHAPES.join("|"))).ok());

pub(super) fn has_key_or_token(content: &[u8]) -> bool {
    let is_real = |found: regex::bytes::Match| {
        let text = String::from_utf8_lossy(found.as_bytes()).to_ascii_lowercase();
        // The body of a real key can hold any letters.
        text.starts_with('-') || !FILLERS.iter().any(|filler| text.contains(filler))
    };
    SHAPE.as_ref().is_some_and(|shape| shape.find_iter(content).any(is_real))
}

/// Returns whether the text has a URL with a password, or with a token in place of the user.
pub(super) fn has_login_in_url(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let authority = rest.split(['/', ' ', '\n']).next().unwrap_or_default();
        authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':') || user.len() >= 20)
    })
}

pub(super) fn is_secret_git_setting(line: &str) -> bool {
    let name = line.split_once('=').map_or("", |(name, _)| name).trim().to_ascii_lowercase();
    ["extraheader", "password", "pass", "token"].iter().any(|ending| name.ends_with(ending))
        || has_login_in_url(line)
        || has_key_or_token(line.as_bytes())
}

/// Returns whether a line gives a password, a token or a key as a literal. Such a file is never sent on a guess.
pub fn has_credential(text: &str) -> bool {
    text.lines().any(|line| {
        let Some((name, value)) = line.split_once(['=', ':']) else { return false };
        let name = name.to_ascii_lowercase();
        let name = name.trim_end_matches([' ', '"', '\'']);
        let is_secret_name =
            ["password", "passwd", "_pw", "secret", "token", "_key", "apikey"].iter().any(|end| name.ends_with(end));
        let value = value.trim().trim_end_matches([',', ';']);
        let is_quoted = value.starts_with(['"', '\'']) && value.len() >= 6;
        let is_bare = value.contains(|letter: char| letter.is_ascii_digit())
            && value.len() >= 4
            && !value.contains([' ', '(', '[']);
        let is_in_url = line
            .split_once("://")
            .and_then(|(_, rest)| rest.split_once('@'))
            .is_some_and(|(user, _)| user.contains(':'));
        (is_secret_name && (is_quoted || is_bare)) || is_in_url
    })
}

#[cfg(test)]
mod tests {
    use super::has_credential;

    #[test]
    fn a_password_in_a_url_counts_with_or_without_a_name() {
        assert!(has_credential("DB=postgres://me:hunter2@db/shop"));
        assert!(has_credential("postgres://me:hunter2@db/shop"));
        assert!(!has_credential("https://example.org/docs"));
    }
}
