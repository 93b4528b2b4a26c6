//! What stands around a replay: its header, buttons, key hints, palette and help.

use super::Replay;
use super::player::Player;
use crate::protocol::{InfoRow, Notice, Section};
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, NodeKind, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::dialogs::{InfoDialog, Picker};
use crate::ui::input::bindings::{self, Action, BINDINGS, Playback, Scope, key_for};
use crate::ui::panels::header::level_mark;
use crate::ui::widgets::menu::Item;
use crate::ui::widgets::toolbar::{self, ToolbarButton};

const MIN_BAR_CELLS: usize = 8;

/// Paints the header: the model and the project, then the replay's state, speed and position.
pub fn paint_header(frame: &mut Frame, panel: Panel, replay: &Replay, project: &str, notice: Option<&Notice>) {
    let player = &replay.player;
    frame.border(panel.border, if frame.masker.is_some() { "Presenting" } else { "" }, Role::HeaderBorder, false);
    let (mark, state, role) = if player.is_finished() {
        ("✓", "Replay finished", Role::Success)
    } else if player.is_paused() {
        ("◆", "Replay paused", Role::Warning)
    } else {
        ("●", "Replay playing", Role::Accent)
    };
    let more = if player.is_loaded() { "" } else { "+" };
    let figures =
        format!(" · {}× · step {} of {}{more}", player.speed(), player.moment().whole, player.entries().len());
    let badge = format!("{mark} {state}");
    let mut area = panel.inner;
    let place = area.take_right(width(&badge) + width(&figures));
    let rest = frame.write(place, &badge, Style::fg(role).bold());
    frame.label(rest, &figures, Style::MUTED);
    // A screen reader would read out every step of a replay that plays.
    frame.node(NodeKind::Status, "Status", place, false, || match notice {
        Some(notice) => notice.text.clone(),
        None => format!("{state}{}", if player.is_playing() { "" } else { &figures }),
    });
    area.take_right(2);
    if let Some(notice) = notice {
        let (mark, role) = level_mark(notice.level);
        frame.label(area, &format!("{mark} {}", notice.text), Style::fg(role).bold());
        return;
    }
    if !replay.model.is_empty() {
        area = frame.label(area, &replay.model, Style::ACCENT.bold());
        area = frame.write(area, " │ ", Style::BORDER);
    }
    frame.label(area, project, Style::TEXT.bold());
}

/// Paints the row of buttons, and a bar that shows the position in what room is left.
pub fn paint_buttons(frame: &mut Frame, area: Rect, replay: &Replay) {
    let player = &replay.player;
    let button = |control, label| ToolbarButton::new(Action::Playback(control), label);
    let buttons = [
        // Both labels have one width, so that no button moves from under the pointer.
        button(Playback::Pause, if player.is_playing() { "Pause" } else { "Play " }),
        button(Playback::StepBack, "Back"),
        button(Playback::StepForward, "Next"),
        button(Playback::Restart, "Restart"),
        button(Playback::SkipToEnd, "End"),
        button(Playback::Slower, "Slower"),
        button(Playback::Faster, "Faster"),
        if replay.is_standalone {
            ToolbarButton::new(Action::Quit, "Quit")
        } else {
            ToolbarButton::new(Action::Escape, "Leave")
        },
    ];
    let mut bar = toolbar::paint(frame, area, &buttons);
    bar.take_left(1);
    if bar.width >= MIN_BAR_CELLS {
        paint_bar(frame, bar, player);
    }
}

/// Paints the position as a bar, in which a click goes to the step that reaches that far.
fn paint_bar(frame: &mut Frame, mut area: Rect, player: &Player) {
    let steps = player.entries().len();
    for column in 0..area.width {
        let control = Playback::GoTo((steps * column).div_ceil(area.width - 1));
        frame.hit(Rect { x: area.x + column, width: 1, ..area }, Target::Toolbar(Action::Playback(control)));
    }
    let played = area.take_left(area.width * player.moment().whole / steps.max(1));
    let [thick, thin] = if frame.plain_borders { ['=', '-'] } else { ['━', '─'] };
    frame.repeat(played, thick, Style::ACCENT);
    frame.repeat(area, thin, Style::BORDER);
}

pub fn paint_hints(frame: &mut Frame, border: Rect, replay: &Replay) {
    let player = &replay.player;
    let pause = if player.is_playing() { "pause" } else { "play" };
    let leave = if replay.is_standalone { "" } else { "Esc" };
    let palette = key_for(Action::Palette);
    let hints =
        [("Space", pause), ("←→", "step"), ("↑↓", "speed"), ("End", "end"), (leave, "leave"), (&palette, "commands")];
    frame.hints(border, &hints);
}

pub fn palette(replay: &Replay) -> Picker {
    let own = BINDINGS.iter().filter(|binding| matches!(binding.action, Action::Playback(_)));
    let others = [
        ("Get ready for a shared screen, or go back", Action::Present),
        ("Show or hide the keys pressed while presenting", Action::ShowKeys),
        ("Choose a theme", Action::ChooseTheme),
        ("Save a picture of the window", Action::Screenshot),
        if replay.is_standalone { ("Quit", Action::Quit) } else { ("Leave the replay", Action::Escape) },
    ];
    let all = own.map(|binding| (binding.help, binding.action)).chain(others);
    Picker::actions(all.map(|(name, action)| Item::for_action(name, action)).collect())
}

pub fn help() -> InfoDialog {
    let own = bindings::in_force(Scope::Replay).into_iter();
    let rows = own.map(|(binding, keys)| InfoRow::new(keys.join(", "), binding.help));
    let sections: Vec<Section> = vec![(Scope::Replay.title(), rows.collect())];
    InfoDialog::new("Help", sections)
}
