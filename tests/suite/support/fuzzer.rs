//! Seeded mutation of sample inputs. `FUZZ_SECONDS` makes each use go on for that long.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use fastrand::Rng;

/// What trips up any parser.
const AWKWARD: [&str; 20] = [
    "\n",
    "\r\n",
    "\r",
    " ",
    "\t",
    "\0",
    "é",
    "日本",
    "👩‍💻",
    "\u{301}",
    "שלום",
    "\u{feff}",
    "\u{a0}",
    "\\",
    "\"",
    "-1",
    "0",
    "65536",
    "18446744073709551615",
    "99999999999999999999",
];
const MAX_INPUT_BYTES: usize = 4096;

fn slice(text: &str, random: &mut Rng) -> std::ops::Range<usize> {
    let start = random.usize(..=text.len());
    let most = 1 << random.u8(..8);
    text.floor_char_boundary(start)..text.floor_char_boundary(start + random.usize(..most))
}

fn mutated(samples: &[&str], words: &[&str], random: &mut Rng) -> String {
    let mut text = samples[random.usize(..samples.len())].to_owned();
    let most = 2 << random.u8(..5);
    for _ in 0..random.usize(..most) {
        let place = slice(&text, random);
        let donor = samples[random.usize(..samples.len())];
        let piece = match random.u8(..8) {
            0 => String::new(),
            1 => donor[slice(donor, random)].to_owned(),
            2 => text[place.clone()].repeat(random.usize(2..20)),
            3 => AWKWARD[random.usize(..AWKWARD.len())].to_owned(),
            4 => random.choice(donor.split_inclusive('\n').collect::<Vec<_>>()).unwrap_or_default().to_owned(),
            _ => words[random.usize(..words.len())].to_owned(),
        };
        let line_start = text[..place.start].rfind('\n').map_or(0, |newline| newline + 1);
        let place = [place.start..place.start, line_start..line_start, place][random.usize(..3)].clone();
        text.replace_range(place, &piece);
        text.truncate(text.floor_char_boundary(MAX_INPUT_BYTES));
    }
    text
}

/// `check` says whether the parser took the input. Some must be taken, or the inputs test too little.
pub fn fuzz(rounds: u64, samples: &[&str], words: &[&str], mut check: impl FnMut(&str, &mut Rng) -> bool) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let began = Instant::now();
    let mut seed = 0;
    let mut taken = 0;
    while seed < rounds || began.elapsed().as_secs() < seconds {
        let mut random = Rng::with_seed(seed);
        let text = mutated(samples, words, &mut random);
        let result = catch_unwind(AssertUnwindSafe(|| check(&text, &mut random)));
        taken += u64::from(result.unwrap_or_else(|_| panic!("seed {seed}: {text:?}")));
        seed += 1;
    }
    println!("{taken} of {seed} inputs were taken");
    assert!(taken > seed / 50);
}

/// Pieces of random lengths, as a stream brings them.
pub fn pieces<'a>(mut text: &'a str, random: &mut Rng) -> Vec<&'a str> {
    let most = 2 << random.u8(..8);
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let piece;
        (piece, text) = text.split_at(text.ceil_char_boundary(random.usize(1..most)));
        pieces.push(piece);
    }
    pieces
}
