//! Our own work for one frame, with criterion: from the input until the commands for the GPU are recorded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use criterion::{Criterion, SamplingMode};
use fastrand::Rng;
use tempfile::TempDir;
use zcoder_gui::gpu::{Gpu, Renderer};
use zcoder_gui::protocol::{AgentMessage, Body, Channel, Entry, EntryId, Event, EventKind, Reply, WorkId};
use zcoder_gui::ui::canvas::frame::Point;
use zcoder_gui::ui::input::Input;

use crate::driver::Driver;
use crate::figures::{heading, median, milliseconds, percentile, row};
use crate::project::{Project, answer, code_line};
use crate::screen::SIZE;

const FOUR_K: [u32; 2] = [3840, 2160];
const FENCE_LINES: u64 = 5000;
/// Later than any of the stored session.
const REPLY: EntryId = EntryId(1 << 30);
const ROUNDS: usize = 9;

/// The names of a full screen and of a key, and what makes a letter.
type Script = (&'static str, &'static str, fn(&mut Rng) -> String);

/// The scripts that cost the most to draw.
const SCRIPTS: [Script; 2] = [
    ("4K full of Arabic with vowels", "Key, in a window full of Arabic with vowels", |random| {
        String::from_iter([random.char('ا'..='غ'), random.char('\u{64e}'..='\u{650}')])
    }),
    ("4K full of Hindi", "Key, in a window full of Hindi", |random| {
        format!("{}{}", random.char('क'..='ह'), ["", "", "", "ा", "ि", "ी", "े", "्"][random.usize(..8)])
    }),
];

/// A name, and the medians in milliseconds of the short and the long transcript.
type Figure = (&'static str, [f64; 2]);

/// One transcript on its screen.
pub struct Bench {
    pub driver: Driver,
    renderer: Renderer,
    /// 0 for the short transcript, 1 for the long.
    index: usize,
    /// Whether a frame's time includes the adapter's drawing.
    waits_for_adapter: bool,
}

impl Bench {
    pub fn new(project: &Project, index: usize) -> Result<Self> {
        let renderer = Renderer::new(Gpu::off_screen()?, Arc::new(|| ()), Default::default());
        Ok(Self { driver: Driver::resume(&project.settings)?, renderer, index, waits_for_adapter: false })
    }

    fn show(&mut self, size: [u32; 2], scale: f64) -> Result<()> {
        self.renderer.resize(size, scale);
        self.driver.settle(self.renderer.geometry().viewport())?;
        while self.frame(|_| ()).map(|_| self.renderer.is_waiting_for_fonts())? {}
        Ok(())
    }

    pub fn show_usual(&mut self) -> Result<()> {
        self.show(SIZE.map(u32::from), 1.0)
    }

    /// The time of `change` and of the frame after it. Other threads and the GPU then catch up.
    pub fn frame(&mut self, change: impl FnOnce(&mut Self)) -> Result<Duration> {
        let began = Instant::now();
        change(self);
        let frame = self.driver.app.frame(self.renderer.geometry().viewport(), began);
        let background = frame.background();
        self.renderer.update(frame.panes, background);
        let commands = self.renderer.record().finish();
        let own_time = began.elapsed();
        // Drawing takes a software adapter far longer than the rest, so it is left out unless it is timed.
        self.renderer.gpu.queue.submit(self.waits_for_adapter.then_some(commands));
        self.renderer.gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
        let time = if self.waits_for_adapter { began.elapsed() } else { own_time };
        self.driver.answer().map(|_| time)
    }

    pub fn input(&mut self, input: Input) {
        self.driver.app.input(input, Instant::now());
    }

    fn event(&mut self, kind: EventKind) {
        self.driver.app.receive(AgentMessage::Event(Event::new(self.driver.session.clone(), kind)), Instant::now());
    }

    fn begin_reply(&mut self, text: &str) {
        let body = Body::Reply(Reply { text: text.to_owned(), ..Reply::default() });
        self.event(EventKind::Entry(Entry::new(REPLY, None, body)));
    }
}

/// A short and a long transcript take turns, since the speed of a shared core changes from second to second.
struct Round {
    benches: [Bench; 2],
    criterion: Criterion,
    reports: TempDir,
    figures: Vec<Figure>,
}

impl Round {
    fn new([short, long]: &[Project; 2]) -> Result<Self> {
        let reports = tempfile::tempdir()?;
        let brief = Duration::from_millis(75);
        let criterion = Criterion::default().output_directory(reports.path()).sample_size(10).warm_up_time(brief);
        Ok(Self {
            benches: [Bench::new(short, 0)?, Bench::new(long, 1)?],
            criterion: criterion.measurement_time(2 * brief).nresamples(1001),
            reports,
            figures: Vec::new(),
        })
    }

    /// `step` gets a number that rises.
    fn measure(
        &mut self,
        name: &'static str,
        begin: impl Fn(&mut Bench) -> Result<()>,
        step: impl Fn(&mut Bench, usize) -> Result<Duration>,
    ) -> Result<()> {
        self.benches.iter_mut().try_for_each(begin)?;
        if std::env::var("BENCH_FRAME").is_ok_and(|wanted| wanted != name) {
            return Ok(());
        }
        let mut medians = [0.0; 2];
        let folder = format!("case-{}", self.figures.len() + 1);
        for ((bench, median), length) in self.benches.iter_mut().zip(&mut medians).zip(["short", "long"]) {
            let mut group = self.criterion.benchmark_group(&folder);
            let mut numbers = 0..;
            group.sampling_mode(SamplingMode::Flat).bench_function(length, |bencher| {
                bencher.iter_custom(|count| {
                    numbers.by_ref().take(count as usize).map(|number| step(bench, number).expect("a frame")).sum()
                })
            });
            let report = std::fs::read(self.reports.path().join(&folder).join(length).join("new/estimates.json"))?;
            let report: serde_json::Value = serde_json::from_slice(&report)?;
            *median = report["median"]["point_estimate"].as_f64().context("criterion gave no median")? / 1e6;
        }
        self.figures.push((name, medians));
        Ok(())
    }

    /// Begins the reply anew with its opening, and adds the pieces of `more`, over and over.
    fn streaming(&mut self, name: &'static str, openings: [&str; 2], more: &str) -> Result<()> {
        // As many tokens as come in a sixtieth of a second, at 200 a second.
        let tokens: Vec<_> = more.split_inclusive(' ').collect();
        let chunks: Vec<_> = tokens.chunks(3).map(<[_]>::concat).collect();
        let begin = |bench: &mut Bench| {
            bench.begin_reply(openings[bench.index]);
            bench.show_usual()
        };
        self.measure(name, begin, |bench, number| {
            let text = chunks[number % chunks.len()].clone();
            if number > 0 && number.is_multiple_of(chunks.len()) {
                begin(bench)?;
            }
            bench.frame(|bench| bench.event(EventKind::Delta { entry: REPLY, channel: Channel::Text, text, tokens: 3 }))
        })
    }

    fn resizing(&mut self, name: &'static str) -> Result<()> {
        self.measure(name, Bench::show_usual, |bench, number| {
            bench.frame(|bench| bench.renderer.resize([1200 + 9 * (number % 8) as u32, 800], 1.0))
        })
    }

    /// `text` is one paragraph, so that every row is full.
    fn four_k(&mut self, name: &'static str, text: &str, scale: f64) -> Result<()> {
        let begin = |bench: &mut Bench| {
            bench.begin_reply(text);
            bench.show(FOUR_K, scale)
        };
        self.measure(name, begin, |bench, _| bench.frame(|bench| bench.renderer.forget_frame()))
    }

    fn typing(&mut self, name: &'static str) -> Result<()> {
        self.measure(name, Bench::show_usual, |bench, number| bench.frame(|bench| bench.input(key(number))))
    }

    fn run(mut self) -> Result<Vec<Figure>> {
        self.typing("Key")?;
        self.measure("Wheel step", Bench::show_usual, |bench, number| {
            bench.frame(|bench| bench.input(wheel(if number % 200 < 100 { -60 } else { 60 })))
        })?;
        for bench in &mut self.benches {
            bench.input(wheel(1 << 20));
        }
        self.resizing("Resize")?;

        for bench in &mut self.benches {
            bench.event(EventKind::WorkStarted(WorkId::default()));
        }
        self.streaming("Streamed chunk", ["", ""], &answer(1))?;
        let code = |lines| (0..lines).map(code_line).collect::<String>();
        let [short, long] = [40, FENCE_LINES].map(|lines| format!("```rust\n{}", code(lines)));
        self.streaming("Chunk in a code fence, from line 40 and from line 5,000", [&short, &long], &code(300))?;
        self.streaming("The same, both from line 5,000", [&long, &long], &code(300))?;
        self.resizing("Resize with that fence")?;

        let prose = prose();
        self.four_k("4K full of text, scale 2", &prose, 2.0)?;
        self.four_k("4K full of text, scale 1", &prose, 1.0)?;
        self.four_k("The same in italics", &format!("_{}_", prose.trim_end()), 1.0)?;
        let mut random = Rng::with_seed(1);
        let han = String::from_iter((0..24_000).map(|_| random.char('\u{4e00}'..'\u{5600}')));
        self.four_k("The same in 2,048 Chinese characters", &han, 1.0)?;
        self.typing("Key, in a window full of Chinese")?;
        for (screen, key, letter) in SCRIPTS {
            self.four_k(screen, &words(&mut random, letter), 1.0)?;
            self.typing(key)?;
        }
        self.benches.into_iter().try_for_each(|bench| bench.driver.close()).map(|()| self.figures)
    }
}

/// Returns the key with this number, in a series that types a row of letters and rubs it out again.
fn key(number: usize) -> Input {
    match number % 80 {
        ..40 => Input::Text("a".into()),
        _ => Input::Key("Backspace".parse().expect("a key")),
    }
}

fn wheel(pixels: isize) -> Input {
    Input::Wheel { point: Point { column: 60, right_half: false, x: 600, y: 200 }, pixels }
}

/// Enough to fill a 4K screen, with every letter and digit, and some words in bold or as code.
fn prose() -> String {
    let mut random = Rng::with_seed(1);
    let mut word = || {
        let word = String::from_iter((0..random.usize(2..9)).map(|_| random.alphanumeric()));
        match random.u8(..12) {
            0 => format!("**{word}** "),
            1 => format!("`{word}`, "),
            _ => word.to_lowercase() + " ",
        }
    };
    (0..8000).map(|_| word()).collect()
}

/// A vocabulary of a thousand, in an order that fills a 4K screen.
fn words(random: &mut Rng, letter: impl Fn(&mut Rng) -> String) -> String {
    let mut word = || (0..random.usize(2..9)).map(|_| letter(random)).collect::<String>() + " ";
    let vocabulary: Vec<_> = (0..1000).map(|_| word()).collect();
    (0..8000).map(|_| vocabulary[random.usize(..vocabulary.len())].as_str()).collect()
}

pub fn run() -> Result<()> {
    let projects = [Project::new()?, Project::new()?];
    projects.iter().zip([1000, 1_000_000]).try_for_each(|(project, lines)| project.fill(20, lines))?;
    let rounds = (0..ROUNDS).map(|_| Round::new(&projects)?.run()).collect::<Result<Vec<_>>>()?;
    let over_rounds =
        |figure: &dyn Fn(&[Figure]) -> f64| median(&rounds.iter().map(|round| figure(round)).collect::<Vec<_>>());
    heading(&["ms", "1,000 lines", "1,000,000 lines", "Ratio", "Best round"]);
    for (case, (name, _)) in rounds[0].iter().enumerate() {
        let [short, long] = [0, 1].map(|length| over_rounds(&|round| round[case].1[length]));
        let best = rounds.iter().map(|round| round[case].1[1]).fold(f64::INFINITY, f64::min);
        row(name, &[short, long, over_rounds(&|round| round[case].1[1] / round[case].1[0]), best]);
    }
    Ok(())
}

/// Times frames until the adapter has drawn them, which tells one adapter from another.
pub fn on_adapter() -> Result<()> {
    const FRAMES: usize = 80;
    let project = Project::new()?;
    project.fill(20, 100_000)?;
    let mut bench = Bench { waits_for_adapter: true, ..Bench::new(&project, 0)? };
    let adapter = bench.renderer.gpu.adapter.get_info();
    heading(&[&format!("{} through {:?}", adapter.name, adapter.backend), "Median, ms", "95th percentile, ms"]);
    let measure = |bench: &mut Bench, name, change: fn(&mut Bench, usize)| {
        let time = |number| Ok(milliseconds(bench.frame(|bench| change(bench, number))?));
        let times = (0..FRAMES).map(time).collect::<Result<Vec<_>>>()?;
        row(name, &[median(&times), percentile(&times, 95)]);
        anyhow::Ok(())
    };
    bench.show_usual()?;
    measure(&mut bench, "Key", |bench, number| bench.input(key(number)))?;
    measure(&mut bench, "Wheel step", |bench, _| bench.input(wheel(-60)))?;
    measure(&mut bench, "The whole window", |bench, _| bench.renderer.forget_frame())?;
    bench.input(wheel(1 << 20));
    bench.begin_reply(&prose());
    bench.show(FOUR_K, 2.0)?;
    measure(&mut bench, "4K full of text, scale 2", |bench, _| bench.renderer.forget_frame())?;
    bench.driver.close()
}
