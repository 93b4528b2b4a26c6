//! The log on stderr, which is off unless `ZCODER_LOG` asks for it. It has our own events and those of our libraries.

use std::io::{self, Write};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::config::ApiKeys;
use crate::text::line::escape_controls;
use crate::text::masking::Masker;

const VARIABLE: &str = "ZCODER_LOG";

/// The keys of every project that this process has opened. Each set grows as further keys are read or entered.
static KEYS: Mutex<Vec<ApiKeys>> = Mutex::new(Vec::new());

/// Starts the log if the variable is set. Its value is a level, or a list such as `warn,rmcp=debug`.
pub fn start() -> Result<()> {
    let Some(filter) = std::env::var_os(VARIABLE).filter(|filter| !filter.is_empty()) else { return Ok(()) };
    let targets: Targets = parse(&filter.to_string_lossy()).with_context(|| {
        format!("{VARIABLE}: invalid value {filter:?}: expected a level, or a list such as warn,rmcp=debug")
    })?;
    let lines = tracing_subscriber::fmt::layer().with_writer(|| MaskedLine(Vec::new()));
    Ok(tracing_subscriber::registry().with(targets).with(lines).try_init()?)
}

/// Reads a filter. The library would take a mistyped level for the name of a crate, and then log nothing.
fn parse(filter: &str) -> Option<Targets> {
    let has_levels = filter.split(',').all(|part| part.contains('=') || part.parse::<LevelFilter>().is_ok());
    filter.parse().ok().filter(|_| has_levels)
}

/// Keeps these keys out of the log.
pub fn hide(keys: &ApiKeys) {
    KEYS.lock().push(keys.clone());
}

/// One event on its way to stderr. It is masked whole, since a key could straddle two writes.
struct MaskedLine(Vec<u8>);

impl Write for MaskedLine {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for MaskedLine {
    fn drop(&mut self) {
        let mut line = String::from_utf8_lossy(&self.0).into_owned();
        for keys in KEYS.lock().iter() {
            keys.mask(&mut line);
        }
        // A library may quote a token that we were never told of.
        let line = escape_controls(&Masker::new([], None).apply(&line));
        // A closed stderr is no reason to stop the work.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}
