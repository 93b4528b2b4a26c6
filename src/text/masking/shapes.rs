//! The secrets that give themselves away by their look, or by the label before them. Code that handles secrets has the
//! same labels, so a value without quotes counts only if it could not be a name, a type or an expression.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// What else has to hold of the text that a pattern has found.
#[derive(Clone, Copy)]
enum Check {
    None,
    /// It is no word of a sentence.
    NoWord,
    /// It is no piece of code. This is where code has spaces around its signs.
    NoCode,
    /// The same where a line of settings is likelier than code, so that a plain word counts.
    Setting,
}

/// The names that say that a value is secret.
macro_rules! label {
    () => {
        r#"(?i:passw(?:or)?d|passphrase|(?:\b|_)(?:pwd?|pass)|secret|token|credentials?|(?:api|access|private|secret|auth|signing|encryption|license)[_ -]?key|_key(?:_base)?)(?:_[A-Z0-9_]+)?\b["'`*\]]*[ \t]*"#
    };
}

/// In each pattern, the first group that takes part is the secret. They match a secret's start too, as text may be cut
/// or still arriving.
#[rustfmt::skip]
const SHAPES: &[(&str, Check)] = &[
    (r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:\s|\\[nr])(?s:.*?))(?:-----END|\z)", Check::None),
    (r"\b((?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|whsec_|AKIA|AIza|eyJ|gsk_|xai-|pypi-Ag)[\w.+/=-]{3,})", Check::None),
    (r"\b((?:hf_|npm_|ASIA)[A-Za-z0-9]{12,})", Check::None),
    (concat!(label!(), r#"(?:: *&?\w+ *=|:=|=>|[:=|])[ \t*]*[bru]?(?:"([^"\n]+)|'([^'\n]+)|`([^`\n]+))"#), Check::None),
    (concat!(label!(), r#"(?::=|=>|[:=|])[ \t*]*([^\s"'`=:|*>][^\s&]*)"#), Check::NoCode),
    (r#"(?:PASS(?:W(?:OR)?D|PHRASE)?|_PWD?|SECRET|TOKEN|_KEY)(?:_[A-Z0-9_]+)?=([^\s"'`=]\S*)"#, Check::Setting),
    (r#"(?m:^)[ \t+-]*\w*(?i:passw(?:or)?d|passphrase): +([^\s"'`*|][^\r\n]*)"#, Check::Setting),
    (r#"\\n[ +-]*\w*(?i:passw(?:or)?d|passphrase): +([^\s"'`*|\\][^\r\n"'`\\]*)"#, Check::Setting),
    (r#";\s?(?:Password|Pwd)=([^\s;"']+)"#, Check::None),
    (r#"<\w*(?i:passw(?:or)?d|secret|token|key)>([^<\s][^<\n]*)(?:</|\z)|(?:PASSW(?:OR)?D|SECRET|TOKEN|_KEY)["'], *["']([^"'\n]+)"#, Check::None),
    (r#"(?:\b(?:mysql|mariadb)\w* [^\n]*?\B-p|\blogin \S+ password +|"auth": *"|(?m:^)/key(?:\s|\xC2\xA0|\xE3\x80\x80)+)([^\s"]+)"#, Check::None),
    (r#"(?i:\bcookie: +)([\w.-]+=[^\n"']+)|[?&](?:key|sig|signature|code|\w*token|\w*secret|password)=([^\s&"')${][^\s&"')]*)"#, Check::None),
    (r#"(?i:passw(?:or)?d|passphrase)[* ]+is[ :]+[*`"']+([^\s`"'*]+)"#, Check::None),
    (r#"(?i:passw(?:or)?d|passphrase)[* ]+is[ :]+([^\s`"'*]+)"#, Check::NoWord),
    (r#"(?i:--(?:password|token|api-key|secret)[ =]|\bsshpass -p) *["']?([^\s"'$<-][^\s"']*)"#, Check::None),
    (r#"(?: -u| --user) +["']?[^\s:"']+:([^\s"']+)"#, Check::None),
    (r"(?i:\bbearer|authorization\W+(?:basic|token)) +([\w.+/=~-]{6,})", Check::NoWord),
    (r"://([^\s/:@]*:[^\s/]+)@", Check::None),
    (r"(/(?:home|Users)/[\w.-]+)", Check::None),
    (r"([\w.+-]+@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,})", Check::None),
];

static PATTERNS: LazyLock<Vec<(Regex, Check)>> = LazyLock::new(|| {
    let compile = |(shape, check): &(&str, Check)| Some((Regex::new(&format!("(?-u){shape}")).ok()?, *check));
    SHAPES.iter().filter_map(compile).collect()
});

/// A name with one of these in it is code, even if it has digits.
#[rustfmt::skip]
const CODE_PARTS: [&str; 16] = [
    "token", "key", "secret", "pwd", "auth", "hash", "sha", "md5", "base", "utf", "int", "bytes", "pkcs", "x509", "rsa", "cred",
];
/// Types, and the words of a language, that can follow `password:`.
#[rustfmt::skip]
const CODE_WORDS: [&str; 14] = [
    "str", "string", "bytes", "bool", "boolean", "any", "unknown", "none", "null", "nil", "undefined", "true", "false", "text",
];
const MIN_RANDOM_LENGTH: usize = 20;
const COMMIT_HASH_LENGTH: usize = 40;
/// Random text seldom has so many small letters in a row, and a name is mostly made of such.
const MIN_WORD_LETTERS: usize = 4;

/// Returns the bytes of each secret, in no order.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<_> = random_runs(text).collect();
    for (pattern, check) in PATTERNS.iter() {
        let groups = pattern.captures_iter(text.as_bytes()).filter_map(|groups| groups.iter().skip(1).flatten().next());
        found.extend(
            groups.filter(|group| check.holds(&String::from_utf8_lossy(group.as_bytes()))).map(|group| group.range()),
        );
    }
    found
}

impl Check {
    fn holds(self, value: &str) -> bool {
        match self {
            Self::None => true,
            Self::NoWord => !is_word(value.trim_end_matches(['.', ',', ';', ':', ')', '!', '?'])),
            Self::NoCode => !is_code(value, false),
            Self::Setting => !is_code(value, true),
        }
    }
}

/// Returns whether a text is made of words, such as `required` or `Bearer-token`.
fn is_word(text: &str) -> bool {
    let is_plain = |word: &str| word.chars().skip(1).all(char::is_lowercase) || word.chars().all(char::is_uppercase);
    text.split(['-', '_', '/']).all(|word| word.chars().all(char::is_alphabetic) && is_plain(word))
}

/// Returns whether a value without quotes reads as code. `counts_words` says that a plain word is taken for a secret.
fn is_code(value: &str, counts_words: bool) -> bool {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let value = value.trim_end();
    if let Some(rest) = value.strip_prefix('$') {
        // A variable of the shell's is in capitals, and one of PHP's goes on as an expression.
        return !rest.starts_with(|first: char| first.is_ascii_lowercase() || first.is_ascii_digit())
            || is_code(rest, counts_words);
    }
    if value.starts_with("&'") {
        // It is a reference with a lifetime.
        return true;
    }
    let bare = value.trim_start_matches(['&', '!', '-', '+']);
    let (name, rest) = bare.split_at(bare.find(|letter| !is_in_name(letter)).unwrap_or(bare.len()));
    if name.is_empty() {
        return rest.len() < 4 || rest.starts_with(['(', '[', '{', '<', '/', '\\', '%', '.', '_', '…', '—']);
    } else if name.bytes().all(|byte| byte.is_ascii_digit()) && rest.len() <= 1 {
        return !counts_words || name.len() < 4;
    }
    let is_member = rest
        .strip_prefix(['.', '?', ':'])
        .is_some_and(|member| !member.starts_with(|first: char| first.is_ascii_digit()));
    let is_generic = rest.starts_with('<') && name.starts_with(|first: char| first.is_ascii_uppercase());
    if (is_member || is_generic || rest.starts_with(['(', '[', '"', '\'']))
        && !name.starts_with(|first: char| first.is_ascii_digit())
    {
        return true;
    }
    let ends_as_code = rest.starts_with([',', ';', ')', ']', '}', '|'])
        || [" =", " |", " {", " ?", " as "].iter().any(|sign| rest.starts_with(sign));
    let lower = name.to_ascii_lowercase();
    if !rest.is_empty() && !ends_as_code && !rest.starts_with([' ', '"', '`']) {
        return !counts_words && is_word(bare.trim_end_matches(['.', ',']));
    } else if name.contains(|letter: char| letter.is_ascii_digit()) && !name.contains('_') {
        let is_numbered =
            lower.trim_end_matches(|letter: char| letter.is_ascii_digit()).ends_with("password") && ends_as_code;
        return name.len() < 5
            || is_numbered
            || CODE_PARTS.iter().any(|part| lower.contains(part) && (ends_as_code || !counts_words));
    }
    let is_type = CODE_WORDS.contains(&lower.as_str())
        || ["Str", "String", "Hash", "Field"].iter().any(|end| name.ends_with(end));
    !counts_words || ends_as_code || is_type || lower.contains("password")
}

/// Returns the runs that look random. Words and paths seldom change between letters and digits, or rise to a capital;
/// random text does so all the time.
fn random_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/_-".contains(byte);
    let mut start = 0;
    text.as_bytes().split(move |byte| !is_part(byte)).filter_map(move |run| {
        let bytes = start..start + run.len();
        start = bytes.end + 1;
        let before = &text.as_bytes()[..bytes.start];
        let is_named_hash =
            ["commit ", "sha256:", "checksum = \""].iter().any(|label| before.ends_with(label.as_bytes()));
        (run.len() >= MIN_RANDOM_LENGTH && !is_named_hash && is_random(run)).then_some(bytes)
    })
}

fn is_random(run: &[u8]) -> bool {
    let is_commit = |part: &[u8]| {
        part.len() == COMMIT_HASH_LENGTH && part.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    // A hash stands alone, after the sign of a diff, or in a path or an address.
    if run
        .trim_ascii()
        .split(|byte| *byte == b'/')
        .any(|part| is_commit(part.strip_prefix(b"+").or(part.strip_prefix(b"-")).unwrap_or(part)))
    {
        return false;
    }
    let is_change = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    };
    let changes = run.windows(2).filter(is_change).count();
    if run.len() >= 32 && run.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-') {
        return changes > 0;
    }
    let is_pronounceable =
        |letters: &&[u8]| letters.len() >= MIN_WORD_LETTERS && letters.iter().any(|letter| b"aeiou".contains(letter));
    // Each word has a capital or a separator too.
    let in_words: usize =
        run.split(|byte| !byte.is_ascii_lowercase()).filter(is_pronounceable).map(|letters| letters.len() + 1).sum();
    let has_capitals = run.iter().any(u8::is_ascii_uppercase);
    let is_name = in_words * 2 > run.len() && (has_capitals || run.contains(&b'_'));
    if !run.iter().any(u8::is_ascii_lowercase) {
        // A constant is made of short words, and Base32 has few digits.
        return changes > 2 && run.split(|byte| b"_-/".contains(byte)).any(|part| part.len() >= 16);
    }
    !is_name && changes * if run.iter().any(u8::is_ascii_digit) { 5 } else { 3 } >= run.len()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_pattern_compiles() {
        assert_eq!(super::PATTERNS.len(), super::SHAPES.len());
    }
}
