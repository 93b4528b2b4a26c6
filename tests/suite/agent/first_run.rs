//! From no server, no model or no key to a first answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::display::Display;
use crate::support::driver::Driver;
use crate::support::http::{ClosedPort, Request, Response, Server};
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::strict::{self, Service, Strict};
use crate::support::terminal::Terminal;
use crate::support::{assert_has, assert_lacks, wait_for};

/// An Ollama without the default model. A pull's first try stalls at a quarter, and its second succeeds.
fn ollama_with(installed: &'static [&'static str]) -> Model {
    let pulls = AtomicUsize::new(0);
    Model::special(
        |chat| says(&format!("Hello from {}", chat["model"].as_str().unwrap())),
        move |request: &Request| {
            let model = request.body["model"].as_str().unwrap_or_default();
            let layer = |done: u64| json!({"digest": "sha256:1", "completed": done, "total": 4_000_000_000u64});
            Some(match request.path.as_str() {
                "/api/tags" => Response::json(
                    200,
                    json!({"models": installed.iter().map(|name| json!({"name": name})).collect::<Value>()}),
                ),
                "/api/show" if installed.contains(&model) || pulls.load(Ordering::SeqCst) > 1 => Response::json(
                    200,
                    json!({"capabilities": if model.starts_with("plain") { ["completion"] } else { ["tools"] }}),
                ),
                "/api/show" => Response::json(404, json!({"error": "model not found"})),
                "/api/pull" if model == "nope" => {
                    Response::lines(200, [json!({"error": "pull model manifest: file does not exist"})])
                }
                "/api/pull" if pulls.fetch_add(1, Ordering::SeqCst) == 0 => {
                    Response { hangs: true, ..Response::lines(200, [layer(1_000_000_000)]) }
                }
                "/api/pull" => Response::lines(200, [layer(4_000_000_000), json!({"status": "success"})]),
                _ => return None,
            })
        },
    )
}

fn open(model: Model, flags: &[&str]) -> Driver {
    Driver::open(Project::new(&[]).into(), model.into(), flags, None)
}

/// Waits out the guard, and takes the first way.
fn take(driver: &mut Driver, way: &str) {
    driver.until(&format!("› {way}"));
    driver.answer("Down Up Enter");
}

#[test]
fn installed_models_with_tools_are_offered_and_the_choice_is_remembered() {
    let mut driver = open(ollama_with(&["plain:1b", "coder:7b"]), &[]);
    assert_lacks(&driver.until("qwen3-coder:latest is not installed"), "plain:1b");
    take(&mut driver, "Use coder:7b");
    assert_lacks(&driver.until("Using coder:7b"), "Check again");
    assert_has(&driver.ask("hi"), "Hello from coder:7b");

    assert_eq!(driver.project.run(&driver.model, &["-p", "hi"]).succeeded().stdout, "Hello from coder:7b\n");
    let named = driver.project.run(&driver.model, &["-m", "absent", "-p", "hi"]);
    assert_has(&named.stderr, "/pull absent");
    assert_eq!(named.stderr.matches("/pull ").count(), 2, "a suggestion stays beside it: {}", named.stderr);
    named.failed_with("/model coder:7b");
    driver.project.run(&driver.model, &["-p", "/model typo"]).failed_with("typo is not installed");
    assert_eq!(driver.project.run(&driver.model, &["-p", "hi"]).succeeded().stdout, "Hello from coder:7b\n");
}

#[test]
fn a_pull_shows_its_progress_and_can_be_stopped_and_resumed() {
    let mut driver = open(ollama_with(&[]), &[]);
    take(&mut driver, "Pull ");
    driver.until("███░░░░░░░░░ 25% · 1.0 of 4.0 GB");
    driver.send("meanwhile");
    driver.until("steering: meanwhile");
    driver.press("Esc");
    wait_for("the connection to close", || (driver.model.hang_ups() == 1).then_some(()));
    driver.until("Resume ");
    assert_eq!(driver.app.draft(), "meanwhile");
    driver.allow();
    driver.until("Pulled ");
    let pulls: Vec<_> =
        driver.model.server.requests().into_iter().filter(|request| request.path == "/api/pull").collect();
    assert_eq!(pulls[0].body, pulls[1].body);
    assert_has(&driver.ask(""), &format!("Hello from {}", pulls[0].body["model"].as_str().unwrap()));

    driver.pause(10_000);
    driver.ask_agent("/pull nope");
    driver.pause(10_000);
    assert_has(&driver.screen(), "does not exist");
}

#[test]
fn an_offer_takes_no_key_that_was_meant_for_the_draft() {
    let mut driver = open(ollama_with(&["coder:7b"]), &[]);
    driver.until("› Use coder:7b");
    driver.press("Enter");
    driver.answer("Enter");
    // Here the offer has no room to be shown.
    driver.resize(60, 3);
    driver.allow();
    driver.resize(100, 30);
    driver.types("hi");
    driver.answer("Down");
    driver.ask_agent("");
    assert_eq!((driver.app.draft(), driver.model.chats().len()), ("hi", 0));

    driver.allow();
    driver.until("Using coder:7b");
    assert_has(&driver.ask(""), "Hello from coder:7b");
}

#[test]
fn another_host_can_be_named_and_the_history_goes_along() {
    let mut driver = Driver::chatting([says("One")]);
    let other = Model::new([says("Two"), says("Three")]);
    let closed = ClosedPort::new();
    driver.ask("first");
    driver.send(&format!("/host {}", closed.host()));
    driver.until_armed("Use another");
    driver.click("Use another host");
    driver.until("The server for ollama");
    driver.send(&other.host);
    driver.until("Using qwen3-coder:latest");
    driver.ask("second");
    assert_eq!(other.last_history(), ["user: first", "assistant: One", "user: second"]);
    assert_has(&driver.project.read("../home/choices.json"), &other.host);
    assert_eq!(finish(driver.project.program(env!("CARGO_BIN_EXE_zcoder-gui")).args(["-p", "hi"])).stdout, "Three\n");
}

#[test]
fn a_hosted_provider_takes_a_key_and_a_model_and_then_is_the_one_in_use() {
    let project = Project::new(&[]);
    let strict = Strict::new(Service::Anthropic, vec![strict::answer("Hosted"); 2]);
    project.write("../home/config.toml", format!("[providers.anthropic]\nhost = {:?}\n", strict.server.host));
    let mut driver = Driver::open(project.into(), Arc::new(ollama_with(&["plain:1b"])), &[], None);
    driver.until_armed("Use another");
    driver.click("Use another provider");
    driver.until("Choose a provider");
    driver.send("anthropic");
    driver.until("› Enter a key");
    driver.clipboard = strict::KEY.into();
    driver.press("Ctrl+V");
    driver.until("The key for anthropic");
    assert_lacks(&driver.screen(), "sk-test");
    driver.press("Enter");
    driver.until(&format!("› {}", strict::MODEL));
    driver.press("Enter");
    driver.until("Using ");
    assert_has(&driver.ask("hi"), "Hosted");

    let project = &driver.project;
    assert_eq!(
        project.shell(&format!("cd ../home; grep -rl {} .; stat -c %a keys.json", strict::KEY)),
        "./keys.json\n600\n"
    );
    assert_has(&project.read("../home/choices.json"), "\"provider\": \"anthropic\"");
    assert_eq!(finish(project.program(env!("CARGO_BIN_EXE_zcoder-gui")).args(["-p", "hi"])).stdout, "Hosted\n");
    // A script that names an Ollama model or host still gets Ollama.
    assert_eq!(project.run(&driver.model, &["-m", "plain:1b", "-p", "hi"]).succeeded().stdout, "Hello from plain:1b\n");
}

fn script(project: &Project, path: &str, body: &str) {
    project.write_program(path, &format!("#!/bin/sh\n{body}\n"));
}

#[test]
fn ollama_is_installed_only_on_approval_and_then_started() {
    let project = Project::new(&[]);
    let closed = ClosedPort::new();
    let root = project.root.display();
    let host = closed.host();
    script(
        &project,
        "package",
        &format!(
            "echo \"$* $OLLAMA_HOST $OPENAI_API_KEY\" > {root}/new; /bin/mv {root}/new {root}/served\nwhile [ -d {root} ]; do /bin/sleep 0.1; done"
        ),
    );
    script(&project, "bin/brew", &format!("[ \"$*\" = 'install ollama' ] && /bin/cp {root}/package {root}/bin/ollama"));
    let zcoder = || {
        let mut command = project.zcoder(&host);
        command.arg("--yes").env("PATH", project.root.join("bin")).env("OPENAI_API_KEY", strict::KEY);
        command
    };
    finish(zcoder().args(["-p", "/setup brew"])).failed_with("Run it yourself: brew install ollama");

    let mut terminal = Terminal::start(zcoder().arg("--repl"));
    terminal.enter("/setup");
    assert_lacks(&terminal.until("brew install ollama"), "pacman");
    for (answer, is_installed) in [("n", false), ("y", true)] {
        terminal.enter("/setup brew");
        assert_has(&terminal.until("Allow?"), "$ brew install ollama");
        terminal.enter(answer);
        terminal.until("> ");
        assert_eq!(project.has("bin/ollama"), is_installed);
    }
    terminal.enter("/setup");
    terminal.until("Ollama is not running");
    terminal.enter("/setup start");
    wait_for("ollama serve", || project.has("served").then_some(()));
    assert_eq!(project.read("served"), format!("serve {host} \n"));
    let _server =
        Server::on(closed.open(), |_| Response::json(200, json!({"message": {"content": "At last"}, "done": true})));
    terminal.until("Ollama is running");
    terminal.enter("hi");
    terminal.until("At last");
}

#[test]
fn an_ollama_that_cannot_start_is_quoted() {
    let project = Project::new(&[]);
    let closed = ClosedPort::new();
    script(&project, "bin/ollama", "echo 'Error: no space left' >&2; exit 1");
    finish(project.zcoder(&closed.host()).env("PATH", project.root.join("bin")).args(["-p", "/setup start"]))
        .failed_with("no space left");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn doctor_passes_a_sound_machine_and_has_a_remedy_for_each_failure() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let display = Display::new();
    let marks = |output: &str| {
        output
            .lines()
            .filter(|line| !line.starts_with(' '))
            .map(|line| line.split(' ').take(2).collect::<String>())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let sound = finish(project.zcoder(&model.host).env("DISPLAY", &display.name).arg("doctor")).succeeded();
    assert_eq!(marks(&sound.stdout), "✓display ✓adapter ✓fonts ✓server ✓model ✓store ✓sandbox ✓set-up");
    assert!(!project.has("../home"));
    let without_model = project.run(&model, &["doctor", "-m", "absent"]).stdout;
    for remedy in ["ollama pull absent", "The window offers", "Pull absent: Download it"] {
        assert_has(&without_model, remedy);
    }

    project.write("../home/sessions/zcoder-gui.db", "not a database, but long enough to be taken for one");
    let closed = ClosedPort::new();
    let broken = finish(
        project.zcoder(&closed.host()).env("PATH", "/none").env("WGPU_BACKEND", "metal").args(["--sandbox", "doctor"]),
    );
    assert_eq!(
        (broken.status, marks(&broken.stdout).as_str()),
        (1, "✗display ✗adapter ✓fonts ✗server ⚠model ✗store ✗sandbox ✓set-up")
    );
    for remedy in ["desktop session", "mesa-vulkan-drivers", "ollama serve", "Move it aside", "install bubblewrap"] {
        assert_has(&broken.stdout, remedy);
    }
}

#[test]
fn a_model_that_cannot_be_loaded_is_not_remembered_and_has_ways_around_it() {
    let too_large = |request: &Request| {
        (request.path == "/api/chat" && request.body["model"] == "plain:1b")
            .then(|| Response::json(500, json!({"error": "out of memory"})))
    };
    let mut driver = open(Model::special(|_| says("Fine"), too_large), &[]);
    driver.send("/model plain:1b");
    driver.until("› Choose another model");
    assert!(!driver.project.has("../home/choices.json"));

    driver.send("/key sk-typed-in-the-prompt");
    driver.until("The key for ollama");
    driver.press("Esc Esc Up");
    assert_eq!(driver.app.draft(), "/key");
    assert_lacks(&format!("{:?}", driver.saved), "sk-typed");
}
