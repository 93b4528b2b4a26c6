//! A text file seen as a model writes text, with its own conventions kept aside.

use anyhow::{Result, anyhow, ensure};

use super::diff::line_changes;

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
        let newline = match body.matches('\n').count() {
            0 if body.contains('\r') => "\r",
            lines if 2 * body.matches("\r\n").count() > lines => "\r\n",
            _ => "\n",
        };
        Ok(Self { mark, body, newline })
    }

    /// Returns the text with line feeds alone.
    pub fn text(&self) -> String {
        if self.newline == "\r" { self.body.replace('\r', "\n") } else { self.body.replace("\r\n", "\n") }
    }

    /// Each line's text and ending.
    pub(super) fn lines(&self) -> Vec<(&'a str, &'a str)> {
        self.body.split_inclusive('\n').map(split_ending).collect()
    }

    /// With any byte-order mark as a part of its first line.
    pub(super) fn with_mark_as_text(bytes: &'a [u8]) -> Result<Self> {
        let document = Self::new(bytes)?;
        Ok(Self { mark: "", body: str::from_utf8(bytes)?, ..document })
    }

    pub(super) fn newline(&self) -> &'static str {
        self.newline
    }

    pub(super) fn with_body(&self, body: &str) -> Vec<u8> {
        [self.mark, if self.mark.is_empty() { body } else { without_mark(body) }].concat().into_bytes()
    }

    /// `text` as this file's new content, in its conventions.
    pub fn rewritten(&self, text: &str) -> Vec<u8> {
        match self.body.contains(['\r', '\n']) {
            true => self.with_body(&self.conform(self.body, without_mark(text))),
            false => self.with_body(text),
        }
    }

    /// The content with the one occurrence of `old` replaced; `None` if there is none. Line endings need not match.
    pub(super) fn replaced(&self, old: &str, new: &str) -> Result<Option<Vec<u8>>> {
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
        let (start, end) = (self.offset_with_returns(start), self.offset_with_returns(start + old.len()));
        Ok(Some(
            self.with_body(
                &[&self.body[..start], &self.conform(&self.body[start..end], new), &self.body[end..]].concat(),
            ),
        ))
    }

    /// The lines around those most like the first few of `wanted`, to help the next try.
    pub(super) fn nearest(&self, wanted: &str) -> String {
        let head = |line: &str| line.trim().chars().take(200).collect::<String>();
        let wanted: Vec<_> = wanted.lines().map(head).skip_while(String::is_empty).take(4).collect();
        let lines: Vec<_> = self.body.lines().take(50_000).map(head).collect();
        let score = |start: usize| {
            lines[start..].iter().zip(&wanted).map(|(line, wanted)| strsim::sorensen_dice(line, wanted)).sum::<f64>()
                / wanted.len() as f64
        };
        let scores = (0..lines.len()).map(score).enumerate();
        let best = scores.filter(|(_, score)| *score > 0.3).min_by(|a, b| b.1.total_cmp(&a.1));
        let Some((index, _)) = best else { return String::new() };
        let rows = self.body.lines().enumerate().skip(index.saturating_sub(2)).take(8);
        let rows: Vec<_> =
            rows.map(|(index, line)| format!("{}: {}", index + 1, &line[..line.floor_char_boundary(300)])).collect();
        format!("\nThe nearest lines:\n{}", rows.join("\n"))
    }

    /// `new` with this file's line endings. Where those are mixed, each line that stays as it is in `old` keeps its own.
    fn conform(&self, old: &str, new: &str) -> String {
        if [0, self.body.matches('\n').count()].contains(&self.body.matches("\r\n").count()) {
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

/// Of lines counted from 0.
pub(super) fn line_numbers(indices: &[usize]) -> String {
    format!("lines {}", indices.iter().take(10).map(|index| (index + 1).to_string()).collect::<Vec<_>>().join(", "))
}
