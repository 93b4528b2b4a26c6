//! The mouse. A gesture stays with the pane in which it began.

use std::time::{Duration, Instant};

use super::{App, Focus};
use crate::ui::canvas::frame::{Point, Target};
use crate::ui::effect::{ClipboardKind, Request};
use crate::ui::input::bindings::Action;
use crate::ui::input::{Input, SelectionUnit};
use crate::ui::views::{MouseEvent, MouseOutcome};

const MULTI_CLICK_TIME: Duration = Duration::from_millis(400);
/// How far up or down the pointer may slip between the presses of a double click.
const MULTI_CLICK_PIXELS: usize = 6;
const AUTOSCROLL_TICK: Duration = Duration::from_millis(40);

/// The pane in which the button went down.
#[derive(Clone, Copy)]
enum Gesture {
    Prompt,
    View,
    Divider,
}

/// Where the mouse is, and the gesture that it is making.
#[derive(Default)]
pub struct Pointer {
    pub at: Option<Point>,
    /// The focus came by a click and no key has used it since, so letters are meant for the draft.
    pub gave_focus: bool,
    gesture: Option<Gesture>,
    last_press: Option<(Instant, Point, SelectionUnit)>,
    scrolled_at: Option<Instant>,
}

impl Pointer {
    /// Gives the moves until the next release to the active view.
    pub fn start_in_view(&mut self) {
        self.gesture = Some(Gesture::View);
    }

    /// Notes a press, and returns what it selects: more with each press of a double or triple click.
    fn note_press(&mut self, point: Point, now: Instant) -> SelectionUnit {
        let is_near =
            |earlier: Point| earlier.column == point.column && earlier.y.abs_diff(point.y) < MULTI_CLICK_PIXELS;
        let repeated = self.last_press.filter(|(time, earlier, _)| now < *time + MULTI_CLICK_TIME && is_near(*earlier));
        let unit = match repeated {
            Some((.., SelectionUnit::Cluster)) => SelectionUnit::Word,
            Some((.., SelectionUnit::Word)) => SelectionUnit::Line,
            _ => SelectionUnit::Cluster,
        };
        self.at = Some(point);
        self.last_press = Some((now, point, unit));
        unit
    }
}

impl App {
    /// Gives moves and releases to the gesture in progress, whatever dialog has opened since. Returns `false` for other
    /// input.
    pub(super) fn track_pointer(&mut self, input: &Input) -> bool {
        match input {
            Input::Motion(point) => {
                self.pointer.at = Some(*point);
                match self.pointer.gesture {
                    Some(Gesture::Prompt) => self.session.prompt.drag(*point, false),
                    Some(Gesture::View) => self.mouse_in_view(MouseEvent::Drag { point: *point, autoscroll: false }),
                    Some(Gesture::Divider) => self.side_by_side.drag_to(point.column, self.context.panels.transcript),
                    None => {
                        self.hover_in_terminal(*point);
                        self.layers.hover(*point, &mut self.context);
                    }
                }
            }
            Input::PointerLeft if self.pointer.gesture.is_none() => self.pointer.at = None,
            Input::PointerLeft => {}
            Input::Release | Input::OtherRelease => self.release(),
            _ => return false,
        }
        true
    }

    /// Makes the view at a point the active one, for when two stand side by side.
    pub(super) fn activate_view_at(&mut self, point: Point) {
        let number = self.tab_at(point);
        if number != self.session.tabs.active_number() {
            self.session.tabs.active().clear_selection();
            self.session.tabs.show(number);
        }
    }

    pub(super) fn press(&mut self, point: Point, shift: bool, ctrl: bool) {
        self.release();
        let unit = self.pointer.note_press(point, self.context.now);
        match self.context.hits.panel_target_at(point) {
            // A mention is text that a click may want to correct, so it opens only with Ctrl, as a link does.
            Some(Target::Prompt)
                if let Some(chip) = self.session.prompt.chip_at(point).filter(|chip| ctrl || chip.path.is_none()) =>
            {
                self.layers.set_awaits_answer(true);
                self.context.intents.extend(self.opening_of(&chip));
            }
            Some(Target::Prompt) => {
                self.focus = Focus::Prompt;
                self.pointer.gesture = Some(Gesture::Prompt);
                self.session.tabs.active().clear_selection();
                self.session.prompt.press(point, unit, shift);
            }
            Some(target) if target.is_in_view() => {
                self.activate_view_at(point);
                self.pointer.gesture = Some(Gesture::View);
                self.mouse_in_view(MouseEvent::Press { point, target, unit, shift, ctrl });
            }
            Some(Target::Session(index)) => {
                self.open_listed(index);
                if !self.session.is_working() {
                    self.focus = Focus::Sessions;
                    self.pointer.gave_focus = true;
                }
            }
            Some(Target::SearchSessions) => self.act(Action::SearchSessions, ""),
            Some(Target::Tab(number)) => self.show_tab(number),
            Some(Target::CloseTab(number)) => self.close_tab(number),
            Some(Target::Button(action)) => self.act(action, ""),
            Some(Target::Divider) => self.pointer.gesture = Some(Gesture::Divider),
            Some(_) | None => {}
        }
    }

    pub(super) fn mouse_in_view(&mut self, event: MouseEvent) {
        match self.session.tabs.active().mouse(event, &mut self.context) {
            MouseOutcome::Nothing => {}
            MouseOutcome::Selecting => self.session.prompt.clear_selection(),
            MouseOutcome::Focus => {
                self.focus = Focus::Viewer;
                self.pointer.gave_focus = true;
                self.session.prompt.clear_selection();
            }
        }
    }

    pub(super) fn release(&mut self) {
        match self.pointer.gesture.take() {
            Some(Gesture::Prompt) => {
                if let Some(text) = self.session.prompt.selected_text() {
                    self.context.outbox.request(Request::Copy(ClipboardKind::Primary, text));
                }
            }
            Some(Gesture::View) => self.mouse_in_view(MouseEvent::Release(self.pointer.at)),
            Some(Gesture::Divider) | None => {}
        }
    }

    /// Scrolls under a drag that has left its pane, and returns when to do so again.
    pub(super) fn autoscroll(&mut self) -> Option<Instant> {
        let point = self.pointer.at?;
        let gesture = self.pointer.gesture?;
        let now = self.context.now;
        let is_outside = match gesture {
            Gesture::Prompt => self.session.prompt.painted.overshoot(point) != 0,
            Gesture::View => self.session.tabs.active().is_dragged_out(point),
            Gesture::Divider => false,
        };
        if is_outside && self.pointer.scrolled_at.is_none_or(|last| now >= last + AUTOSCROLL_TICK) {
            self.pointer.scrolled_at = Some(now);
            match gesture {
                Gesture::Prompt => self.session.prompt.drag(point, true),
                Gesture::View => self.mouse_in_view(MouseEvent::Drag { point, autoscroll: true }),
                Gesture::Divider => {}
            }
        }
        self.pointer.scrolled_at.filter(|_| is_outside).map(|last| last + AUTOSCROLL_TICK)
    }
}
