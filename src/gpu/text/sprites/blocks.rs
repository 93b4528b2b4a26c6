//! Draws the block elements, U+2580 to U+259F, the sextants and braille.

use super::Mask;

/// The filled quadrants from U+2596 on. Bits 0 to 3 are upper left, upper right, lower left and lower right.
const QUADRANTS: [u8; 10] = [0b0100, 0b1000, 0b0001, 0b1101, 0b1001, 0b0111, 0b1011, 0b0010, 0b0110, 0b1110];

/// Column and row of each of a braille code's bits.
const DOTS: [(i32, i32); 8] = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)];

pub(super) fn draw_block(mask: &mut Mask, code: u16) {
    let width = mask.width;
    let height = mask.height;
    let mut eighths = |left: i32, right: i32, top: i32, bottom: i32, coverage: u8| {
        let x = |eighth| (eighth * width + 4) / 8;
        let y = |eighth| (eighth * height + 4) / 8;
        mask.fill(x(left)..x(right), y(top)..y(bottom), coverage);
    };
    match i32::from(code) - 0x2580 {
        0 => eighths(0, 8, 0, 4, 255),
        lower @ 1..=8 => eighths(0, 8, 8 - lower, 8, 255),
        left @ 9..=15 => eighths(0, 16 - left, 0, 8, 255),
        16 => eighths(4, 8, 0, 8, 255),
        shade @ 17..=19 => eighths(0, 8, 0, 8, 64 * (shade - 16) as u8),
        20 => eighths(0, 8, 0, 1, 255),
        21 => eighths(7, 8, 0, 8, 255),
        index => {
            for bit in (0..4).filter(|bit| QUADRANTS[index as usize - 22] >> bit & 1 == 1) {
                eighths(bit % 2 * 4, bit % 2 * 4 + 4, bit / 2 * 4, bit / 2 * 4 + 4, 255);
            }
        }
    }
}

/// Draws a sextant. `index` counts from U+1FB00. The characters count up in binary, two bits to a row, and leave out the
/// left and the right half, which are block elements.
pub(super) fn draw_sextant(mask: &mut Mask, index: u16) {
    let pattern = index + 1 + index / 20;
    let x = |half: i32| (half * mask.width + 1) / 2;
    let y = |third: i32| (third * mask.height + 1) / 3;
    let parts = (0..6).filter(|bit| pattern >> bit & 1 == 1);
    let parts: Vec<_> = parts.map(|bit| (x(bit % 2)..x(bit % 2 + 1), y(bit / 2)..y(bit / 2 + 1))).collect();
    for (across, down) in parts {
        mask.fill(across, down, 255);
    }
}

pub(super) fn draw_braille(mask: &mut Mask, dots: u8) {
    let across = mask.width as f32 / 2.0;
    let down = mask.height as f32 / 4.0;
    for (_, (column, row)) in DOTS.into_iter().enumerate().filter(|(bit, _)| dots >> bit & 1 == 1) {
        let centre_x = ((column as f32 + 0.5) * across).round();
        let centre_y = ((row as f32 + 0.5) * down).round();
        mask.stroke(across.min(down) * 0.3, |x, y| (x - centre_x).hypot(y - centre_y));
    }
}
