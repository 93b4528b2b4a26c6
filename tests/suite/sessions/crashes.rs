//! Kills with several sessions live.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use serde_json::json;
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
                let accepted = match event.kind {
                    EventKind::Entry(Entry { body: Body::Request(text), .. }) => vec![text],
                    EventKind::Queue(queue) => queue.into_iter().map(|input| input.text).collect(),
                    _ => Vec::new(),
                };
                for text in accepted {
                    println!("accepted {} {text}", event.session);
                }
            }
        }
        if state.live.iter().filter(|session| session.state.is_at_work()).count() >= 3 {
            println!("crowded");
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
        let mut victim = command.spawn().unwrap();
        let mut steps_left = fastrand::Rng::with_seed(seed).u32(1..40);
        let mut accepted = Vec::new();
        for line in BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap) {
            accepted.extend(line.split_once("accepted ").map(|(_, message)| message.to_owned()));
            if line == "crowded" && steps_left > 0 {
                steps_left -= 1;
                if steps_left == 0 {
                    victim.kill().unwrap();
                }
            }
        }
        victim.wait().unwrap();
        assert_eq!(steps_left, 0, "seed {seed} has ended by itself");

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
