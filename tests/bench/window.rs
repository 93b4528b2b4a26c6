//! The window beside Alacritty and kitty, all measured from outside.

use std::io::Write;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use x11rb::protocol::xproto::Rectangle;

use crate::figures::{heading, median, medians, percentile, row};
use crate::model::{self, LATE, LONG_STREAM, RUN, STREAM, TOKENS};
use crate::process::{Running, output};
use crate::project::{Project, answer};
use crate::screen::{SIZE, Screen, key};

const RUNS: usize = 5;
const LINES: u64 = 100_000;
pub const KEYS: usize = 40;
const WHEEL_STEPS: usize = 25;
const REST: Duration = Duration::from_secs(3);
pub const SETTLING: Duration = Duration::from_secs(2);
/// The draft's first row, in the window.
pub const DRAFT: Rectangle = Rectangle { x: 0, y: 740, width: SIZE[0], height: 20 };
/// What a terminal runs: `cat`, and another that shows what comes through a named pipe.
const SCRIPT: &str = "echo Type some text; cat ../pipe & exec cat";

/// Those of one run, in the table's order.
#[derive(Default)]
struct Figures(Vec<(&'static str, f64)>);

impl Figures {
    fn add(&mut self, name: &'static str, figure: f64) {
        self.0.push((name, figure));
    }

    fn get(&self, wanted: &str) -> f64 {
        self.0.iter().find(|(name, _)| *name == wanted).map_or(f64::NAN, |(_, figure)| *figure)
    }
}

pub struct Bench {
    pub screen: Screen,
    pub project: Project,
}

impl Bench {
    pub fn new() -> Result<Self> {
        let project = Project::new()?;
        output(project.program("mkfifo").arg("../pipe"))?;
        Ok(Self { screen: Screen::new(&project)?, project })
    }

    /// Repaints and wake-ups, while nothing should happen.
    pub fn at_rest(&self, program: &Running) -> Result<f64> {
        self.screen.until_still(SETTLING);
        let mut repaints = 0;
        let [_, wake_ups] = program.load_during(|| {
            repaints = self.screen.until_still(REST).len();
            Ok(())
        })?;
        Ok(wake_ups + repaints as f64)
    }

    /// What is measured alike of all three. `stream` has the program show the model's tokens.
    fn measure(&self, command: &mut Command, stream: impl FnOnce() -> Result<()>) -> Result<(Running, Figures)> {
        let (program, [text, settled]) = self.screen.open(command)?;
        let mut figures = Figures::default();
        figures.add("Start to text, ms", text);
        figures.add("Start to the last repaint, ms", settled);
        figures.add("Idle: frames and wake-ups", self.at_rest(&program)?);
        let keys = self.screen.keys_to_pixels(self.screen.area().context("the window has gone")?, KEYS)?;
        figures.add("Key to pixel, ms", median(&keys));
        figures.add("Key to pixel, 95th percentile, ms", percentile(&keys, 95));
        figures.add("Memory (PSS), MB", program.megabytes()?);
        figures.add("CPU at 200 tokens/s, % of a core", program.load_during(stream)?[0]);
        Ok((program, figures))
    }

    fn scroll(&self, figures: &mut Figures) -> Result<()> {
        self.screen.until_still(SETTLING);
        let steps = (0..WHEEL_STEPS).map(|_| self.screen.wheel_step()).collect::<Result<Vec<_>>>()?;
        figures.add("Wheel step, ms", median(&steps));
        Ok(())
    }

    fn terminal(&self, name: &str, arguments: &str) -> Result<Figures> {
        // Opened for both, it neither waits for its reader nor ends it.
        let mut pipe =
            std::fs::File::options().read(true).write(true).open(self.project.outside.path().join("pipe"))?;
        let stream = || model::stream(|token| Ok(pipe.write_all(token.as_bytes())?));
        let (_program, mut figures) =
            self.measure(self.project.program(name).args(arguments.split(' ')).args(["sh", "-c", SCRIPT]), stream)?;
        pipe.write_all((0..5).map(answer).collect::<String>().as_bytes())?;
        self.scroll(&mut figures).map(|()| figures)
    }

    fn until_sent(&self, pieces: usize) -> Result<()> {
        (0..pieces).try_for_each(|_| self.project.model.sent.recv_timeout(REST).map(drop)).context("no request came")
    }

    fn ask(&self, request: &str, pieces: usize) -> Result<()> {
        self.project.model.sent.try_iter().for_each(drop);
        self.screen.send(request).and_then(|()| self.until_sent(pieces))
    }

    /// Resumes a long session, and measures what the terminals have too.
    fn resumed(&self, uses_swap_chain: bool) -> Result<(Running, Figures)> {
        let mut command = self.project.zcoder();
        command.args(["--continue", "--hotkey", "f9"]).env("ZCODER_SWAPCHAIN", uses_swap_chain.to_string());
        self.project.fill(20, LINES)?;
        let (program, mut figures) = self.measure(&mut command, || self.ask(STREAM, TOKENS))?;
        self.scroll(&mut figures)?;
        Ok((program, figures))
    }

    fn ours(&self) -> Result<Figures> {
        let screen = &self.screen;
        let (program, mut figures) = self.resumed(false)?;

        self.ask(STREAM, 100)?;
        let area = screen.area().context("the window has gone")?;
        let prompt = Rectangle { x: area.x, y: area.y + DRAFT.y, ..DRAFT };
        figures.add("Key to pixel at 200 tokens/s, ms", median(&screen.keys_to_pixels(prompt, KEYS)?));
        screen.until_still(SETTLING);

        self.ask(RUN, 1)?;
        figures.add("At an approval: frames and wake-ups", self.at_rest(&program)?);
        screen.press(key::ESCAPE)?;
        screen.until_still(SETTLING + REST);
        screen.press(key::F9)?;
        figures.add("Hidden: frames and wake-ups", self.at_rest(&program)?);
        screen.press(key::F9)?;
        screen.until_still(SETTLING);

        let [by_key, by_command] = medians(|| {
            let by_key = screen.hide_and_show(|| screen.press(key::F9).map(drop))?;
            Ok([
                by_key,
                screen
                    .hide_and_show(|| Ok(screen.start(self.project.zcoder().arg("--toggle"))?.0.wait().map(drop)?))?,
            ])
        })?;
        figures.add("Hotkey to focused window, ms", by_key);
        figures.add("`--toggle` to focused window, ms", by_command);
        Ok(figures)
    }
}

pub fn beside_terminals() -> Result<()> {
    let bench = Bench::new()?;
    let alacritty = "-o window.dimensions.columns=133 -o window.dimensions.lines=40 -o scrolling.multiplier=3 -e";
    let kitty = "-o cursor_blink_interval=0 -o remember_window_size=no -o initial_window_width=1200 \
        -o initial_window_height=800 -o wheel_scroll_multiplier=3";
    let runs = std::env::var("BENCH_RUNS").map_or(Ok(RUNS), |runs| runs.parse())?;
    let round = |_| {
        let in_shared_memory = bench.ours()?;
        let with_swap_chain = bench.resumed(true)?.1;
        Ok([
            in_shared_memory,
            with_swap_chain,
            bench.terminal("alacritty", alacritty)?,
            bench.terminal("kitty", kitty)?,
        ])
    };
    // Mesa's shader cache is warm at every start of a user's but the first.
    drop(bench.screen.open(&mut bench.project.zcoder())?);
    drop(bench.screen.open(bench.project.program("alacritty").args(["-e", "sh", "-c", "echo Some text; cat"]))?);
    drop(bench.screen.open(bench.project.program("kitty").args(kitty.split(' ')).args([
        "sh",
        "-c",
        "echo Some text; cat",
    ]))?);
    let rounds = (0..runs).map(round).collect::<Result<Vec<_>>>()?;

    heading(&["", "Shared memory", "Swap chain", "Alacritty", "kitty", "Ratio, shared", "Ratio, swap chain"]);
    for (name, _) in &rounds.first().context("BENCH_RUNS is 0")?[0].0 {
        let [shared, swapped, alacritty, kitty] = [0, 1, 2, 3]
            .map(|program| median(&rounds.iter().map(|round| round[program].get(name)).collect::<Vec<_>>()));
        row(name, &[shared, swapped, alacritty, kitty, shared / alacritty, swapped / alacritty]);
    }
    Ok(())
}

/// What other sessions cost the one in view: while they stream, and once they are idle and unread.
pub fn sessions_together() -> Result<()> {
    const STREAMING: usize = 8;
    const IDLE: usize = 32;
    let bench = Bench::new()?;
    let screen = &bench.screen;
    let start_sessions = |request: &str, count: usize| {
        (0..count).try_for_each(|_| {
            screen.press_with_control('n')?;
            screen.send(request)?;
            sleep(Duration::from_millis(150));
            anyhow::Ok(())
        })
    };
    let round = || {
        bench.project.fill(20, LINES)?;
        let (program, _) = screen.open(bench.project.zcoder().arg("--continue").env("ZCODER_SLOTS", "100"))?;
        screen.until_still(SETTLING);
        let area = screen.area().context("the window has gone")?;
        let prompt = Rectangle { x: area.x, y: area.y + DRAFT.y, ..DRAFT };
        let idle_keys = screen.keys_to_pixels(prompt, KEYS)?;
        start_sessions(LONG_STREAM, STREAMING)?;
        bench.project.model.sent.try_iter().for_each(drop);
        let began = std::time::Instant::now();
        let busy_keys = screen.keys_to_pixels(prompt, KEYS)?;
        let rate = bench.project.model.sent.try_iter().count() as f64 / began.elapsed().as_secs_f64();
        screen.until_still(SETTLING + REST);
        let before = program.megabytes()?;
        start_sessions(LATE, IDLE)?;
        screen.until_still(SETTLING + REST);
        // The runtime lets its spare threads go after ten seconds.
        sleep(Duration::from_secs(10));
        let wake_ups = bench.at_rest(&program)?;
        let each = (program.megabytes()? - before) / IDLE as f64;
        anyhow::Ok([median(&busy_keys), median(&idle_keys), rate, each, wake_ups])
    };
    let rounds = (0..RUNS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    let [busy, idle, rate, each, wake_ups] =
        std::array::from_fn(|index| median(&rounds.iter().map(|round| round[index]).collect::<Vec<_>>()));
    heading(&["", "With other sessions", "Idle, alone", "Ratio"]);
    row("Key to pixel with eight streaming, ms", &[busy, idle, busy / idle]);
    row("Tokens a second that they get", &[rate]);
    row("Memory (PSS) for each idle session, MB", &[each]);
    row("Frames and wake-ups with 40 idle", &[wake_ups]);
    Ok(())
}

/// Memory over many turns in one window.
pub fn growth() -> Result<()> {
    let bench = Bench::new()?;
    bench.project.fill(20, LINES)?;
    let (program, _) = bench.screen.open(bench.project.zcoder().arg("--continue"))?;
    heading(&["Turns", "Memory (PSS), MB", "Text added, MB"]);
    for turns in 1..=2000 {
        bench.ask("more", 1)?;
        bench.screen.until_still(Duration::from_millis(25));
        if [1, 200, 500, 1000, 2000].contains(&turns) {
            sleep(SETTLING);
            row(&turns.to_string(), &[program.megabytes()?, (turns * answer(0).len()) as f64 / f64::from(1 << 20)]);
        }
    }
    Ok(())
}
