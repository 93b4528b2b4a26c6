//! Small pictures side by side on whole rows, each under its caption.

use super::Viewable;
use crate::picture::{Size, fit};
use crate::text::line::escape_controls;
use crate::text::style::{Role, Style};
use crate::text::width::width;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::{Backdrop, PictureRow, Rect};
use crate::ui::context::Context;

const GAP_CELLS: usize = 2;
/// A caption widens its place up to this, and is cut beyond it.
const MAX_CAPTION_CELLS: usize = 40;
const REMOVE_BUTTON: &str = " remove ";
const COVER_TEXT: &str = "Click to show";

/// One picture to show, or an attached file, which has only its caption.
pub struct Thumbnail {
    pub viewable: Viewable,
    /// The text above the picture. Where all are empty, they take no row.
    pub caption: String,
}

impl From<Viewable> for Thumbnail {
    fn from(viewable: Viewable) -> Self {
        Self { caption: viewable.attachment.caption(), viewable }
    }
}

struct Placed {
    thumbnail: Thumbnail,
    /// The cells of the caption and the picture together.
    place: Rect,
    /// The size of the picture in pixels, which is zero for a file.
    size: Size,
}

/// Thumbnails that have been laid out for a width, on as many lines as they need.
#[derive(Default)]
pub struct Thumbnails {
    placed: Vec<Placed>,
    caption_rows: usize,
    /// What shows through a transparent picture, where it is not the background.
    pub backdrop: Backdrop,
    /// Each caption has a button that takes its attachment out of the draft.
    pub is_removable: bool,
}

impl Thumbnails {
    /// Lays thumbnails out in `columns`, with none larger than `largest`. Both are in cells of the size `cell`.
    pub fn new(thumbnails: Vec<Thumbnail>, columns: usize, largest: [usize; 2], cell: Size) -> Self {
        let caption_rows = usize::from(thumbnails.iter().any(|thumbnail| !thumbnail.caption.is_empty()));
        let room = [largest[0].min(columns) as u32 * cell[0], largest[1] as u32 * cell[1]];
        let mut all = Self { caption_rows, ..Self::default() };
        let mut next = Rect::default();
        for mut thumbnail in thumbnails {
            thumbnail.caption = escape_controls(&thumbnail.caption).replace(['\n', '\t'], " ");
            let size = thumbnail.viewable.attachment.picture_size().map_or([0; 2], |size| fit(size, room));
            let [picture_columns, picture_rows] = [0, 1].map(|axis| size[axis].div_ceil(cell[axis].max(1)) as usize);
            let caption_columns = (width(&thumbnail.caption) + width(REMOVE_BUTTON)).min(MAX_CAPTION_CELLS);
            next.width = picture_columns.max(caption_columns).min(columns);
            next.height = caption_rows + picture_rows;
            if next.right() > columns {
                // Where no caption parts two lines of pictures, an empty row does.
                next = Rect { x: 0, y: all.height() + 1 - caption_rows, ..next };
            }
            all.placed.push(Placed { thumbnail, place: next, size });
            next.x = next.right() + GAP_CELLS;
        }
        all
    }

    pub fn height(&self) -> usize {
        self.placed.iter().map(|placed| placed.place.bottom()).max().unwrap_or(0)
    }

    /// Has the pictures decoded, though they are not painted.
    pub fn prepare(&self, context: &mut Context) {
        for placed in self.placed.iter().filter(|placed| placed.thumbnail.viewable.attachment.is_picture()) {
            context.pictures.bitmap(&placed.thumbnail.viewable, placed.size);
        }
    }

    /// Paints one of the rows on the first row of `area`.
    pub fn paint_row(&self, frame: &mut Frame, area: Rect, row: usize, context: &mut Context) {
        for placed in self.placed.iter().filter(|placed| (placed.place.y..placed.place.bottom()).contains(&row)) {
            let mut rest = area.row(0);
            rest.take_left(placed.place.x);
            let area = rest.take_left(placed.place.width);
            let index = context.pictures.note_painted(&placed.thumbnail.viewable);
            if row == placed.place.y {
                let whole = Rect { height: placed.place.height, ..area };
                frame.node(NodeKind::Picture, "Attachment", whole, false, || {
                    placed.thumbnail.viewable.attachment.caption()
                });
            }
            match (row - placed.place.y).checked_sub(self.caption_rows) {
                None => self.paint_caption(frame, area, &placed.thumbnail, index),
                Some(row) => {
                    let area = Rect {
                        width: (placed.size[0].div_ceil(frame.viewport.cell()[0]) as usize).min(area.width),
                        ..area
                    };
                    frame.hit(area, Target::Viewable(index));
                    self.paint_picture(frame, area, placed, row, context);
                }
            }
        }
    }

    fn paint_caption(&self, frame: &mut Frame, area: Rect, thumbnail: &Thumbnail, index: usize) {
        let button_cells = if self.is_removable { width(REMOVE_BUTTON) } else { 0 };
        let room = Rect { width: area.width.saturating_sub(button_cells), ..area };
        let style = if thumbnail.viewable.attachment.is_picture() { Style::MUTED } else { Style::fg(Role::Info) };
        let end = frame.label(room, &thumbnail.caption, style).x;
        let named = |verb: &str, area| {
            let label = format!("{verb} {}", thumbnail.viewable.attachment.caption());
            Node::new(NodeKind::Button, label, area).keyed((verb, thumbnail.viewable.identity()))
        };
        let caption = Rect { width: end - area.x, ..area };
        frame.control(caption, Target::Viewable(index), || named("Open", caption));
        if self.is_removable {
            let button = Rect { x: end, width: area.right() - end, ..area }.take_left(button_cells);
            frame.write(button, REMOVE_BUTTON, Style::fg(Role::Info));
            frame.control(button, Target::RemoveFromDraft(index), || named("Remove", button));
        }
    }

    fn paint_picture(&self, frame: &mut Frame, area: Rect, placed: &Placed, row: usize, context: &mut Context) {
        let picture = &placed.thumbnail.viewable;
        let bitmap = if context.pictures.is_covered(picture) {
            Some(Err(COVER_TEXT.to_owned()))
        } else {
            context.pictures.bitmap(picture, placed.size)
        };
        if let Some(Ok(bitmap)) = bitmap {
            let corner = [0, -((row * frame.viewport.row_height) as i64)];
            return frame.picture(area, PictureRow::new(bitmap, corner, placed.size, self.backdrop));
        }
        // The placeholder is shaded, since a filled one would not show on a request's band.
        frame.write(area, &"░".repeat(area.width), Style::fg(Role::Border));
        if let Some(Err(text)) = bitmap.filter(|_| row == (placed.place.height - self.caption_rows - 1) / 2) {
            frame.label(area.centred(width(&text) + 2, 1), &format!(" {text} "), Style::MUTED);
        }
    }
}
