//! `--sandbox`, with the real bubblewrap.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Finished, Project, finish};
use crate::support::{assert_has, assert_lacks};

fn confined(project: &Project, line: &str) -> Finished {
    finish(project.zcoder("127.0.0.1:1").args(["--sandbox", "-p", &format!("! {line}")]))
}

/// Not under /tmp, which the sandbox replaces as a whole.
fn project(files: &[(&str, &str)]) -> Project {
    Project::under("/var/tmp".as_ref(), files)
}

#[test]
fn commands_write_only_where_they_may() {
    let project = project(&[("../neighbour", "theirs\n"), ("../extra/f", ""), ("sub/f", "")]);
    project.shell("git init -q; git init -q sub; ln -s ../neighbour link");
    project.write("../home/config.toml", format!("sandbox_writable = [{:?}]", project.outside.join("extra")));
    let private = format!("/tmp/{}", project.outside.file_name().unwrap().display());
    let run = confined(
        &project,
        &format!("cat ../neighbour; echo ok > made; touch ../extra/made {private}; git status -s made"),
    )
    .succeeded();
    assert_eq!(run.stdout, "theirs\n?? made\n");
    assert!(project.has("made") && project.has("../extra/made") && !project.has(&private));

    for line in [
        "echo x > ../neighbour",
        "echo x > link",
        "touch ../new",
        "touch .git/hooks/pre-commit",
        "touch sub/.git/hooks/pre-commit",
        "mv .git old",
        "cat ../home/config.toml",
        "touch ../home/new",
        "grep '^CapEff.*[1-9a-f]$' /proc/self/status",
    ] {
        assert_eq!(confined(&project, line).status, 1, "{line}");
    }
    assert_eq!(project.shell("cat ../neighbour; ls .."), "theirs\nextra\nhome\nneighbour\nshop\n");
}

#[test]
fn a_search_that_finds_nothing_does_not_stop_a_custom_command() {
    let project = project(&[(".claude/commands/todos.md", "Found: !`grep TODO a` and no more"), ("a", "done\n")]);
    let model = Model::new([says("Fine")]);
    project.run(&model, &["--sandbox", "-p", "/todos"]).succeeded();
    assert_eq!(model.last_history(), ["user: Found:  and no more"]);
}

#[test]
fn our_home_stays_hidden_inside_the_workspace() {
    let project = project(&[("dot/zcoder/config.toml", "# private")]);
    let run = |line: &str| {
        finish(project.zcoder("127.0.0.1:1").env("ZCODER_HOME", "dot/zcoder").args(["--sandbox", "-p", line]))
    };
    assert_eq!(run("! ls -A dot/zcoder; mv dot moved").status, 1);
    assert_lacks(&run("! grep -r private .").stdout, "# private");
    assert!(project.has("dot/zcoder/config.toml"));
}

#[test]
fn neither_the_network_nor_a_local_socket_is_reached_unless_the_network_is_allowed() {
    let project = project(&[]);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let _socket = UnixListener::bind(project.root.join("s")).unwrap();
    let tcp = format!("bash -c 'exec 3<>/dev/tcp/127.0.0.1/{}'", server.local_addr().unwrap().port());
    let unix = "perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, sockaddr_un(\"s\")) or die $!'";
    project.run(&Model::new([]), &["--yes", "-p", &format!("! {tcp} && {unix}")]).succeeded();
    assert_eq!([confined(&project, &tcp).status, confined(&project, unix).status], [1, 1]);
    project.write("../home/config.toml", "sandbox_network = true");
    assert_eq!([confined(&project, &tcp).status, confined(&project, unix).status], [0, 1]);
}

#[test]
fn without_a_working_sandbox_nothing_starts() {
    let project = project(&[("own/bwrap", "")]);
    project.write_program("../bin/bwrap", "#!/bin/sh\necho 'no permission to make a namespace' >&2; exit 1");
    for (folder, cause) in
        [("nowhere", "not on PATH"), ("bin", "no permission to make a namespace"), ("shop/own", "could replace")]
    {
        let mut command = project.zcoder("127.0.0.1:1");
        let run =
            finish(command.env("PATH", project.outside.join(folder)).args(["--yes", "--sandbox", "-p", "! : > ran"]));
        assert_eq!((run.status, project.has("ran")), (2, false));
        assert_has(&run.stderr, cause);
    }
}

#[test]
fn a_blocked_command_runs_outside_only_after_a_person_has_said_so() {
    let blocked = || calls("run_command", json!({"command": "touch ../outside"}));
    let asking = || calls("run_command", json!({"command": "touch ../outside", "outside_sandbox": true}));
    let project = project(&[]);
    let model = Model::new([blocked(), asking(), says("No"), asking(), blocked(), says("Done")]);
    assert_has(&project.run(&model, &["--yes", "--sandbox", "-p", "go"]).stderr, "outside the sandbox");
    assert_has(&model.last_history()[2], "Read-only file system");
    assert!(!project.has("../outside"));

    let mut driver = Driver::open(project.into(), model.into(), &["--yes", "--sandbox"], None);
    driver.send("go");
    for (question, key) in
        [("It would run outside the sandbox", "Alt+N"), ("The sandbox seems to have blocked it", "Alt+Y")]
    {
        let screen = driver.until(question);
        assert!(
            screen.contains("sandboxed") && !screen.contains("Allow all") && !driver.project.has("../outside"),
            "{screen}"
        );
        driver.answer(key);
    }
    driver.until("Done");
    assert!(driver.project.has("../outside"));
}

#[test]
fn a_confined_command_is_warned_before_it_is_killed() {
    let command = json!({"command": "trap ': > warned; exit' TERM; sleep 600 & wait", "timeout_seconds": 2});
    let project = project(&[]);
    let model = Model::new([calls("run_command", command), says("Fine")]);
    assert_has(&project.run(&model, &["--sandbox", "-p", "go"]).stderr, "timed out");
    assert!(project.has("warned"));
}

#[test]
fn a_writable_path_that_does_not_exist_is_named_as_the_cause() {
    let project = project(&[]);
    project.write("../home/config.toml", "sandbox_writable = [\"~/.npm\"]");
    let run = confined(&project, "true");
    assert_has(&run.stderr, ".npm, which does not exist. Create it");
    assert_eq!(run.status, 2);
}
