//! Carries a model's idea of a file's indentation over to the file's own.

use std::collections::BTreeMap;

const TAB_WIDTH: usize = 4;

pub fn split(line: &str) -> (&str, &str) {
    line.split_at(line.len() - line.trim_start_matches([' ', '\t']).len())
}

/// Gives the first line of `code` this indentation, and moves the other lines with it.
pub fn reindent(code: &str, indent: &str) -> String {
    let own = code.lines().find(|line| !line.trim().is_empty()).map_or("", |line| split(line).0);
    let moved = |line: &str| match line.strip_prefix(own) {
        Some(rest) if !line.trim().is_empty() => format!("{indent}{rest}\n"),
        _ => format!("{line}\n"),
    };
    code.lines().map(moved).collect()
}

fn width(indent: &str) -> usize {
    indent.len() + (TAB_WIDTH - 1) * indent.matches('\t').count()
}

/// Returns one level of indentation: a tab, or the usual number of spaces by which a line goes deeper than the one
/// before.
pub fn unit_of<'a>(lines: impl Iterator<Item = &'a str>) -> &'static str {
    let indents: Vec<_> = lines.filter(|line| !line.trim().is_empty()).map(|line| split(line).0).collect();
    let count = |unit: &&str| indents.windows(2).filter(|pair| pair[1].strip_prefix(pair[0]) == Some(unit)).count();
    ["  ", "\t", "    "].into_iter().max_by_key(count).unwrap_or_default()
}

/// Converts the indentation of a model's new lines to the file's, going by the lines that it has quoted.
pub struct Reindenter<'a> {
    /// The file's indentation for each width that the model has quoted.
    known: BTreeMap<usize, &'a str>,
    /// How many of the model's columns make one `unit` of the file.
    columns: usize,
    unit: String,
}

impl<'a> Reindenter<'a> {
    /// Learns the conversion from `pairs`, the quoted lines with the file's, and from `new`, the lines to come. Returns
    /// `None` if the model's lines nest otherwise than the file's, for then it has the structure wrong.
    pub fn new(
        pairs: impl Iterator<Item = (&'a str, &'a str)>,
        new: impl Iterator<Item = &'a str>,
        file_unit: &str,
    ) -> Option<Self> {
        let mut known = BTreeMap::new();
        for (quoted, real) in pairs.filter(|(_, real)| !real.trim().is_empty()) {
            if *known.entry(width(split(quoted).0)).or_insert(split(real).0) != split(real).0 {
                return None;
            }
        }
        if !known.values().map(|real| width(real)).is_sorted() {
            return None;
        }
        let widths: Vec<_> = new
            .filter(|line| !line.trim().is_empty())
            .map(|line| width(split(line).0))
            .chain(known.keys().copied())
            .collect();
        let own_step = if widths.iter().any(|width| widths[0].abs_diff(*width) % 4 == 2) { 2 } else { 4 };

        // Spaces after tabs, and a single further space, align text and are no level.
        let uses_tabs = known.values().find(|real| !real.is_empty()).unwrap_or(&file_unit).starts_with('\t');
        let levels = known.iter().filter(|(_, real)| !(uses_tabs && real.ends_with(' ')));
        let levels: Vec<_> = levels.map(|(quoted, real)| (*quoted, real.len())).collect();
        let steps = levels.windows(2).map(|pair| (pair[1].0 - pair[0].0, pair[1].1.saturating_sub(pair[0].1)));
        let steps: Vec<_> = steps.filter(|(quoted, real)| *quoted > 1 && *real > 0).collect();
        let is_to_scale =
            levels.first().is_some_and(|(quoted, real)| quoted * file_unit.len() == real * own_step && *real > 0);
        let (columns, unit) = match steps.iter().filter(|(quoted, real)| uses_tabs || quoted != real).min() {
            Some((quoted, real)) if uses_tabs => ((quoted / real).max(1), "\t".to_owned()),
            None if uses_tabs => (own_step, "\t".to_owned()),
            Some((quoted, real)) => (*quoted, " ".repeat(*real)),
            None if steps.is_empty() && is_to_scale => (own_step, file_unit.to_owned()),
            None => (1, " ".to_owned()),
        };
        Some(Self { known, columns, unit })
    }

    /// Returns a line in the file's indentation, or `None` if it is not clear at what level it is meant to be.
    pub fn convert(&self, line: &str) -> Option<String> {
        let (indent, text) = split(line);
        let wanted = width(indent);
        let mut shallower =
            self.known.range(..=wanted).rev().filter(|(_, real)| self.unit != "\t" || !real.ends_with(' '));
        let on_a_level = shallower.clone().find(|(quoted, _)| (wanted - *quoted).is_multiple_of(self.columns));
        let is_deepest = self.known.range(wanted..).next().is_none();
        let indent = match (self.known.get(&wanted), on_a_level.or(shallower.next())) {
            _ if text.is_empty() => String::new(),
            (Some(real), _) => (*real).to_owned(),
            // The context lines of the hunk have only lost the space that marks them.
            _ if self.known.iter().all(|(quoted, real)| quoted + 1 == real.len() && !real.contains('\t')) => {
                indent.to_owned()
            }
            (None, Some((quoted, real))) => {
                let levels = (wanted - quoted) / self.columns;
                let spaces = (wanted - quoted) % self.columns;
                (spaces <= 1 || is_deepest)
                    .then(|| format!("{real}{}{}", self.unit.repeat(levels), " ".repeat(spaces)))?
            }
            (None, None) => {
                let (quoted, real) = self.known.first_key_value()?;
                real.strip_suffix(&self.unit.repeat(quoted.checked_sub(wanted)?.div_ceil(self.columns)))?.to_owned()
            }
        };
        Some(indent + text)
    }
}
