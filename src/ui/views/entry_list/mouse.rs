//! What presses, drags and the wheel do in a list of entries.

use super::EntryList;
use crate::ui::canvas::frame::{Point, Target};
use crate::ui::context::{Context, Intent};
use crate::ui::effect::{ClipboardKind, Request};
use crate::ui::input::bindings::Action;
use crate::ui::views::{MouseEvent, MouseOutcome};

/// What the button was pressed for.
#[derive(Clone, Copy)]
pub enum Gesture {
    /// A drag over text. If it selects nothing, it is a click on this target.
    Text(Target),
    Scrollbar,
}

impl EntryList {
    pub fn mouse(&mut self, event: MouseEvent, context: &mut Context) -> MouseOutcome {
        match event {
            MouseEvent::Press { point, target: Target::Scrollbar, .. } => {
                self.gesture = Some(Gesture::Scrollbar);
                self.press_scrollbar(point);
            }
            MouseEvent::Press { target: Target::CopyCode(start), .. } => {
                if let Some(code) = self.code_at(start) {
                    context.outbox.copy(code, "the code");
                }
            }
            MouseEvent::Press { target: Target::CodeToShell(start), .. } => {
                context.intents.extend(self.commands_at(start).map(|commands| Intent::Act(Action::Shell, commands)));
            }
            MouseEvent::Press { point, target: Target::View | Target::Fold(_), ctrl: true, .. } => {
                context.intents.extend(self.link_at(point).map(|link| link.intent()));
            }
            MouseEvent::Press { point, target, unit, shift, .. } => {
                self.gesture = Some(Gesture::Text(target));
                if context.appearance.settings.mouse_selection {
                    self.press(point, unit, shift);
                }
                return MouseOutcome::Selecting;
            }
            MouseEvent::Drag { point, autoscroll } => match self.gesture {
                Some(Gesture::Text(_)) => self.drag(point, autoscroll),
                Some(Gesture::Scrollbar) => self.drag_scrollbar(point),
                None => {}
            },
            MouseEvent::Release(point) => {
                if let Some(Gesture::Text(target)) = self.gesture.take() {
                    return self.end_drag(target, point, context);
                }
            }
            MouseEvent::Wheel { pixels, .. } => self.scroll_by(pixels),
        }
        MouseOutcome::Nothing
    }

    pub fn is_dragged_out(&self, point: Point) -> bool {
        matches!(self.gesture, Some(Gesture::Text(_))) && self.painted.overshoot(point) != 0
    }

    /// Copies what a drag has selected, or takes it as a click on `target` if that is nothing.
    fn end_drag(&mut self, target: Target, point: Option<Point>, context: &mut Context) -> MouseOutcome {
        self.release();
        match (self.selected_text(), target) {
            (Some(text), _) => _ = context.outbox.request(Request::Copy(ClipboardKind::Primary, text)),
            (None, Target::Fold(id)) => self.keeping_still(|list| list.toggle_body(id)),
            (None, Target::FoldRun(id)) => self.keeping_still(|list| list.layouts.runs.toggle(id)),
            (None, Target::FoldReasoning(id)) => self.keeping_still(|list| list.toggle_reasoning(Some(id))),
            (None, _) => {
                if let Some(point) = point {
                    self.select_entry_at(point);
                }
                return MouseOutcome::Focus;
            }
        }
        MouseOutcome::Nothing
    }
}
