//! A test that runs itself again as a process with an agent in it, in order to kill that.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use zcoder_gui::agent::{ClientMode, Resume, SessionManager};
use zcoder_gui::config::Settings;
use zcoder_gui::protocol::*;

use super::model::Model;
use super::process::Running;
use super::project::Project;

const SEED_VARIABLE: &str = "VICTIM_SEED";

/// Returns the seed if this process is the victim.
pub fn seed() -> Option<u64> {
    std::env::var(SEED_VARIABLE).ok().map(|seed| seed.parse().unwrap())
}

/// Returns the command that runs the calling test as the victim, with its output piped.
pub fn command(project: &Project, model: &Model, seed: u64) -> Command {
    let mut command = project.program(std::env::current_exe().unwrap().to_str().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command.env(SEED_VARIABLE, seed.to_string()).env("OLLAMA_HOST", &model.host).stdout(Stdio::piped());
    command
}

/// Runs a victim, and kills it a random moment after it has printed `tick` so many times. Returns its other lines.
#[track_caller]
pub fn kill_after(command: &mut Command, mut ticks: usize, random: &mut fastrand::Rng) -> Vec<String> {
    let mut victim = Running::start(command);
    let mut lines = Vec::new();
    for line in BufReader::new(victim.0.stdout.take().unwrap()).lines().map_while(Result::ok) {
        if !line.ends_with("tick") {
            lines.push(line);
        } else if ticks > 0 {
            ticks -= 1;
            if ticks == 0 {
                std::thread::sleep(Duration::from_micros(random.u64(..3000)));
                victim.signal(Signal::KILL);
            }
        }
    }
    assert_eq!((victim.exit_status(), ticks), (None, 0), "the victim has ended by itself: {lines:?}");
    lines
}

/// Starts the victim's agent, with the settings of its environment, and returns the link to it.
pub fn start_agent(resume: Option<Resume>) -> ClientHandle {
    let flags = zcoder_gui::cli::command().get_matches_from(["zcoder-gui", "--yes", "--no-warmup"]);
    let (link, agent_handle) = channel();
    let settings = Settings::resolve(&flags, &|name| std::env::var_os(name)).unwrap();
    let mut agent =
        SessionManager::new(settings, Default::default(), ClientMode::Interactive, agent_handle.events.clone());
    if let Some(resume) = resume {
        agent.resume(resume).unwrap();
    }
    tokio::spawn(agent.serve(agent_handle));
    link
}

/// Returns the messages that an event shows as accepted, in the transcript or in the queue.
pub fn accepted_in(event: &EventKind) -> Vec<&str> {
    match event {
        EventKind::Entry(Entry { body: Body::Request(text), .. }) => vec![text],
        EventKind::Queue(queue) => queue.iter().map(|input| input.text.as_str()).collect(),
        _ => Vec::new(),
    }
}
