//! Shares the transcript's panel with the tab that stands beside it.

use super::layout::Panel;

/// Neither side is made narrower than this.
const MIN_PANE_CELLS: usize = 40;
const STEP_CELLS: isize = 4;

/// The user's choice of whether tabs stand beside the transcript, and of where the divider is.
pub struct SideBySide {
    pub is_wanted: bool,
    /// The transcript's fraction of the width, which holds when the window is resized.
    share: f32,
}

impl Default for SideBySide {
    fn default() -> Self {
        Self { is_wanted: false, share: 0.42 }
    }
}

impl SideBySide {
    pub fn fits(whole: Panel) -> bool {
        whole.border.width >= 2 * MIN_PANE_CELLS + 16
    }

    fn transcript_cells(&self, whole: Panel) -> usize {
        let cells = (self.share * whole.border.width as f32).round() as usize;
        cells.min(whole.border.width.saturating_sub(MIN_PANE_CELLS)).max(MIN_PANE_CELLS)
    }

    /// Returns the panels of the transcript and the tab, unless they are to take turns in `whole`.
    pub fn split(&self, whole: Panel) -> Option<[Panel; 2]> {
        let mut right = Some(whole.border).filter(|_| self.is_wanted && Self::fits(whole))?;
        let left = right.take_left(self.transcript_cells(whole));
        Some([left, right].map(|border| Panel { border, inner: border.inset(2, 1) }))
    }

    pub fn drag_to(&mut self, column: usize, whole: Panel) {
        self.share = column.saturating_sub(whole.border.x) as f32 / whole.border.width.max(1) as f32;
    }

    pub fn step(&mut self, steps: isize, whole: Panel) {
        self.drag_to((whole.border.x + self.transcript_cells(whole)).saturating_add_signed(steps * STEP_CELLS), whole);
    }
}
