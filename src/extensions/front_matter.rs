//! The YAML between two lines of `---` at the start of a Markdown file.
//!
//! Other programs take it loosely, so each member is read by itself and only when it is asked for.

use saphyr_parser::{Event, Parser, ScanError};

/// A fault in a file.
#[derive(Debug, PartialEq)]
pub struct Mistake {
    /// The line that it is on, counted from 1, if it is on one.
    pub line: Option<usize>,
    pub text: String,
}

impl Mistake {
    /// Returns a fault of the file as a whole.
    pub fn new(text: impl ToString) -> Self {
        Self::at(None, text)
    }

    pub fn at(line: Option<usize>, text: impl ToString) -> Self {
        Self { line, text: text.to_string() }
    }
}

/// The front matter of a file, which is empty if there is none.
#[derive(Default)]
pub struct FrontMatter<'a> {
    /// All the file's lines up to the closing fence.
    lines: Vec<&'a str>,
}

impl<'a> FrontMatter<'a> {
    /// Returns a text's front matter and its body.
    pub fn split(text: &'a str) -> Result<(Self, &'a str), Mistake> {
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        let is_fence = |index: &usize| lines.get(*index).is_some_and(|line| line.trim_end() == "---");
        let Some(first) = lines.iter().position(|line| !line.trim().is_empty()).filter(is_fence) else {
            return Ok((Self::default(), text.trim()));
        };
        let last = (first + 1..lines.len()).find(is_fence);
        let last = last.ok_or(Mistake::at(Some(first + 1), "its front matter has no closing line of ---"))?;
        let body = &text[lines[..=last].iter().map(|line| line.len()).sum()..];
        lines.truncate(last);
        Ok((Self { lines }, body.trim()))
    }

    /// Returns the index of a top-level member's first line, and its lines.
    fn member(&self, name: &str) -> Option<(usize, &[&'a str])> {
        let is_start =
            |line: &&str| line.split_once(':').is_some_and(|(key, _)| key.trim_end().trim_matches(['"', '\'']) == name);
        let start = self.lines.iter().position(is_start)?;
        let goes_on = |line: &&&str| line.starts_with(|first: char| first.is_whitespace() || "-]#".contains(first));
        let length = 1 + self.lines[start + 1..].iter().take_while(goes_on).count();
        Some((start, &self.lines[start..start + length]))
    }

    /// Returns a member that is text and not blank.
    pub fn text(&self, name: &str) -> Result<Option<String>, Mistake> {
        let Some((start, lines)) = self.member(name) else { return Ok(None) };
        // Text that was copied from a web page may have a no-break space after the colon.
        let yaml = lines.concat().replace('\u{a0}', " ");
        let written = yaml.split_once(':').map_or("", |(_, value)| value.trim());
        // The YAML is read as events, so that neither depth nor aliases cost anything.
        let events = Parser::new_from_str(&yaml).map(|event| Ok(event?.0)).collect::<Result<Vec<_>, ScanError>>();
        let text = match events.as_deref() {
            Ok([_, _, Event::MappingStart(..), _, Event::Scalar(text, ..), ..]) => text.to_string(),
            Ok([_, _, Event::MappingStart(..), _, Event::MappingStart(..) | Event::SequenceStart(..), ..]) => {
                return Ok(None);
            }
            // Plain text that is no valid YAML, such as "Use when: …" without quotes, is taken as written.
            _ if !written.starts_with(['"', '\'', '[', '{', '|', '>']) => written.to_owned(),
            Ok(_) => return Ok(None),
            Err(error) => {
                let line = start + error.marker().line().min(lines.len());
                return Err(Mistake::at(Some(line), format!("its {name} is not YAML: {}", error.info())));
            }
        };
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    /// Like [`text`](Self::text), but takes as written what YAML reads as something else, such as `[file] [line]`.
    pub fn loose_text(&self, name: &str) -> Option<String> {
        let written = || Some(self.member(name)?.1.concat().split_once(':')?.1.trim().to_owned());
        let is_blank = |text: &String| {
            ["", "\"\"", "''"].contains(&text.as_str()) || text.starts_with('#') && !text.contains('\n')
        };
        self.text(name).ok().flatten().or_else(|| written().filter(|text| !is_blank(text)))
    }

    pub fn line_of(&self, name: &str) -> Option<usize> {
        self.member(name).map(|(start, _)| start + 1)
    }

    /// Returns the names of the first few top-level members that are not among the `known`.
    pub fn other_members(&self, known: &[&str]) -> Vec<String> {
        const MAX_NAMES: usize = 20;
        const MAX_NAME_BYTES: usize = 40;
        let is_name = |key: &&str| {
            key.starts_with(char::is_alphabetic) && key.len() <= MAX_NAME_BYTES && !key.contains(char::is_whitespace)
        };
        let keys =
            self.lines.iter().filter_map(|line| Some(line.split_once(':')?.0.trim_end().trim_matches(['"', '\''])));
        keys.filter(is_name).filter(|key| !known.contains(key)).take(MAX_NAMES).map(str::to_owned).collect()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Mistake> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        match text.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(Some(true)),
            "false" | "no" | "off" => Ok(Some(false)),
            _ => Err(Mistake::at(self.line_of(name), format!("its {name} has to be true or false"))),
        }
    }

    /// Returns the items of a member that is a list, or a text with commas. They are taken as written, since a glob
    /// without quotes is seldom valid YAML.
    pub fn list(&self, name: &str) -> Vec<String> {
        let Some((_, lines)) = self.member(name) else { return Vec::new() };
        let lines = lines.iter().map(|line| line.split(" #").next().unwrap_or_default().trim());
        let yaml = lines.filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n");
        let written = yaml.split_once(':').map_or("", |(_, value)| value.trim());
        let written = written.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(written);
        let mut open_braces = 0_usize;
        let items = written.split(|letter| {
            match letter {
                '{' => open_braces += 1,
                '}' => open_braces = open_braces.saturating_sub(1),
                _ => {}
            }
            letter == '\n' || (letter == ',' && open_braces == 0)
        });
        let bare = |item: &str| item.trim_start_matches("- ").trim().trim_matches(['"', '\'']).to_owned();
        items.map(bare).filter(|item| !item.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::FrontMatter;

    #[test]
    fn a_flag_is_read_whatever_follows_its_colon() {
        for written in ["hidden: true", "hidden:\u{a0}\"true\"", "hidden:true", "hidden: True # for now"] {
            let text = format!("---\n{written}\n---\n");
            assert_eq!(FrontMatter::split(&text).unwrap().0.flag("hidden"), Ok(Some(true)), "{written}");
        }
    }

    #[test]
    fn a_list_is_read_however_it_is_written() {
        for written in [
            "paths:\n  - \"src/*.{ts,tsx}\"\n  - '**/*.md' # docs\nother: x",
            "paths:\n# the code\n- src/*.{ts,tsx}\n\n- **/*.md",
            "paths: [\"src/*.{ts,tsx}\", \"**/*.md\"]",
            "paths: [\n  src/*.{ts,tsx},\n  **/*.md,\n]",
            "paths: src/*.{ts,tsx}, **/*.md",
            "paths: \"src/*.{ts,tsx},**/*.md\"",
        ] {
            let text = format!("---\n{written}\n---\nBody");
            let (front_matter, body) = FrontMatter::split(&text).unwrap();
            assert_eq!(front_matter.list("paths"), ["src/*.{ts,tsx}", "**/*.md"], "{written}");
            assert_eq!(body, "Body");
        }
    }
}
