//! The tab of a terminal: the user's shell, a running command, or a background task.

mod command_line;
mod keys;
mod mouse;
mod paint;
mod palette;
mod screen_text;
mod search;

use alacritty_terminal::grid::{Dimensions, Scroll};
use alacritty_terminal::term::TermMode;
use command_line::CommandLine;
pub use mouse::Button;
use mouse::Mouse;
use search::Search;

use super::{Link, MAX_QUOTED_BYTES, MouseEvent, MouseOutcome, NO_QUOTING_SECRETS, View};
use crate::protocol::{Notice, fenced};
use crate::terminal::{Exit, Phase, Size, Terminal, text};
use crate::text::style::{Role, Style};
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, Point, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::context::{Context, Intent};
use crate::ui::dialogs::{Hint, hints};
use crate::ui::effect::{ClipboardKind, Request};
use crate::ui::input::bindings::{Action, Scope, key_for, key_in};
use crate::ui::input::{Input, Key, Preedit};
use crate::ui::widgets::menu::Item;
use crate::util::{counted, one_line};

/// In a smaller place the screen is only cut off. Reflowing it for the moment that a dialog is open would ruin it.
const MIN_SIZE: Size = Size { columns: 10, rows: 3 };
/// How many of its first and of its last lines a long quotation keeps.
const QUOTED_LINES: [usize; 2] = [30, 170];

/// What runs in a terminal.
#[derive(PartialEq)]
pub enum Program {
    /// The user's shell, which was started in this folder.
    Shell {
        folder: String,
    },
    /// A command that a turn is waiting for, by its line.
    Command(String),
    Task(String),
    /// The user's editor, with the draft.
    Editor,
}

/// A terminal in a tab, with the state of the keyboard, the mouse and the search in it.
pub struct TerminalView {
    pub terminal: Terminal,
    pub program: Program,
    name: String,
    command_line: CommandLine,
    mouse: Mouse,
    search: Option<Search>,
    preedit: Preedit,
    has_keyboard: bool,
    /// The last key that the program got was Enter.
    has_answered: bool,
}

impl TerminalView {
    pub fn new(terminal: Terminal, program: Program, name: String, context: &Context) -> Self {
        terminal.wake_with(context.waker.clone());
        terminal.emulator().palette = palette::of(&context.appearance.theme(None));
        Self {
            terminal,
            program,
            name,
            command_line: CommandLine::default(),
            mouse: Mouse::default(),
            search: None,
            preedit: Preedit::default(),
            has_keyboard: false,
            has_answered: false,
        }
    }

    pub fn is_shell(&self) -> bool {
        matches!(self.program, Program::Shell { .. })
    }

    /// Returns whether the program would go on out of reach without its tab.
    pub fn is_users_own(&self) -> bool {
        self.is_shell() || self.program == Program::Editor
    }

    fn exit(&self) -> Option<Exit> {
        if let Phase::Ended(exit) = self.terminal.phase() { Some(exit) } else { None }
    }

    pub fn has_ended(&self) -> bool {
        self.exit().is_some()
    }

    /// Returns whether the tab has done its job. One that stays takes the rest of a password, which would otherwise go
    /// to the prompt, and shows why a shell could not start.
    pub fn is_finished(&self, has_focus: bool) -> bool {
        self.exit().is_some_and(|exit| match self.program {
            Program::Shell { .. } => exit.is_success || self.terminal.emulator().has_run_command(),
            Program::Command(_) => !has_focus || (exit.is_success && self.has_answered),
            Program::Task(_) => false,
            Program::Editor => true,
        })
    }

    /// Takes what the keyboard, the clipboard or a drop has brought. Returns `false` for any other input.
    pub fn type_in(&mut self, input: &Input, context: &mut Context) -> bool {
        let mode = *self.terminal.emulator().term.mode();
        let typed = match input {
            Input::Key(chord) if chord.key == Key::Escape && self.has_ended() => {
                context.intents.push(Intent::Act(Action::CloseDocument, String::new()));
                return true;
            }
            Input::Key(chord) => keys::encode(*chord, mode),
            Input::Text(text) => text.clone(),
            Input::Paste(text) => keys::paste(text, mode),
            Input::Dropped(path) => {
                let word = shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
                keys::paste(&format!("{word} "), mode)
            }
            Input::Preedit(text) => {
                self.preedit.clone_from(text);
                return true;
            }
            _ => return false,
        };
        self.send(&typed);
        true
    }

    fn send(&mut self, typed: &str) {
        if self.is_shell() {
            self.command_line.note(typed, &self.terminal);
        }
        self.has_answered = typed.ends_with('\r') && !self.has_ended();
        self.preedit.clear();
        let mut emulator = self.terminal.emulator();
        emulator.term.scroll_display(Scroll::Bottom);
        emulator.term.selection = None;
        drop(emulator);
        self.terminal.type_in(typed.as_bytes());
    }

    /// Puts a text on the shell's command line as soon as there is one, and runs none of it.
    pub fn offer_command(&mut self, text: &str) {
        self.command_line.offer(text);
    }

    /// Does what is due before each frame, whether or not the tab is in view. A tab with the focus lacks the keyboard
    /// while a dialog or another window has that.
    pub fn follow(&mut self, has_focus: bool, has_keyboard: bool, frame: &mut Frame, context: &mut Context) {
        self.terminal.set_attended(has_focus);
        let mut emulator = self.terminal.emulator();
        emulator.palette = palette::of(&frame.theme);
        let wants_focus_reports = emulator.term.mode().contains(TermMode::FOCUS_IN_OUT);
        let copied = emulator.copied.take();
        drop(emulator);
        if std::mem::replace(&mut self.has_keyboard, has_keyboard) != has_keyboard && wants_focus_reports {
            self.terminal.report(if has_keyboard { b"\x1b[I" } else { b"\x1b[O" });
        }
        if !has_keyboard {
            self.preedit.clear();
        } else if let Some(text) = copied {
            context.outbox.copy(text, "text from the program");
        }
        match self.command_line.take_offer(&self.terminal, context.now) {
            Some(Ok(keys)) => self.send(&keys),
            Some(Err(reason)) => context.notify(Notice::warning(reason)),
            None if let Some(deadline) = self.command_line.deadline() => frame.wake_at(deadline),
            None => {}
        }
    }

    /// Passes a press on, and returns `false` if the program has not asked for the mouse.
    pub fn report_press(&mut self, button: Button, point: Point) -> bool {
        let report = self.mouse.report_press(button, point, &self.terminal.emulator().term);
        let Some(report) = report else { return false };
        self.terminal.report(&report);
        true
    }

    fn paint_edges(&self, frame: &mut Frame, border: Rect) {
        let emulator = self.terminal.emulator();
        let term = &emulator.term;
        let all = term.total_lines() as f32;
        let above = term.history_size() - term.grid().display_offset();
        frame.draggable_scrollbar(border, above as f32 / all, term.screen_lines() as f32 / all);
        if term.grid().display_offset() > 0 {
            frame.label_right(border.inset(2, 0).take_bottom(1), " ↓ more below ", Style::ACCENT);
        }
    }

    /// Paints what runs here and how it has ended, and returns the rest of the area.
    fn paint_heading(&self, frame: &mut Frame, mut area: Rect) -> Rect {
        if let Program::Command(line) | Program::Task(line) = &self.program {
            frame.label(area.take_top(1), &format!("$ {}", one_line(line)), Style::MUTED);
        } else if self.program == Program::Editor {
            frame.label(
                area.take_top(1),
                "The draft is in your editor. Save and quit there to come back.",
                Style::MUTED,
            );
        }
        if let Some(Exit { is_success, outcome }) = self.exit() {
            let (mark, role) = if is_success { ("✓", Role::Success) } else { ("✗", Role::Error) };
            frame.label(area.take_top(1), &format!("{mark} Ended: {outcome}"), Style::fg(role));
        }
        area
    }

    /// Returns whether the selection holds a part of something that is masked.
    fn selects_secret(&self, context: &Context) -> bool {
        let term = &self.terminal.emulator().term;
        let selected = text::selected_cells(term);
        selected.zip(context.appearance.masker.as_ref()).is_some_and(|(selected, masker)| {
            let secrets = screen_text::secrets(term, selected.start.line, selected.end.line, masker);
            secrets.iter().any(|secret| *secret.start() <= selected.end && selected.start <= *secret.end())
        })
    }
}

/// Returns a text without its middle, if it is long.
fn shortened(text: &str) -> String {
    let [first, last] = QUOTED_LINES;
    let lines: Vec<_> = text.lines().collect();
    match lines.len().checked_sub(first + last).filter(|omitted| *omitted > 1) {
        Some(omitted) => {
            let gap = format!("[… {} omitted …]", counted(omitted, "line"));
            [&lines[..first], &[&gap], &lines[first + omitted..]].concat().join("\n")
        }
        None => text.to_owned(),
    }
}

impl Drop for TerminalView {
    fn drop(&mut self) {
        self.terminal.set_attended(false);
    }
}

impl View for TerminalView {
    fn title(&self) -> &'static str {
        "Terminal"
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn as_terminal(&mut self) -> Option<&mut TerminalView> {
        Some(self)
    }

    fn quotation(&mut self, context: &Context) -> Result<String, &'static str> {
        if self.selects_secret(context) {
            return Err(NO_QUOTING_SECRETS);
        }
        let selected = self.selected_text();
        let is_at_prompt = !self.terminal.has_job_in_front();
        let emulator = self.terminal.emulator();
        let text = match selected {
            Some(text) => text,
            None if !self.is_shell() || emulator.term.mode().contains(TermMode::ALT_SCREEN) => emulator.screen_text(),
            None => {
                shortened(&emulator.last_command(is_at_prompt).ok_or("There is no command to quote. Select some text")?)
            }
        };
        if text.len() > MAX_QUOTED_BYTES {
            return Err("That is too much to quote. Select less");
        }
        let source = if self.is_shell() { "my shell" } else { "the terminal" };
        Ok(format!("From {source}:\n{}\n", fenced("", text.trim_end())))
    }

    fn paint(&mut self, frame: &mut Frame, panel: Panel, _: bool, context: &mut Context) {
        self.terminal.note_painted();
        let area = self.paint_heading(frame, panel.inner);
        if area.width >= MIN_SIZE.columns && area.height >= MIN_SIZE.rows {
            self.terminal.resize(Size { columns: area.width, rows: area.height });
        }
        self.mouse.painted = frame.painted_area(area);
        let is_running = !self.has_ended();
        frame.hit(panel.inner, Target::View);
        frame.with_pane(area, 0, |frame| {
            frame.exact_panes.push(frame.current);
            let emulator = self.terminal.emulator();
            paint::rows(frame, area, &emulator, self.search.as_mut());
            if is_running {
                paint::cursor(frame, area, &emulator, self.has_keyboard, &self.preedit);
            }
            frame.terminal_node(&self.name, self.has_keyboard);
        });
        self.paint_edges(frame, panel.border);
        context.search_position = self.search.as_ref().map_or((0, 0), |search| search.position);
    }

    fn key_scopes(&self) -> &'static [Scope] {
        &[Scope::Terminal, Scope::Anywhere]
    }

    fn hints(&self) -> Vec<Hint> {
        let out = key_for(Action::Shell);
        let [quote, find, close] =
            [Action::Quote, Action::Find, Action::CloseDocument].map(|action| key_in(Scope::Terminal, action));
        match self.exit() {
            Some(_) => hints(&[("Esc", "close"), (&out, "back to the prompt"), (&quote, "quote")]),
            None => hints(&[(&out, "back to the prompt"), (&quote, "quote"), (&find, "find"), (&close, "close")]),
        }
    }

    fn act(&mut self, action: Action, _: &mut Context) -> bool {
        self.terminal.emulator().term.scroll_display(match action {
            Action::PageUp => Scroll::PageUp,
            Action::PageDown => Scroll::PageDown,
            Action::First => Scroll::Top,
            Action::Last => Scroll::Bottom,
            _ => return false,
        });
        true
    }

    fn mouse(&mut self, event: MouseEvent, context: &mut Context) -> MouseOutcome {
        let report = match event {
            MouseEvent::Press { point, target: Target::Scrollbar, .. } => {
                self.mouse.start_scrolling(point, &mut self.terminal.emulator().term);
                return MouseOutcome::Nothing;
            }
            MouseEvent::Press { point, ctrl: true, .. } if let Some(link) = self.link_at(point) => {
                context.intents.push(link.intent());
                return MouseOutcome::Nothing;
            }
            MouseEvent::Press { point, unit, shift, .. } => {
                if (shift || !self.report_press(Button::Left, point)) && context.appearance.settings.mouse_selection {
                    self.mouse.start_selecting(point, unit, shift, &mut self.terminal.emulator().term);
                }
                return MouseOutcome::Focus;
            }
            MouseEvent::Drag { point, autoscroll } => {
                self.mouse.moved(point, autoscroll, &mut self.terminal.emulator().term)
            }
            MouseEvent::Release(_) => {
                if let Some(text) = self.selected_text().filter(|_| self.mouse.is_selecting()) {
                    context.outbox.request(Request::Copy(ClipboardKind::Primary, text));
                }
                self.mouse.release(&self.terminal.emulator().term)
            }
            MouseEvent::Wheel { point, pixels } => self.mouse.wheel(point, pixels, &mut self.terminal.emulator().term),
        };
        if !report.is_empty() {
            self.terminal.report(&report);
        }
        MouseOutcome::Nothing
    }

    fn is_dragged_out(&self, point: Point) -> bool {
        self.mouse.is_selecting() && self.mouse.painted.overshoot(point) != 0
    }

    fn link_at(&mut self, point: Point) -> Option<Link> {
        let term = &self.terminal.emulator().term;
        screen_text::link_at(term, self.mouse.place_of(point, term))
    }

    fn menu(&mut self, point: Option<Point>) -> Vec<Item> {
        let mut items = point.and_then(|point| self.link_at(point)).map_or_else(Vec::new, |link| link.menu());
        let quote = match self.selected_text() {
            Some(_) => "Quote the selection in the prompt",
            None if self.is_shell() => "Quote the last command in the prompt",
            None => "Quote the screen in the prompt",
        };
        for (name, action) in
            [("Paste", Action::Paste), (quote, Action::Quote), ("Close the tab", Action::CloseDocument)]
        {
            items.push(Item { remark: key_in(Scope::Terminal, action), ..Item::for_action(name, action) });
        }
        items
    }

    fn find(&mut self, query: &str, _: &mut Context) {
        self.search = Search::start(query, &mut self.terminal.emulator().term);
    }

    fn step_search(&mut self, forwards: bool) {
        if let Some(search) = &mut self.search {
            search.step(forwards, &mut self.terminal.emulator().term);
        }
    }

    fn selected_text(&mut self) -> Option<String> {
        let term = &self.terminal.emulator().term;
        let selected = text::selected_cells(term)?;
        Some(text::between(term, selected.start, selected.end)).filter(|text| !text.is_empty())
    }

    fn clear_selection(&mut self) -> bool {
        self.terminal.emulator().term.selection.take().is_some_and(|selection| !selection.is_empty())
    }

    fn copy_all(&mut self, context: &mut Context) {
        let term = &self.terminal.emulator().term;
        context.outbox.copy(text::rows(term, term.topmost_line(), term.bottommost_line()), "the terminal's text");
    }
}
