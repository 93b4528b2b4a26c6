//! Records each turn, request and call, for a report and a log. While neither is wanted it does nothing.

mod files;
mod report;
mod span;

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
pub use files::erase;
use parking_lot::Mutex;
use serde::Serialize;
pub use span::Span;

use crate::config::Settings;
use crate::protocol::{Notice, SessionId, Usage};

/// Past this, a report's steps keep their figures and lose their texts.
const MAX_TEXT_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Turn,
    Request,
    Call,
}

/// A line of the log. Scripts read these: add members, and never rename any.
#[derive(Default, Serialize)]
struct Step {
    #[serde(rename = "type")]
    kind: Kind,
    session: String,
    agent: String,
    title: String,
    /// The start, in seconds since the Unix epoch.
    started_at: f64,
    seconds: f64,
    first_token_seconds: Option<f64>,
    ok: bool,
    outcome: String,
    #[serde(flatten)]
    usage: Option<Usage>,
    /// The step's texts, each after its name.
    texts: Vec<(String, String)>,
}

struct Recording {
    file: PathBuf,
    steps: Vec<Step>,
    bytes: usize,
}

#[derive(Default)]
struct Sinks {
    recording: Option<Recording>,
    log: Option<File>,
    /// The session of the steps that no work has begun, such as a warm-up.
    session: SessionId,
    /// The starts of requests that have been recorded, as hashes.
    seen: HashSet<u64>,
    problem: Option<String>,
}

tokio::task_local! {
    /// The session whose work the present task is doing.
    pub static TRACED_SESSION: SessionId;
}

/// Collects the steps of a run for the HTML report and the debug log.
pub struct Tracer {
    settings: Settings,
    sinks: Mutex<Sinks>,
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

impl Tracer {
    pub fn new(settings: &Settings) -> Arc<Self> {
        Arc::new(Self { settings: settings.clone(), sinks: Mutex::default() })
    }

    /// Starts what the settings ask for, and says where it goes.
    pub fn start_as_set(&self, session: &SessionId) -> Vec<Notice> {
        self.follow(session);
        let trace = &self.settings.trace;
        let report = trace.log.clone().filter(|file| file.extension().is_some_and(|extension| extension == "html"));
        let log = trace.log.as_ref().filter(|_| report.is_none()).map(|file| {
            self.sinks.lock().log = Some(
                files::open_log(file).with_context(|| format!("There is no debug log, as {file:?} cannot be used"))?,
            );
            Ok(format!("Logging every step to {}", file.display()))
        });
        let recording = (trace.is_on || report.is_some())
            .then(|| self.record(report.map(files::claim_report).transpose()?, session));
        let notice =
            |result: Result<String>| result.map_or_else(|error| Notice::warning(format!("{error:#}")), Notice::info);
        log.into_iter().chain(recording).map(notice).collect()
    }

    pub fn follow(&self, session: &SessionId) {
        self.sinks.lock().session = session.clone();
    }

    /// Drops a deleted session's steps from the report that is being recorded.
    pub fn forget(&self, session: &SessionId) {
        let mut sinks = self.sinks.lock();
        if let Some(recording) = &mut sinks.recording {
            recording.steps.retain(|step| step.session != session.0);
            sinks.problem = self.write(recording).err().map(|error| format!("{error:#}"));
        }
    }

    pub fn is_recording(&self) -> bool {
        self.sinks.lock().recording.is_some()
    }

    fn record(&self, file: Option<PathBuf>, session: &SessionId) -> Result<String> {
        let usual = || Some(self.settings.home.as_ref()?.join(format!("traces/{session}-{:.0}.html", now() * 1000.0)));
        let recording = Recording {
            file: file.or_else(usual).context("There is no home folder for a report; set ZCODER_HOME")?,
            steps: Vec::new(),
            bytes: 0,
        };
        self.write(&recording)?;
        let text = format!("Recording every step for {}", recording.file.display());
        let mut sinks = self.sinks.lock();
        sinks.recording = Some(recording);
        sinks.seen = HashSet::new();
        Ok(text)
    }

    /// Starts a report, or ends the one that is being recorded.
    pub fn toggle(&self, session: &SessionId) -> Result<String> {
        let Some(recording) = self.sinks.lock().recording.take() else { return self.record(None, session) };
        self.write(&recording).map(|()| format!("Stopped recording. The report is {}", recording.file.display()))
    }

    fn write(&self, Recording { file, steps, .. }: &Recording) -> Result<()> {
        files::replace(file, &report::page(&self.settings.project(), steps))
            .with_context(|| format!("The report {file:?} cannot be written"))
    }

    /// Brings the report up to date. Returns what has gone wrong since the last time.
    pub fn flush(&self) -> Option<String> {
        let mut sinks = self.sinks.lock();
        let failure = sinks.recording.as_ref().and_then(|recording| self.write(recording).err());
        sinks.problem.take().or(failure.map(|error| format!("{error:#}")))
    }

    fn keep(&self, mut step: Step) {
        let sinks = &mut *self.sinks.lock();
        let logged = sinks.log.as_mut().map(|log| log.write_all(format!("{}\n", serde_json::json!(step)).as_bytes()));
        if let Some(Err(error)) = logged {
            sinks.log = None;
            sinks.problem = Some(format!("The debug log has ended: {error}"));
        }
        if let Some(recording) = &mut sinks.recording {
            recording.bytes += step.texts.iter().map(|(_, text)| text.len()).sum::<usize>();
            if recording.bytes > MAX_TEXT_BYTES {
                step.texts = vec![("Left out".to_owned(), "The report has reached its size limit.".to_owned())];
            }
            recording.steps.push(step);
        }
    }
}
