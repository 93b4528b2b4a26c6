//! Long files and large diffs: the time to their first screen, a wheel step in them, and an approval's memory.

use std::time::Instant;

use anyhow::{Context, Result};
use zcoder_gui::ui::canvas::frame::{Point, Viewport};
use zcoder_gui::ui::input::Input;
use zcoder_gui::workspace::process::find_program;

use crate::driver::Driver;
use crate::figures::{heading, median, medians, milliseconds, row, row_with_ratio, timed};
use crate::frames::Bench;
use crate::model::LONG_EDIT;
use crate::process::output;
use crate::project::{Project, code_line};

const VIEWPORT: Viewport = Viewport { columns: 133, rows: 40, row_height: 20, column_width: 9 };
const FILES: u64 = 200;
const WHEEL_STEPS: usize = 2000;

/// A command, and a text that its first screen has.
type Opening = (&'static str, &'static str);

const SOURCE: Opening = ("/open long.rs:50000", "line 50000 of 100000");
const DIFF: Opening = ("/diff uncommitted", "file 1 of 200");

/// Returns a repository with a file of 100,000 lines, and 200 of 300 lines in which every fiftieth has changed.
fn project() -> Result<Project> {
    let project = Project::new()?;
    project.fill(1, 100_000)?;
    let root = &project.settings.workspace;
    let write_parts = |line: &dyn Fn(u64) -> String| {
        let text = |part: u64| (300 * part..300 * (part + 1)).map(line).collect::<String>();
        (0..FILES).try_for_each(|part| std::fs::write(root.join(format!("part_{part:03}.rs")), text(part)))
    };
    std::fs::write(root.join("long.rs"), (0..100_000).map(code_line).collect::<String>())?;
    write_parts(&code_line)?;
    // Files that are older than the index need not be read again, as in a checkout that has stood for a while.
    let script =
        "touch -d '1 minute ago' *; git init -q; git add -A; git -c user.name=a -c user.email=a commit -qm First";
    output(project.program("sh").args(["-ec", script]))?;
    write_parts(&|number| {
        if number % 50 == 25 { code_line(number).replace("price", "cost") } else { code_line(number) }
    })?;
    Ok(project)
}

/// Sends a line, and returns the milliseconds until a frame shows a text.
fn time_until(driver: &mut Driver, (line, text): Opening) -> Result<f64> {
    driver.app.input(Input::Paste(line.to_owned()), Instant::now());
    timed(|| {
        driver.app.input(Input::Key("Enter".parse().map_err(anyhow::Error::msg)?), Instant::now());
        while !driver.settle(VIEWPORT)?.text().contains(text) {
            driver.listen()?;
        }
        Ok(())
    })
}

/// Measures something on a new interface. The colours come from another thread later, and are not waited for.
fn with_driver<T>(project: &Project, measure: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    let mut driver = Driver::resume(&project.settings)?;
    driver.runs_services = false;
    driver.settle(VIEWPORT)?;
    let figures = measure(&mut driver)?;
    driver.close().map(|()| figures)
}

/// Returns the median wheel step in the transcript, the file and the diff. They take turns step by step.
fn wheel_steps() -> Result<[f64; 3]> {
    let projects = [project()?, project()?, project()?];
    let mut benches = Vec::new();
    for (project, opening) in projects.iter().zip([None, Some(SOURCE), Some(DIFF)]) {
        let mut bench = Bench::new(project, 0)?;
        bench.show_usual()?;
        opening.map(|opening| time_until(&mut bench.driver, opening)).transpose()?;
        bench.show_usual()?;
        benches.push(bench);
    }
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..WHEEL_STEPS {
        // The transcript starts at its end, and every step brings rows that have not been seen.
        for ((bench, times), pixels) in benches.iter_mut().zip(&mut times).zip([-60, 60, 60]) {
            let wheel = Input::Wheel { point: Point { column: 80, right_half: false, x: 720, y: 200 }, pixels };
            times.push(milliseconds(bench.frame(|bench| bench.input(wheel))?));
        }
    }
    benches.into_iter().try_for_each(|bench| bench.driver.close())?;
    Ok(times.map(|times| median(&times)))
}

/// Returns a figure of this process's memory from `/proc`, in megabytes.
fn megabytes(name: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let figure =
        status.lines().find_map(|line| line.strip_prefix(name)?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    Ok(figure.with_context(|| format!("no {name}"))? / 1024.0)
}

/// Returns the time until an edit of 200,000 lines can be answered, and how far the memory has risen at its peak.
fn approval() -> Result<[f64; 2]> {
    let project = Project::new()?;
    project.fill(1, 100)?;
    with_driver(&project, |driver| {
        // This makes the kernel forget the earlier peak.
        std::fs::write("/proc/self/clear_refs", "5")?;
        let before = megabytes("VmRSS:")?;
        let time = time_until(driver, (LONG_EDIT, "Refuse"))?;
        Ok([time, megabytes("VmHWM:")? - before])
    })
}

pub fn run() -> Result<()> {
    // Only the first run tells the memory, as later ones reuse what the allocator has kept.
    let [_, memory] = approval()?;
    let [time, _] = medians(approval)?;
    heading(&["An edit of 200,000 lines at an approval", "ms", "MB"]);
    row("From the request", &[time, memory]);

    let project = project()?;
    // With a bare name, starting it would fork this large process.
    let program = find_program("git").context("git is missing")?;
    let git = |arguments: &[&str]| timed(|| output(project.program(&program).args(arguments)).map(drop));
    let first_screen = |opening| with_driver(&project, |driver| time_until(driver, opening));
    println!();
    heading(&["", "ms", "Peer, ms", "Ratio"]);
    let figures = medians(|| Ok([first_screen(SOURCE)?, git(&["show", "HEAD:long.rs"])?]))?;
    row_with_ratio("First screen of a 100,000-line file; `git show`", figures);
    row_with_ratio(
        "First screen of a 200-file diff; `git diff`",
        medians(|| Ok([first_screen(DIFF)?, git(&["diff"])?]))?,
    );
    let [transcript, source, diff] = wheel_steps()?;
    row_with_ratio("Wheel step in that file; in the transcript", [source, transcript]);
    row_with_ratio("Wheel step in that diff; in the transcript", [diff, transcript]);
    Ok(())
}
