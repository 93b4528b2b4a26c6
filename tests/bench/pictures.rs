//! A session with many screenshots beside the same session without them, measured from outside.

use std::io::Cursor;
use std::time::Duration;

use anyhow::{Context, Result};
use image::{ImageFormat, Rgb, RgbImage};
use x11rb::protocol::xproto::Rectangle;
use zcoder_gui::protocol::Attachment;
use zcoder_gui::store::Change;

use crate::figures::{heading, median, percentile, row_with_ratio};
use crate::project::turn;
use crate::screen::key;
use crate::window::{Bench, DRAFT, KEYS, SETTLING};

const SCREENSHOTS: u64 = 200;
const RUNS: usize = 5;
const WHEEL_STEPS: usize = 60;
/// More than the pages of the session with pictures.
const PAGES: usize = 150;
const ANSWER: &str =
    "The button is cut off because `.toolbar` has a fixed width.\n\n- Let it wrap.\n- Then look again.\n";
const NAMES: [&str; 8] = [
    "Start to text, ms",
    "Start to the last repaint, ms",
    "Key to pixel, ms",
    "Wheel step, ms",
    "Wheel step, 95th percentile, ms",
    "Memory (PSS) at the start, MB",
    "Memory (PSS) after paging through it all, MB",
    "Idle: frames and wake-ups",
];

/// Returns a full HD picture with rows of glyph-like marks, which packs about as well as a real screenshot.
fn screenshot(number: u64) -> Result<Attachment> {
    let mut random = fastrand::Rng::with_seed(number);
    let glyphs: Vec<[u8; 8 * 12]> = (0..40).map(|_| std::array::from_fn(|_| 40 + 60 * random.u8(..4))).collect();
    let lines: Vec<Vec<_>> = (0..54).map(|_| (0..random.usize(..160)).map(|_| random.usize(..50)).collect()).collect();
    let image = RgbImage::from_fn(1920, 1080, |x, y| {
        let [x, y] = [x as usize, y as usize];
        let glyph = lines[y / 20].get(x / 8).and_then(|index| glyphs.get(*index));
        Rgb([glyph.and_then(|glyph| glyph.get(y % 20 * 8 + x % 8)).copied().unwrap_or(30); 3])
    });
    let mut file = Cursor::new(Vec::new());
    image.write_to(&mut file, ImageFormat::Png)?;
    Ok(Attachment::picture(&format!("shot-{number}.png"), file.get_ref())?)
}

fn measure(bench: &Bench, session: &[Change]) -> Result<[f64; 8]> {
    let screen = &bench.screen;
    bench.project.fill_with(1, session)?;
    let (program, [text, settled]) = screen.open(bench.project.zcoder().arg("--continue"))?;
    screen.until_still(SETTLING);
    let area = screen.area().context("the window has gone")?;
    let keys = screen.keys_to_pixels(Rectangle { x: area.x, y: area.y + DRAFT.y, ..DRAFT }, KEYS)?;
    screen.until_still(SETTLING);
    let memory_at_start = program.megabytes()?;
    let steps = (0..WHEEL_STEPS).map(|_| screen.wheel_step()).collect::<Result<Vec<_>>>()?;
    for _ in 0..PAGES {
        screen.press(key::PAGE_UP)?;
        screen.until_still(Duration::from_millis(100));
    }
    // The runtime lets its spare threads go after ten seconds.
    std::thread::sleep(Duration::from_secs(10));
    let wake_ups = bench.at_rest(&program)?;

    Ok([
        text,
        settled,
        median(&keys),
        median(&steps),
        percentile(&steps, 95),
        memory_at_start,
        program.megabytes()?,
        wake_ups,
    ])
}

pub fn run() -> Result<()> {
    let bench = Bench::new()?;
    let mut with = Vec::new();
    let mut without = Vec::new();
    let mut bytes = 0;
    for number in 0..SCREENSHOTS {
        let picture = screenshot(number)?;
        bytes += picture.content.len();
        with.extend(turn(number, vec![picture], ANSWER.to_owned()));
        without.extend(turn(number, Vec::new(), ANSWER.to_owned()));
    }
    println!("{SCREENSHOTS} screenshots of 1920×1080, {} MB in all.\n", bytes >> 20);
    // Mesa's shader cache is warm at every start of a user's but the first.
    drop(bench.screen.open(&mut bench.project.zcoder())?);
    let round = |_| Ok([measure(&bench, &with)?, measure(&bench, &without)?]);
    let rounds = (0..RUNS).map(round).collect::<Result<Vec<_>>>()?;
    heading(&["", "With screenshots", "Without", "Ratio"]);
    for (index, name) in NAMES.iter().enumerate() {
        let of_side = |side: usize| median(&rounds.iter().map(|round| round[side][index]).collect::<Vec<_>>());
        row_with_ratio(name, [0, 1].map(of_side));
    }
    Ok(())
}
