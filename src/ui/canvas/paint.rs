//! Putting text and boxes on the current pane. Whatever does not fit is left out.

use super::frame::{Frame, Target};
use super::grid::{PictureRow, Rect, Rgb};
use super::row_writer::RowWriter;
use crate::text::style::{Role, Style};
use crate::text::width::{clip, width};

impl Frame {
    /// Writes on the first row of `area`, and returns what is left of the area to the right.
    pub(crate) fn with_row_writer(&mut self, mut area: Rect, write: impl FnOnce(&mut RowWriter)) -> Rect {
        if let Some((row, column)) = self.panes[self.current].row_at(area.x, area.y).filter(|_| area.height > 0) {
            row.is_verbatim |= self.layer.is_some();
            let mut writer = RowWriter::new(row, &self.theme, column, area.width);
            write(&mut writer);
            area.take_left(writer.finish());
        }
        area
    }

    /// Fills the first row of `area` with a character of one cell.
    pub(crate) fn repeat(&mut self, area: Rect, character: char, style: Style) {
        self.with_row_writer(area, |writer| writer.styled(style).narrow(std::iter::repeat(character)));
    }

    /// Like [`with_row_writer`](Self::with_row_writer), for text in one style.
    pub fn write(&mut self, area: Rect, text: &str, style: Style) -> Rect {
        let text = self.masked(text);
        self.with_row_writer(area, |writer| writer.styled(style).text(&text))
    }

    /// Like [`write`](Self::write), with an ellipsis where the text is cut.
    pub(crate) fn label(&mut self, area: Rect, text: &str, style: Style) -> Rect {
        self.write(area, &clip(&self.masked(text), area.width), style)
    }

    pub(crate) fn label_right(&mut self, mut area: Rect, text: &str, style: Style) {
        self.label(area.take_right(width(text)), text, style);
    }

    pub(crate) fn fill(&mut self, area: Rect, role: Role) {
        self.recolour(area, None, self.theme.colour(role));
    }

    /// Sets the colours of an area directly. Only the test card and a pixel's swatch need colours that belong to no role.
    pub(crate) fn recolour(&mut self, area: Rect, fg: Option<Rgb>, bg: Rgb) {
        for y in area.y..area.bottom() {
            if let Some((row, index)) = self.panes[self.current].row_at(area.x, y) {
                for cell in row.cells.iter_mut().skip(index).take(area.width) {
                    cell.fg = fg.unwrap_or(cell.fg);
                    cell.bg = bg;
                }
            }
        }
    }

    /// Puts a part of a picture over the first row of `area`.
    pub fn picture(&mut self, area: Rect, picture: PictureRow) {
        if let Some((row, start)) = self.panes[self.current].row_at(area.x, area.y).filter(|_| area.height > 0) {
            let columns = start..row.cells.len().min(start + area.width);
            row.pictures.extend((!columns.is_empty()).then_some(PictureRow { columns, ..picture }));
        }
    }

    pub(crate) fn cursor(&mut self, x: usize, y: usize) {
        let colour = self.theme.colour(Role::Accent);
        if let Some((row, column)) = self.panes[self.current].row_at(x, y)
            && let Some(cell) = row.cells.get_mut(column)
        {
            cell.cursor = true;
            row.cursor = colour;
        }
        self.caret = Some(Rect { x, y, width: 1, height: 1 });
    }

    /// Paints a vertical line in the first column of `area`.
    pub(crate) fn rule(&mut self, area: Rect) {
        for row in 0..area.height {
            self.write(area.row(row), if self.plain_borders { "|" } else { "│" }, Style::BORDER);
        }
    }

    /// Paints a rounded border with a title in its top edge.
    pub(crate) fn border(&mut self, area: Rect, title: &str, fg: Role, bold_title: bool) {
        if area.width < 2 || area.height < 2 {
            return;
        }
        let [across, down, corners @ ..] = if self.plain_borders {
            ['-', '|', '+', '+', '+', '+']
        } else {
            ['─', '│', '╭', '╮', '╰', '╯']
        };
        let style = Style::fg(fg);
        let last = area.height - 1;
        for index in 0..=last {
            let mut row = area.row(index);
            let is_edge = index == 0 || index == last;
            let [left, right] = if is_edge { corners.as_chunks().0[index.min(1)] } else { [down; 2] };
            self.repeat(row.take_left(1), left, style);
            self.repeat(row.take_right(1), right, style);
            if is_edge {
                self.repeat(row, across, style);
            }
        }
        if !title.is_empty() {
            let title = format!(" {} ", clip(&self.masked(title), area.width.saturating_sub(6)));
            self.write(area.row(0).inset(2, 0), &title, if bold_title { style.bold() } else { Style::MUTED });
        }
    }

    pub(crate) fn panel(&mut self, area: Rect, title: &str, focused: bool) {
        self.border(area, title, if focused { Role::Accent } else { Role::Border }, focused);
    }

    /// Paints key hints in the bottom edge of a border: as many as fit whole.
    pub(crate) fn hints(&mut self, border: Rect, hints: &[(&str, &str)]) {
        self.speak_hints(hints);
        let mut area = border.inset(2, 0).take_bottom(1);
        for (index, (key, meaning)) in hints.iter().filter(|(key, _)| !key.is_empty()).enumerate() {
            let separator = if index == 0 { " " } else { "· " };
            if width(separator) + width(key) + width(meaning) + 2 > area.width {
                break;
            }
            area = self.write(area, separator, Style::BORDER);
            area = self.write(area, key, Style::TEXT);
            area = self.write(area, &format!(" {meaning} "), Style::MUTED);
        }
    }

    /// Paints a thumb in the right edge of a border. `start` and `size` are fractions of the whole.
    /// Returns the track and the thumb, if there is anything to scroll.
    pub(crate) fn scrollbar(&mut self, border: Rect, start: f32, size: f32) -> Option<(Rect, Rect)> {
        let track = Some(border.inset(0, 1).take_right(1)).filter(|track| size < 1.0 && track.height > 1)?;
        let height = ((size * track.height as f32) as usize).clamp(1, track.height - 1);
        let top = ((start / (1.0 - size)).clamp(0.0, 1.0) * (track.height - height) as f32).round() as usize;
        for index in top..top + height {
            self.write(track.row(index), "┃", Style::MUTED);
        }
        Some((track, Rect { height, ..track.row(top) }))
    }

    /// Like [`scrollbar`](Self::scrollbar), for one that the mouse can drag.
    pub(crate) fn draggable_scrollbar(&mut self, border: Rect, start: f32, size: f32) -> Option<(Rect, Rect)> {
        let (track, thumb) = self.scrollbar(border, start, size)?;
        // The padding beside it counts too, as one column is a small target.
        self.hit(Rect { x: track.x - 1, width: 2, ..track }, Target::Scrollbar);
        Some((track, thumb))
    }
}
