//! Finds what an audience must not read: personal names, the secrets that we know, and literals that look like one.

mod known;
mod shapes;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub use known::KnownSecrets;

use super::line::Line;
use super::width::width;
use crate::util::hash_of;

pub const DOT: &str = "•";

const MIN_NAME_LENGTH: usize = 2;
/// As the name of a user, a home folder or a machine, these identify nobody, and hiding them would spoil ordinary text.
/// The path of the home folder is hidden all the same.
const COMMON_NAMES: &str = "admin app build code data default demo desktop dev developer guest home host laptop linux local \
                            localhost main me root runner server test tmp user users work workspace";

/// The finder of secrets in text, with the personal names that it hides as well.
#[derive(Debug, PartialEq)]
pub struct Masker {
    names: Vec<String>,
    /// The known secrets, or `None` while they are being looked for.
    known: Option<Arc<KnownSecrets>>,
    /// A hash of the other fields, by which a cache knows that it is out of date.
    fingerprint: u64,
}

impl Masker {
    pub fn new(names: impl IntoIterator<Item = String>, known: Option<Arc<KnownSecrets>>) -> Self {
        let is_personal =
            |name: &String| name.len() >= MIN_NAME_LENGTH && !COMMON_NAMES.split(' ').any(|common| common == name);
        let names: Vec<_> = names.into_iter().map(|name| name.to_ascii_lowercase()).filter(is_personal).collect();
        let fingerprint = hash_of((&names, known.as_ref().map(|known| known.fingerprint)));
        Self { names, known, fingerprint }
    }

    /// Returns the bytes of each secret in `text`, in order and without overlaps.
    pub fn ranges(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = self.find(text);
        // In a string of code, the `n` of `\n` would join the word after it. The line end has as many bytes.
        if text.contains(r"\n") {
            found.extend(self.find(&text.replace(r"\n", "\r\n")));
        }
        let whole = |bytes: Range<usize>| text.floor_char_boundary(bytes.start)..text.ceil_char_boundary(bytes.end);
        merged(found.into_iter().map(whole).collect())
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = shapes::find(text);
        found.extend(self.known.iter().flat_map(|known| known.find(text)));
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
        found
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
        if overlaps {
            earlier.end = earlier.end.max(next.end);
        }
        overlaps
    });
    ranges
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
    /// The text is that of a secret file, or a diff of one, so that every value in it is secret.
    is_secret_file: bool,
    /// The fingerprint of the masker that has found the ranges.
    found_with: u64,
    length: usize,
    ranges: Vec<Range<usize>>,
}

impl Secrets {
    pub fn new(is_secret_file: bool) -> Self {
        Self { is_secret_file, ..Self::default() }
    }

    /// Returns the secrets in `text`. It looks again only from the last line on, or from the start of a key block that
    /// is still open.
    pub fn of(&mut self, text: &str, masker: &Masker) -> &[Range<usize>] {
        if self.found_with != masker.fingerprint {
            *self = Self { found_with: masker.fingerprint, ..Self::new(self.is_secret_file) };
        }
        if text.len() != self.length {
            let line_of =
                |byte: usize| text[..text.floor_char_boundary(byte)].rfind('\n').map_or(0, |newline| newline + 1);
            let mut from = line_of(self.length.min(text.len()));
            while let Some(open) = self.ranges.pop_if(|bytes| bytes.end >= from) {
                from = from.min(line_of(open.start));
            }
            let rest = &text[from..];
            let mut found = masker.ranges(rest);
            if self.is_secret_file {
                found.extend(known::values(rest));
            }
            // Until the secrets are known, any of the text may be one.
            if masker.known.is_none() {
                found.push(0..rest.len());
            }
            self.ranges.extend(merged(found).into_iter().map(|bytes| from + bytes.start..from + bytes.end));
            self.length = text.len();
        }
        &self.ranges
    }

    /// Returns whether some bytes of `text` hold a part of a secret.
    pub fn overlap(&mut self, bytes: &Range<usize>, text: &str, masker: &Masker) -> bool {
        self.of(text, masker).iter().any(|secret| secret.start < bytes.end && bytes.start < secret.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masker() -> Masker {
        let file = "# Mail\nSMTP_PW=sunshine # old\nPORT=3000\nexport MODE='production'\nDB_PASSWORD=postgres\nHOST=\"db-7.corp\"\r\n\
                    URL=mysql://app:opensesame@db/shop\nAPP_NAME=Storefront\nPIN=482913\n";
        let is_secret = |name: &str, _: &str| name.ends_with("PW") || name.ends_with("PASSWORD");
        let known = KnownSecrets::new([file, "moonlit harbour\n"], ["walrus"], is_secret);
        Masker::new(["/srv/people/robin", "robin", "Atelier", "localhost"].map(str::to_owned), Some(known.into()))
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
        "It is «sunshine», or «walrus», or «opensesame», or «moonlit harbour», at x«db-7.corp»; walruses are fine",
        r#"printf "a\npassword: «daisies»" 'a\n«sk-abcd»\n«walrus»\n«robin»'"#,
        "class Storefront: «482913», «sunshine»2 and pw_«sunshine»",
        ".env:3:PORT=«3000»\nexport MODE=«'production'»\nport 3000 in production, on postgres; PORT=30001",
        "def sign(secret_key: str, token: Token | None = None, password: SecretStr) -> bytes:\n    password: str",
        "const token = req.headers.authorization;\nlogin(password=password, token=token2, API_KEY=settings.API_KEY)",
        "  password: &'a Password,\n  secret: Option<Vec<u8>>,\n  password: string\n  password = raw\n  token: await f()",
        "A password is required. Bearer tokens expire. class PBKDF2SHA1PasswordHasher; RSA_PKCS1_2048_8192_SHA256",
        "commit 3de4d76a1b2c3d4e5f60718293a4b5c6d7e8f901 (3de4d76) https://example.org/a/commit/3de4d76a1b2c3d4e5f60718293a4b5c6d7e8f901",
        "MAIL_PW=«daisies» token: «t0psy7» Server=db;Password=«daisies»;\n  db_password: «daisies»\n«JBSWY3DPEHPK3PXPJBSW»",
    ];

    fn marked(text: &str, ranges: &[Range<usize>]) -> String {
        let mut marked = text.to_owned();
        for bytes in ranges.iter().rev() {
            marked.insert(bytes.end, '»');
            marked.insert(bytes.start, '«');
        }
        marked
    }

    #[test]
    fn of_a_secret_file_only_the_names_are_left() {
        for case in [
            "[mail]\nA=«b c»\r\nexport N = «1»\n# «ask Sam»\n#OLD=«x»\nEMPTY=\n",
            "{\n  \"user\": «\"me\",»\n  \"list\": [\n    «\"one\"»\n  ]\n}",
            "db:\n  - name: «shop»\n  key: |\n    «c2hvcnQ=»\n    «YWJjZA==»\n",
            "@@ -1 +1 @@\n-A=«old»\n+A=«new»\n12: B=«x»\n«db:5432:shop:me:word»\n«https://me:word@host»",
        ] {
            let text = case.replace(['«', '»'], "");
            assert_eq!(marked(&text, Secrets::new(true).of(&text, &masker())), case);
        }
    }

    #[test]
    fn all_is_hidden_until_the_secrets_are_known() {
        let mut secrets = Secrets::default();
        assert_eq!(marked("a walrus", secrets.of("a walrus", &Masker::new([], None))), "«a walrus»");
        assert_eq!(marked("a walrus", secrets.of("a walrus", &masker())), "a «walrus»");
    }

    #[test]
    fn secrets_are_found_whole_also_when_they_arrive_bit_by_bit() {
        for case in CASES {
            let text = case.replace(['«', '»'], "");
            let mut growing = Secrets::default();
            let masker = masker();
            assert_eq!(marked(&text, &masker.ranges(&text)), *case);
            for end in (1..=text.len()).filter(|end| text.is_char_boundary(*end)) {
                assert_eq!(growing.of(&text[..end], &masker), masker.ranges(&text[..end]), "{}", &text[..end]);
            }
        }
    }
}
