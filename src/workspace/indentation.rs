//! Carries a model's idea of a file's indentation over to the file's own.

use std::collections::BTreeMap;

const TAB_WIDTH: usize = 4;

fn split(line: &str) -> (&str, &str) {
    line.split_at(line.len() - line.trim_start_matches([' ', '\t']).len())
}

fn width(indent: &str) -> usize {
    indent.len() + (TAB_WIDTH - 1) * indent.matches('\t').count()
}

pub struct Reindenter<'a> {
    /// The file's indentation for each width that the model has quoted.
    known: BTreeMap<usize, &'a str>,
    /// So many of the model's columns make one `unit` of the file.
    columns: usize,
    unit: String,
}

impl<'a> Reindenter<'a> {
    /// `pairs` are the quoted lines with the file's, and `new` the lines to come. `None` if the
    /// model's lines nest otherwise than the file's, for then it has the structure wrong.
    pub fn new(
        pairs: impl Iterator<Item = (&'a str, &'a str)>,
        new: impl Iterator<Item = &'a str>,
        file_uses_tabs: bool,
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
        let uses_tabs =
            known.values().find(|real| !real.is_empty()).map_or(file_uses_tabs, |real| real.starts_with('\t'));
        // The deepest step that both show gives the scale. A first line often comes without its indentation.
        let levels: Vec<_> = known.iter().map(|(quoted, real)| (*quoted, real.len())).collect();
        let step = levels
            .windows(2)
            .rev()
            .map(|pair| (pair[1].0 - pair[0].0, pair[1].1.saturating_sub(pair[0].1)))
            .find(|(_, real)| *real > 0);
        let (columns, unit) = match (step, uses_tabs) {
            (Some((quoted, real)), true) => ((quoted / real).max(1), "\t".to_owned()),
            (Some((quoted, real)), false) if quoted != real => (quoted, " ".repeat(real)),
            (_, false) => (1, " ".to_owned()),
            (None, true) => {
                let mut widths: Vec<_> = new
                    .filter(|line| !line.trim().is_empty())
                    .map(|line| width(split(line).0))
                    .chain(known.keys().copied())
                    .collect();
                widths.sort();
                let steps = widths.windows(2).map(|pair| pair[1] - pair[0]).filter(|step| *step > 1);
                (steps.min().unwrap_or(TAB_WIDTH), "\t".to_owned())
            }
        };
        Some(Self { known, columns, unit })
    }

    /// `None` if the line would have to start left of the margin.
    pub fn convert(&self, line: &str) -> Option<String> {
        let (indent, text) = split(line);
        let wanted = width(indent);
        let indent = match (self.known.range(..=wanted).next_back(), self.known.first_key_value()) {
            _ if text.is_empty() => String::new(),
            (Some((quoted, real)), _) => {
                let deeper = wanted - quoted;
                format!("{real}{}{}", self.unit.repeat(deeper / self.columns), " ".repeat(deeper % self.columns))
            }
            (None, Some((quoted, real))) => {
                real.strip_suffix(&self.unit.repeat((quoted - wanted).div_ceil(self.columns)))?.to_owned()
            }
            (None, None) => indent.to_owned(),
        };
        Some(indent + text)
    }
}
