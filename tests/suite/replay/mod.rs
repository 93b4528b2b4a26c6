//! Replays of saved sessions, in the interface, the real window and an animated picture.

mod animation;
mod playing;
mod presenting;
mod window;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;

const FILES: &[(&str, &str)] = &[("config.toml", "port = 8080\n")];
const REQUEST: &str = "Move the server to another port";
const ANSWER: &str = "The server now listens on the new port, and the count went well.";

/// Returns the steps of a turn with an edit, a command and an answer. The command leaves a line in `../runs`.
fn script() -> [Step; 3] {
    [
        calls("replace_text", json!({"path": "config.toml", "old_text": "8080", "new_text": "9090"})),
        runs("echo run >> ../runs; seq 7001 7006"),
        says(ANSWER),
    ]
}

/// Returns a project that has saved the session of [`script`], and the session's id.
fn saved_session() -> (Project, String) {
    let project = Project::new(FILES);
    project.run(&Model::new(script()), &["--yes", "--prompt", REQUEST]).succeeded();
    let id = project.newest_session();
    (project, id)
}

/// Sends a `/replay` command, and waits until all of the session is loaded. The clock stands still meanwhile.
#[track_caller]
fn start(driver: &mut Driver, command: &str) -> String {
    driver.send(command);
    until_loaded(driver)
}

#[track_caller]
fn until_loaded(driver: &mut Driver) -> String {
    driver.until_screen("the replay", |screen| {
        screen.lines().any(|line| line.contains("× · step ") && !line.contains('+'))
    })
}

/// Moves the clock from each wake-up to the next, and returns every screen until the replay asks for no more.
fn play(driver: &mut Driver) -> Vec<String> {
    let mut screens = Vec::new();
    loop {
        let frame = driver.frame();
        screens.push(frame.text());
        let Some(wake) = frame.wake else { return screens };
        assert!(wake > driver.now && screens.len() < 5000, "the replay does not end:\n{}", frame.text());
        driver.now = wake;
    }
}
