//! A text file seen as a model writes text, with its own conventions kept aside.

use std::borrow::Cow;
use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::diff::line_changes;
use crate::workspace::files::encoding::{BYTE_ORDER_MARK, Decoded, Encoding, decode, without_mark};

/// A text file that is being edited, with the encoding and line ending that it has to keep.
pub struct Document<'a> {
    text: Cow<'a, str>,
    encoding: Encoding,
    /// The length in bytes of the byte-order mark that the text starts with, if that is kept aside.
    mark_length: usize,
    /// What most of its lines end with, and so what new lines get.
    newline: &'static str,
}

impl<'a> Document<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let Decoded { text, encoding } =
            decode(bytes).context("it is binary, or UTF-16 that is damaged or has no byte-order mark")?;
        let mark_length = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len_utf8() } else { 0 };
        let newline = match text.matches('\n').count() {
            0 if text.contains('\r') => "\r",
            lines if 2 * text.matches("\r\n").count() > lines => "\r\n",
            _ => "\n",
        };
        Ok(Self { text, encoding, mark_length, newline })
    }

    fn body(&self) -> &str {
        &self.text[self.mark_length..]
    }

    /// Returns the text with line feeds alone.
    pub fn text(&self) -> String {
        if self.newline == "\r" { self.body().replace('\r', "\n") } else { self.body().replace("\r\n", "\n") }
    }

    /// Returns each line's text and ending.
    pub(crate) fn lines(&self) -> Vec<(&str, &str)> {
        self.body().split_inclusive('\n').map(split_ending).collect()
    }

    /// Reads a file with any byte-order mark as a part of its first line.
    pub(crate) fn with_mark_as_text(bytes: &'a [u8]) -> Result<Self> {
        let document = Self::new(bytes)?;
        // UTF-16 cannot be read without its mark.
        let is_optional = matches!(document.encoding, Encoding::Utf8 | Encoding::Unknown);
        Ok(if is_optional { Self { mark_length: 0, ..document } } else { document })
    }

    pub fn newline(&self) -> &'static str {
        self.newline
    }

    /// Returns the file's bytes with another body, in the file's encoding.
    pub(crate) fn with_body(&self, body: &str) -> Result<Vec<u8>> {
        if self.encoding == Encoding::Unknown {
            let known: HashSet<_> = self.text.chars().filter(|character| !character.is_ascii()).collect();
            if let Some(new) = body.chars().find(|character| !character.is_ascii() && !known.contains(character)) {
                bail!(
                    r"it is not UTF-8, so the bytes for {new} are not known. Write ASCII and keep each \xNN, or convert the file first with iconv."
                );
            }
        }
        let mark = &self.text[..self.mark_length];
        Ok(self.encoding.encode(&[mark, if mark.is_empty() { body } else { without_mark(body) }].concat()))
    }

    /// Returns `text` as this file's new content, in its conventions.
    pub fn rewritten(&self, text: &str) -> Result<Vec<u8>> {
        if self.body().contains(['\r', '\n']) {
            self.with_body(&self.conform(self.body(), without_mark(text)))
        } else {
            self.with_body(text)
        }
    }

    /// Returns the content with the one occurrence of `old` replaced, or `None` if there is none. Line endings need not
    /// match.
    pub(crate) fn replaced(&self, old: &str, new: &str) -> Result<Option<Vec<u8>>> {
        let body = self.text();
        let old = old.replace("\r\n", "\n").replace(self.newline, "\n");
        let Some((start, step)) = body.find(&old).zip(old.chars().next().map(char::len_utf8)) else { return Ok(None) };
        // Occurrences that overlap count too.
        let next = |at: &usize| Some(at + step + body[at + step..].find(&old)?);
        let places = std::iter::successors(Some(start), next).take(10);
        let lines: Vec<_> = places.map(|at| body[..at].matches('\n').count()).collect();
        ensure!(
            lines.len() == 1,
            "old_text occurs more than once ({}). Include more of the text around it, or set replace_all.",
            line_numbers(&lines)
        );
        let end = self.offset_with_returns(start + old.len());
        let start = self.offset_with_returns(start);
        let body = self.body();
        self.with_body(&[&body[..start], &self.conform(&body[start..end], new), &body[end..]].concat()).map(Some)
    }

    /// Returns the lines around those most like the first few of `wanted`, to help the next try.
    pub(crate) fn nearest(&self, wanted: &str) -> String {
        let head = |line: &str| line.trim().chars().take(200).collect::<String>();
        let wanted: Vec<_> = wanted.lines().map(head).skip_while(String::is_empty).take(4).collect();
        let lines: Vec<_> = self.body().lines().take(50_000).map(head).collect();
        let score = |start: usize| {
            lines[start..].iter().zip(&wanted).map(|(line, wanted)| strsim::sorensen_dice(line, wanted)).sum::<f64>()
                / wanted.len() as f64
        };
        let scores = (0..lines.len()).map(score).enumerate();
        let best = scores.filter(|(_, score)| *score > 0.3).min_by(|a, b| b.1.total_cmp(&a.1));
        let Some((index, _)) = best else { return String::new() };
        let rows = self.body().lines().enumerate().skip(index.saturating_sub(2)).take(8);
        let rows: Vec<_> =
            rows.map(|(index, line)| format!("{}: {}", index + 1, &line[..line.floor_char_boundary(300)])).collect();
        format!("\nThe nearest lines:\n{}", rows.join("\n"))
    }

    /// Returns `new` with this file's line endings. Where those are mixed, each line that stays as it is in `old` keeps
    /// its own.
    fn conform(&self, old: &str, new: &str) -> String {
        if [0, self.body().matches('\n').count()].contains(&self.body().matches("\r\n").count()) {
            return new.replace("\r\n", "\n").replace('\n', self.newline);
        }
        let [(old_texts, old_endings), (texts, endings)] =
            [old, new].map(|text| text.split_inclusive('\n').map(split_ending).collect::<(Vec<_>, Vec<_>)>());
        let mut result = String::new();
        for (_, old_lines, lines) in line_changes(&old_texts, &texts) {
            for (offset, line) in lines.enumerate() {
                let replaced =
                    old_lines.clone().nth(offset).map(|line| old_endings[line]).filter(|ending| !ending.is_empty());
                result.extend([
                    texts[line],
                    if endings[line].is_empty() { "" } else { replaced.unwrap_or(self.newline) },
                ]);
            }
        }
        result
    }

    /// Turns an offset that counts CR LF as one byte into a true one.
    fn offset_with_returns(&self, offset: usize) -> usize {
        let returns = self.body().match_indices("\r\n").enumerate();
        offset + returns.take_while(|(earlier, (at, _))| at - earlier < offset).count()
    }
}

pub(crate) fn split_ending(line: &str) -> (&str, &str) {
    let text = line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')).unwrap_or(line);
    line.split_at(text.len())
}

/// Returns a list such as `lines 3, 7`, from indices that count from 0.
pub(crate) fn line_numbers(indices: &[usize]) -> String {
    format!("lines {}", indices.iter().take(10).map(|index| (index + 1).to_string()).collect::<Vec<_>>().join(", "))
}
