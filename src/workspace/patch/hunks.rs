//! Finds where each hunk belongs and applies it. The body decides; line numbers only settle ties.

use anyhow::{Result, bail};

use crate::workspace::Document;
use crate::workspace::document::{split_ending, without_mark};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Both,
    Old,
    New,
}

#[derive(Debug)]
pub struct HunkLine {
    pub side: Side,
    pub text: String,
    pub crlf: bool,
    /// Marked `\ No newline at end of file`.
    pub unterminated: bool,
}

#[derive(Debug, Default)]
pub struct Hunk {
    /// From the header: the first old line, or for a pure insertion the line before it.
    pub old_start: Option<usize>,
    /// Lines somewhere above the hunk, outermost first.
    pub headings: Vec<String>,
    pub at_end: bool,
    pub lines: Vec<HunkLine>,
}

impl Hunk {
    pub fn push(&mut self, side: Side, line: &str) {
        let (text, ending) = split_ending(line);
        self.lines.push(HunkLine { side, text: text.to_owned(), crlf: ending == "\r\n", unterminated: false });
    }

    /// Takes a line of a unified body; `false` if it is none.
    pub fn push_unified(&mut self, line: &str) -> bool {
        match line.as_bytes() {
            [b' ', ..] => self.push(Side::Both, &line[1..]),
            [b'-', ..] => self.push(Side::Old, &line[1..]),
            [b'+', ..] => self.push(Side::New, &line[1..]),
            [b'\\', ..] => self.mark_unterminated(),
            // Editors and models strip the space of an empty context line.
            b"\n" | b"\r\n" => self.push(Side::Both, line),
            _ => return false,
        }
        true
    }

    pub fn mark_unterminated(&mut self) {
        if let Some(last) = self.lines.last_mut() {
            last.unterminated = true;
        }
    }

    /// Drops blank lines that only separated this hunk from what follows.
    pub fn trim(&mut self, separators: usize) {
        self.lines.truncate(self.lines.len().saturating_sub(separators));
    }

    pub fn starts_a_file(&self) -> bool {
        self.old_start == Some(0) && self.old_lines().next().is_none()
    }

    fn old_lines(&self) -> impl Iterator<Item = &HunkLine> {
        self.lines.iter().filter(|line| line.side != Side::New)
    }
}

pub fn apply(document: &Document, hunks: &[Hunk]) -> Result<Vec<u8>> {
    let lines = document.lines();
    let mut placed: Vec<(usize, &Hunk)> = Vec::new();
    for (number, hunk) in (1..).zip(hunks) {
        match locate(document, &lines, hunk) {
            Ok(start) => placed.push((start, hunk)),
            Err(error) => bail!("hunk {number} {error}"),
        }
    }
    placed.sort_by_key(|(start, _)| *start);

    let mut result: Vec<(&str, &str)> = Vec::new();
    let mut next = 0;
    let mut ends_bare = lines.last().is_some_and(|(_, ending)| ending.is_empty());
    for (start, hunk) in placed {
        // Hunks may share context, but not what they change.
        let leading_context = hunk.lines.iter().take_while(|line| line.side == Side::Both).count();
        let trailing_context =
            hunk.lines[leading_context..].iter().rev().take_while(|line| line.side == Side::Both).count();
        if start + leading_context < next {
            bail!("two hunks change the lines around line {next}");
        }
        result.extend(&lines[next..start + leading_context]);
        next = start + leading_context;
        // The patch's own endings count only if it has shown that it knows the file's.
        let mut quoted = hunk.old_lines().zip(&lines[start..]);
        let knows_endings = lines.is_empty()
            || (hunk.old_lines().any(|line| line.crlf)
                && quoted.all(|(line, (_, ending))| line.crlf == (*ending == "\r\n")));
        for line in &hunk.lines[leading_context..hunk.lines.len() - trailing_context] {
            match line.side {
                Side::Both => result.push(lines[next]),
                Side::New if !knows_endings => result.push((&line.text, document.newline())),
                Side::New => result.push((&line.text, if line.crlf { "\r\n" } else { "\n" })),
                Side::Old => {}
            }
            next += usize::from(line.side != Side::New);
        }
        if next + trailing_context == lines.len() && hunk.lines.iter().any(|line| line.unterminated) {
            ends_bare = hunk.lines.iter().any(|line| line.unterminated && line.side != Side::Old);
        }
    }
    result.extend(&lines[next..]);

    let mut body = String::new();
    for (index, (text, ending)) in result.iter().enumerate() {
        body.push_str(text);
        if !(ends_bare && index + 1 == result.len()) {
            body.push_str(if ending.is_empty() { document.newline() } else { ending });
        }
    }
    Ok(if lines.is_empty() { body.into_bytes() } else { document.with_body(&body) })
}

/// The index of the hunk's first old line.
fn locate(document: &Document, lines: &[(&str, &str)], hunk: &Hunk) -> Result<usize> {
    let old: Vec<&str> = hunk.old_lines().map(|line| without_mark(&line.text)).collect();
    let scopes = scopes(lines, &hunk.headings);
    if old.is_empty() {
        return match (hunk.old_start, &scopes[..]) {
            (Some(start), _) if start <= lines.len() => Ok(start),
            (None, [heading]) => Ok(heading + 1),
            _ if lines.is_empty() || hunk.at_end => Ok(lines.len()),
            _ => bail!("has no context lines to say where it goes"),
        };
    }
    let exact: fn(&str) -> &str = |text| text;
    for normal in [exact, str::trim_end] {
        let fits = |start: &usize| {
            let here = lines.get(*start..).and_then(|rest| rest.get(..old.len()));
            here.is_some_and(|here| here.iter().zip(&old).all(|((text, _), old)| normal(text) == normal(old)))
        };
        let stated = if hunk.at_end {
            lines.len().checked_sub(old.len())
        } else {
            hunk.old_start.map(|start| start.saturating_sub(1))
        };
        if let Some(start) = stated.filter(fits) {
            return Ok(start);
        }
        let mut found: Vec<usize> = (0..lines.len()).filter(fits).collect();
        if !scopes.is_empty() {
            found = first_after_each(&scopes, &found, 0);
        }
        match found[..] {
            [] => {}
            [start] => return Ok(start),

            _ => {
                let numbers: Vec<_> = found.iter().take(10).map(|start| (start + 1).to_string()).collect();
                bail!("matches in several places (lines {}). Give more context lines.", numbers.join(", "));
            }
        }
    }
    bail!(
        "does not match the file. Its context and removed lines must be copied exactly.{}",
        document.nearest(&old.join("\n"))
    )
}

/// Every line that the innermost of `headings` can mean; none if they are not in the file.
fn scopes(lines: &[(&str, &str)], headings: &[String]) -> Vec<usize> {
    let places = |heading: &String| -> Vec<usize> {
        // `def get` does not mean `def get_all`.
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let opens = |text: &str| {
            text.trim_start()
                .strip_prefix(heading)
                .is_some_and(|rest| !(rest.starts_with(is_word) && heading.ends_with(is_word)))
        };
        (0..lines.len()).filter(|index| opens(lines[*index].0)).collect()
    };
    headings.iter().map(places).reduce(|outer, inner| first_after_each(&outer, &inner, 1)).unwrap_or_default()
}

/// For each of `starts`, the first of `places` at least `gap` lines further on. Both are in order.
fn first_after_each(starts: &[usize], places: &[usize], gap: usize) -> Vec<usize> {
    let mut firsts: Vec<_> = starts
        .iter()
        .filter_map(|start| places.get(places.partition_point(|place| *place < start + gap)).copied())
        .collect();
    firsts.dedup();
    firsts
}
