//! The shell's tab beside Alacritty, both running the same Bash and measured from outside.

use std::fmt::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use x11rb::protocol::xproto::Rectangle;

use crate::figures::{heading, median, percentile, row, row_with_ratio};
use crate::process::Running;
use crate::project::code_line;
use crate::screen::key;
use crate::window::{Bench, DRAFT, KEYS, SETTLING};

const RUNS: usize = 5;
const FILE_BYTES: usize = 50_000_000;
const CAT_TIMEOUT: Duration = Duration::from_secs(120);
/// The commands that are typed. Bash times its own `cat`, which ends once the terminal has taken all but a few bytes.
const BASHRC: &str = r#"PS1='Type some text $ '
show() { local began=${EPOCHREALTIME/./}; cat "../$1"; echo $((${EPOCHREALTIME/./} - began)) > ../new; mv ../new ../took; }
plain() { show plain; }
coloured() { show coloured; }
flood() { while [[ ! -e ../enough ]]; do cat ../coloured; done; rm ../enough; }
"#;
const NAMES: [&str; 7] = [
    "Key to pixel, ms",
    "Its 95th percentile, ms",
    "`cat` of 50 MB of plain text, ms",
    "`cat` of 50 MB of coloured text, ms",
    "Memory (PSS) after 100 MB, MB",
    "Memory (PSS) after 200 MB, MB",
    "Idle: frames and wake-ups",
];

/// Returns lines of code. Coloured, each word has one of 256 colours or a true colour.
fn text(is_coloured: bool) -> String {
    let mut text = String::new();
    for number in 0.. {
        for (index, word) in code_line(number).split_inclusive(' ').enumerate() {
            let shade = (number as usize * 7 + index * 31) % 256;
            let _ = match index % 2 {
                _ if !is_coloured => write!(text, "{word}"),
                0 => write!(text, "\x1b[38;5;{shade}m{word}\x1b[m"),
                _ => write!(text, "\x1b[1;38;2;{shade};200;{}m{word}\x1b[m", 255 - shade),
            };
        }
        if text.len() >= FILE_BYTES {
            break;
        }
    }
    text
}

/// Returns the milliseconds that one of the two `cat` commands takes.
fn cat(bench: &Bench, command: &str) -> Result<f64> {
    let result = bench.project.outside.path().join("took");
    let began = Instant::now();
    bench.screen.send(command)?;
    while !result.exists() {
        ensure!(began.elapsed() < CAT_TIMEOUT, "`{command}` did not end");
        sleep(Duration::from_millis(20));
    }
    let microseconds: f64 = std::fs::read_to_string(&result)?.trim().parse()?;
    std::fs::remove_file(result)?;
    bench.screen.until_still(Duration::from_millis(500));
    Ok(microseconds / 1000.0)
}

/// Returns the figures of [`NAMES`] for a program whose keyboard is at the shell's prompt.
fn measure(bench: &Bench, program: &Running) -> Result<[f64; NAMES.len()]> {
    bench.screen.until_still(SETTLING);
    let keys = bench.screen.keys_to_pixels(bench.screen.area().context("the window has gone")?, KEYS)?;
    let plain = cat(bench, "plain")?;
    let coloured = cat(bench, "coloured")?;
    let memory = program.megabytes()?;
    cat(bench, "plain")?;
    cat(bench, "coloured")?;
    // The runtime lets its spare threads go after ten seconds.
    sleep(Duration::from_secs(10));
    Ok([median(&keys), percentile(&keys, 95), plain, coloured, memory, program.megabytes()?, bench.at_rest(program)?])
}

/// Returns the times of keys in the prompt while the shell's tab shows a flood of output.
fn keys_during_flood(bench: &Bench) -> Result<Vec<f64>> {
    let screen = &bench.screen;
    screen.send("flood")?;
    let area = screen.area().context("the window has gone")?;
    // A click in the prompt leaves the tab in view.
    screen.click(area.x + 600, area.y + DRAFT.y + 10)?;
    sleep(Duration::from_millis(500));
    let keys = screen.keys_to_pixels(Rectangle { x: area.x, y: area.y + DRAFT.y, ..DRAFT }, KEYS);
    std::fs::write(bench.project.outside.path().join("enough"), "")?;
    screen.until_still(SETTLING);
    keys
}

pub fn run() -> Result<()> {
    let bench = Bench::new()?;
    let Bench { screen, project } = &bench;
    for (name, content) in [(".bashrc", BASHRC.to_owned()), ("plain", text(false)), ("coloured", text(true))] {
        std::fs::write(project.outside.path().join(name), content)?;
    }
    let mut flooded = Vec::new();
    let mut round = || {
        project.fill(1, 0)?;
        let (ours, _) = screen.open(project.zcoder().env("SHELL", "/bin/bash"))?;
        // Without the sidebar, the tab has nearly as many cells as Alacritty.
        screen.press_with_control('b')?;
        screen.press(key::F12)?;
        let our_figures = measure(&bench, &ours)?;
        flooded.extend(keys_during_flood(&bench)?);
        drop(ours);
        let size = ["-o", "window.dimensions.columns=133", "-o", "window.dimensions.lines=40"];
        // Alacritty sets HOME to the account's own.
        let home = format!("HOME={}", project.outside.path().display());
        let (alacritty, _) =
            screen.open(project.program("alacritty").args(size).args(["-e", "env", &home, "/bin/bash"]))?;
        anyhow::Ok([our_figures, measure(&bench, &alacritty)?])
    };
    let runs = std::env::var("BENCH_RUNS").map_or(Ok(RUNS), |runs| runs.parse())?;
    let rounds = (0..runs).map(|_| round()).collect::<Result<Vec<_>>>()?;
    heading(&["", "zcoder-gui", "Alacritty", "Ratio"]);
    for (index, name) in NAMES.into_iter().enumerate() {
        row_with_ratio(
            name,
            [0, 1].map(|program| median(&Vec::from_iter(rounds.iter().map(|round| round[program][index])))),
        );
    }
    row("Key to pixel in the prompt during a flood, ms", &[median(&flooded)]);
    row("Its 95th percentile, ms", &[percentile(&flooded, 95)]);
    Ok(())
}
