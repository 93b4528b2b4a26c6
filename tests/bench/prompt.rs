//! A whole `--prompt` process, against a model that answers at once.

use anyhow::{Result, ensure};

use crate::figures::{heading, medians, row, timed};
use crate::process::output;
use crate::project::Project;

pub fn run() -> Result<()> {
    let project = Project::new()?;
    let ask = |flags: &[&str]| {
        timed(|| {
            ensure!(output(project.zcoder().args(flags).args(["--prompt", "Explain"]))?.contains("That ends"));
            Ok(())
        })
    };
    heading(&["Whole process", "ms"]);
    let first = || {
        let _ = std::fs::remove_dir_all(project.home());
        Ok([ask(&[])?])
    };
    row("`--prompt`, which makes the store", &medians(first)?);
    project.fill(20, 100_000)?;
    row("`--continue --prompt`, on 100,000 lines", &medians(|| Ok([ask(&["--continue"])?]))?);
    row("`--prompt`, on a new session", &medians(|| Ok([ask(&[])?]))?);
    row("`--version`", &medians(|| Ok([timed(|| output(project.zcoder().arg("--version")))?]))?);
    Ok(())
}
