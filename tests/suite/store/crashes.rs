//! Crashes, full disks, and stores that are damaged, newer or old.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use zcoder_gui::agent::{Resume, agent_commands};
use zcoder_gui::protocol::*;

use crate::support::assert_has;
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::pictures::{colours_in, plain_png};
use crate::support::project::{Project, finish};
use crate::support::victim;

/// A client that keeps sending, steering and cancelling, and prints each message once it is shown as accepted.
#[tokio::main]
async fn live_until_killed(seed: u64) {
    let link = victim::start_agent(Some(Resume::Newest));
    let mut random = fastrand::Rng::with_seed(seed);
    for number in 0.. {
        let delivery = Some(if random.bool() { Delivery::Steer } else { Delivery::FollowUp });
        let op = match random.u8(..if number == 0 { 1 } else { 24 }) {
            0..4 => Op::Submit { text: format!("<{seed}.{number}>"), documents: Vec::new(), delivery },
            4 => Op::Cancel(AfterCancel::GoOn),
            5 => Op::Command(agent_commands().invoke("queue", "resume").unwrap()),
            _ => Op::Command(agent_commands().invoke("queue", "").unwrap()),
        };
        link.send(op).unwrap();
        tokio::time::sleep(Duration::from_millis(2)).await;
        for message in link.drain() {
            let AgentMessage::Event(event) = message else { continue };
            for text in victim::accepted_in(&event.kind) {
                println!("accepted {text}");
            }
        }
        println!("tick");
    }
}

#[test]
fn kill_9_at_random_points_loses_no_accepted_message_and_leaves_no_call_unanswered() {
    if let Some(seed) = victim::seed() {
        return live_until_killed(seed);
    }
    let mut interrupted = 0;
    let mut total = 0;
    for session in 0..20 {
        let project = Project::new(&[("a", "text")]);
        let mut count = 0;
        let model = Model::answering(move |chat| {
            count += 1;
            let write = ("write_file", json!({"path": format!("b{count}"), "content": count.to_string()}));
            let command = ("run_command", json!({"command": format!("echo {count} > c")}));
            if history(chat).pop().unwrap().starts_with("user: <") {
                calls_all(&[("read_file", json!({"path": "a"})), write, command][..1 + count % 3])
            } else {
                says("That is done now")
            }
        });
        let run = |flags: &[&str]| {
            project.run(&model, &[&["--yes", "--context-window", "262144"], flags].concat()).succeeded()
        };
        run(&["-p", "begin"]);
        let mut accepted = BTreeSet::new();
        for seed in session * 10..session * 10 + 10 {
            let mut command = victim::command(&project, &model, seed);
            command.env("ZCODER_CONTEXT_WINDOW", "262144");
            let mut random = fastrand::Rng::with_seed(seed);
            for line in victim::kill_after(&mut command, random.usize(1..16), &mut random) {
                accepted.extend(line.split_once("accepted ").map(|(_, text)| format!("user: {text}")));
            }
        }
        run(&["--continue", "-p", "/queue resume"]);
        run(&["--continue", "-p", "end"]);
        // Every request that was ever sent is checked here for a result to each call.
        let history = model.last_history();
        let requests = history.iter().filter_map(|message| message.strip_prefix("user: ")).flat_map(str::lines);
        let mut delivered: Vec<_> =
            requests.filter(|text| text.starts_with('<')).map(|text| format!("user: {text}")).collect();
        delivered.sort();
        assert!(delivered.windows(2).all(|pair| pair[0] != pair[1]), "one came twice: {delivered:?}");
        assert!(accepted.iter().all(|message| delivered.contains(message)), "{accepted:?} against {delivered:?}");
        interrupted += history.iter().filter(|message| message.contains("Error: interrupted")).count();
        total += accepted.len();
    }
    assert!(interrupted > 0 && total > 0, "{interrupted} calls were interrupted, and {total} messages accepted");
}

/// A client that sends pictures, each in a colour of its own, and prints the colour once the message is accepted.
#[tokio::main]
async fn send_pictures_until_killed(seed: u64) {
    let link = victim::start_agent(Some(Resume::Newest));
    for number in 0..2 {
        let shade = 2 * seed as u8 + number;
        let picture = Attachment::picture("Picture", &plain_png([8, 8], [shade; 3])).unwrap();
        let text = format!("<{shade}> {}", picture.chip());
        link.send(Op::Attach(picture)).unwrap();
        link.send(Op::Submit { text, documents: Vec::new(), delivery: Some(Delivery::FollowUp) }).unwrap();
    }
    link.send(Op::Command(agent_commands().invoke("queue", "resume").unwrap())).unwrap();
    let mut has_accepted = false;
    loop {
        tokio::time::sleep(Duration::from_millis(2)).await;
        for message in link.drain() {
            let AgentMessage::Event(event) = message else { continue };
            for text in victim::accepted_in(&event.kind) {
                println!("accepted {text}");
                has_accepted |= text.starts_with(&format!("<{}>", 2 * seed));
            }
        }
        if has_accepted {
            println!("tick");
        }
    }
}

#[test]
fn kill_9_among_hooks_loses_no_accepted_message_and_none_of_its_pictures() {
    if let Some(seed) = victim::seed() {
        return send_pictures_until_killed(seed);
    }
    let hook = |command: &str| json!([{"hooks": [{"type": "command", "command": command}]}]);
    let hooks =
        json!({"UserPromptSubmit": hook("echo Mind"), "PreToolUse": hook("true"), "PostToolUse": hook("echo >> log")});
    let project = Project::new(&[("../home/hooks.json", &hooks.to_string())]);
    let model = Model::answering(|chat| {
        let last = history(chat).pop().unwrap();
        if last.contains("Mind") || last.contains('⟦') { runs("true") } else { says("That is done now") }
    });
    let flags = ["--yes", "--context-window", "262144", "--model", SEEING_MODEL];
    let run = |more: &[&str]| project.run(&model, &[&flags, more].concat()).succeeded();
    run(&["-p", "begin"]);
    let mut accepted = BTreeSet::new();
    for seed in 0..16 {
        let mut command = victim::command(&project, &model, seed);
        command.env("ZCODER_CONTEXT_WINDOW", "262144").env("ZCODER_MODEL", SEEING_MODEL);
        let mut random = fastrand::Rng::with_seed(seed);
        for line in victim::kill_after(&mut command, random.usize(1..24), &mut random) {
            let shade = line.split_once("accepted <").and_then(|(_, rest)| rest.split_once('>'));
            accepted.extend(shade.map(|(shade, _)| shade.parse::<u8>().unwrap()));
        }
    }
    run(&["--continue", "-p", "/queue resume"]);
    run(&["--continue", "-p", "end"]);
    let history = model.last_history().join("\n");
    let seen: BTreeSet<_> = model.chats().iter().flat_map(colours_in).map(|[shade, ..]| shade).collect();
    assert!(accepted.len() >= 16 && project.has("log"), "{accepted:?} in {history}");
    for shade in accepted {
        assert_eq!(history.matches(&format!("<{shade}>")).count(), 1, "{shade} in {history}");
        assert!(seen.contains(&shade), "the picture of {shade} is not among {seen:?}");
    }
}

#[test]
fn a_full_disk_is_reported_and_the_session_is_saved_whole_once_there_is_room() {
    for makes_room in [false, true] {
        let project = Project::new(&[("big", &"some words on a line\n".repeat(1500))]);
        let reads = (1..=6).map(|line| calls("read_file", json!({"path": "big", "start_line": line, "end_line": 900})));
        let command = if makes_room { "prlimit --pid $PPID --fsize=unlimited:" } else { "true" };
        let last = [calls("run_command", json!({"command": command})), says("Finished"), says("Again")];
        let model = Model::new([says("Earlier")].into_iter().chain(reads).chain(last));
        let flags = ["--yes", "--context-window", "262144"];
        project.run(&model, &[&flags[..], &["-p", "first"]].concat()).succeeded();

        let mut limited = project.program("sh");
        limited.args([
            "-c",
            "trap '' XFSZ; exec prlimit --fsize=300000: \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_zcoder-gui"),
        ]);
        let run = finish(limited.args(flags).args(["--host", &model.host, "--continue", "-p", "second"])).succeeded();
        assert_eq!(
            (run.stdout.as_str(), run.stderr.matches("not being saved").count()),
            ("Finished\n", 1),
            "{}",
            run.stderr
        );
        assert_eq!(model.last_history().len(), 17);

        project.run(&model, &[&flags[..], &["--continue", "-p", "third"]].concat()).succeeded();
        let chats = model.chats();
        assert_eq!(extends(&chats[chats.len() - 1], &chats[chats.len() - 2]), makes_room);
        assert_eq!(model.last_history()[..2], ["user: first", "assistant: Earlier"]);
    }
}

#[test]
fn a_store_that_is_not_ours_to_write_is_reported_and_left_as_it_is() {
    let sql = |statement: &'static str| {
        move |project: &Project| rusqlite::Connection::open(project.store()).unwrap().execute_batch(statement).unwrap()
    };
    let overwrite = |from: usize| {
        move |project: &Project| {
            let mut bytes = std::fs::read(project.store()).unwrap();
            bytes[from..].fill(0x5a);
            std::fs::write(project.store(), bytes).unwrap();
        }
    };
    for (spoil, cause) in [
        (&sql("PRAGMA user_version = 99") as &dyn Fn(&Project), "schema 99, from a newer zcoder-gui"),
        (&sql("PRAGMA application_id = 7"), "some other program's database"),
        (&overwrite(0), "not a database"),
        (&overwrite(32768), "it is damaged"),
    ] {
        let project = Project::new(&[]);
        let model = Model::answering(|_| says("ok"));
        project.run(&model, &["-p", "before"]).succeeded();
        let id = project.newest_session();
        spoil(&project);
        let bytes = std::fs::read(project.store()).unwrap();

        project.run(&model, &["--resume", &id, "-p", "x"]).failed_with(cause);

        project.run(&model, &["sessions", "delete", &id]).failed_with(cause);
        let run = project.run(&model, &["-p", "after"]).succeeded();
        assert!(run.stdout == "ok\n" && run.stderr.contains(cause), "{}", run.stderr);
        assert!(std::fs::read(project.store()).unwrap() == bytes, "{cause}");
    }
}

#[test]
fn without_a_store_the_window_works_in_memory() {
    let project = Project::new(&[("../home/sessions", "a file in the way")]);
    let mut driver = Driver::open(project.into(), Model::new(["One", "Two", "Three"].map(says)).into(), &[], None);
    driver.until("not being saved");
    driver.ask("first");
    driver.press("Ctrl+N");
    driver.ask("second");
    driver.send("/search one");
    driver.press("Enter");
    driver.until("› first");
    driver.pause(7000);
    driver.until("Not saved");

    std::fs::remove_file(driver.project.outside.join("home/sessions")).unwrap();
    assert_has(&driver.ask("third"), "Ready");
    assert_eq!(driver.model.last_history(), ["user: first", "assistant: One", "user: third"]);
    assert_eq!(driver.project.sessions(&["list"]).as_array().unwrap().len(), 2);
}
