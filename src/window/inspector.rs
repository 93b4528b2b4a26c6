//! Gathers the facts about the renderer that `/terminal` shows.

use std::collections::VecDeque;
use std::time::Duration;

use crate::gpu::{Presenter, Renderer};
use crate::protocol::{InfoRow, Section};

const MAX_FRAMES: usize = 120;

/// How long the latest frames took.
#[derive(Default)]
pub struct FrameTimes {
    /// The time that the views took for the frame that is about to be shown.
    pub composing: Duration,
    /// The times that the recent frames took to compose, the newest first.
    recent_composing: VecDeque<Duration>,
    /// The times that they took to draw and show.
    recent_drawing: VecDeque<Duration>,
    count: u64,
}

impl FrameTimes {
    pub fn note_shown(&mut self, drawing: Duration) {
        self.count += 1;
        self.recent_composing.push_front(self.composing);
        self.recent_composing.truncate(MAX_FRAMES);
        self.recent_drawing.push_front(drawing);
        self.recent_drawing.truncate(MAX_FRAMES);
    }
}

fn summary(times: &VecDeque<Duration>) -> String {
    let mut times: Vec<_> = times.iter().copied().collect();
    times.sort();
    let milliseconds = |time: Option<&Duration>| time.map_or(0.0, |time| time.as_secs_f64() * 1000.0);
    format!(
        "median {:.2} ms, slowest {:.2} ms, of the last {}",
        milliseconds(times.get(times.len() / 2)),
        milliseconds(times.last()),
        times.len()
    )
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
    let frames = [
        ("Shown", times.count.to_string()),
        ("Composing", summary(&times.recent_composing)),
        ("Drawing", summary(&times.recent_drawing)),
    ];
    vec![section("Graphics", &graphics), section("Text", &grid), section("Frames", &frames)]
}
