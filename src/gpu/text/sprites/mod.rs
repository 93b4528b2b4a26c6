//! Box, block, braille and Powerline characters, drawn from the cell's size so that neighbours join exactly.
//! A font's own versions leave seams at most sizes.

mod blocks;
mod boxes;
mod powerline;

use std::ops::Range;

/// A number above every sprite's [`id`].
pub const END: u16 = 0x2900;

/// The first ids of the sprites whose code points would be above [`END`].
const POWERLINE: u16 = 0;
const SEXTANTS: u16 = 0x10;

/// Returns the id of a character that is drawn here. For most, that is the code point.
pub fn id(character: char) -> Option<u16> {
    match u32::from(character) {
        code @ (0x2500..=0x259f | 0x2800..=0x28ff) => Some(code as u16),
        code @ 0xe0b0..=0xe0bf => Some(POWERLINE + (code - 0xe0b0) as u16),
        code @ 0x1fb00..=0x1fb3b => Some(SEXTANTS + (code - 0x1fb00) as u16),
        _ => None,
    }
}

pub fn coverage(id: u16, width: u16, height: u16) -> Vec<u8> {
    draw(id, width.into(), height.into()).coverage
}

fn draw(id: u16, width: i32, height: i32) -> Mask {
    let mut mask = Mask { width, height, coverage: vec![0; (width * height) as usize] };
    match id {
        POWERLINE..SEXTANTS => powerline::draw(&mut mask, id - POWERLINE),
        SEXTANTS..0x2500 => blocks::draw_sextant(&mut mask, id - SEXTANTS),
        0x2500..=0x257f => boxes::draw(&mut mask, id),
        0x2580..=0x259f => blocks::draw_block(&mut mask, id),
        _ => blocks::draw_braille(&mut mask, id as u8),
    }
    mask
}

/// One cell's pixels row by row, each from 0 for no ink to 255.
struct Mask {
    width: i32,
    height: i32,
    coverage: Vec<u8>,
}

impl Mask {
    fn fill(&mut self, across: Range<i32>, down: Range<i32>, coverage: u8) {
        for y in down.start.max(0)..down.end.min(self.height) {
            for x in across.start.max(0)..across.end.min(self.width) {
                self.coverage[(y * self.width + x) as usize] = coverage;
            }
        }
    }

    /// Adds, antialiased, all that lies within `radius` of a shape, given each pixel centre's distance to it.
    fn stroke(&mut self, radius: f32, distance: impl Fn(f32, f32) -> f32) {
        for (index, pixel) in (0..).zip(&mut self.coverage) {
            let inside = radius + 0.5 - distance((index % self.width) as f32 + 0.5, (index / self.width) as f32 + 0.5);
            *pixel = (*pixel).max((inside.clamp(0.0, 1.0) * 255.0).round() as u8);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the pixels along the left, right, top and bottom edge.
    fn edges(character: char, width: i32, height: i32) -> [Vec<u8>; 4] {
        let mask = draw(id(character).unwrap(), width, height);
        let at = |x: i32, y: i32| mask.coverage[(y * width + x) as usize];
        let column = |x| (0..height).map(|y| at(x, y)).collect();
        let row = |y| (0..width).map(|x| at(x, y)).collect();
        [column(0), column(width - 1), row(0), row(height - 1)]
    }

    #[test]
    fn lines_meet_their_neighbours_at_odd_and_even_sizes() {
        for (width, height) in [(8, 17), (9, 20), (11, 26), (14, 31), (18, 40)] {
            // A line, and the characters that continue it to the left, right, top and bottom.
            for (across, down, joining) in [
                ('─', '│', ["╮╯┐┤┼╴╢", "╭╰┌├┼╶╟", "╯╰┴┼╵╧", "╭╮┬┼╷╤"]),
                ('━', '┃', ["┓┫╋┥", "┏┣╋┝", "┗┻╋┸", "┏┳╋┰"]),
                ('═', '║', ["╗╣╬╡", "╔╠╬╞", "╚╩╬╨", "╔╦╬╥"]),
            ] {
                for (side, characters) in joining.into_iter().enumerate() {
                    let line = &edges(if side < 2 { across } else { down }, width, height)[side ^ 1];
                    assert!(line.contains(&255));
                    for character in characters.chars() {
                        assert_eq!(&edges(character, width, height)[side], line, "{character} at {width}×{height}");
                    }
                }
            }
        }
    }

    #[test]
    fn halves_add_up_to_a_full_cell() {
        for pair in [['▀', '▄'], ['▌', '▐'], ['▚', '▞'], ['▘', '▟'], ['🬀', '🬻'], ['🬓', '🬨'], ['🬔', '🬧']]
        {
            let [first, second] = pair.map(|character| draw(id(character).unwrap(), 9, 21).coverage);
            assert!(first.iter().zip(second).all(|(a, b)| a ^ b == 255), "{pair:?}");
        }
    }

    #[test]
    fn a_powerline_separator_is_solid_where_it_meets_its_segment() {
        for (character, side) in [('\u{e0b0}', 0), ('\u{e0b2}', 1), ('\u{e0b4}', 0), ('\u{e0b6}', 1)] {
            let edges = edges(character, 9, 20);
            assert!(edges[side][1..19].iter().all(|pixel| *pixel == 255), "{character:?}");
            assert_eq!([edges[side ^ 1][0], edges[side ^ 1][19]], [0, 0], "{character:?}");
        }
    }

    #[test]
    fn every_sprite_has_ink() {
        for code in (POWERLINE..SEXTANTS + 60).chain(0x2500..=0x259f).chain(0x2801..=0x28ff) {
            assert!(draw(code, 9, 20).coverage.iter().any(|pixel| *pixel > 0), "{code:x}");
        }
    }
}
