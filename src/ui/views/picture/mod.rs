//! The tab of a picture, which zooms, pans and tells the value of a pixel.

mod zoom;

use std::sync::Arc;

use zoom::Zoom;

use super::{MouseEvent, MouseOutcome, View};
use crate::picture::Bitmap;
use crate::protocol::Notice;
use crate::text::editor::Motion;
use crate::text::style::{Role, Style};
use crate::text::wrap::{Breaks, plain};
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, NodeKind, Point, Target};
use crate::ui::canvas::grid::{Backdrop, PictureRow, Rect, Rgb};
use crate::ui::context::{Context, Intent};
use crate::ui::dialogs::{Hint, hints};
use crate::ui::input::SelectionUnit;
use crate::ui::input::bindings::{Action, Scope, key_in};
use crate::ui::pictures::Viewable;
use crate::ui::widgets::menu::Item;
use crate::ui::widgets::toolbar::{self, ToolbarButton};

/// An arrow key moves by this part of the view.
const PAN_STEPS: i64 = 8;
/// A notch of the wheel is so many rows, and makes one step of the zoom.
const ROWS_PER_ZOOM_STEP: isize = 3;
const BUTTONS_NEED_CELLS: usize = 72;

/// One picture, from the workspace or from a message.
pub struct PictureView {
    picture: Viewable,
    zoom: Zoom,
    /// The left and top of the area that the picture is shown in, in pixels.
    origin: [i64; 2],
    row_height: isize,
    /// Where the pointer last was in a drag.
    dragged_from: Option<[i64; 2]>,
    /// How far the wheel has turned towards the next step.
    wheel_pixels: isize,
    /// The value that the last frame has told.
    colour: Option<String>,
}

fn hex([red, green, blue, alpha]: [u8; 4]) -> String {
    let alpha = if alpha == u8::MAX { String::new() } else { format!("{alpha:02x}") };
    format!("#{red:02x}{green:02x}{blue:02x}{alpha}")
}

impl PictureView {
    pub fn new(picture: Viewable) -> Self {
        Self {
            picture,
            zoom: Zoom::default(),
            origin: [0; 2],
            row_height: 1,
            dragged_from: None,
            wheel_pixels: 0,
            colour: None,
        }
    }

    fn in_view(&self, point: Point) -> [i64; 2] {
        [point.x as i64 - self.origin[0], point.y as i64 - self.origin[1]]
    }

    /// Returns the picture at its own size, after following any change of its file.
    fn whole(&mut self, context: &mut Context) -> Option<Result<Arc<Bitmap>, String>> {
        if self.picture.is_in_workspace {
            context.pictures.want_file(&self.picture.attachment.name);
            match context.pictures.files().get(&self.picture.attachment.name)? {
                Ok(current) => self.picture.clone_from(current),
                Err(reason) => return Some(Err(reason.clone())),
            }
        }
        self.zoom.picture = self.picture.attachment.picture_size()?;
        context.pictures.bitmap(&self.picture, self.zoom.picture)
    }

    fn paint_picture(&self, frame: &mut Frame, area: Rect, whole: &Arc<Bitmap>, context: &mut Context) {
        let size = self.zoom.size();
        let reduced = (self.zoom.scale() < 1.0).then(|| context.pictures.bitmap(&self.picture, size)?.ok()).flatten();
        let [left, top] = self.zoom.corner();
        for row in 0..area.height {
            let corner = [left, top - (row * frame.viewport.row_height) as i64];
            let bitmap = reduced.as_ref().unwrap_or(whole).clone();
            frame.picture(area.row(row), PictureRow::new(bitmap, corner, size, Backdrop::Checkers));
        }
    }

    /// Paints the size, the zoom and the pixel under the pointer, and returns that as text.
    fn paint_facts(&mut self, frame: &mut Frame, mut area: Rect, whole: &Bitmap, context: &Context) -> String {
        if area.width >= BUTTONS_NEED_CELLS {
            let buttons = [(Action::PictureOut, "−"), (Action::PictureIn, "+"), (Action::PictureFit, "Fit")];
            toolbar::paint_right(frame, &mut area, &buttons.map(|(action, label)| ToolbarButton::new(action, label)));
        }
        let [width, height] = self.zoom.picture;
        let facts = format!("{width}×{height} · {:.0}%", self.zoom.scale() * 100.0);
        area = frame.write(area, &facts, Style::MUTED);
        let is_in_view = |point: &[i64; 2]| (0..2).all(|axis| (0..self.zoom.view[axis].into()).contains(&point[axis]));
        let point = context.pointer.map(|point| self.in_view(point)).filter(is_in_view);
        // Without a pointer, the arrows bring a pixel to the middle.
        let point = point.or((self.zoom.scale() > 1.0).then(|| self.zoom.middle()));
        // A smaller bitmap may be standing in, whose pixels are averages.
        let place = point.and_then(|point| self.zoom.pixel_at(point)).filter(|_| whole.size() == self.zoom.picture);
        let Some([x, y]) = place else { return facts };
        let pixel @ [red, green, blue, _] = whole.row(y)[x as usize];
        let value = format!(" · {x}, {y} · {} ", self.colour.insert(hex(pixel)));
        area = frame.write(area, &value, Style::TEXT);
        frame.recolour(area.take_left(2), None, Rgb([red, green, blue]));
        frame.label(area, &format!(" {red} {green} {blue}"), Style::MUTED);
        facts + &value
    }
}

impl View for PictureView {
    fn title(&self) -> &'static str {
        "Picture"
    }

    fn name(&self) -> &str {
        &self.picture.attachment.name
    }

    fn path(&self) -> Option<&str> {
        self.picture.is_in_workspace.then(|| self.name())
    }

    fn viewable(&self) -> Option<&Viewable> {
        Some(&self.picture)
    }

    fn paint(&mut self, frame: &mut Frame, panel: Panel, focused: bool, context: &mut Context) {
        let mut area = panel.inner;
        let facts_row = area.take_top(1);
        let cell = frame.viewport.cell();
        self.origin = [area.x as i64 * i64::from(cell[0]), area.y as i64 * i64::from(cell[1])];
        self.zoom.view = [area.width as u32 * cell[0], area.height as u32 * cell[1]].map(|side| side.max(1));
        self.row_height = cell[1] as isize;
        self.colour = None;
        frame.hit(panel.inner, Target::View);
        context.search_position = (0, 0);
        let whole = if context.pictures.is_covered(&self.picture) {
            frame.hit(area, Target::Viewable(context.pictures.note_painted(&self.picture)));
            Err("This picture is covered while you are presenting. Click or press Enter to show it.".to_owned())
        } else {
            self.whole(context).unwrap_or(Err("Reading…".to_owned()))
        };
        let spoken = match whole {
            Ok(whole) => {
                frame.with_pane(area, 0, |frame| self.paint_picture(frame, area, &whole, context));
                self.paint_facts(frame, facts_row, &whole, context)
            }
            Err(reason) => {
                for line in plain(&frame.masked(&reason), Style::fg(Role::Muted), area.width, Breaks::Words) {
                    frame.line(area.take_top(1), &line, &[]);
                }
                reason
            }
        };
        frame.node(NodeKind::Picture, self.name(), panel.inner, focused, || spoken);
    }

    fn key_scopes(&self) -> &'static [Scope] {
        &[Scope::Picture, Scope::Anywhere]
    }

    fn hints(&self) -> Vec<Hint> {
        let [larger, smaller] = [Action::PictureIn, Action::PictureOut].map(|action| key_in(Scope::Picture, action));
        hints(&[
            (&larger, "larger"),
            (&smaller, "smaller"),
            ("Enter", "own size"),
            ("←↑↓→", "move"),
            ("Ctrl+W", "close"),
        ])
    }

    fn act(&mut self, action: Action, context: &mut Context) -> bool {
        let [across, down] = self.zoom.view.map(i64::from);
        let middle = self.zoom.middle();
        match action {
            Action::Activate if context.pictures.is_covered(&self.picture) => context.pictures.uncover(&self.picture),
            Action::Activate => self.zoom.toggle(middle),
            Action::PictureIn | Action::PictureOut => self.zoom.step(action == Action::PictureIn, middle),
            Action::PictureFit => self.zoom.show_all(),
            Action::Move(Motion::Left) => self.zoom.pan([-across / PAN_STEPS, 0]),
            Action::Move(Motion::Right) => self.zoom.pan([across / PAN_STEPS, 0]),
            Action::Previous => self.zoom.pan([0, -down / PAN_STEPS]),
            Action::Next => self.zoom.pan([0, down / PAN_STEPS]),
            Action::PageUp => self.zoom.pan([0, -down]),
            Action::PageDown => self.zoom.pan([0, down]),
            _ => return false,
        }
        true
    }

    fn mouse(&mut self, event: MouseEvent, context: &mut Context) -> MouseOutcome {
        match event {
            MouseEvent::Press { target: Target::Toolbar(action), .. } => _ = self.act(action, context),
            MouseEvent::Press { point, unit: SelectionUnit::Word, .. } => self.zoom.toggle(self.in_view(point)),
            MouseEvent::Press { point, .. } => self.dragged_from = Some(self.in_view(point)),
            MouseEvent::Drag { point, .. } => {
                let here = self.in_view(point);
                if let Some(from) = &mut self.dragged_from {
                    self.zoom.pan([from[0] - here[0], from[1] - here[1]]);
                    *from = here;
                }
            }
            MouseEvent::Release(_) => self.dragged_from = None,
            MouseEvent::Wheel { point, pixels } => {
                self.wheel_pixels += pixels;
                if self.wheel_pixels.abs() >= ROWS_PER_ZOOM_STEP * self.row_height {
                    self.zoom.step(std::mem::take(&mut self.wheel_pixels) < 0, self.in_view(point));
                }
            }
        }
        if matches!(event, MouseEvent::Press { .. }) { MouseOutcome::Focus } else { MouseOutcome::Nothing }
    }

    fn menu(&mut self, _: Option<Point>) -> Vec<Item> {
        let copy = |colour: &String| Item::new(format!("Copy {colour}"), Intent::Copy(colour.clone(), "the colour"));
        let zooms =
            [("Larger", Action::PictureIn), ("Smaller", Action::PictureOut), ("Fit the tab", Action::PictureFit)];
        self.colour.iter().map(copy).chain(zooms.map(|(label, action)| Item::for_action(label, action))).collect()
    }

    fn is_dragged_out(&self, _: Point) -> bool {
        false
    }

    fn find(&mut self, _: &str, _: &mut Context) {}

    fn step_search(&mut self, _: bool) {}

    fn selected_text(&mut self) -> Option<String> {
        None
    }

    fn clear_selection(&mut self) -> bool {
        false
    }

    fn copy_all(&mut self, context: &mut Context) {
        match self.colour.clone() {
            Some(colour) => context.outbox.copy(colour, "the colour"),
            None => context.notify(Notice::warning("Point at a pixel to copy its colour")),
        }
    }
}
