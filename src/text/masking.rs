//! Finds what an audience must not read: personal names, and anything shaped like a key, token or password.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::line::Line;
use super::width::width;

pub const DOT: &str = "•";

/// The patterns of secrets. In each, the group that takes part is the secret. They match a secret's start too, as text
/// may be cut or still arriving.
const SHAPES: &[&str] = &[
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?s:.*?))(?:-----END|\z)",
    r"\b((?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|whsec_|AKIA|AIza|eyJ|gsk_|xai-|pypi-Ag)[\w.+/=-]{3,})",
    r"\b((?:hf_|npm_|ASIA)[A-Za-z0-9]{12,})",
    r#"(?i:passw(?:or)?d|passphrase|[_\W]pwd|[_\W]pass|secret|token|credentials?|(?:api|access|private|secret|auth|signing|encryption|license)[_ -]?key|_key(?:_base)?)(?:_[A-Z0-9_]+)?\b["'`*\]]*[ \t]*(?:: *&?\w+ *=|:=|=>|[:=|])[ \t*]*(?:"([^"\n]+)|'([^'\n]+)|`([^`\n]+)|([^\s"'`=:$|*][^\s(]*)(?:\s|\z))"#,
    r#"(?:PASS(?:W(?:OR)?D|PHRASE)?|SECRET|TOKEN|_KEY)(?:_[A-Z0-9_]+)?=((?:[^\s"'`$=]|\$[a-z0-9])\S*)"#,
    r#"(?m:^)[ \t-]*\w*(?i:passw(?:or)?d|passphrase): +([^\s"'`$*|][^\n]*)"#,
    r#"(?i:passw(?:or)?d|secret|token|_key)(?:>([^<\s][^<\n]*)|["'], *["']([^"'\n]+))"#,
    r#"(?:\b(?:mysql|mariadb)\w* [^\n]*?\B-p|\blogin \S+ password +|"auth": *"|(?m:^)/key(?:\s|\xC2\xA0|\xE3\x80\x80)+)([^\s"]+)"#,
    r#"(?i:\bcookie: +)([^\s=]+=[^\n"']+)|[?&](?:key|sig|signature|code)=([^\s&"')]+)"#,
    r#"(?i:passw(?:or)?d|passphrase)[* ]+is[ :*`"']+([^\s`"'*]+)"#,
    r#"(?i:--(?:password|token|api-key|secret)|\bsshpass -p) +["']?([^\s"'$-][^\s"']*)"#,
    r#"(?: -u| --user) +["']?[^\s:"']+:([^\s"']+)"#,
    r"(?i:\bbearer|authorization\W+(?:basic|token)) +([\w.+/=~-]{6,})",
    r"://([^\s/:@]*:[^\s/]+)@",
    r"(/(?:home|Users)/[\w.-]+)",
    r"([\w.+-]+@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,})",
];

static PATTERNS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| SHAPES.iter().filter_map(|shape| Regex::new(&format!("(?-u){shape}")).ok()).collect());

const MIN_RANDOM_LENGTH: usize = 20;
const MIN_NAME_LENGTH: usize = 2;

/// The finder of secrets in text, with the personal names that it hides as well.
#[derive(Debug, PartialEq)]
pub struct Masker {
    names: Vec<String>,
}

impl Masker {
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        let names = names.into_iter().filter(|name| name.len() >= MIN_NAME_LENGTH && name != "localhost");
        Self { names: names.map(|name| name.to_ascii_lowercase()).collect() }
    }

    /// Returns the bytes of each secret in `text`, in order and without overlaps.
    pub fn ranges(&self, text: &str) -> Vec<Range<usize>> {
        let shaped = PATTERNS.iter().flat_map(|pattern| pattern.captures_iter(text.as_bytes()));
        let mut found: Vec<_> =
            shaped.filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range())).collect();
        found.extend(random_runs(text));
        let lower = text.to_ascii_lowercase();
        let stands_alone = |bytes: &Range<usize>| {
            !lower[..bytes.start].ends_with(char::is_alphanumeric)
                && !lower[bytes.end..].starts_with(|next: char| next.is_ascii_alphabetic())
        };
        for name in &self.names {
            let whole = lower.match_indices(name).map(|(start, _)| start..start + name.len());
            let cut = lower.match_indices('…').filter_map(|(end, _)| {
                (3..name.len())
                    .rev()
                    .find(|length| name.get(..*length).is_some_and(|start| lower[..end].ends_with(start)))
                    .map(|length| end - length..end)
            });
            found.extend(whole.chain(cut).filter(stands_alone));
        }
        merged(
            found
                .into_iter()
                .map(|bytes| text.floor_char_boundary(bytes.start)..text.ceil_char_boundary(bytes.end))
                .collect(),
        )
    }

    /// Returns `text` with each secret replaced by dots of the same width.
    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut masked = String::new();
        let mut position = 0;
        for bytes in self.ranges(text) {
            masked += &text[position..bytes.start];
            masked +=
                &text[bytes.clone()].split('\n').map(|line| DOT.repeat(width(line))).collect::<Vec<_>>().join("\n");
            position = bytes.end;
        }
        if position == 0 { text.into() } else { (masked + &text[position..]).into() }
    }

    /// Masks a row by its own text alone, and so cannot know what a wrap has cut off.
    pub fn line<'a>(&self, line: &'a Line) -> Cow<'a, Line> {
        covered(line, &self.ranges(&line.text()), DOT)
    }
}

fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.retain(|bytes| !bytes.is_empty());
    ranges.sort_by_key(|bytes| bytes.start);
    ranges.dedup_by(|next, earlier| {
        let overlaps = next.start <= earlier.end;
        earlier.end = if overlaps { earlier.end.max(next.end) } else { earlier.end };
        overlaps
    });
    ranges
}

/// Returns the runs that look random. Words and paths seldom change between letters and digits, or rise to a capital;
/// random text does so all the time.
fn random_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/_-".contains(byte);
    let mut start = 0;
    text.as_bytes().split(move |byte| !is_part(byte)).filter_map(move |run| {
        let bytes = start..start + run.len();
        start = bytes.end + 1;
        let is_change = |pair: &&[u8]| {
            pair.iter().all(u8::is_ascii_alphanumeric)
                && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                    || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
        };
        let changes = (run.len() >= MIN_RANDOM_LENGTH).then(|| run.windows(2).filter(is_change).count())?;
        let is_hex = run.len() >= 32 && run.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-') && changes > 0;
        (is_hex || changes * if run.iter().any(u8::is_ascii_digit) { 5 } else { 3 } >= run.len()).then_some(bytes)
    })
}

/// Returns the last word of a text that is still arriving, which cannot be judged yet.
pub fn unsettled(text: &str) -> Range<usize> {
    text.trim_end_matches(|letter: char| letter.is_ascii_graphic()).len()..text.len()
}

/// Returns `line` with `filler` in each cell that shows some of `hidden`, which are bytes of the line's source.
pub fn hide<'a>(line: &'a Line, hidden: &[Range<usize>], filler: &str) -> Cow<'a, Line> {
    let mut start = 0;
    let mut shown = Vec::new();
    for span in &line.spans {
        if let Some(source) = &span.source {
            let touching = hidden[hidden.partition_point(|bytes| bytes.end <= source.start)..]
                .iter()
                .take_while(|bytes| bytes.start < source.end);
            shown.extend(touching.map(|bytes| {
                if source.len() == span.text.len() {
                    let from = bytes.start.saturating_sub(source.start);
                    let to = bytes.end - source.start;
                    start + span.text.floor_char_boundary(from)..start + span.text.ceil_char_boundary(to)
                } else {
                    start..start + span.text.len()
                }
            }));
        }
        start += span.text.len();
    }
    covered(line, &merged(shown), filler)
}

fn covered<'a>(line: &'a Line, ranges: &[Range<usize>], filler: &str) -> Cow<'a, Line> {
    let mut line = Cow::Borrowed(line);
    if !ranges.is_empty() {
        line.to_mut().restyle(ranges, |span, _| span.text = filler.repeat(width(&span.text)));
    }
    line
}

/// The secrets of a text that only ever grows.
#[derive(Default)]
pub struct Secrets {
    length: usize,
    ranges: Vec<Range<usize>>,
}

impl Secrets {
    /// Returns the secrets in `text`. It looks again only from the last line on, or from the start of a key block that
    /// is still open.
    pub fn of(&mut self, text: &str, masker: &Masker) -> &[Range<usize>] {
        if text.len() != self.length {
            let line_of =
                |byte: usize| text[..text.floor_char_boundary(byte)].rfind('\n').map_or(0, |newline| newline + 1);
            let mut from = line_of(self.length.min(text.len()));
            while let Some(open) = self.ranges.pop_if(|bytes| bytes.end >= from) {
                from = from.min(line_of(open.start));
            }
            self.ranges
                .extend(masker.ranges(&text[from..]).into_iter().map(|bytes| from + bytes.start..from + bytes.end));
            self.length = text.len();
        }
        &self.ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masker() -> Masker {
        Masker::new(["/srv/people/robin", "robin", "Atelier", "localhost"].map(str::to_owned))
    }

    /// Between « and » stands what has to be hidden.
    const CASES: &[&str] = &[
        "«/srv/people/robin»/shop, «/home/other»/x and «robin»@«atelier»:~$ by «ROBIN», not robinson; cut to «ateli»…",
        "export OPENAI_API_KEY=«sk-proj-abc123» and «ghp_abcd» or «AKIAIOSF»",
        "password = \"«two words é»\" and {'secret_key': '«x»'} and DB_PASS=«hunter2»",
        "| **Password** | «hunter2» |\n**Token:** `«abc»`\nThe password is «hunter2»",
        "curl -u me:«pw» -H 'Authorization: Bearer «abcdef.gh»' --token «abc» postgres://«me:p@ss»@db/x",
        "«9f86d081884c7d659a2feaa0c55ad015» «wJalrXUtnFEMI/K7MDENG/bPxRfiCYz9» «me@example.org»",
        "-----BEGIN RSA PRIVATE KEY-----«\nshort\nlines\n»-----END RSA PRIVATE KEY----- after",
        "SECRET_KEY=«django-k#9(m@7» DB_PASSWORD=«$uper7» API_TOKEN_PROD=«abc» const password: string = \"«x»\";",
        "  password: «correct horse battery»\n<password>«x»</password> define('DB_PASSWORD', '«x»');",
        "mysql -uroot -p«x» db\nlogin bob password «x»\n{\"auth\": \"«Ym9i»\"}\n/key «plain»\n/key\t«plain»\n/key\u{a0}«plain»\nCookie: «id=1; b=2»\n/?key=«x»&a=b",
        "let token = next_token(); tokens: 100; if token == other; TOKEN=$FROM_ELSEWHERE; task-force; passes: 3",
        "src/components/Button2/IndexPageView.tsx AbstractSingletonProxyFactoryBean hf_hub_download localhost:8080",
    ];

    #[test]
    fn secrets_are_found_whole_also_when_they_arrive_bit_by_bit() {
        assert_eq!(PATTERNS.len(), SHAPES.len());
        for case in CASES {
            let text = case.replace(['«', '»'], "");
            let mut growing = Secrets::default();
            let mut marked = text.clone();
            for bytes in masker().ranges(&text).iter().rev() {
                marked.insert(bytes.end, '»');
                marked.insert(bytes.start, '«');
            }
            assert_eq!(marked, *case);
            for end in (1..=text.len()).filter(|end| text.is_char_boundary(*end)) {
                assert_eq!(growing.of(&text[..end], &masker()), masker().ranges(&text[..end]), "{}", &text[..end]);
            }
        }
    }
}
