//! The secrets whose text is known, from the files and variables that hold them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::bytes::Regex;

use super::shapes;
use crate::util::hash_of;

/// A shorter value would be found in all kinds of text.
const MIN_SECRET_LENGTH: usize = 4;
/// The same for a value whose name does not say that it is secret.
const MIN_VALUE_LENGTH: usize = 8;
/// To hide one of these wherever it stands would spoil the code, and would itself give the password away.
const COMMON_WORDS: [&str; 12] =
    ["password", "secret", "token", "admin", "root", "user", "test", "example", "postgres", "mysql", "redis", "none"];

/// What may come before a value: the sign of a diff or a line's number, a comment's mark, and a name with its sign.
static LINE_START: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = r#"(?:(?:export +)?["']?([A-Za-z_/][\w./:@-]{0,80}?)["']?(?:[ \t]*=[ \t]*|:(?:[ \t]+|\r?$|\B)))?"#;
    Regex::new(&format!(r"(?-u)^[+-]?(?:\d+: )?[ \t]*(?:- +)?(#+[ \t]*)?{name}")).ok()
});

/// A value on one line of a secret file.
struct Value {
    name: Option<Range<usize>>,
    bytes: Range<usize>,
    is_comment: bool,
}

fn value_in(line: &str) -> Option<Value> {
    let line = line.trim_end();
    let groups = LINE_START.as_ref()?.captures(line.as_bytes())?;
    let mut name = groups.get(2).map(|name| name.range());
    let mut start = groups.get(0)?.end();
    // The last line of a key in Base64 ends with what looks like an assignment, and an address starts with one.
    let is_padding = line.ends_with('=') && line[start..].bytes().all(|byte| byte == b'=');
    let is_part_of_value =
        |name: &str| (is_padding && name.contains(char::is_lowercase)) || line[start..].starts_with("//");
    if let Some(false_name) = name.take_if(|name| is_part_of_value(&line[name.clone()])) {
        start = false_name.start;
    }
    let rest = &line[start..];
    let is_structure = rest.bytes().all(|byte| b"{}[],|>-".contains(&byte))
        || (name.is_none()
            && (line.starts_with("@@") || (rest.starts_with('[') && rest.ends_with(']') && !rest.contains('"'))));
    (!is_structure).then(|| Value { name, bytes: start..line.len(), is_comment: groups.get(1).is_some() })
}

/// Returns the bytes of every value in the text of a secret file, or in a diff of one. Only the names are left, since a
/// comment may hold a secret too.
pub fn values(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    text.split_inclusive('\n').filter_map(move |line| {
        let offset = start;
        start += line.len();
        value_in(line).map(|value| offset + value.bytes.start..offset + value.bytes.end)
    })
}

/// Returns a value as a program gets it, without its quotes or a comment after it.
fn unquoted(written: &str) -> &str {
    match written.chars().next() {
        Some(quote @ ('"' | '\'')) => written[1..].rsplit_once(quote).map_or(&written[1..], |(inside, _)| inside),
        _ => written.split(" #").next().unwrap_or_default().trim_end_matches([' ', ',']),
    }
}

/// Returns whether a value says too little to be hidden outside its own line, as `production`, `Storefront` and `3000` do.
fn is_commonplace(value: &str) -> bool {
    value.len() < MIN_VALUE_LENGTH
        || value
            .strip_prefix(|first: char| first.is_ascii_uppercase())
            .unwrap_or(value)
            .bytes()
            .all(|byte| byte.is_ascii_lowercase())
        || (["localhost", "127.0.0.1"].iter().any(|host| value.contains(host)) && !value.contains('@'))
        || value.starts_with('$')
}

/// Finds known secrets in any text.
#[derive(Default)]
pub struct KnownSecrets {
    finder: Option<AhoCorasick>,
    /// Each text that is looked for, with how many bytes at its start stay readable.
    texts: Vec<(String, usize)>,
    /// A hash of the texts.
    pub(super) fingerprint: u64,
}

/// It leaves the texts out, so that no log can have them.
impl fmt::Debug for KnownSecrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} known secrets", self.texts.len())
    }
}

impl PartialEq for KnownSecrets {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl KnownSecrets {
    /// `files` are the texts of secret files, and `secrets` are single values. `is_secret` judges a name with its value.
    pub fn new<'a>(
        files: impl IntoIterator<Item = &'a str>,
        secrets: impl IntoIterator<Item = &'a str>,
        is_secret: impl Fn(&str, &str) -> bool,
    ) -> Self {
        let mut anywhere: Vec<_> = secrets.into_iter().collect();
        let mut texts = BTreeMap::new();
        for file in files {
            anywhere.extend(shapes::find(file).into_iter().filter_map(|bytes| file.get(bytes)).map(unquoted));
            for (line, value) in file.lines().filter_map(|line| Some((line, value_in(line)?))) {
                let text = unquoted(&line[value.bytes.clone()]);
                let Some(name) = value.name else {
                    if !value.is_comment && !is_commonplace(text) && !text.starts_with("--") {
                        anywhere.push(text);
                    }
                    continue;
                };
                texts.insert(line[name.start..value.bytes.end].to_owned(), value.bytes.start - name.start);
                let name = line[name].replace(['-', '.'], "_");
                let is_pin = name.rsplit('_').next().is_some_and(|last| last.eq_ignore_ascii_case("pin"));
                if is_secret(&name, text) || is_pin || !is_commonplace(text) {
                    anywhere.push(text);
                }
            }
        }
        // The password of a login is used by itself too, and a terminal shows a key's lines apart.
        let passwords =
            anywhere.iter().filter_map(|text| text.split_once("://")?.1.rsplit_once('@')?.0.split_once(':'));
        let parts = anywhere.iter().flat_map(|text| text.lines()).chain(passwords.map(|(_, password)| password));
        let is_distinctive =
            |text: &&str| text.len() >= MIN_SECRET_LENGTH && !COMMON_WORDS.contains(&&*text.to_lowercase());
        texts.extend(parts.map(str::trim).filter(is_distinctive).map(|text| (text.to_owned(), 0)));
        let finder = (!texts.is_empty()).then(|| AhoCorasick::new(texts.keys()).ok()).flatten();
        Self { finder, fingerprint: hash_of(&texts), texts: texts.into_iter().collect() }
    }

    /// Returns the bytes of each secret, in no order. A short one has to stand alone.
    pub(super) fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let found = self.finder.iter().flat_map(move |finder| finder.find_overlapping_iter(text));
        found.filter_map(move |found| {
            let (own, readable) = &self.texts[found.pattern()];
            let is_in_word = |neighbour: char| neighbour.is_alphanumeric() || neighbour == '_';
            let stands_alone =
                !text[..found.start()].ends_with(is_in_word) && !text[found.end()..].starts_with(is_in_word);
            let is_unmistakable = *readable == 0 && own.len() >= MIN_VALUE_LENGTH;
            (stands_alone || is_unmistakable).then(|| found.start() + readable..found.end())
        })
    }
}
