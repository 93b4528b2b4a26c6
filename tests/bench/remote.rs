//! How long a token takes from the model's socket to a client of `--server`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::figures::{heading, milliseconds, percentile, row_with_ratio};
use crate::model::{STREAM, TOKENS};
use crate::process::{Running, output};
use crate::project::Project;

/// For each token, until it comes out of `--json --prompt`.
fn delays(project: &Project, flags: &[&str]) -> Result<Vec<f64>> {
    let mut run =
        Running::start(project.zcoder().args(flags).args(["--json", "--prompt", STREAM]).stdout(Stdio::piped()))?;
    let mut arrivals = Vec::new();
    for line in BufReader::new(run.0.stdout.take().context("no stdout")?).lines() {
        let now = Instant::now();
        let event = serde_json::from_str::<Value>(&line?)?;
        let text = event["text"].as_str().filter(|_| event["type"] == "delta").unwrap_or_default();
        arrivals.extend(text.matches(' ').map(|_| now));
    }
    ensure!(arrivals.len() == TOKENS, "the run has failed");
    Ok(arrivals.into_iter().zip(project.model.sent.try_iter()).map(|(end, start)| milliseconds(end - start)).collect())
}

pub fn run() -> Result<()> {
    let project = Project::new()?;
    output(project.zcoder().args(["token", "../token"]))?;
    let flags = ["--server", "bench", "--port", "0", "--no-warmup", "--token-file", "../token"];
    let mut server = Running::start(project.zcoder().args(flags).stderr(Stdio::piped()))?;
    let said = BufReader::new(server.0.stderr.take().context("no stderr")?).lines().next().context("no server")??;
    let address = said.rsplit(' ').next().unwrap_or_default();

    let both = [delays(&project, &["--connect", address, "--token-file", "../token"])?, delays(&project, &[])?];
    heading(&["From the model's socket to a client, ms", "Through `--server` on loopback", "Local agent", "Ratio"]);
    for (name, rank) in [("Median", 50), ("99th percentile", 99)] {
        row_with_ratio(name, both.each_ref().map(|delays| percentile(delays, rank)));
    }
    Ok(())
}
