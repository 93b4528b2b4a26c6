//! Read-only sections of names and meanings: the help, the agent's reports and the renderer's facts.

use super::{Handled, Layer, dialog, dismiss};
use crate::protocol::{CommandRegistry, Handler};
use crate::protocol::{InfoRow, Section, SetupPrompt, Status, owned_sections, sheet_text};
use crate::text::line::Line;
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::text::wrap::{Breaks, hang, plain};
use crate::ui::canvas::frame::{Frame, Viewport};
use crate::ui::commands;
use crate::ui::context::{Context, Intent};
use crate::ui::effect::Effect;
use crate::ui::input::bindings::{self, Action, MOUSE, Scope};
use crate::ui::input::{Input, Key};
use crate::ui::widgets::pager::Pager;

const MAX_WIDTH: usize = 104;
const MAX_BAR_WIDTH: usize = 40;

/// What the help opens on, since a newcomer needs it first.
const FIRST_KEYS: [(Action, &str); 10] = [
    (Action::Send, "Send a request. In it, @ names a file, and / starts a command"),
    (Action::Newline, "Start a new line"),
    (Action::Escape, "Stop the work, or close a dialog"),
    (Action::Approve, "Allow an edit or a command"),
    (Action::Refuse, "Refuse it"),
    (Action::CycleMode, "Change the mode: ask, plan or accept edits"),
    (Action::Review, "Review the changes. /undo takes the last turn back"),
    (Action::NewSession, "Start a new session"),
    (Action::PickModel, "Choose a model"),
    (Action::Palette, "Search all the commands"),
];

/// A scrolling dialog of read-only sections.
pub struct InfoDialog {
    title: String,
    sections: Vec<Section<String>>,
    /// The rows, laid out for `cells`. A row's anchor is the number of its item.
    rows: Vec<Line>,
    headings: Vec<usize>,
    cells: Option<usize>,
    pager: Pager,
    /// In the renderer's inspector, the viewport for which its facts were last asked.
    asked_at: Option<Viewport>,
    actions: Option<SetupPrompt>,
}

impl InfoDialog {
    pub fn new(title: &str, sections: Vec<Section<impl Into<String>>>) -> Self {
        Self {
            title: title.to_owned(),
            sections: owned_sections(sections),
            rows: Vec::new(),
            headings: Vec::new(),
            cells: None,
            pager: Pager::default(),
            asked_at: None,
            actions: None,
        }
    }

    pub fn with_actions(self, actions: SetupPrompt) -> Self {
        Self { actions: Some(actions), ..self }
    }

    pub fn renderer() -> Self {
        Self { asked_at: Some(Viewport::default()), ..Self::new("Renderer", Vec::<Section>::new()) }
    }

    pub fn help(status: &Status, registry: &CommandRegistry<Action>) -> Self {
        let keys = |scope: Scope| {
            let rows = bindings::in_force(scope).into_iter();
            rows.map(|(binding, keys)| InfoRow::new(keys.join(", "), binding.help)).collect()
        };
        let commands = |(title, needs): (_, &[_])| {
            let own = registry
                .offered()
                .filter(|command| needs.contains(&command.needs) && !matches!(command.handler, Handler::Prompt));
            let (missing, usable): (Vec<_>, Vec<_>) = own.partition(|command| command.lacks_harness(&status.harnesses));
            let mut rows: Vec<_> = usable.iter().map(|command| InfoRow::new(command.usage(), &command.help)).collect();
            if !missing.is_empty() {
                // A harness has a second command that lets it write, and one name is enough for both.
                let readers = missing.iter().filter(|command| !command.name().ends_with('!'));
                let names: Vec<_> = readers.map(|command| format!("/{}", command.name())).collect();
                rows.push(InfoRow::new("Not installed", names.join(", ")));
            }
            (title, rows)
        };
        let first_keys = FIRST_KEYS.into_iter().filter(|(action, _)| commands::is_offered(*action, registry));
        let first_keys = first_keys.map(|(action, meaning)| InfoRow::new(bindings::key_for(action), meaning));
        let mut sections: Vec<Section> =
            vec![("To begin with", first_keys.filter(|row| !row.name.is_empty()).collect())];
        sections.extend(commands::GROUPS.map(commands));
        let prompts = registry.offered().filter(|command| matches!(command.handler, Handler::Prompt));
        sections
            .push(("Custom commands", prompts.map(|command| InfoRow::new(command.usage(), &command.help)).collect()));
        sections.retain(|(_, facts)| !facts.is_empty());
        sections.extend(Scope::ALL.map(|scope| (scope.title(), keys(scope))));
        sections.push(("With the mouse", MOUSE.iter().map(|(gesture, help)| InfoRow::new(*gesture, help)).collect()));
        Self::new("Help", sections)
    }

    /// Lays out the rows for a width, keeping the item being read at the top.
    fn lay_out(&mut self, cells: usize, frame: &Frame) {
        if self.cells.replace(cells) == Some(cells) {
            return;
        }
        let reading = self.rows.get(self.pager.first_row()).map_or(0, |row| row.anchor);
        let longest =
            self.sections.iter().flat_map(|(_, items)| items).map(|fact| width(&fact.name) + 2).max().unwrap_or(0);
        let column = longest.min(cells / 3);
        let blank = Line::default().with(" ".repeat(column), Style::TEXT);
        let mut items: Vec<Vec<Line>> = Vec::new();
        self.headings.clear();
        for (title, entries) in &self.sections {
            items.extend((!items.is_empty()).then(|| vec![Line::default()]));
            self.headings.push(items.iter().map(Vec::len).sum());
            items.push(plain(title, Style::TEXT.bold(), cells, Breaks::Words));
            for InfoRow { name, value, share, .. } in
                entries.iter().filter(|fact| !fact.is_private || frame.masker.is_none())
            {
                let mut rows = match share {
                    Some(share) => vec![bar(value, *share, cells - column)],
                    None => plain(&frame.masked(value), Style::TEXT, cells - column, Breaks::Words),
                };
                if width(name) < column {
                    hang(
                        &mut rows,
                        &Line::default().with(format!("{name}{}", " ".repeat(column - width(name))), Style::ACCENT),
                        &blank,
                    );
                } else {
                    hang(&mut rows, &blank, &blank);
                    rows.splice(..0, plain(&frame.masked(name), Style::ACCENT, cells, Breaks::Words));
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

/// Returns a row with a figure and then its bar, which is drawn in eighths of a cell.
fn bar(figure: &str, share: f32, cells: usize) -> Line {
    let length = cells.saturating_sub(width(figure) + 2).min(MAX_BAR_WIDTH);
    let eighths = (share.clamp(0.0, 1.0) * 8.0 * length as f32).ceil() as usize;
    let filled = "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    let track = format!("{filled}{}", " ".repeat(length - eighths.div_ceil(8)));
    Line::default().with(format!("{figure}  "), Style::TEXT).with(track, Style::ACCENT.on(Role::Raised))
}

impl Layer for InfoDialog {
    fn is_centred(&self) -> bool {
        true
    }

    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        if let Some(actions) = self.actions.take_if(|_| input.chord().is_some_and(|chord| chord.key == Key::Enter)) {
            context.intents.push(Intent::SetupPrompt(actions));
            return Handled::Closed;
        }
        match bindings::action(input, &[Scope::Sheet, Scope::Anywhere]) {
            Some(Action::Escape) => return Handled::Closed,
            Some(Action::Copy | Action::CopySelection) => context.outbox.copy(sheet_text(&self.sections), "this page"),
            Some(step @ (Action::Next | Action::Previous)) => {
                self.pager.step(self.headings.iter().copied(), step == Action::Next)
            }
            _ if self.pager.input(input) => {}
            _ => return dismiss(input, context),
        }
        Handled::Taken
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        if let Some(asked_at) = &mut self.asked_at {
            if std::mem::replace(asked_at, frame.viewport) != frame.viewport {
                context.outbox.effects.push(Effect::DescribeRenderer);
            }
            if let Some(facts) = context.renderer_facts.take() {
                self.sections = owned_sections(facts);
                self.cells = None;
            }
        }
        self.lay_out(context.panels.overlay(MAX_WIDTH, usize::MAX).inset(2, 1).width, frame);
        let area = context.panels.overlay(MAX_WIDTH, self.rows.len() + 2);
        dialog(frame, area, &self.title, Role::Accent, |frame, mut body| {
            let overflows = self.rows.len() > body.height;
            for line in &self.rows[self.pager.rows(frame, area, body.height, self.rows.len())] {
                frame.line(body.take_top(1), line, &[]);
            }
            let hints = [
                self.actions.is_some().then_some(("Enter", "actions")),
                Some(("Esc", "close")),
                overflows.then_some(("↑↓", "scroll")),
                (overflows && self.headings.len() > 1).then_some(("[ ]", "section")),
                Some(("Ctrl+Y", "copy")),
            ];
            frame.hints(area, &hints.into_iter().flatten().collect::<Vec<_>>());
        });
    }
}
