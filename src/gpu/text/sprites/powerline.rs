//! Draws the separators of Powerline prompts, U+E0B0 to U+E0BF.

use super::Mask;

/// How many points along each side of a pixel are sampled.
const SAMPLES: i32 = 4;

/// Draws a separator. `index` counts from U+E0B0. Each even one is a solid shape, and the next is its edge as a line.
pub(super) fn draw(mask: &mut Mask, index: u16) {
    let width = mask.width as f32;
    let height = mask.height as f32;
    let stroke = (width / 9.0).round().max(1.0);
    // This is about the distance in pixels outside the edge, for the shape that stands on the left side of the cell.
    let outside = |x: f32, y: f32| {
        let from_middle = (y - height / 2.0).abs();
        let beyond_slope = |down: f32, run: f32| (x / width + down / run - 1.0) / width.recip().hypot(run.recip());
        // Each four have one shape: an arrow, a half ellipse, a lower triangle and an upper one.
        match index / 4 {
            0 => beyond_slope(from_middle, height / 2.0),
            1 => {
                let across = x / width;
                let down = from_middle / (height / 2.0);
                let radius = across.hypot(down);
                (radius - 1.0) * radius / (across / width).hypot(down / (height / 2.0))
            }
            2 => beyond_slope(height - y, height),
            _ => beyond_slope(y, height),
        }
    };
    let is_mirrored = index % 4 >= 2;
    let is_inked = |x: f32, y: f32| {
        let distance = outside(if is_mirrored { width - x } else { x }, y);
        match index {
            _ if index.is_multiple_of(2) => distance <= 0.0,
            // A curve or a point has to stay inside the cell, while a diagonal meets its neighbours at the corners.
            ..8 => (-stroke..=0.0).contains(&distance),
            _ => distance.abs() <= stroke / 2.0,
        }
    };
    for (pixel, coverage) in (0..).zip(&mut mask.coverage) {
        let at = |whole: i32, part: i32| whole as f32 + (part as f32 + 0.5) / SAMPLES as f32;
        let hits = (0..SAMPLES * SAMPLES).filter(|sample| {
            is_inked(at(pixel % mask.width, sample % SAMPLES), at(pixel / mask.width, sample / SAMPLES))
        });
        *coverage = (hits.count() as i32 * 255 / (SAMPLES * SAMPLES)) as u8;
    }
}
