//! Timing, ranks and Markdown tables.

use std::time::{Duration, Instant};

use anyhow::Result;

const RUNS: usize = 9;

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let began = Instant::now();
    work().map(|_| milliseconds(began.elapsed()))
}

pub fn percentile(figures: &[f64], rank: usize) -> f64 {
    let mut figures = figures.to_vec();
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() * rank / 100).min(figures.len() - 1)]
}

pub fn median(figures: &[f64]) -> f64 {
    percentile(figures, 50)
}

/// The median of each figure over several runs. Peers that are measured in one run take turns.
pub fn medians<const N: usize>(mut run: impl FnMut() -> Result<[f64; N]>) -> Result<[f64; N]> {
    let runs = (0..RUNS).map(|_| run()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| median(&runs.iter().map(|run| run[index]).collect::<Vec<_>>())))
}

pub fn heading(columns: &[&str]) {
    println!("| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

/// A figure that is not a number leaves its cell empty.
pub fn row(name: &str, figures: &[f64]) {
    let cell = |figure: &f64| match *figure {
        figure if !figure.is_finite() => String::new(),
        figure if figure == 0.0 || figure >= 50.0 => format!("{figure:.0}"),
        figure if figure >= 3.0 => format!("{figure:.1}"),
        figure => format!("{figure:.2}"),
    };
    println!("| {name} | {} |", figures.iter().map(cell).collect::<Vec<_>>().join(" | "));
}

pub fn row_with_ratio(name: &str, [ours, theirs]: [f64; 2]) {
    row(name, &[ours, theirs, ours / theirs]);
}
