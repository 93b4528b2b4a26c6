//! A text file seen as a model writes text, with its own conventions kept aside.

use anyhow::{Result, anyhow, bail, ensure};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Document<'a> {
    mark: &'a str,
    body: &'a str,
    /// What most of its lines end with, and so what new lines get.
    newline: &'static str,
}

impl<'a> Document<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        ensure!(!bytes.contains(&0), "it is binary or UTF-16, and only UTF-8 text can be edited");
        let text = str::from_utf8(bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count() + 1;
            anyhow!("line {line} is not UTF-8, and an edit would damage it")
        })?;
        let (mark, body) = text.split_at(if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
        let newline = if 2 * body.matches("\r\n").count() > body.matches('\n').count() { "\r\n" } else { "\n" };
        Ok(Self { mark, body, newline })
    }

    /// Each line's text and ending.
    pub(super) fn lines(&self) -> Vec<(&'a str, &'a str)> {
        self.body.split_inclusive('\n').map(split_ending).collect()
    }

    pub(super) fn newline(&self) -> &'static str {
        self.newline
    }

    pub(super) fn with_body(&self, body: &str) -> Vec<u8> {
        [self.mark, without_mark(body)].concat().into_bytes()
    }

    /// `text` as this file's new content, in its conventions.
    pub fn rewritten(&self, text: &str) -> Vec<u8> {
        match self.body.contains('\n') {
            true => self.with_body(&self.conform(text)),
            false => self.with_body(text),
        }
    }

    /// The content with the one occurrence of `old` replaced. Line endings need not match.
    pub fn replaced(&self, old: &str, new: &str) -> Result<Vec<u8>> {
        let (body, old) = (self.body.replace("\r\n", "\n"), without_mark(old).replace("\r\n", "\n"));
        let Some(first_character) = old.chars().next() else {
            bail!("old_text is empty. Use write_file to create a file.")
        };
        let Some(start) = body.find(&old) else {
            bail!("old_text was not found. Copy it exactly, indentation included.{}", self.nearest(&old));
        };
        // Occurrences that overlap count too.
        let next =
            |at: &usize| Some(at + first_character.len_utf8() + body[at + first_character.len_utf8()..].find(&old)?);
        let line_of = |at: usize| body[..at].matches('\n').count() + 1;
        let lines: Vec<_> =
            std::iter::successors(Some(start), next).take(10).map(|at| line_of(at).to_string()).collect();
        ensure!(
            lines.len() == 1,
            "old_text occurs more than once (lines {}). Include more of the text around it.",
            lines.join(", ")
        );
        let (start, end) = (self.offset_with_returns(start), self.offset_with_returns(start + old.len()));
        Ok(self.with_body(&[&self.body[..start], &self.conform(new), &self.body[end..]].concat()))
    }

    /// The lines around the one most like the first line of `wanted`, to help the next try.
    pub(super) fn nearest(&self, wanted: &str) -> String {
        let head = |line: &str| line.trim().chars().take(200).collect::<String>();
        let Some(wanted) = wanted.lines().map(head).find(|line| !line.is_empty()) else { return String::new() };
        let scores = self.body.lines().take(50_000).map(|line| strsim::sorensen_dice(&head(line), &wanted)).enumerate();
        let best = scores.filter(|(_, score)| *score > 0.4).min_by(|a, b| b.1.total_cmp(&a.1));
        let Some((index, _)) = best else { return String::new() };
        let rows = self.body.lines().enumerate().skip(index.saturating_sub(2)).take(8);
        let rows: Vec<_> =
            rows.map(|(index, line)| format!("{}: {}", index + 1, &line[..line.floor_char_boundary(300)])).collect();
        format!(" The nearest lines:\n{}", rows.join("\n"))
    }

    fn conform(&self, text: &str) -> String {
        text.replace("\r\n", "\n").replace('\n', self.newline)
    }

    /// Turns an offset that counts CR LF as one byte into a true one.
    fn offset_with_returns(&self, offset: usize) -> usize {
        let returns = self.body.match_indices("\r\n").enumerate();
        offset + returns.take_while(|(earlier, (at, _))| at - earlier < offset).count()
    }
}

pub(super) fn split_ending(line: &str) -> (&str, &str) {
    let text = line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')).unwrap_or(line);
    line.split_at(text.len())
}

pub(super) fn without_mark(text: &str) -> &str {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}
