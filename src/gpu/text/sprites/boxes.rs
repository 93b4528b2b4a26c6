//! Draws the box-drawing characters, U+2500 to U+257F.

use std::ops::Range;

use super::Mask;

const DOUBLE: i32 = 3;

/// Each character's arms to the left, right, top and bottom, as a thickness in light strokes:
/// 0 none, 1 light, 2 heavy, 3 double. Sixteen characters a line.
const ARMS: &str = "
    1100 2200 0011 0022 1100 2200 0011 0022 1100 2200 0011 0022 0101 0201 0102 0202
    1001 2001 1002 2002 0110 0210 0120 0220 1010 2010 1020 2020 0111 0211 0121 0112
    0122 0221 0212 0222 1011 2011 1021 1012 1022 2021 2012 2022 1101 2101 1201 2201
    1102 2102 1202 2202 1110 2110 1210 2210 1120 2120 1220 2220 1111 2111 1211 2211
    1121 1112 1122 2121 1221 2112 1212 2221 2212 2122 1222 2222 1100 2200 0011 0022
    3300 0033 0301 0103 0303 3001 1003 3003 0310 0130 0330 3010 1030 3030 0311 0133
    0333 3011 1033 3033 3301 1103 3303 3310 1130 3330 3311 1133 3333 0101 1001 1010
    0110 0000 0000 0000 1000 0010 0100 0001 2000 0020 0200 0002 1200 0012 2100 0021";

pub(super) fn draw(mask: &mut Mask, code: u16) {
    let digits = ARMS.split_whitespace().nth(usize::from(code - 0x2500)).unwrap_or("0000").as_bytes();
    let arms: [i32; 4] = std::array::from_fn(|side| i32::from(digits[side] - b'0'));
    let stroke = ((mask.width + 4) / 9).max(1);
    match code {
        0x256d..=0x2570 => return arc(mask, arms, stroke),
        0x2571..=0x2573 => return diagonals(mask, code, stroke),
        _ => straight(mask, arms, stroke),
    }
    let dashes = match code {
        0x2504..=0x2507 => 3,
        0x2508..=0x250b => 4,
        0x254c..=0x254f => 2,
        _ => 0,
    };
    let width = mask.width;
    let height = mask.height;
    for dash in 1..=dashes {
        match arms[0] {
            0 => mask.fill(0..width, height * dash / dashes - 2 * stroke..height * dash / dashes, 0),
            _ => mask.fill(width * dash / dashes - stroke..width * dash / dashes, 0..height, 0),
        }
    }
}

/// Returns the pixels of a line through the middle of `size`.
fn band(size: i32, thickness: i32) -> Range<i32> {
    let start = (size - thickness).div_euclid(2);
    start..start + thickness
}

fn straight(mask: &mut Mask, arms: [i32; 4], stroke: i32) {
    // An arm runs from its edge to the far side of a central band `reach` strokes thick.
    let mut arm = |side: usize, strokes: i32, reach: i32, coverage: u8| {
        let (length, breadth) = if side < 2 { (mask.width, mask.height) } else { (mask.height, mask.width) };
        let centre = band(length, reach * stroke);
        let along = if side.is_multiple_of(2) { 0..centre.end } else { centre.start..length };
        let across = band(breadth, strokes * stroke);
        if side < 2 { mask.fill(along, across, coverage) } else { mask.fill(across, along, coverage) }
    };
    let crossing = |side: usize| if side < 2 { [arms[2], arms[3]] } else { [arms[0], arms[1]] };
    let reach = |side: usize| crossing(side)[0].max(crossing(side)[1]).max(1);
    // A double line is a thick one with its middle taken out.
    let doubles = (0..4).filter(|side| arms[*side] == DOUBLE);
    for side in doubles.clone() {
        arm(side, DOUBLE, reach(side), 255);
    }
    for side in doubles {
        arm(side, 1, 1, 0);
    }
    for side in (0..4).filter(|side| (1..DOUBLE).contains(&arms[*side])) {
        let ends_at_near_rail = crossing(side) == [DOUBLE; 2] && arms[side ^ 1] == 0;
        arm(side, arms[side], if ends_at_near_rail { -1 } else { reach(side) }, 255);
    }
}

fn arc(mask: &mut Mask, arms: [i32; 4], stroke: i32) {
    let half = stroke as f32 / 2.0;
    let [centre_x, centre_y] = [mask.width, mask.height].map(|size| band(size, stroke).start as f32 + half);
    let [towards_x, towards_y] = [arms[1], arms[3]].map(|arm| if arm > 0 { 1.0 } else { -1.0 });
    // The curve ends before the last pixel, which so equals that of a straight line.
    let radius = centre_x.min(centre_y) - 0.5;
    mask.stroke(half, |x, y| {
        let u = (x - centre_x) * towards_x;
        let v = (y - centre_y) * towards_y;
        if u < radius && v < radius { ((radius - u).hypot(radius - v) - radius).abs() } else { u.min(v).abs() }
    });
}

fn diagonals(mask: &mut Mask, code: u16, stroke: i32) {
    let width = mask.width as f32;
    let height = mask.height as f32;
    let to_falling = |x: f32, y: f32| (x * height - y * width).abs() / width.hypot(height);
    if code != 0x2571 {
        mask.stroke(stroke as f32 / 2.0, to_falling);
    }
    if code != 0x2572 {
        mask.stroke(stroke as f32 / 2.0, |x, y| to_falling(width - x, y));
    }
}
