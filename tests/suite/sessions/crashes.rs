//! Kills with several sessions live, and while worktrees are made, forked and merged.

use std::time::Duration;

use serde_json::json;
use zcoder_gui::agent::agent_commands;
use zcoder_gui::protocol::*;

use crate::support::model::*;
use crate::support::project::Project;
use crate::support::victim;

/// A client that keeps sending messages and changing sessions. It prints each message once it is shown as accepted.
#[tokio::main]
async fn live_until_killed(seed: u64) {
    let link = victim::start_agent(None);
    link.send(Op::ListSessions).unwrap();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut state = ClientState::default();
    for number in 0.. {
        let op = match random.u8(..6) {
            0 if state.sessions.len() < 5 => Op::NewSession,
            1 if let Some(session) = random.choice(&state.sessions) => Op::OpenSession(session.id.clone()),
            _ => {
                let delivery = Some(if random.bool() { Delivery::Steer } else { Delivery::FollowUp });
                Op::Submit { text: format!("<{number}>"), documents: Vec::new(), delivery }
            }
        };
        let id = link.send(op).unwrap();
        let mut is_answered = false;
        while !is_answered {
            for message in link.receive().await.unwrap() {
                is_answered |= matches!(&message, AgentMessage::Reply(reply) if reply.id == id);
                let AgentMessage::Event(event) = message else { continue };
                state.fold(&event);
                for text in victim::accepted_in(&event.kind) {
                    println!("accepted {} {text}", event.session);
                }
            }
        }
        if state.live.iter().filter(|session| session.state.is_at_work()).count() >= 3 {
            println!("tick");
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

#[test]
fn kill_9_with_several_sessions_live_loses_no_accepted_message_in_any() {
    if let Some(seed) = victim::seed() {
        return live_until_killed(seed);
    }
    for seed in 0..8 {
        let project = Project::new(&[]);
        let mut count = 0;
        // The pause keeps the sessions at work, however quick the machine is.
        let model = Model::answering(move |_| {
            count += 1;
            let write = ("write_file", json!({"path": format!("file{count}"), "content": "x"}));
            calls_all(&[write, ("run_command", json!({"command": format!("sleep 0.0{}", count % 10)}))])
        });
        let mut command = victim::command(&project, &model, seed);
        command.env("ZCODER_SLOTS", (1 + seed % 3).to_string()).env("ZCODER_RELAY", "off");
        let mut random = fastrand::Rng::with_seed(seed);
        let lines = victim::kill_after(&mut command, random.usize(1..40), &mut random);
        let accepted: Vec<_> = lines.iter().filter_map(|line| Some(line.split_once("accepted ")?.1)).collect();

        let sessions = project.sessions(&["list"]);
        assert!(sessions.as_array().unwrap().len() >= 3);
        for session in sessions.as_array().unwrap() {
            let id = session["id"].as_str().unwrap();
            let stored = project.sessions(&["export", id]);
            let stored = format!("{}{}", stored["entries"], stored["queue"]);
            for text in accepted.iter().filter_map(|message| message.strip_prefix(&format!("{id} "))) {
                assert_eq!(stored.matches(text).count(), 1, "seed {seed}: {text} in {stored}");
            }
            // The model checks that every call in the history has its result.
            let checker = Model::new([says("Fine")]);
            project.run(&checker, &["--resume", id, "--prompt", "what now?"]).succeeded();
            assert_eq!(checker.chats().len(), 1);
        }
    }
}

/// A client that has a file written in a new worktree, then perhaps forks the session, and merges it. It prints each
/// request whose turn has ended, and ticks only during the step that the seed has chosen for the kill.
#[tokio::main]
async fn merge_until_killed(seed: u64) {
    let link = victim::start_agent(None);
    let command = |name, argument| Op::Command(agent_commands().invoke(name, argument).unwrap());
    let request = |text: &str| Op::Submit { text: text.to_owned(), documents: Vec::new(), delivery: None };
    let steps =
        [command("worktree", ""), request("add one"), request("add two"), command("fork", "2"), command("merge", "")];
    let fatal_step = [1, 3, 4, 4][seed as usize % 4];
    let mut state = ClientState::default();
    for (step, op) in steps.into_iter().enumerate().filter(|(step, _)| *step != 3 || seed % 4 != 2) {
        let finished = if let Op::Submit { text, .. } = &op { text.clone() } else { String::new() };
        let id = link.send(op).unwrap();
        let mut is_answered = false;
        while !is_answered || state.is_working() {
            tokio::time::sleep(Duration::from_millis(2)).await;
            for message in link.drain() {
                match message {
                    AgentMessage::Reply(reply) if reply.id == id => {
                        reply.result.unwrap();
                        is_answered = true;
                    }
                    AgentMessage::Event(event) => {
                        state.fold(&event);
                        if let EventKind::ApprovalAsked(approval) = event.kind {
                            link.send(Op::Answer(approval.id, ApprovalDecision::Once)).unwrap();
                        }
                    }
                    _ => {}
                }
            }
            if step >= fatal_step {
                println!("tick");
            }
        }
        println!("finished {finished}");
    }
    loop {
        println!("tick");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

#[test]
fn kill_9_while_a_worktree_is_made_forked_or_merged_loses_no_work_on_either_side() {
    if let Some(seed) = victim::seed() {
        return merge_until_killed(seed);
    }
    let seeds = std::env::var("KILL_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let project = Project::new(&[("own", "committed\n")]);
        project.shell("git init -q && git add . && git commit -qm start && echo unsaved > own");
        let repository =
            || project.shell("git rev-parse HEAD; git stash list; git diff --cached; git branch --show-current");
        let before = repository();
        let model = Model::answering(|chat| match history(chat).pop().unwrap().rsplit_once("add ") {
            Some((_, name @ ("one" | "two"))) => writes(name),
            _ => says("That is done now"),
        });
        let mut command = victim::command(&project, &model, seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let lines = victim::kill_after(command.env("ZCODER_RELAY", "off"), random.usize(1..50), &mut random);

        // The model checks that every call in a history has its result.
        for session in project.sessions(&["list"]).as_array().unwrap() {
            for request in ["what now?", "/merge"] {
                let run = project.run(&model, &["--yes", "--resume", session["id"].as_str().unwrap(), "-p", request]);
                assert_eq!(run.status, 0, "seed {seed}, {request} after {lines:?}: {}", run.stderr);
            }
        }
        model.chats();
        for name in lines.iter().filter_map(|line| line.strip_prefix("finished add ")) {
            assert!(project.has(name), "seed {seed} has lost {name}");
            assert_eq!(project.read(name), "x\n");
        }
        assert_eq!((project.read("own").as_str(), repository()), ("unsaved\n", before), "seed {seed}");
    }
}
