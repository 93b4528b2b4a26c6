//! The user's own shell or editor in a terminal. Nothing of it is recorded.

use std::path::Path;

use anyhow::{Context, Result};
use rustix::process::Signal;
use tokio::process::Command;

use super::terminal_process::{Keyboard, ProcessEvent, TerminalProcess};
use super::{Ending, TERM, environment, shell_program};
use crate::terminal::Terminal;

/// The variables that describe the terminal from which we were launched, and would mislead here.
#[rustfmt::skip]
const OUTER_TERMINAL_VARIABLES: [&str; 15] = [
    "TMUX", "TMUX_PANE", "STY", "ZELLIJ", "WINDOWID", "COLUMNS", "LINES", "TERM_PROGRAM_VERSION", "VTE_VERSION",
    "ALACRITTY_WINDOW_ID", "ALACRITTY_SOCKET", "KITTY_WINDOW_ID", "KITTY_PID", "WEZTERM_PANE", "GHOSTTY_RESOURCES_DIR",
];

/// Runs the user's shell in `folder` until it exits or the terminal hangs up, and ends all that it has started.
pub async fn run(terminal: &Terminal, shell: Option<&Path>, folder: &Path) -> Result<Ending> {
    let program = shell.map_or_else(|| shell_program(false), Path::to_owned);
    let mut command = environment::command(&program);
    // Terminals on a Mac start login shells, and its users' profiles rely on that.
    command.args(cfg!(target_os = "macos").then_some("-l"));
    let started = run_program(command, terminal, folder).await;
    started.with_context(|| format!("cannot start {} in {}", program.display(), folder.display()))
}

/// Like [`run`], for any program of the user's.
pub async fn run_program(mut command: Command, terminal: &Terminal, folder: &Path) -> Result<Ending> {
    for name in OUTER_TERMINAL_VARIABLES {
        command.env_remove(name);
    }
    command.envs([TERM, ("COLORTERM", "truecolor"), ("TERM_PROGRAM", "zcoder-gui")]);
    command.current_dir(folder).env("PWD", folder);
    let mut process = TerminalProcess::start(command, Keyboard::Stdin(terminal.clone()))?;
    let ending = loop {
        match process.next().await? {
            ProcessEvent::Output(_) => terminal.look_for_prompt(),
            ProcessEvent::Typed(_) => {}
            ProcessEvent::HungUp => break Ending::Cancelled,
            ProcessEvent::Ended(ending) => break ending,
        }
    };
    // On a hang-up a shell saves its history, and an editor what it needs to recover.
    process.ask_to_end(Signal::HUP, |_| {}).await;
    process.wait_for_the_rest().await;
    process.close();
    Ok(ending)
}
