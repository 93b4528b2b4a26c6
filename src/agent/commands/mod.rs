//! The agent's slash commands: their table, and how one is run.
//!
//! A command is a function that checks its argument and returns what to run. Clients call it too, only to check.

mod context;
mod goal;
mod harness;
mod mcp;
mod mode;
mod model;
mod permissions;
mod project;
mod queue;
mod relay;
pub(super) mod reports;
mod review;
mod session;
mod trust;
mod undo;
mod worktree;

use std::fmt::Display;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::models::selection::Choice;
use super::panic_guard::reply_later;
use super::services::ClientMode;
use super::session::Session;
use super::session::journal::JournalState;
use crate::protocol::Capability::*;
use crate::protocol::*;
use crate::workspace::worktrees::Worktree;

/// How long a report waits for the provider before it does without the answer.
const REPORT_QUERY_TIMEOUT: Duration = Duration::from_secs(2);

/// The commands, in the order in which the help lists them.
#[rustfmt::skip]
static COMMANDS: LazyLock<Vec<Command<Parse>>> = LazyLock::new(|| vec![
    row("model", "[NAME]", ChooseModel, model::model, "Choose a model"),
    row("provider", "[NAME]", ChooseModel, model::provider, "Choose a provider"),
    row("host", "[HOST]", ChooseModel, model::host, "Show or set the provider's server"),
    row("pull", "NAME", ChooseModel, model::pull, "Download a model to Ollama"),
    row("setup", "[start|service|MANAGER]", ChooseModel, model::setup, "Check the model, or start or install Ollama"),
    row("undo", "", Undo, undo::undo, "Take back the last turn and its file changes"),
    row("rewind", "[TURN]", Undo, undo::rewind, "Go back to before an earlier turn"),
    row("redo", "", Undo, undo::redo, "Reverse the last undo or rewind"),
    row("edit", "[NUMBER]", Forks, undo::edit, "Edit an earlier request and send it again; files stay as they are"),
    row("fork", "[NUMBER]", Forks, undo::fork, "Go on from an earlier request in a new session"),
    row("worktree", "[NAME]", Forks, worktree::worktree, "Start a new session in a Git worktree of its own"),
    row("merge", "[ACTION]", Worktrees, worktree::merge, "Apply the worktree's changes to the checkout; resolve, branch [NAME]"),
    row("worktrees", "[ACTION]", Worktrees, worktree::worktrees, "List the worktrees; remove NAME, restore NAME"),
    row("recover", "[NUMBER [PATH]]", Undo, undo::recover, "Bring back what an undo or redo has replaced"),
    row("diff", "[turn|session|uncommitted]", Undo, review::diff, "Review what this session has changed, or another scope"),
    row("revert", "PATH", Review, review::revert, "Take back this session's change to a file; --hunk N or --scope SCOPE go first"),
    row("stage", "[PATH]", Review, review::stage, "Stage a file's change, or all but secret files; --hunk N or --scope SCOPE go first"),
    row("unstage", "[PATH]", Review, review::unstage, "Unstage a file's change, or all; --hunk N or --scope SCOPE go first"),
    row("commit", "[MESSAGE]", Review, review::commit, "Commit what is staged; alone, have the model draft the message"),
    row("queue", "[resume|drop ID]", Queue, queue::queue, "List, run or discard waiting messages"),
    row("context", "[TOKENS|auto]", Reports, context::context, "Inspect the context, or set the model's window"),
    row("compact", "", Reports, context::compact, "Condense the history into a checkpoint"),
    row("tasks", "[open ID|cancel ID]", Background, queue::tasks, "List, watch or stop background tasks"),
    row("permissions", "[remove WHICH]", Machine, permissions::permissions, "List what is allowed, or take a rule or an \"allow all\" back"),
    row("check", "[COMMAND|off|auto]", Machine, project::check, "Show or set the command that checks the model's edits"),
    row("instructions", "[reload]", Machine, project::instructions, "List the instructions and the rest of the set-up that was found"),
    row("hooks", "", Machine, project::hooks, "List the hooks"),
    row("skills", "[reload]", Machine, project::skills, "List the Skills"),
    row("skill", "NAME [ARGUMENTS]", Machine, project::skill, "Activate a Skill; with arguments, start it"),
    row("agent", "[NAME TASK]", Machine, project::agent, "Hand a task to a named agent; alone, list them").taking_request(),
    row("memory", "", Machine, project::memory, "List the notes kept for this workspace"),
    row("remember", "TEXT", Machine, project::remember, "Keep a note for later sessions"),
    row("forget", "NUMBER|all", Machine, project::forget, "Remove a note, or all"),
    row("mcp", "[ACTION]", Machine, mcp::mcp, "Inspect MCP servers; reload, restart NAME, trust, untrust"),
    row("trust", "[user]", Machine, trust::trust, "Review the project's hooks, servers and set-up command, or your Claude Code hooks"),
    row("untrust", "[user]", Machine, trust::untrust, "Stop trusting the project, or your Claude Code hooks"),
    row("goal", "[OBJECTIVE|ACTION]", Goals, goal::goal, "Work until a verifier accepts; --tokens N, status, pause, resume, clear").taking_request(),
    row("mode", "[ask|plan|accept-edits]", Modes, mode::mode, "Ask about edits, only plan, or accept edits"),
    row("plan", "[REQUEST|clear]", Reports, goal::plan, "Explore, and propose a plan; alone, show the model's steps").taking_request(),
    row("accept-plan", "[PLAN]", Modes, mode::accept_plan, "Carry out the proposed plan, or your version of it"),
    row("read-only", "[on|off]", Machine, permissions::read_only, "Let nothing be changed, or allow it again"),
    row("claude", "REQUEST", Machine, |request| harness::consult(Harness::Claude, request), "Consult Claude Code, read-only").consulting(Harness::Claude),
    row("claude!", "REQUEST", Machine, |request| harness::employ(Harness::Claude, request), "Let Claude Code change the workspace").employing(Harness::Claude),
    row("codex", "REQUEST", Machine, |request| harness::consult(Harness::Codex, request), "Consult Codex, read-only").consulting(Harness::Codex),
    row("codex!", "REQUEST", Machine, |request| harness::employ(Harness::Codex, request), "Let Codex change the workspace").employing(Harness::Codex),
    row("agy", "REQUEST", Machine, |request| harness::consult(Harness::Agy, request), "Consult Antigravity, read-only").consulting(Harness::Agy),
    row("agy!", "REQUEST", Machine, |request| harness::employ(Harness::Agy, request), "Let Antigravity change the workspace").employing(Harness::Agy),
    row("opencode", "[REQUEST]", Machine, harness::opencode, "Consult OpenCode, read-only; alone, choose its model").consulting(Harness::OpenCode),
    row("opencode!", "REQUEST", Machine, |request| harness::employ(Harness::OpenCode, request), "Let OpenCode change the workspace").employing(Harness::OpenCode),
    row("opencode-model", "PROVIDER/MODEL", Machine, harness::opencode_model, "Set OpenCode's model"),
    row("list-agents", "", Background, relay::list_agents, "List the other instances on this machine"),
    row("agents", "[pause|resume]", Background, relay::agents, "Show whether tasks from other instances are accepted, or pause or resume that"),
    row("debug", "", Machine, session::debug, "Record every step for an HTML report, or stop"),
    row("status", "", Reports, session::status, "Show the model, policy and usage"),
    row("cost", "", Reports, session::cost, "Show the session's tokens, how many were cached, and their cost"),
    row("session", "", Basics, session::session, "Show the session's id and resume command"),
    row("rename", "TITLE", ManageSessions, session::rename, "Rename the session"),
]);

fn row(name: &str, argument: &str, needs: Capability, parse: Parse, help: &str) -> Command<Parse> {
    Command::new(&[name], argument, needs, parse, help)
}

/// A command's function, which takes its argument and must have no effect.
type Parse = fn(&str) -> Parsed;

/// A command that is ready to run, or what was expected as its argument.
type Parsed = Result<PreparedCommand, &'static str>;

/// A command's output, or `None` if it has started work or its output will follow.
type CommandResult = Result<Option<CommandOutput>, OpError>;

type Run = Box<dyn FnOnce(&mut CommandContext) -> CommandResult>;

struct PreparedCommand {
    kind: CommandKind,
    run: Run,
}

/// Prepares a command that runs even during a turn.
fn at_once(run: impl FnOnce(&mut CommandContext) -> CommandResult + 'static) -> Parsed {
    Ok(PreparedCommand { kind: CommandKind::Immediate, run: Box::new(run) })
}

/// Prepares a command that is refused during work.
fn when_idle(run: impl FnOnce(&mut CommandContext) -> CommandResult + 'static) -> Parsed {
    Ok(PreparedCommand { kind: CommandKind::Exclusive, run: Box::new(run) })
}

/// Prepares a command that starts a turn, in which it stands as the user's request.
fn as_request(run: impl FnOnce(&mut CommandContext) -> CommandResult + 'static) -> Parsed {
    Ok(PreparedCommand { kind: CommandKind::Request, run: Box::new(run) })
}

/// Ends a command with one line for the user.
fn done(text: impl Into<String>) -> CommandResult {
    Ok(Some(CommandOutput::Done(text.into())))
}

/// Words the failure of a command that has changed nothing.
fn not_done(cause: impl Display) -> String {
    format!("Not done: {cause:#}")
}

/// Another session that a command takes its client to.
pub(super) enum NextSession {
    /// A new session, whose worktree may have a name.
    InWorktree(Option<String>),
    /// A fork that is in the store already.
    Fork {
        session: SessionId,
        /// The request that it was forked before, which goes to the draft.
        request: String,
        /// The turns that it lacks have changed files.
        has_later_changes: bool,
        /// The worktree of which it gets a copy.
        source: Option<Worktree>,
    },
}

/// A command that has done its part, and is answered once its client is in the other session.
pub(super) struct Handoff {
    pub next_session: NextSession,
    pub responder: Responder,
    pub result: OpResult,
}

/// What a running command works with.
struct CommandContext<'a> {
    session: &'a mut Session,
    /// The session's journal, which is locked for as long as the command runs.
    journal: &'a mut JournalState,
    responder: Responder,
    next_session: Option<NextSession>,
}

impl CommandContext<'_> {
    /// Fails for a client that is not offered this capability.
    fn require(&self, capability: Capability) -> Result<(), OpError> {
        let is_offered = capability.is_among(&self.journal.status().capabilities);
        if is_offered { Ok(()) } else { Err("That command needs the window, --repl or --prompt".into()) }
    }

    /// Takes the right to answer, for a command whose output comes from a task.
    fn defer(&mut self) -> Responder {
        self.journal.defer(std::mem::take(&mut self.responder))
    }

    /// Answers with the output of `work`, which runs beside any turn.
    fn output_later(
        &mut self,
        work: impl Future<Output = Result<CommandOutput, OpError>> + Send + 'static,
    ) -> CommandResult {
        reply_later(self.defer(), async { work.await.map(OpOutput::Command) });
        Ok(None)
    }

    /// Makes sure that nothing else is at work in the session, here or in another process.
    fn claim_if_idle(&mut self) -> Result<(), OpError> {
        if self.session.is_working() {
            return Err(OpError::Busy);
        }
        let seen = self.journal.next_entry();
        self.journal.claim()?;
        if self.journal.next_entry() != seen {
            return Err("The session has moved on elsewhere. Have a look, and then ask again.".into());
        }
        Ok(())
    }

    fn run(&mut self, command: PreparedCommand) -> OpResult {
        if command.kind.needs_idle() {
            self.claim_if_idle()?;
        }
        let was_working = self.journal.is_working();
        Ok(match ((command.run)(self)?, self.journal.work()) {
            (Some(output), _) => OpOutput::Command(output),
            (None, Some(work)) if !was_working => OpOutput::Started(work.clone()),
            (None, _) => OpOutput::Done,
        })
    }
}

pub(super) fn exists(name: &str) -> bool {
    COMMANDS.iter().any(|command| command.name() == name)
}

/// Returns the commands as clients are told of them.
pub fn agent_commands() -> AgentCommands {
    static DESCRIBED: LazyLock<AgentCommands> = LazyLock::new(|| {
        let describe = |command: &Command<Parse>| {
            let parse = command.handler;
            let check: ArgumentCheck = Arc::new(move |argument| parse(argument).map(|prepared| prepared.kind));
            command.with_handler(check)
        };
        AgentCommands(COMMANDS.iter().map(describe).collect())
    });
    DESCRIBED.clone()
}

/// Runs a command, and sees to it that `responder` is answered, unless that is handed off.
pub(super) fn run(
    invocation: &Invocation,
    session: &mut Session,
    journal: &mut JournalState,
    responder: Responder,
) -> Option<Handoff> {
    let Invocation { name, argument, .. } = invocation;
    tracing::debug!(name, "running a slash command");
    if session.services.client_mode == ClientMode::Unattended {
        warn_of_displaced_command(name, journal);
    }
    let prepared = match COMMANDS.iter().find(|command| command.name() == name) {
        Some(command) => {
            (command.handler)(argument).map_err(|expected| CommandError::WrongArgument(name.clone(), expected))
        }
        None => Err(CommandError::Unknown(name.clone())),
    };
    match prepared {
        Ok(command) => run_prepared(command, session, journal, responder),
        Err(problem) => {
            journal.respond(responder, Err(problem.to_string().into()));
            None
        }
    }
}

/// Warns a script that the built-in command runs, and not the user's own of that name. The window asks before it sends
/// the command, but a script cannot be asked.
fn warn_of_displaced_command(name: &str, journal: &mut JournalState) {
    if let Some(own) = CommandRegistry::of_agent(journal.status()).displaced_by(name) {
        journal.notify(Notice::warning(format!("This is the built-in /{name}. Yours is /{own}")));
    }
}

/// Carries out [`Op::SetKey`], which changes the model's server as `/host` does.
pub(super) fn set_key(key: String, session: &mut Session, journal: &mut JournalState, responder: Responder) {
    let run: Run = Box::new(|cx| model::choose(cx, Choice::Key(key)));
    run_prepared(PreparedCommand { kind: CommandKind::Exclusive, run }, session, journal, responder);
}

fn run_prepared(
    command: PreparedCommand,
    session: &mut Session,
    journal: &mut JournalState,
    responder: Responder,
) -> Option<Handoff> {
    let mut cx = CommandContext { session, journal, responder, next_session: None };
    let result = cx.run(command);
    let Some(next_session) = cx.next_session else {
        cx.journal.respond(cx.responder, result);
        return None;
    };
    Some(Handoff { next_session, responder: cx.responder, result })
}
