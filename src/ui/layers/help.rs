//! Every command and key, straight from their tables.

use super::pager::Pager;
use super::{Layer, Response, dialog, dismiss};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::text::wrap::{Breaks, hang, plain};
use crate::ui::commands::COMMANDS;
use crate::ui::context::Context;
use crate::ui::frame::Frame;
use crate::ui::input::Input;
use crate::ui::keys::{BINDINGS, Scope};

#[derive(Default)]
pub struct Help(Pager);

fn rows(cells: usize) -> Vec<Line> {
    let commands = COMMANDS.iter().map(|command| (command.usage(), command.help)).collect();
    let keys = |scope: Scope| {
        BINDINGS
            .iter()
            .filter(|binding| binding.scope == scope)
            .map(|binding| (binding.keys.join(", "), binding.help))
            .collect()
    };
    let sections = [("Commands", commands)].into_iter().chain(Scope::ALL.map(|scope| (scope.title(), keys(scope))));
    let column = (cells / 2).min(36);
    let mut rows = Vec::new();
    for (title, items) in sections {
        let items: Vec<(String, &str)> = items;
        rows.push(Line::default().with(title, Style::TEXT.bold()));
        for (name, help) in items {
            let mut help = plain(help, Style::TEXT, cells - column, Breaks::Words);
            let blank = Line::default().with(" ".repeat(column), Style::TEXT);
            if width(&name) < column {
                hang(&mut help, &Line::default().with(format!("{name:column$}"), Style::ACCENT), &blank);
            } else {
                rows.extend(plain(&name, Style::ACCENT, cells, Breaks::Words));
                hang(&mut help, &blank, &blank);
            }
            rows.extend(help);
        }
        rows.push(Line::default());
    }
    rows.pop();
    rows
}

impl Layer for Help {
    fn input(&mut self, input: &Input, context: &mut Context) -> Response {
        match input {
            Input::Text(text) if text == "q" => Response::Closed,
            _ if self.0.input(input) => Response::Taken,
            _ => dismiss(input, context),
        }
    }

    fn paint(&mut self, frame: &mut Frame, _: &mut Context) {
        let window = frame.area();
        let area = window.centred(104, window.height.saturating_sub(4).max(12));
        dialog(frame, area, "Help", Role::Accent, |frame, mut body| {
            let rows = rows(body.width);
            for line in &rows[self.0.rows(frame, area, body.height, rows.len())] {
                frame.line(body.take_top(1), line, &[]);
            }
            frame.hints(area, &[("↑↓", "scroll"), ("Esc", "close")]);
        });
    }
}
