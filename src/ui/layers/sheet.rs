//! Read-only sections of names and meanings: the help, and the renderer's facts.

use super::pager::Pager;
use super::{Layer, Response, dialog, dismiss};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::text::wrap::{Breaks, hang, plain};
use crate::ui::commands::COMMANDS;
use crate::ui::context::Context;
use crate::ui::effect::Effect;
use crate::ui::frame::{Frame, Viewport};
use crate::ui::input::Input;
use crate::ui::keys::{self, Action, BINDINGS, MOUSE, Scope};

pub type Section = (&'static str, Vec<(String, String)>);

const WIDEST: usize = 104;

pub struct Sheet {
    title: &'static str,
    sections: Vec<Section>,
    /// Laid out for `cells`. A row's anchor is the number of its item.
    rows: Vec<Line>,
    headings: Vec<usize>,
    cells: Option<usize>,
    pager: Pager,
    /// In the inspector, the size for which its facts were asked.
    asked_at: Option<Viewport>,
}

impl Sheet {
    fn new(title: &'static str, sections: Vec<Section>) -> Self {
        Self {
            title,
            sections,
            rows: Vec::new(),
            headings: Vec::new(),
            cells: None,
            pager: Pager::default(),
            asked_at: None,
        }
    }

    pub fn renderer() -> Self {
        Self { asked_at: Some(Viewport::default()), ..Self::new("Renderer", Vec::new()) }
    }

    pub fn help() -> Self {
        let keys = |scope: Scope| {
            BINDINGS
                .iter()
                .filter(|binding| binding.scope == scope)
                .map(|binding| (binding.keys.join(", "), binding.help.to_owned()))
                .collect()
        };
        let mut sections =
            vec![("Commands", COMMANDS.iter().map(|command| (command.usage(), command.help.to_owned())).collect())];
        sections.extend(Scope::ALL.map(|scope| (scope.title(), keys(scope))));
        sections.push((
            "With the mouse",
            MOUSE.iter().map(|(gesture, help)| (gesture.to_string(), help.to_string())).collect(),
        ));
        Self::new("Help", sections)
    }

    /// Keeps the item being read at the top.
    fn lay_out(&mut self, cells: usize) {
        if self.cells.replace(cells) == Some(cells) {
            return;
        }
        let reading = self.rows.get(self.pager.first_row()).map_or(0, |row| row.anchor);
        let longest =
            self.sections.iter().flat_map(|(_, items)| items).map(|(name, _)| width(name) + 2).max().unwrap_or(0);
        let column = longest.min(cells / 3);
        let blank = Line::default().with(" ".repeat(column), Style::TEXT);
        let mut items: Vec<Vec<Line>> = Vec::new();
        self.headings.clear();
        for (title, entries) in &self.sections {
            items.extend((!items.is_empty()).then(|| vec![Line::default()]));
            self.headings.push(items.iter().map(Vec::len).sum());
            items.push(plain(title, Style::TEXT.bold(), cells, Breaks::Words));
            for (name, meaning) in entries {
                let mut rows = plain(meaning, Style::TEXT, cells - column, Breaks::Words);
                if width(name) < column {
                    hang(&mut rows, &Line::default().with(format!("{name:column$}"), Style::ACCENT), &blank);
                } else {
                    hang(&mut rows, &blank, &blank);
                    rows.splice(..0, plain(name, Style::ACCENT, cells, Breaks::Words));
                }
                items.push(rows);
            }
        }
        self.rows = items
            .into_iter()
            .enumerate()
            .flat_map(|(anchor, rows)| rows.into_iter().map(move |row| Line { anchor, ..row }))
            .collect();
        self.pager.go_to(self.rows.partition_point(|row| row.anchor < reading));
    }
}

impl Layer for Sheet {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        let top = self.pager.first_row();
        let heading = match keys::action(input, &[Scope::Sheet]) {
            Some(Action::Escape) => return Response::Closed,
            Some(Action::Next) => self.headings.iter().find(|row| **row > top),
            Some(Action::Previous) => self.headings.iter().rfind(|row| **row < top),
            _ if self.pager.input(input) => None,
            _ => return dismiss(input, context),
        };
        if let Some(row) = heading {
            self.pager.go_to(*row);
        }
        Response::Taken
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        if let Some(asked_at) = &mut self.asked_at {
            if std::mem::replace(asked_at, frame.viewport) != frame.viewport {
                context.outbox.effects.push(Effect::DescribeRenderer);
            }
            if let Some(facts) = context.renderer_facts.take() {
                (self.sections, self.cells) = (facts, None);
            }
        }
        self.lay_out(context.panels.overlay(WIDEST, usize::MAX).inset(2, 1).width);
        let area = context.panels.overlay(WIDEST, self.rows.len() + 2);
        dialog(frame, area, self.title, Role::Accent, |frame, mut body| {
            for line in &self.rows[self.pager.rows(frame, area, body.height, self.rows.len())] {
                frame.line(body.take_top(1), line, &[]);
            }
            frame.hints(area, &[("Esc", "close"), ("↑↓", "scroll"), ("[ ]", "section")]);
        });
    }
}
