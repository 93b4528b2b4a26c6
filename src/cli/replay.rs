//! `--replay`: plays a saved session in a window, or into an animated picture. No agent is started.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::ArgMatches;

use super::{catch_stop_signals, desktop, runtime};
use crate::config::{NO_HOME, Settings};
use crate::protocol::{self, SessionId, Status};
use crate::store::Recording;
use crate::window::{self, GpuPreload, Launch, Project};

pub fn run(mut settings: Settings, session: SessionId, flags: &ArgMatches) -> Result<ExitCode> {
    let activation_token = desktop::take_activation_token();
    desktop::check(&settings)?;
    let folder = settings.sessions.as_deref().context(NO_HOME)?;
    let recording = Recording::open(folder, &session).map_err(anyhow::Error::msg)?;
    // The secrets that presenting has to hide are those of the session's own project.
    settings.workspace.clone_from(&recording.header.scope.workspace);
    // The hotkey belongs to the windows in which work is done.
    settings.window.hotkey = None;
    let status = Status { model: recording.header.model.clone(), project: settings.project(), ..Status::default() };
    let (link, client) = protocol::channel();
    let runtime = runtime()?;
    runtime.spawn(recording.serve(client));
    let project = Project { settings, status, link, replay: Some(session) };

    let result = if let Some(file) = flags.get_one::<PathBuf>("screenshot") {
        desktop::take_screenshot(project, file, flags)
    } else {
        let gpu_preload = GpuPreload::new(&project.settings);
        let mut stops = catch_stop_signals(&runtime)?;
        let open = Box::new(|_: &_| Err(anyhow!("A replay cannot open a project")));
        let launch = Launch { project, asks_for_project: false, registration: None, activation_token, open };
        window::run(gpu_preload, launch, |window| {
            runtime.spawn(async move {
                stops.recv().await;
                window.close(Ok(()));
            });
        })
    };
    result.map(|()| ExitCode::SUCCESS)
}
