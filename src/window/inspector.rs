//! What `/terminal` shows.

use std::collections::VecDeque;
use std::time::Duration;

use crate::gpu::{Presenter, Renderer};
use crate::protocol::{InfoRow, Section};

const FRAMES_KEPT: usize = 120;

/// How long the latest frames took.
#[derive(Default)]
pub struct FrameTimes {
    /// The time that the views took for the frame that is about to be shown.
    pub composing: Duration,
    /// For each recent frame, the time to compose it, then the time to draw and show it.
    recent: VecDeque<[Duration; 2]>,
    count: u64,
}

impl FrameTimes {
    pub fn shown(&mut self, drawing: Duration) {
        self.count += 1;
        self.recent.push_front([self.composing, drawing]);
        self.recent.truncate(FRAMES_KEPT);
    }

    fn describe(&self, stage: usize) -> String {
        let mut times: Vec<_> = self.recent.iter().map(|times| times[stage]).collect();
        times.sort();
        let milliseconds = |time: Option<&Duration>| time.map_or(0.0, |time| time.as_secs_f64() * 1000.0);
        format!(
            "median {:.2} ms, slowest {:.2} ms, of the last {}",
            milliseconds(times.get(times.len() / 2)),
            milliseconds(times.last()),
            times.len()
        )
    }
}

pub fn facts(renderer: &Renderer, presenter: &dyn Presenter, scale: f64, times: &FrameTimes) -> Vec<Section> {
    let adapter = renderer.gpu.adapter.get_info();
    let geometry = renderer.geometry();
    let cell = geometry.cell;
    let viewport = geometry.viewport();
    let section = |title, facts: &[(&str, String)]| {
        (title, facts.iter().map(|(name, value)| InfoRow::new(*name, value)).collect())
    };
    let graphics = [
        ("Adapter", format!("{} ({:?})", adapter.name, adapter.device_type)),
        (
            "Back end",
            format!("{:?}, {}", adapter.backend, format!("{} {}", adapter.driver, adapter.driver_info).trim()),
        ),
        ("Surface", presenter.describe()),
    ];
    let grid = [
        ("Window", format!("{} × {} pixels at scale {scale}", geometry.size[0], geometry.size[1])),
        ("Grid", format!("{} × {} cells", viewport.columns, viewport.rows)),
        ("Cell", format!("{} × {} pixels, type at {}", cell.width, cell.height, cell.font_size)),
        ("Fonts", renderer.describe_fonts()),
    ];
    let frames = [("Shown", times.count.to_string()), ("Composing", times.describe(0)), ("Drawing", times.describe(1))];
    vec![section("Graphics", &graphics), section("Text", &grid), section("Frames", &frames)]
}
