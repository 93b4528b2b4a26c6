//! Several sessions at once: in the window, on one model, in worktrees, and as forks.

mod crashes;
mod forks;
mod live;
mod scheduling;
mod worktrees;

use std::collections::VecDeque;
use std::path::PathBuf;

use crate::support::driver::{Driver, until_marked};
use crate::support::model::{Model, Step, fails};
use crate::support::project::Project;

/// Returns a model with a script for each request. A chat gets the script of the last request that it holds.
fn by_request(scripts: Vec<(&'static str, Vec<Step>)>) -> Model {
    let mut scripts: Vec<_> = scripts.into_iter().map(|(request, steps)| (request, VecDeque::from(steps))).collect();
    Model::answering(move |chat| {
        let messages = chat["messages"].to_string();
        let (_, steps) = scripts.iter_mut().max_by_key(|(request, _)| messages.rfind(request)).unwrap();
        steps.pop_front().unwrap_or_else(|| fails(400, "the script has run out"))
    })
}

fn gate(project: &Project, name: &str) -> PathBuf {
    project.outside.join(name)
}

fn open_gate(project: &Project, name: &str) {
    std::fs::write(gate(project, name), "").unwrap();
}

fn window(project: Project, flags: &[&str], scripts: Vec<(&'static str, Vec<Step>)>) -> Driver {
    Driver::open(project.into(), by_request(scripts).into(), flags, None)
}

/// Gives the model's server room for several sessions at once.
fn with_slots(project: Project) -> Project {
    std::fs::create_dir_all(project.outside.join("home")).unwrap();
    std::fs::write(project.outside.join("home/config.toml"), "slots = 8\n").unwrap();
    project
}

/// Sends a request, and waits until the model has it.
fn start(driver: &mut Driver, request: &str) {
    let before = driver.model.chats().len();
    driver.send(request);
    let model = driver.model.clone();
    driver.until_screen(request, |_| model.chats().len() > before);
}

fn new_session(driver: &mut Driver) {
    driver.press("Ctrl+N");
    driver.until("› New session");
}
