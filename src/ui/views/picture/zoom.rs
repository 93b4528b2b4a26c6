//! How large a picture is shown in its tab, and which part of it.

use crate::picture::{Size, fit};

/// The steps are powers of two, so that each pixel of an enlarged picture is a square of whole pixels.
const MAX_SCALE: f64 = 64.0;

/// A picture's place in a view. All points are in pixels, from the view's top left corner.
#[derive(Clone, Copy, Default)]
pub struct Zoom {
    pub picture: Size,
    pub view: Size,
    /// The screen's pixels for each of the picture's, or `None` to show all of it.
    scale: Option<f64>,
    /// The point of the picture that is in the middle of the view.
    centre: [f64; 2],
}

impl Zoom {
    fn fitting_scale(&self) -> f64 {
        [0, 1]
            .map(|axis| f64::from(self.view[axis]) / f64::from(self.picture[axis].max(1)))
            .into_iter()
            .fold(1.0, f64::min)
    }

    pub fn scale(&self) -> f64 {
        self.scale.unwrap_or_else(|| self.fitting_scale())
    }

    /// Returns the size of the whole picture on the screen.
    pub fn size(&self) -> Size {
        match self.scale {
            Some(scale) => self.picture.map(|side| ((f64::from(side) * scale).round() as u32).max(1)),
            None => fit(self.picture, self.view),
        }
    }

    /// Returns where the picture's top left corner is. A picture is centred where it fits, and leaves no gap elsewhere.
    pub fn corner(&self) -> [i64; 2] {
        let size = self.size();
        [0, 1].map(|axis| {
            let spare = i64::from(self.view[axis]) - i64::from(size[axis]);
            let wanted = f64::from(self.view[axis]) / 2.0 - self.centre[axis] * self.scale();
            if spare >= 0 { spare / 2 } else { (wanted.round() as i64).clamp(spare, 0) }
        })
    }

    /// Returns the picture's pixel that is shown at a point.
    pub fn pixel_at(&self, point: [i64; 2]) -> Option<[u32; 2]> {
        let corner = self.corner();
        let size = self.size();
        let along = |axis: usize| {
            let offset = u64::try_from(point[axis] - corner[axis]).ok().filter(|offset| *offset < size[axis].into())?;
            Some((offset * u64::from(self.picture[axis]) / u64::from(size[axis])) as u32)
        };
        Some([along(0)?, along(1)?])
    }

    pub fn middle(&self) -> [i64; 2] {
        self.view.map(|side| (side / 2).into())
    }

    /// Moves the view across the picture by some of the screen's pixels.
    pub fn pan(&mut self, by: [i64; 2]) {
        let corner = self.corner();
        self.centre =
            [0, 1].map(|axis| (f64::from(self.view[axis]) / 2.0 + (by[axis] - corner[axis]) as f64) / self.scale());
    }

    /// Goes to the next larger or smaller power of two, and keeps what is at `point` there.
    pub fn step(&mut self, is_larger: bool, point: [i64; 2]) {
        let exponent = self.scale().log2();
        let next = if is_larger { exponent.floor() + 1.0 } else { exponent.ceil() - 1.0 };
        self.set_scale(Some(next.exp2().min(MAX_SCALE)), point);
    }

    /// Goes to the picture's own size, or from there back to all of it.
    pub fn toggle(&mut self, point: [i64; 2]) {
        self.set_scale(self.scale.is_none().then_some(1.0), point);
    }

    pub fn show_all(&mut self) {
        self.scale = None;
    }

    fn set_scale(&mut self, scale: Option<f64>, point: [i64; 2]) {
        let corner = self.corner();
        let held = [0, 1].map(|axis| (point[axis] - corner[axis]) as f64 / self.scale());
        self.scale = scale.filter(|scale| *scale > self.fitting_scale());
        self.centre =
            [0, 1].map(|axis| held[axis] + (f64::from(self.view[axis]) / 2.0 - point[axis] as f64) / self.scale());
    }
}
