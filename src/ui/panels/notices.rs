//! Gives each notice one place: the header's badge, the prompt's border, or rows under the transcript.

use super::header::{badge_width, level_mark};
use crate::protocol::{Level, Notice};
use crate::text::line::Line;
use crate::text::style::Style;
use crate::text::width::{clip, width};
use crate::text::wrap::{Breaks, plain};
use crate::ui::app::layout::Panels;
use crate::ui::canvas::frame::Frame;

const MAX_ROWS: usize = 4;

/// The notices that are left for the header and the prompt to paint.
#[derive(Default)]
pub struct NoticePlaces {
    pub badge: Option<Notice>,
    pub border: Option<Notice>,
}

/// Places the notices, and paints those that need rows. The border would cut off the end of a long one, which is often
/// the remedy.
pub fn place(frame: &mut Frame, panels: &mut Panels, mut notices: Vec<Notice>, may_take_rows: bool) -> NoticePlaces {
    let fits = |notice: &Notice, cells| !notice.text.contains('\n') && width(&notice.text) + 2 <= cells;
    let mut places = NoticePlaces {
        badge: notices.pop_if(|last| last.level == Level::Info && fits(last, badge_width(panels.header))),
        border: None,
    };
    let cells = panels.transcript.inner.width;
    let needs_rows = notices.len() > 1 || notices.iter().any(|notice| !fits(notice, cells.saturating_sub(2)));
    let rows: Vec<_> = notices.iter().flat_map(|notice| rows_of(notice, frame, cells)).collect();
    if let Some(mut area) = (needs_rows && may_take_rows).then(|| panels.notice(rows.len())).flatten() {
        for row in &rows {
            frame.line(area.take_top(1), row, &[]);
        }
        return places;
    }
    let mut notices = notices.into_iter();
    if panels.prompt.border.width > 0 {
        places.border = notices.next();
    }
    places.badge = notices.next().or(places.badge);
    places
}

fn rows_of(notice: &Notice, frame: &Frame, cells: usize) -> Vec<Line> {
    let (mark, role) = level_mark(notice.level);
    let text = format!("{mark} {}", frame.masked(&notice.text));
    let mut rows = plain(&clip(&text, MAX_ROWS * cells), Style::fg(role), cells, Breaks::Words);
    rows.truncate(MAX_ROWS);
    rows
}
