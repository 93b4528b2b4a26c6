//! The mouse. A gesture stays with the pane in which it began.

use std::time::{Duration, Instant};

use super::Input;
use super::bindings::Action;
use crate::ui::app::{App, Focus};
use crate::ui::canvas::frame::{Point, Target};
use crate::ui::effect::{ClipboardKind, Request};

const MULTI_CLICK: Duration = Duration::from_millis(400);
const AUTOSCROLL_TICK: Duration = Duration::from_millis(40);

/// What one, two and three clicks select.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Cluster,
    Word,
    Line,
}

#[derive(Clone, Copy)]
enum Gesture {
    Prompt,
    /// A drag in the transcript or a document. If it selects nothing, it is a click on this target.
    Text(Target),
    Scrollbar,
}

/// Where the mouse is, and the gesture that it is making.
#[derive(Default)]
pub struct Pointer {
    pub at: Option<Point>,
    /// The focus came by a click and no key has used it since, so letters are meant for the draft.
    pub gave_focus: bool,
    gesture: Option<Gesture>,
    last_press: Option<(Instant, Point, Unit)>,
    scrolled_at: Option<Instant>,
}

impl App {
    /// Gives moves and releases to the gesture in progress, whatever dialog has opened since. Returns `false` for other
    /// input.
    pub(crate) fn track_pointer(&mut self, input: &Input) -> bool {
        match input {
            Input::Motion(point) => {
                self.pointer.at = Some(*point);
                match self.pointer.gesture {
                    Some(Gesture::Prompt) => self.prompt.drag(*point, false),
                    Some(Gesture::Text(_)) => self.views.active().drag(*point, false),
                    Some(Gesture::Scrollbar) => self.views.active().drag_scrollbar(*point, &mut self.context.outbox),
                    None => {}
                }
            }
            Input::PointerLeft if self.pointer.gesture.is_none() => self.pointer.at = None,
            Input::PointerLeft => {}
            Input::Release => self.release(),
            _ => return false,
        }
        true
    }

    pub(crate) fn press(&mut self, point: Point, shift: bool, ctrl: bool) {
        self.release();
        let now = self.context.now;
        let nearby = |earlier: Point| earlier.column == point.column && earlier.y.abs_diff(point.y) < 6;
        let unit =
            match self.pointer.last_press.filter(|(time, earlier, _)| now < *time + MULTI_CLICK && nearby(*earlier)) {
                Some((.., Unit::Cluster)) => Unit::Word,
                Some((.., Unit::Word)) => Unit::Line,
                _ => Unit::Cluster,
            };
        (self.pointer.at, self.pointer.last_press) = (Some(point), Some((now, point, unit)));
        let view = self.views.active();
        match self.context.target_at(point) {
            Some(Target::Prompt) => {
                self.focus = Focus::Prompt;
                self.pointer.gesture = Some(Gesture::Prompt);
                view.clear_selection();
                self.prompt.press(point, unit, shift);
            }
            Some(Target::Scrollbar) => {
                self.pointer.gesture = Some(Gesture::Scrollbar);
                view.press_scrollbar(point, &mut self.context.outbox);
            }
            Some(Target::CopyCode(start)) => {
                if let Some(code) = view.code_at(start) {
                    self.context.copy(code, "the code");
                }
            }
            Some(Target::Transcript) if ctrl => {
                if let Some(link) = view.link_at(point) {
                    self.context.outbox.request(Request::OpenLink(link));
                }
            }
            Some(target @ (Target::Transcript | Target::Fold(_) | Target::FoldReasoning(_))) => {
                self.pointer.gesture = Some(Gesture::Text(target));
                self.prompt.clear_selection();
                if self.context.appearance.settings.mouse_selection {
                    view.press(point, unit, shift);
                }
            }
            Some(Target::Session(index)) => {
                self.open_listed(index);
                if self.progress.is_none() {
                    self.focus = Focus::Sessions;
                    self.pointer.gave_focus = true;
                }
            }
            Some(Target::SearchSessions) => self.act(Action::SearchSessions, ""),
            Some(Target::Tab(number)) => self.show_tab(number),
            Some(Target::CloseTab(number)) => self.close_tab(number),
            Some(Target::Dialog | Target::Choice(_)) | None => {}
        }
    }

    fn release(&mut self) {
        let selected = match self.pointer.gesture.take() {
            Some(Gesture::Prompt) => self.prompt.selected_text(),
            Some(Gesture::Text(target)) => {
                let view = self.views.active();
                view.release();
                let selected = view.selected_text();
                match (target, self.pointer.at) {
                    _ if selected.is_some() => {}
                    (Target::Fold(id), _) => view.keeping_still(|view| view.toggle_body(id)),
                    (Target::FoldReasoning(id), _) => view.keeping_still(|view| view.toggle_reasoning(Some(id))),
                    (_, point) => {
                        if let Some(point) = point {
                            view.select_entry_at(point);
                        }
                        self.focus = Focus::Viewer;
                        self.pointer.gave_focus = true;
                    }
                }
                selected
            }
            Some(Gesture::Scrollbar) | None => None,
        };
        if let Some(text) = selected {
            self.context.outbox.request(Request::Copy(ClipboardKind::Primary, text));
        }
    }

    /// Scrolls under a drag that has left its pane, and returns when to do so again.
    pub(crate) fn autoscroll(&mut self) -> Option<Instant> {
        let point = self.pointer.at?;
        let now = self.context.now;
        let outside = match self.pointer.gesture? {
            Gesture::Prompt => self.prompt.surface.overshoot(point),
            Gesture::Text(_) => self.views.active().surface.overshoot(point),
            Gesture::Scrollbar => 0,
        };
        if outside != 0 && self.pointer.scrolled_at.is_none_or(|last| now >= last + AUTOSCROLL_TICK) {
            self.pointer.scrolled_at = Some(now);
            match self.pointer.gesture? {
                Gesture::Prompt => self.prompt.drag(point, true),
                _ => self.views.active().drag(point, true),
            }
        }
        self.pointer.scrolled_at.filter(|_| outside != 0).map(|last| last + AUTOSCROLL_TICK)
    }
}
