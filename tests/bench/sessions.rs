//! The session store at size.

use anyhow::{Result, ensure};
use zcoder_gui::agent;
use zcoder_gui::store::Database;
use zcoder_gui::ui::canvas::frame::Viewport;

use crate::driver::Driver;
use crate::figures::{heading, medians, row, timed};
use crate::project::Project;

const SESSIONS: i64 = 10_000;

pub fn run() -> Result<()> {
    let project = Project::new()?;
    project.fill(SESSIONS, 100_000)?;
    let open = || Database::open(&project.store());
    let scope = agent::scope(&project.settings);
    let list = || {
        ensure!(open()?.summaries(&scope)?.len() == SESSIONS as usize);
        Ok(())
    };
    let search = || {
        ensure!(!open()?.search(&scope, "order_total answer 1234", &|| true)?.is_empty());
        Ok(())
    };
    let first_screen = || {
        let mut opened = None;
        let time = timed(|| {
            let driver = opened.insert(Driver::resume(&project.settings)?);
            driver.runs_services = false;
            while !driver
                .settle(Viewport { columns: 133, rows: 40, row_height: 20, column_width: 9 })?
                .text()
                .contains("Make the")
            {
                driver.listen()?;
            }
            Ok(())
        })?;
        opened.map(Driver::close).transpose().map(|_| [time])
    };
    heading(&["10,000 sessions", "ms"]);
    row("Open the store and list them", &medians(|| Ok([timed(list)?]))?);
    row("First screen of one with 100,000 lines", &medians(first_screen)?);
    row("Search them all", &medians(|| Ok([timed(search)?]))?);
    Ok(())
}
