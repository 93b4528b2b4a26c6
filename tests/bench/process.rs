//! A program that is being measured, and what Linux says that it uses. Its children are not counted.

use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), rustix::process::Signal::TERM);
        let _ = self.0.wait();
    }
}

fn missing(command: &Command) -> String {
    format!("cannot start {:?}; tests/bench/run installs it", command.get_program())
}

/// Runs it to its end, and gives its stdout.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().with_context(|| missing(command))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        command.stdin(Stdio::null()).spawn().map(Self).with_context(|| missing(command))
    }

    /// Nanoseconds on a processor, and how often it was put on one.
    fn schedule(&self) -> Result<[f64; 2]> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.0.id()))?.flatten();
        let lines = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")).ok());
        let figures: Vec<Vec<f64>> = lines.map(|line| line.split_whitespace().flat_map(str::parse).collect()).collect();
        Ok([0, 2].map(|index| figures.iter().map(|thread| thread[index]).sum()))
    }

    /// The percentage of one core, and the wake-ups of all its threads.
    pub fn load_during(&self, work: impl FnOnce() -> Result<()>) -> Result<[f64; 2]> {
        let before = self.schedule()?;
        let began = Instant::now();
        work()?;
        let [busy, wake_ups] = self.schedule()?;
        Ok([(busy - before[0]).max(0.0) / 1e7 / began.elapsed().as_secs_f64(), (wake_ups - before[1]).max(0.0)])
    }

    /// Its proportional set size.
    pub fn megabytes(&self) -> Result<f64> {
        let facts = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", self.0.id()))?;
        let size = facts.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next());
        Ok(size.context("no PSS")?.parse::<f64>()? / 1024.0)
    }
}
