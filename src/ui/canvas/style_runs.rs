//! Finds the style of many source bytes with one look at the tokens, matches and selection.

use std::ops::Range;

use crate::text::highlight::Token;
use crate::text::style::{Role, Style};

/// Source bytes to be styled. Each query is about the first byte, and shortens the run to the bytes for which the
/// answer is surely the same.
pub struct StyleRun(pub Range<usize>);

impl StyleRun {
    pub fn start(&self) -> usize {
        self.0.start
    }

    pub fn is_in(&mut self, bytes: &Range<usize>) -> bool {
        let edge = [bytes.start, bytes.end].into_iter().find(|edge| *edge > self.0.start);
        self.0.end = self.0.end.min(edge.unwrap_or(usize::MAX));
        bytes.contains(&self.0.start)
    }

    /// Returns the one of some ordered items that holds the run's first byte.
    pub fn holder<'a, T>(&mut self, items: &'a [T], bytes: impl Fn(&T) -> &Range<usize>) -> Option<&'a T> {
        let nearest = items.get(items.partition_point(|item| bytes(item).end <= self.0.start));
        nearest.filter(|item| self.is_in(bytes(item)))
    }

    /// Returns `style` in the colour of the run's token. Text that already has a colour keeps it.
    pub fn coloured(&mut self, tokens: &[Token], style: Style) -> Style {
        let token = self.holder(tokens, |token| &token.bytes);
        // The colour of comments is too faint for the background of changed words.
        let is_emphasised = matches!(style.bg, Some(Role::AddedWords | Role::RemovedWords));
        token
            .filter(|token| style.fg == Role::Text && !(is_emphasised && token.role == Role::Muted))
            .map_or(style, |token| Style { fg: token.role, ..style })
    }
}

/// Returns how text in `style` looks while it is selected.
pub fn selected_style(style: Style) -> Style {
    Style { fg: Role::Surface, ..style.on(Role::Accent) }
}

/// Returns how text in `style` looks as a match of a search.
pub fn match_style(style: Style, is_current: bool) -> Style {
    if is_current {
        Style { fg: Role::Surface, ..style.bold().on(Role::Warning) }
    } else {
        Style { fg: Role::Text, underline: true, ..style.on(Role::Found) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_holds_up_to_the_next_edge() {
        let ranges = [2..4, 4..5, 7..20];
        let answers = [0, 2, 3, 4, 5, 7].map(|start| {
            let mut style_run = StyleRun(start..9);
            (style_run.holder(&ranges, |bytes| bytes).map(|bytes| bytes.start), style_run.0.end)
        });
        assert_eq!(answers, [(None, 2), (Some(2), 4), (Some(2), 4), (Some(4), 5), (None, 7), (Some(7), 9)]);
    }
}
