//! The contract between the agent and any client: every op has one reply, under its own id.

use tokio::runtime::Runtime;
use zcoder_gui::agent::{self, ClientMode, SessionManager, agent_commands};
use zcoder_gui::protocol::*;

use crate::support::model::*;
use crate::support::project::Project;
use crate::support::wait_for;

struct Client {
    link: ClientHandle,
    state: ClientState,
    replies: Vec<OpReply>,
    _runtime: Runtime,
}

impl Client {
    fn new(project: &Project, model: &Model) -> Self {
        let settings = project.settings(&model.host, &["--no-warmup"]);
        let exec_policy = agent::exec_policy(&settings).unwrap();
        let runtime = Runtime::new().unwrap();
        let (link, end) = channel();
        runtime.spawn(async {
            SessionManager::new(settings, exec_policy, ClientMode::Interactive, end.events.clone()).serve(end).await
        });
        Self { link, state: ClientState::default(), replies: Vec::new(), _runtime: runtime }
    }

    fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) {
        wait_for(what, || {
            for message in self.link.drain() {
                match message {
                    AgentMessage::Event(event) => self.state.fold(&event),
                    AgentMessage::Reply(reply) => self.replies.push(reply),
                    AgentMessage::Accepted(_) => {}
                }
            }
            holds(self).then_some(())
        });
    }

    fn call(&mut self, op: impl Into<Submission>) -> OpResult {
        let id = self.link.send(op).unwrap();
        self.until("the reply", |client| client.replies.iter().any(|reply| reply.id == id));
        self.replies.iter().find(|reply| reply.id == id).unwrap().result.clone()
    }
}

fn command(name: &str, argument: &str) -> Op {
    Op::Command(agent_commands().invoke(name, argument).unwrap())
}

#[test]
fn a_burst_of_ops_gets_exactly_one_reply_each_whatever_supersedes_or_refuses_them() {
    let project = Project::new(&[("a.md", "text")]);
    let model = Model::new([says("Done")]);
    let mut client = Client::new(&project, &model);
    let ops = [
        Op::Sync,
        Op::Find("a".into()),
        Op::FindPaths { query: "a".into(), rescan: true },
        Op::SearchSessions("a".into()),
        Op::ReadDocument("a.md".into()),
        Op::ReadDocument("missing.md".into()),
        Op::ListModels,
        Op::Export,
        Op::Cancel(AfterCancel::Hold),
        Op::NewSession,
        Op::OpenSession(SessionId("1_1".into())),
        command("setup", ""),
        command("status", ""),
        command("diff", ""),
        command("undo", ""),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let ids: Vec<_> = (0..200).map(|_| client.link.send(ops[random.usize(..ops.len())].clone()).unwrap()).collect();
    client.until("all replies", |client| client.replies.len() >= ids.len());
    let mut answered: Vec<_> = client.replies.iter().map(|reply| reply.id).collect();
    answered.sort();
    assert_eq!(answered, ids);
}

#[test]
fn an_op_for_a_session_that_has_been_left_is_refused() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let mut client = Client::new(&project, &model);
    client.call(Op::Sync).unwrap();
    let first = client.state.session.clone();
    client.call(Op::NewSession).unwrap();
    assert_eq!(client.call(Op::request("go".into()).in_session(&first)), Err(OpError::SessionClosed));
    assert!(model.chats().is_empty());
}

#[test]
fn a_request_names_its_work_which_goes_on_when_its_session_is_left() {
    let project = Project::new(&[]);
    let model = Model::new([hangs_after("Half")]);
    let mut client = Client::new(&project, &model);
    let started = client.call(Op::request("go".into()));
    assert_eq!(started, Ok(OpOutput::Started(client.state.work.clone().unwrap())));
    let working = client.state.session.clone();
    assert_eq!(client.call(Op::NewSession), Ok(OpOutput::Done));
    assert!(!client.state.is_working());
    assert_eq!(client.call(Op::DeleteSession(working.clone())), Err(OpError::Busy));
    client.call(Op::OpenSession(working)).unwrap();
    assert_eq!(started, Ok(OpOutput::Started(client.state.work.clone().unwrap())));
    client.call(Op::Cancel(AfterCancel::Hold)).unwrap();
    client.until("the stop", |client| !client.state.is_working());
}
