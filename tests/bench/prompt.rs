//! A whole `--prompt` process, against a model that answers at once.

use anyhow::{Result, ensure};

use crate::figures::{heading, medians, row, timed};
use crate::process::output;
use crate::shop::Shop;

pub fn run() -> Result<()> {
    let shop = Shop::new()?;
    let ask = |flags: &[&str]| {
        timed(|| {
            ensure!(output(shop.zcoder().args(flags).args(["--prompt", "Explain"]))?.contains("That ends"));
            Ok(())
        })
    };
    heading(&["Whole process", "ms"]);
    let first = || {
        let _ = std::fs::remove_dir_all(shop.home());
        Ok([ask(&[])?])
    };
    row("`--prompt`, which makes the store", &medians(first)?);
    shop.fill(20, 100_000)?;
    row("`--continue --prompt`, on 100,000 lines", &medians(|| Ok([ask(&["--continue"])?]))?);
    row("`--prompt`, on a new session", &medians(|| Ok([ask(&[])?]))?);
    row("`--version`", &medians(|| Ok([timed(|| output(shop.zcoder().arg("--version")))?]))?);
    Ok(())
}
