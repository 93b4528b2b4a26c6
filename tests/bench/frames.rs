//! Our own work for one frame, with criterion: from the input until the commands for the GPU are recorded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use criterion::Criterion;
use tempfile::TempDir;
use zcoder_gui::gpu::{Gpu, Renderer};
use zcoder_gui::protocol::{Body, Channel, Entry, EntryId, Event, EventKind, Reply, WorkId};
use zcoder_gui::ui::frame::Point;
use zcoder_gui::ui::input::Input;

use crate::figures::{heading, row};
use crate::screen::SIZE;
use crate::shop::{Shop, answer, code_line};
use crate::stage::Stage;

const FOUR_K: [u32; 2] = [3840, 2160];
const FENCE_LINES: u64 = 5000;
/// Later than any of the stored session.
const REPLY: EntryId = EntryId(1 << 30);

struct Bench {
    stage: Stage,
    renderer: Renderer,
    criterion: Option<Criterion>,
    reports: TempDir,
}

impl Bench {
    fn new(shop: &Shop) -> Result<Self> {
        let (reports, brief) = (tempfile::tempdir()?, Duration::from_millis(300));
        let criterion = Criterion::default().output_directory(reports.path()).sample_size(20).warm_up_time(brief);
        Ok(Self {
            stage: Stage::resume(&shop.settings)?,
            renderer: Renderer::new(Gpu::off_screen()?, Arc::new(|| ()), Default::default()),
            criterion: Some(criterion.measurement_time(2 * brief).nresamples(2000)),
            reports,
        })
    }

    fn show(&mut self, size: [u32; 2], scale: f64) -> Result<()> {
        self.renderer.resize(size, scale);
        self.stage.settle(self.renderer.geometry().viewport())?;
        self.frame(|_| ()).map(drop)
    }

    /// The time of `change` and of the frame after it. Other threads and the GPU then catch up.
    fn frame(&mut self, change: impl FnOnce(&mut Self)) -> Result<Duration> {
        let began = Instant::now();
        change(self);
        let frame = self.stage.app.frame(self.renderer.geometry().viewport(), began);
        let background = frame.background();
        self.renderer.update(frame.panes, background);
        let commands = self.renderer.record();
        let time = began.elapsed();
        // Drawing it would take a software adapter far longer than the rest.
        drop(commands);
        self.renderer.gpu.queue.submit([]);
        self.renderer.gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
        self.stage.answer().map(|_| time)
    }

    /// The median in milliseconds. `step` gets a number that rises.
    fn measure(&mut self, name: &str, mut step: impl FnMut(&mut Self, usize) -> Result<Duration>) -> Result<f64> {
        if std::env::var("BENCH_FRAME").is_ok_and(|wanted| wanted != name) {
            return Ok(f64::NAN);
        }
        let (mut criterion, mut numbers) = (self.criterion.take().context("no criterion")?, 0..);
        criterion.bench_function(name, |bencher| {
            bencher.iter_custom(|count| {
                numbers.by_ref().take(count as usize).map(|number| step(self, number).expect("a frame")).sum()
            })
        });
        self.criterion = Some(criterion);
        let report = std::fs::read(self.reports.path().join(name).join("new/estimates.json"))?;
        let report: serde_json::Value = serde_json::from_slice(&report)?;
        Ok(report["median"]["point_estimate"].as_f64().context("criterion gave no median")? / 1e6)
    }

    fn input(&mut self, input: Input) {
        self.stage.app.input(input, Instant::now());
    }

    fn event(&mut self, kind: EventKind) {
        self.stage
            .app
            .event(Event { session: self.stage.session.clone(), turn: None, sequence: 0, kind }, Instant::now());
    }

    fn begin_reply(&mut self, text: &str) {
        let body = Body::Reply(Reply { text: text.to_owned(), ..Reply::default() });
        self.event(EventKind::Entry(Entry { id: REPLY, turn: None, body }));
    }

    /// Begins the reply anew with `start`, and adds the pieces of `more`, over and over.
    fn streaming(&mut self, name: &str, start: &str, more: &str) -> Result<f64> {
        // As many tokens as come in a sixtieth of a second, at 200 a second.
        let tokens: Vec<_> = more.split_inclusive(' ').collect();
        let chunks: Vec<_> = tokens.chunks(3).map(<[_]>::concat).collect();
        let begin = |bench: &mut Self| {
            bench.begin_reply(start);
            bench.show(SIZE.map(u32::from), 1.0)
        };
        begin(self)?;
        self.measure(name, |bench, number| {
            let text = chunks[number % chunks.len()].clone();
            if number > 0 && number.is_multiple_of(chunks.len()) {
                begin(bench)?;
            }
            bench.frame(|bench| bench.event(EventKind::Delta { entry: REPLY, channel: Channel::Text, text, tokens: 3 }))
        })
    }

    fn resizing(&mut self, name: &str) -> Result<f64> {
        self.measure(name, |bench, number| {
            bench.frame(|bench| bench.renderer.resize([1200 + 9 * (number % 8) as u32, 800], 1.0))
        })
    }

    fn all(&mut self) -> Result<Vec<(&'static str, f64)>> {
        let mut figures = Vec::new();
        self.show(SIZE.map(u32::from), 1.0)?;
        let key = |number: usize| match number % 80 {
            ..40 => Input::Text("a".into()),
            _ => Input::Key("Backspace".parse().expect("a key")),
        };
        figures.push(("Key", self.measure("key", |bench, number| bench.frame(|bench| bench.input(key(number))))?));
        let wheel = |pixels| Input::Wheel { point: Point { column: 60, right_half: false, y: 200 }, pixels };
        let step = |bench: &mut Self, number: usize| {
            bench.frame(|bench| bench.input(wheel(if number % 200 < 100 { -60 } else { 60 })))
        };
        figures.push(("Wheel step", self.measure("wheel", step)?));
        self.input(wheel(1 << 20));
        figures.push(("Resize", self.resizing("resize")?));

        self.event(EventKind::TurnStarted(WorkId::default()));
        figures.push(("Streamed chunk", self.streaming("chunk", "", &answer(1))?));
        let code = |lines| (0..lines).map(code_line).collect::<String>();
        let [short, long] = [40, FENCE_LINES].map(|lines| format!("```rust\n{}", code(lines)));
        figures.push(("Streamed chunk, at line 40 of a fence", self.streaming("fence-start", &short, &code(100))?));
        figures.push(("Streamed chunk, at line 5,000 of it", self.streaming("fence-end", &long, &code(FENCE_LINES))?));
        self.begin_reply(&long);
        figures.push(("Resize, with that fence in view", self.resizing("fence-resize")?));

        // One paragraph, so that every row is full.
        self.begin_reply(
            &"The checkout adds up the **basket** twice, for the page and for the `receipt`. ".repeat(600),
        );
        for (name, id, scale) in [("4K full of text, scale 2", "4k-2", 2.0), ("4K full of text, scale 1", "4k-1", 1.0)]
        {
            self.show(FOUR_K, scale)?;
            figures.push((name, self.measure(id, |bench, _| bench.frame(|bench| bench.renderer.forget_frame()))?));
        }
        Ok(figures)
    }
}

pub fn run() -> Result<()> {
    let shop = Shop::new()?;
    let [short, long] = [1000, 1_000_000].map(|lines| {
        shop.fill(20, lines)?;
        let mut bench = Bench::new(&shop)?;
        let figures = bench.all()?;
        bench.stage.close().map(|()| figures)
    });
    heading(&["ms", "1,000 lines", "1,000,000 lines", "Ratio"]);
    for ((name, short), (_, long)) in short?.into_iter().zip(long?) {
        row(name, &[short, long, long / short]);
    }
    Ok(())
}
