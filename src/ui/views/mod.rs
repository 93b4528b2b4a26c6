//! What can be looked at in the transcript's place: the [`View`] trait, its implementations, and their tabs.

mod document;
pub(super) mod entry_list;
mod freshness;
mod link;
mod picture;
mod review;
mod source;
mod tabs;
mod terminal;
mod transcript;

pub use document::DocumentView;
pub use entry_list::Scroll;
pub use link::{FilePlace, Link};
pub use picture::PictureView;
pub use review::{Comments, ReviewView};
pub use source::SourceView;
pub use tabs::{Strip, TRANSCRIPT_TAB, Tabs};
pub use terminal::{Button, Program, TerminalView};
pub use transcript::TranscriptView;

use super::app::layout::Panel;
use super::canvas::frame::{FocusTarget, Frame, Node, NodeKind, Point, Target};
use super::context::Context;
use super::dialogs::Hint;
use super::input::SelectionUnit;
use super::input::bindings::{Action, Scope};
use super::pictures::Viewable;
use super::widgets::menu::Item;
use crate::protocol::{Document, OpReply};

const MAX_QUOTED_BYTES: usize = 64 << 10;
/// Cut out of its line, a secret might no longer be known for one, and would then be shown in the prompt.
const NO_QUOTING_SECRETS: &str = "What is masked is not quoted while you are presenting";

/// What the mouse does in a view. A gesture stays with the view in which it began.
#[derive(Clone, Copy)]
pub enum MouseEvent {
    /// The button goes down on something that the view has painted.
    Press {
        point: Point,
        target: Target,
        unit: SelectionUnit,
        shift: bool,
        ctrl: bool,
    },
    /// The pointer moves with the button down. `autoscroll` is set for the ticks of a drag that has left the view.
    Drag {
        point: Point,
        autoscroll: bool,
    },
    /// The button comes up, at this point if that is inside the window.
    Release(Option<Point>),
    Wheel {
        point: Point,
        pixels: isize,
    },
}

/// What a mouse event means for the rest of the window.
#[derive(Clone, Copy, PartialEq)]
pub enum MouseOutcome {
    Nothing,
    /// A press has begun to select text, which ends any selection elsewhere.
    Selecting,
    /// A click asks for the keyboard.
    Focus,
}

/// Paints the view of the tab with this number, inside a node that has the focus unless one of the view's own takes it.
pub fn paint_in_node(
    view: &mut dyn View,
    number: usize,
    frame: &mut Frame,
    panel: Panel,
    focused: bool,
    context: &mut Context,
) {
    if frame.nodes.is_none() {
        return view.paint(frame, panel, focused, context);
    }
    let label =
        if view.path().is_none() { view.name().to_owned() } else { format!("{}: {}", view.title(), view.name()) };
    let node = Node::new(NodeKind::View, label, panel.inner)
        .keyed((number, view.name()))
        .with_focus(focused)
        .focusable(FocusTarget::View(number));
    frame.group(|| node, |frame| view.paint(frame, panel, focused, context));
}

/// The content of a tab.
pub trait View {
    /// Returns what kind of view this is, as a screen reader announces it.
    fn title(&self) -> &'static str;

    /// Returns the name of the view's tab.
    fn name(&self) -> &str {
        self.path().unwrap_or(self.title())
    }

    /// Returns the workspace file that the view shows. The model is told that it is open.
    fn path(&self) -> Option<&str> {
        None
    }

    /// Returns where in the workspace's files the user is.
    fn place(&mut self) -> Option<FilePlace> {
        self.path().map(|path| FilePlace { path: path.to_owned(), line: None })
    }

    /// Returns the picture or the attached text that the view shows.
    fn viewable(&self) -> Option<&Viewable> {
        None
    }

    fn as_review(&mut self) -> Option<&mut ReviewView> {
        None
    }

    fn as_terminal(&mut self) -> Option<&mut TerminalView> {
        None
    }

    /// Shows a newer reading of the view's file, and keeps the position.
    fn reload(&mut self, _: Document) {}

    /// Notes that the view's file may have changed on disk.
    fn files_may_have_changed(&mut self) {}

    /// Takes the reply to an op, and returns `false` if the op was not this view's.
    fn reply(&mut self, _: &OpReply) -> bool {
        false
    }

    /// Goes to the line of the view's file that has this number, counted from 1.
    fn go_to_line(&mut self, _: usize) {}

    /// Returns the selection, or else the current line, with its place, as text for the prompt.
    fn quotation(&mut self, _: &Context) -> Result<String, &'static str> {
        Err("Only a source file, a diff or a terminal can be quoted. /open, /diff and /shell show them")
    }

    /// Returns whether there is nothing to show, in which case the welcome is painted instead.
    fn is_empty(&self) -> bool {
        false
    }

    fn paint(&mut self, frame: &mut Frame, panel: Panel, focused: bool, context: &mut Context);

    /// Returns the scopes whose keys work while the view has the focus, the first winning.
    fn key_scopes(&self) -> &'static [Scope];

    /// Returns what the prompt's border says while the view has the focus.
    fn hints(&self) -> Vec<Hint>;

    /// Carries out an action, and returns `false` if it has no meaning here.
    fn act(&mut self, action: Action, context: &mut Context) -> bool;

    fn mouse(&mut self, event: MouseEvent, context: &mut Context) -> MouseOutcome;

    /// Returns whether a drag that selects text has left the view at `point`, and so should scroll it.
    fn is_dragged_out(&self, point: Point) -> bool;

    /// Returns where the text at a point leads.
    fn link_at(&mut self, _: Point) -> Option<Link> {
        None
    }

    /// Returns what can be done at a point, or with `None` at the current line.
    fn menu(&mut self, point: Option<Point>) -> Vec<Item> {
        point.and_then(|point| self.link_at(point)).map_or_else(Vec::new, |link| link.menu())
    }

    /// Looks for a text and goes to a match. An empty query ends the search.
    fn find(&mut self, query: &str, context: &mut Context);

    fn step_search(&mut self, forwards: bool);

    fn selected_text(&mut self) -> Option<String>;

    /// Clears the selection, and returns whether there was one.
    fn clear_selection(&mut self) -> bool;

    /// Puts all of the content on the clipboard.
    fn copy_all(&mut self, context: &mut Context);
}
