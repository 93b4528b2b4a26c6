//! `zcoder-gui doctor`: checks all that a first answer needs, and says how to mend what is wrong.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Command;

use crate::agent::{LoadedFiles, Survey};
use crate::config::{SandboxSettings, Settings};
use crate::frontends::headless;
use crate::gpu::{self, Gpu};
use crate::protocol::{Level, Notice, sheet_text};
use crate::store::{self, Database};
use crate::{agent, window};

pub fn command() -> Command {
    Command::new("doctor").about("Check the display, adapter, fonts, server, model, store, sandbox and set-up")
}

/// Prints the result of each check. A warning is no failure.
pub fn run(settings: &Settings) -> Result<ExitCode> {
    let mut has_failed = false;
    let mut show = |name: &str, Notice { level, text }| {
        has_failed |= level == Level::Error;
        let mark = match level {
            Level::Info => "✓",
            Level::Warning => "⚠",
            Level::Error => "✗",
        };
        headless::print(&format!("{mark} {name:8} {}\n", text.replace('\n', &format!("\n{:11}", ""))))
    };
    show("display", window::check_display().map_or_else(|error| Notice::error(format!("{error:#}")), Notice::info))?;
    show("adapter", adapter())?;
    show("fonts", gpu::Typeface::load(&settings.window.font).problem.map_or_else(fonts, Notice::warning))?;
    let [server, model] = super::runtime()?.block_on(agent::check_model(settings));
    show("server", server)?;
    show("model", model)?;
    show("store", sessions(settings.sessions.as_deref()))?;
    show("sandbox", sandbox(settings))?;
    show("set-up", set_up(settings))?;
    Ok(ExitCode::from(u8::from(has_failed)))
}

/// Lists the instructions, Skills, commands, agents and hooks that the workspace would have.
fn set_up(settings: &Settings) -> Notice {
    let survey = Survey::new(settings, LoadedFiles::new(settings));
    let text = sheet_text(&survey.sections()).trim_end().replace("\n\n", "\n");
    if survey.needs_attention() { Notice::warning(text) } else { Notice::info(text) }
}

fn adapter() -> Notice {
    match Gpu::off_screen() {
        Ok(gpu) => {
            let info = gpu.adapter.get_info();
            let place = if gpu.is_software() { ", in software" } else { "" };
            Notice::info(format!("{} through {:?}{place}", info.name, info.backend))
        }
        Err(error) => Notice::error(format!(
            "{error:#}. Install a driver (on Debian: apt install mesa-vulkan-drivers), and unset any WGPU_BACKEND."
        )),
    }
}

fn fonts() -> Notice {
    match gpu::survey_fonts() {
        (found, missing) if missing.is_empty() => Notice::info(found),
        (found, missing) => {
            let (scripts, packages): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
            Notice::warning(format!(
                "{found}. There is none for {} (on Debian: apt install {}).",
                scripts.join(" or "),
                packages.join(" ")
            ))
        }
    }
}

/// Checks the session store, and leaves none behind where there was none.
fn sessions(folder: Option<&Path>) -> Notice {
    let Some(folder) = folder else {
        return Notice::error("There is no home folder to keep sessions in. Set ZCODER_HOME.");
    };
    let file = folder.join(store::FILE);
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(folder);
    let elsewhere = "name another folder with ZCODER_SESSIONS_DIR";
    let trial =
        tempfile::tempfile_in(nearest).and_then(|mut scratch| std::io::Write::write_all(&mut scratch, &[0; 4096]));
    if let Err(error) = trial {
        return Notice::error(format!("Cannot write in {}: {error}. Mend that, or {elsewhere}.", nearest.display()));
    } else if !file.exists() {
        return Notice::info(format!("{}, from the first request on", file.display()));
    }
    match Database::open(folder).and_then(|database| database.check()) {
        Ok(sessions) => Notice::info(format!("{}; sessions: {sessions}", file.display())),
        Err(error @ store::Error::Newer(_)) => {
            Notice::error(format!("{}: {error}. Upgrade, or {elsewhere}.", file.display()))
        }
        Err(error) => Notice::error(format!("{}: {error}. Move it aside, or {elsewhere}.", file.display())),
    }
}

fn sandbox(settings: &Settings) -> Notice {
    let wanted = settings.sandbox.clone().unwrap_or(SandboxSettings { network: false, writable: Vec::new() });
    let Err(error) = agent::exec_policy(&Settings { sandbox: Some(wanted), ..settings.clone() }) else {
        return Notice::info("bubblewrap can confine commands");
    };
    let remedy = "--sandbox needs Linux, user namespaces and bubblewrap (on Debian: apt install bubblewrap).";
    let text = format!("{}. {remedy}", error.chain().skip(1).map(ToString::to_string).collect::<Vec<_>>().join(": "));
    if settings.sandbox.is_some() { Notice::error(text) } else { Notice::warning(text) }
}
