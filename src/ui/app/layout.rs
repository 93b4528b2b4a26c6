//! Divides the window among the panels. As it shrinks, the prompt is the last to go.

use crate::ui::canvas::grid::Rect;

const SIDEBAR_NEEDS_COLUMNS: usize = 88;
const SIDEBAR_WIDTH: usize = 28;
const MAX_PROMPT_ROWS: usize = 10;
/// With fewer rows than this, borders cost too much of the window.
const BORDERS_NEED_ROWS: usize = 12;
/// From this many rows on, empty ones set things apart.
const ROOMY_ROWS: usize = 36;
const DOCK_NEEDS_ROWS: usize = 8;
const DIALOG_NEEDS_ROWS: usize = 6;

/// The place of one panel: its border and the area inside.
#[derive(Clone, Copy, Debug, Default)]
pub struct Panel {
    /// The outer edge, which is empty when the panel has no border.
    pub border: Rect,
    pub inner: Rect,
}

impl Panel {
    /// Returns the inner area with the padding on its left, in which a view marks its current row.
    pub fn with_left_padding(self) -> Rect {
        let padding = usize::from(self.border.width > 0);
        Rect { x: self.inner.x - padding, width: self.inner.width + padding, ..self.inner }
    }
}

/// The places of all the panels in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Panels {
    pub header: Panel,
    pub sidebar: Option<Panel>,
    /// The place of the transcript and the tabs together.
    pub transcript: Panel,
    /// Its halves, if a tab stands beside the transcript.
    pub pair: Option<[Panel; 2]>,
    pub plan: Rect,
    pub progress: Rect,
    pub queue: Rect,
    pub draft_pictures: Rect,
    pub prompt: Panel,
    pub window: Rect,
}

pub fn sidebar_fits(window: Rect) -> bool {
    window.width >= SIDEBAR_NEEDS_COLUMNS && window.height >= BORDERS_NEED_ROWS
}

impl Panels {
    /// Lays out the panels in `window`. The closures give the rows that the draft's pictures and its text need at a width.
    pub fn new(
        window: Rect,
        sidebar: bool,
        working: bool,
        [plan_rows, queue_rows]: [usize; 2],
        picture_rows: impl FnOnce(usize) -> usize,
        prompt_rows: impl FnOnce(usize) -> usize,
    ) -> Self {
        let bordered = window.height >= BORDERS_NEED_ROWS && window.width >= 20;
        let edges = if bordered { 2 } else { 0 };
        let panel = |area: Rect| {
            if bordered {
                Panel { border: area, inner: area.inset(2, 1) }
            } else {
                Panel { border: Rect::default(), inner: area }
            }
        };
        let mut rest = window;
        let header = panel(rest.take_top(if window.height > 2 { 1 + edges } else { 0 }));
        let sidebar = (sidebar && sidebar_fits(window)).then(|| panel(rest.take_left(SIDEBAR_WIDTH)));
        let rows = prompt_rows(panel(rest).inner.width)
            .clamp(1 + usize::from(window.height >= 30), (window.height / 4).clamp(1, MAX_PROMPT_ROWS));
        let prompt = panel(rest.take_bottom(rows + edges));
        let draft_pictures =
            rest.take_bottom(picture_rows(panel(rest).inner.width).min(rest.height / 2)).inset(edges, 0);
        let queue = rest.take_bottom(queue_rows.min(rest.height / 3)).inset(edges, 0);
        let gap = usize::from(working && window.height >= ROOMY_ROWS);
        let progress = rest.take_bottom(usize::from(working && rest.height > 1) + 2 * gap).inset(edges, gap);
        let plan = rest.take_bottom(plan_rows.min(rest.height / 4)).inset(edges, 0);
        Self {
            header,
            sidebar,
            transcript: panel(rest),
            pair: None,
            plan,
            progress,
            queue,
            draft_pictures,
            prompt,
            window,
        }
    }

    pub fn is_roomy(&self) -> bool {
        self.window.height >= ROOMY_ROWS
    }

    /// Takes rows from the transcript for a notice, if it can spare them.
    pub fn notice(&mut self, rows: usize) -> Option<Rect> {
        let mut room = Some(self.transcript.border).filter(|room| room.height >= DOCK_NEEDS_ROWS + rows)?;
        let taken = room.take_bottom(rows).inset(2, 0);
        self.transcript = Panel { border: room, inner: room.inset(2, 1) };
        Some(taken)
    }

    /// Returns a place for a dialog of at most this size: inside the transcript's border if that has room.
    pub fn overlay(&self, width: usize, height: usize) -> Rect {
        let inside = self.transcript.inner;
        if inside.width >= 60 && inside.height >= 12 {
            inside.centred(width, height)
        } else {
            self.window.centred(width, height)
        }
    }

    fn prompt_top(&self) -> usize {
        if self.prompt.border.width > 0 { self.prompt.border.y } else { self.prompt.inner.y }
    }

    /// Returns the room for a popup over the bottom of the transcript.
    pub fn above_prompt(&self) -> Rect {
        let Panel { border, inner } = self.transcript;
        if border.height >= DOCK_NEEDS_ROWS {
            Rect { x: inner.x - 1, width: inner.width + 2, ..inner }
        } else {
            // A docked dialog may have left the transcript no rows at all.
            let room = if border.width > 0 { border } else { inner };
            Rect { height: self.prompt_top().saturating_sub(room.y), ..room }
        }
    }

    /// Like [`dock`](Self::dock), but never over the prompt, and so perhaps empty.
    pub fn dock_beside(&mut self, rows: impl FnOnce(usize) -> usize) -> Rect {
        if self.transcript.border.height >= DOCK_NEEDS_ROWS { self.dock(rows) } else { self.transcript.border }
    }

    /// Makes room for a bordered dialog under the transcript, where it hides neither the draft
    /// nor the newest entries. In a small window it goes over the other panels, and over the prompt last.
    /// `rows` gives what it needs inside its border at a width.
    pub fn dock(&mut self, rows: impl FnOnce(usize) -> usize) -> Rect {
        let (mut room, roomy) = if self.transcript.border.height >= DOCK_NEEDS_ROWS {
            (self.transcript.border, true)
        } else if self.prompt_top() >= DIALOG_NEEDS_ROWS {
            (Rect { height: self.prompt_top(), ..self.window }, false)
        } else {
            (self.window, false)
        };
        let mut wanted = rows(room.inset(2, 1).width) + 2;
        if roomy && room.height < wanted + 3 {
            // A transcript of two borders and no rows is no use.
            wanted = room.height;
        }
        let docked = room.take_bottom(wanted);
        if roomy {
            self.transcript = Panel { border: room, inner: room.inset(2, 1) };
        }
        docked
    }
}
