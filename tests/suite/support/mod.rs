//! What the tests share: scripted servers, a temporary project, drivers for each client, and assertions.

pub mod atspi;
pub mod bus;
pub mod display;
pub mod driver;
pub mod frames;
pub mod fuzzer;
pub mod gpu;
pub mod http;
pub mod mcp;
pub mod model;
pub mod pictures;
pub mod process;
pub mod project;
pub mod proxy;
pub mod remote;
pub mod services;
pub mod strict;
pub mod sway;
pub mod terminal;
pub mod victim;
pub mod wayland_client;
pub mod wiretap;

use std::time::{Duration, Instant};

/// Polls until `probe` gives something. The limit only ends a test that has already failed.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "{unwanted:?} is in:\n{text}");
}

/// Returns a text with many equal lines, and a changed copy. Either may lack its last line end.
pub fn random_sides(random: &mut fastrand::Rng) -> [String; 2] {
    let line = |random: &mut fastrand::Rng| {
        ["\n", "}\n", "same\n", "é\n"]
            .get(random.usize(..9))
            .map_or_else(|| format!("l{}\n", random.u16(..)), |line| (*line).to_owned())
    };
    let mut sides = ["first\n".repeat(random.usize(..2)), String::new()];
    for _ in 0..random.usize(20..80) {
        let text = line(random);
        match random.usize(..24) {
            0 => sides[0] += &text,
            1 => sides[1] += &text.repeat(random.usize(1..4)),
            2 => sides = [sides[0].clone() + &text, sides[1].clone() + &line(random)],
            _ => sides = sides.map(|side| side + &text),
        }
    }
    sides.map(|side| side + ["", "end", "end\n"][random.usize(..3)])
}
