//! Finds where each hunk belongs and applies it. The body decides; line numbers only settle ties.

use anyhow::{Result, bail};

use crate::workspace::Document;
use crate::workspace::edit::document::{line_numbers, split_ending};
use crate::workspace::edit::indentation::{Reindenter, unit_of};
use crate::workspace::files::encoding::without_mark;

/// Whether a hunk's line is context, is removed or is added.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Both,
    Old,
    New,
}

/// One line of a hunk, without its sign and its ending.
#[derive(Clone, Debug)]
pub struct HunkLine {
    pub side: Side,
    pub text: String,
    pub crlf: bool,
    /// The line is marked `\ No newline at end of file`.
    pub unterminated: bool,
}

/// One run of changed lines in a patch, with its context and any hints of where it goes.
#[derive(Clone, Debug, Default)]
pub struct Hunk {
    /// The line number in the header: the first old line, or for a pure insertion the line before it.
    pub old_start: Option<usize>,
    /// Lines somewhere above the hunk, outermost first.
    pub headings: Vec<String>,
    pub at_end: bool,
    /// The hunk's own header ends in CR LF, so the ends of its lines say nothing about the file.
    pub is_all_crlf: bool,
    pub lines: Vec<HunkLine>,
}

impl Hunk {
    pub fn push(&mut self, side: Side, line: &str) {
        let (text, ending) = split_ending(line);
        self.lines.push(HunkLine { side, text: text.to_owned(), crlf: ending == "\r\n", unterminated: false });
    }

    /// Adds a line of a unified body, or returns `false` if it is no such line.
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
            // With no line feed after it in the file, a carriage return is text.
            if last.crlf && !self.is_all_crlf {
                last.text.push('\r');
            }
            last.crlf = false;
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

/// Why a hunk has no place.
pub enum Miss {
    NoContext,
    Nowhere,
    Several(Vec<usize>),
    /// The hunk would fit at this line, but for how its lines nest.
    Misnested(usize),
}

/// A hunk whose place is found: the index of its first old line, and the hunk in the file's indentation.
pub type Placed = (usize, Hunk);

pub fn apply(document: &Document, hunks: &[Hunk]) -> Result<Vec<u8>> {
    let lines = document.lines();
    let place = |(number, hunk): (usize, &Hunk)| {
        let nearest =
            || document.nearest(&hunk.old_lines().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n"));
        match locate(&lines, hunk) {
            Ok(placed) => Ok(placed),
            Err(Miss::NoContext) => bail!("hunk {number} has no context lines to say where it goes"),
            Err(Miss::Several(starts)) => {
                bail!("hunk {number} matches in several places ({}). Give more context lines.", line_numbers(&starts))
            }
            Err(Miss::Misnested(start)) => {
                bail!("hunk {number} is indented otherwise than the file from line {}.{}", start + 1, nearest())
            }
            Err(Miss::Nowhere) => bail!(
                "hunk {number} does not match the file. Its context and removed lines must be copied exactly.{}",
                nearest()
            ),
        }
    };
    splice(document, &lines, (1..).zip(hunks).map(place).collect::<Result<_>>()?)
}

pub fn splice(document: &Document, lines: &[(&str, &str)], mut placed: Vec<Placed>) -> Result<Vec<u8>> {
    placed.sort_by_key(|(start, _)| *start);
    let mut result: Vec<(&str, &str)> = Vec::new();
    let mut next = 0;
    let mut ends_bare = lines.last().is_some_and(|(_, ending)| ending.is_empty());
    for &(start, ref hunk) in &placed {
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
        let mut quoted = hunk.old_lines().zip(&lines[start..]).filter(|(_, (_, ending))| !ending.is_empty()).peekable();
        let shows_an_ending = quoted.peek().is_some() || hunk.lines.iter().any(|line| line.crlf && !hunk.is_all_crlf);
        let knows_endings =
            lines.is_empty() || (shows_an_ending && quoted.all(|(line, (_, ending))| line.crlf == (*ending == "\r\n")));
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
    document.with_body(&body)
}

/// Finds a hunk's place. It tries exactly, then without trailing space, then without indentation. Only an exact match
/// may rely on its line number: a looser one has to be the only one.
pub fn locate(lines: &[(&str, &str)], hunk: &Hunk) -> Result<Placed, Miss> {
    let old: Vec<&str> = hunk.old_lines().map(|line| line.text.as_str()).collect();
    let scopes = scopes(lines, &hunk.headings);
    if old.is_empty() {
        return match (hunk.old_start, &scopes[..]) {
            (Some(start), _) if start <= lines.len() => Ok(start),
            (None, [heading]) => Ok(heading + 1),
            _ if lines.is_empty() || hunk.at_end => Ok(lines.len()),
            _ => Err(Miss::NoContext),
        }
        .map(|start| (start, hunk.clone()));
    }
    let passes: [fn(&str) -> &str; 3] =
        [|text| text, |text| without_mark(text).trim_end(), |text| without_mark(text).trim()];
    let fits_as = |normal: fn(&str) -> &str, start: usize| {
        let here = lines.get(start..).and_then(|rest| rest.get(..old.len()));
        here.is_some_and(|here| here.iter().zip(&old).all(|((text, _), old)| normal(text) == normal(old)))
    };
    // Under a heading the first place counts, even if a later one is more exact.
    let fitting = |normal| (0..lines.len()).filter(move |start| fits_as(normal, *start));
    let firsts = (!scopes.is_empty()).then(|| first_after_each(&scopes, &Vec::from_iter(fitting(passes[2])), 0));
    for (pass, normal) in passes.into_iter().enumerate() {
        let fits = |start: &usize| fits_as(normal, *start);
        let stated = if hunk.at_end {
            lines.len().checked_sub(old.len())
        } else {
            hunk.old_start.map(|start| start.saturating_sub(1)).filter(|_| pass == 0)
        };
        let found = match (stated.filter(fits), &firsts) {
            (Some(start), _) => vec![start],
            (None, Some(firsts)) => firsts.iter().copied().filter(fits).collect(),
            (None, None) => fitting(normal).collect(),
        };
        match found[..] {
            [] => {}
            [start] if pass < 2 => return Ok((start, hunk.clone())),
            [start] => {
                return reindented(hunk, &lines[start..], unit_of(lines.iter().map(|line| line.0)))
                    .map(|hunk| (start, hunk))
                    .ok_or(Miss::Misnested(start));
            }
            _ => return Err(Miss::Several(found)),
        }
    }
    Err(Miss::Nowhere)
}

fn reindented(hunk: &Hunk, lines: &[(&str, &str)], unit: &str) -> Option<Hunk> {
    let pairs = hunk.old_lines().zip(lines).map(|(quoted, (real, _))| (quoted.text.as_str(), *real));
    let new = hunk.lines.iter().filter(|line| line.side == Side::New).map(|line| line.text.as_str());
    let reindenter = Reindenter::new(pairs, new, unit)?;
    let mut result = hunk.clone();
    for line in result.lines.iter_mut().filter(|line| line.side == Side::New) {
        line.text = reindenter.convert(&line.text)?;
    }
    Some(result)
}

/// Returns every line that the innermost of `headings` can mean; none if they are not in the file.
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

/// Returns, for each of `starts`, the first of `places` at least `gap` lines further on. Both are in order.
fn first_after_each(starts: &[usize], places: &[usize], gap: usize) -> Vec<usize> {
    let mut firsts: Vec<_> = starts
        .iter()
        .filter_map(|start| places.get(places.partition_point(|place| *place < start + gap)).copied())
        .collect();
    firsts.dedup();
    firsts
}
