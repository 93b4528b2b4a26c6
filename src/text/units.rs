//! Times and counts as people read them.

use std::time::Duration;

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Returns the progress of a transfer of bytes, such as `25% · 1.2 of 4.8 GB`.
pub fn transfer([done, total]: [u64; 2]) -> String {
    let (unit, name) = if total < 1_000_000_000 { (1e6, "MB") } else { (1e9, "GB") };
    let done = done as f64;
    let total = total.max(1) as f64;
    format!("{:.0}% · {:.1} of {:.1} {name}", (done / total * 100.0).floor(), done / unit, total / unit)
}
