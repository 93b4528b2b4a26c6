//! Divides the window among the panels. As it shrinks, the prompt is the last to go.

use super::grid::Rect;

const SIDEBAR_NEEDS_COLUMNS: usize = 88;
const SIDEBAR_WIDTH: usize = 28;
const TALLEST_PROMPT: usize = 10;
/// With fewer rows than this, borders cost too much of the window.
const BORDERS_NEED_ROWS: usize = 12;

#[derive(Clone, Copy, Debug, Default)]
pub struct Panel {
    /// Empty when the panel has no border.
    pub border: Rect,
    pub inner: Rect,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Panels {
    pub header: Panel,
    pub sidebar: Option<Panel>,
    pub transcript: Panel,
    pub progress: Rect,
    pub prompt: Panel,
    /// Where a dialog may go without hiding the draft.
    pub above_prompt: Rect,
}

pub fn sidebar_fits(window: Rect) -> bool {
    window.width >= SIDEBAR_NEEDS_COLUMNS && window.height >= BORDERS_NEED_ROWS
}

impl Panels {
    /// `prompt_rows` gives the rows that the draft needs at a width.
    pub fn new(window: Rect, sidebar: bool, working: bool, prompt_rows: impl FnOnce(usize) -> usize) -> Self {
        let bordered = window.height >= BORDERS_NEED_ROWS && window.width >= 20;
        let edges = if bordered { 2 } else { 0 };
        let panel = |area: Rect| match bordered {
            true => Panel { border: area, inner: area.inset(2, 1) },
            false => Panel { border: Rect::default(), inner: area },
        };
        let mut rest = window;
        let header = panel(rest.take_top(if window.height > 2 { 1 + edges } else { 0 }));
        let sidebar = (sidebar && sidebar_fits(window)).then(|| panel(rest.take_left(SIDEBAR_WIDTH)));
        let rows = prompt_rows(panel(rest).inner.width).clamp(1, (window.height / 4).clamp(1, TALLEST_PROMPT));
        let prompt = panel(rest.take_bottom(rows + edges));
        let progress = rest.take_bottom(usize::from(working && rest.height > 1)).inset(edges, 0);
        Self { header, sidebar, transcript: panel(rest), progress, prompt, above_prompt: rest }
    }
}
