//! The slash commands that the agent carries out, so that every client has them.

pub(super) mod mcp_prompts;
pub(super) mod project_context;
pub(super) mod response;

use project_context::{forget, mcp, reload};
use serde::{Deserialize, Serialize};

use super::Capability::*;
use super::{Capability, ContextCommand, GoalCommand, Harness, HarnessRequest, RelayCommand};

/// One row of a table of slash commands: its names, its help and what it does.
pub struct Command<Effect> {
    /// The command's names, of which the first is the usual one.
    pub names: &'static [&'static str],
    pub needs: Capability,
    /// The argument as the help shows it: empty if the command takes none, and in brackets if it is optional.
    pub argument: &'static str,
    pub action: Effect,
    pub help: &'static str,
}

/// Parses a command's argument, or says what it expected.
pub type ParseCommand = fn(&str) -> Result<SlashCommand, &'static str>;

#[rustfmt::skip]
pub const AGENT_COMMANDS: &[Command<ParseCommand>] = &[
    Command { names: &["model"], needs: ChooseModel, argument: "[NAME]", action: |name| Ok(chosen(name, Choice::Model, SlashCommand::ListModels)), help: "Choose a model" },
    Command { names: &["provider"], needs: ChooseModel, argument: "[NAME]", action: |name| Ok(chosen(name, Choice::Provider, SlashCommand::ListProviders)), help: "Choose a provider" },
    Command { names: &["host"], needs: ChooseModel, argument: "[HOST]", action: |host| Ok(chosen(host, Choice::Host, SlashCommand::ShowHost)), help: "Name the provider's server" },
    Command { names: &["pull"], needs: ChooseModel, argument: "NAME", action: |name| Ok(SlashCommand::Pull(name.to_owned())), help: "Download a model to Ollama" },
    Command { names: &["setup"], needs: ChooseModel, argument: "[start|MANAGER]", action: setup, help: "Check the model, or start or install Ollama" },
    Command { names: &["undo"], needs: Undo, argument: "", action: |_| Ok(SlashCommand::Undo), help: "Take back the last turn and its file changes" },
    Command { names: &["rewind"], needs: Undo, argument: "[TURN]", action: rewind, help: "Go back to before an earlier turn" },
    Command { names: &["redo"], needs: Undo, argument: "", action: |_| Ok(SlashCommand::Redo), help: "Reverse the last undo or rewind" },
    Command { names: &["recover"], needs: Undo, argument: "[NUMBER [PATH]]", action: recover, help: "Bring back what an undo or redo has replaced" },
    Command { names: &["diff"], needs: Undo, argument: "", action: |_| Ok(SlashCommand::Diff), help: "Show all that this session has changed" },
    Command { names: &["queue"], needs: Queue, argument: "[resume|drop ID]", action: queue, help: "List, run or discard waiting messages" },
    Command { names: &["context"], needs: Accounts, argument: "[TOKENS|auto]", action: context, help: "Inspect the context, or set the model's window" },
    Command { names: &["compact"], needs: Accounts, argument: "", action: |_| Ok(SlashCommand::Compact), help: "Condense the history into a checkpoint" },
    Command { names: &["tasks"], needs: Background, argument: "[cancel ID]", action: tasks, help: "List or stop background tasks" },
    Command { names: &["permissions"], needs: Machine, argument: "[remove WHICH]", action: permissions, help: "List what is allowed, or take a rule or an \"allow all\" back" },
    Command { names: &["check"], needs: Machine, argument: "[COMMAND|off|auto]", action: |command| Ok(SlashCommand::Check(command.to_owned())), help: "Show or set the command that checks the model's edits" },
    Command { names: &["instructions"], needs: Machine, argument: "[reload]", action: |word| Ok(ContextCommand::Instructions { reload: reload(word)? }.into()), help: "List the instruction files in force" },
    Command { names: &["skills"], needs: Machine, argument: "[reload]", action: |word| Ok(ContextCommand::Skills { reload: reload(word)? }.into()), help: "List the Skills" },
    Command { names: &["skill"], needs: Machine, argument: "NAME", action: |name| Ok(ContextCommand::Activate(name.to_owned()).into()), help: "Activate a Skill" },
    Command { names: &["memory"], needs: Machine, argument: "", action: |_| Ok(ContextCommand::Memory.into()), help: "List the notes kept for this workspace" },
    Command { names: &["remember"], needs: Machine, argument: "TEXT", action: |text| Ok(ContextCommand::Remember(text.to_owned()).into()), help: "Keep a note for later sessions" },
    Command { names: &["forget"], needs: Machine, argument: "NUMBER|all", action: forget, help: "Remove a note, or all" },
    Command { names: &["mcp"], needs: Machine, argument: "[ACTION]", action: mcp, help: "Inspect MCP servers; reload, restart NAME, trust, untrust" },
    Command { names: &["goal"], needs: Goals, argument: "[OBJECTIVE|ACTION]", action: |argument| GoalCommand::read(argument).map(SlashCommand::Goal), help: "Work until a verifier accepts; --tokens N, status, pause, resume, clear" },
    Command { names: &["plan"], needs: Accounts, argument: "[clear]", action: plan, help: "Show the model's plan, or drop it" },
    Command { names: &["read-only"], needs: Machine, argument: "[on|off]", action: read_only, help: "Let nothing be changed, or allow it again" },
    Command { names: &["claude"], needs: Machine, argument: "REQUEST", action: |request| Harness::Claude.parse(false, request), help: "Consult Claude Code, read-only" },
    Command { names: &["claude!"], needs: Machine, argument: "REQUEST", action: |request| Harness::Claude.parse(true, request), help: "Let Claude Code change the workspace" },
    Command { names: &["codex"], needs: Machine, argument: "REQUEST", action: |request| Harness::Codex.parse(false, request), help: "Consult Codex, read-only" },
    Command { names: &["codex!"], needs: Machine, argument: "REQUEST", action: |request| Harness::Codex.parse(true, request), help: "Let Codex change the workspace" },
    Command { names: &["agy"], needs: Machine, argument: "REQUEST", action: |request| Harness::Agy.parse(false, request), help: "Consult Antigravity, read-only" },
    Command { names: &["agy!"], needs: Machine, argument: "REQUEST", action: |request| Harness::Agy.parse(true, request), help: "Let Antigravity change the workspace" },
    Command { names: &["opencode"], needs: Machine, argument: "[REQUEST]", action: |request| Harness::OpenCode.parse(false, request), help: "Consult OpenCode, read-only; alone, choose its model" },
    Command { names: &["opencode!"], needs: Machine, argument: "REQUEST", action: |request| Harness::OpenCode.parse(true, request), help: "Let OpenCode change the workspace" },
    Command { names: &["opencode-model"], needs: Machine, argument: "PROVIDER/MODEL", action: |name| Ok(SlashCommand::SetOpenCodeModel(name.to_owned())), help: "Name OpenCode's model" },
    Command { names: &["list-agents"], needs: Background, argument: "", action: |_| Ok(SlashCommand::Relay(RelayCommand::List)), help: "List the other instances on this machine" },
    Command { names: &["agents"], needs: Background, argument: "[pause|resume]", action: |word| RelayCommand::read(word).map(SlashCommand::Relay), help: "Show, pause or resume the taking of their tasks" },
    Command { names: &["debug"], needs: Machine, argument: "", action: |_| Ok(SlashCommand::Debug), help: "Record every step for an HTML report, or stop" },
    Command { names: &["status"], needs: Accounts, argument: "", action: |_| Ok(SlashCommand::Status), help: "Show the model, policy and usage" },
    Command { names: &["cost"], needs: Accounts, argument: "", action: |_| Ok(SlashCommand::Cost), help: "Show the session's tokens, how many were cached, and their cost" },
    Command { names: &["session"], needs: Basics, argument: "", action: |_| Ok(SlashCommand::Session), help: "Show the session's id and resume command" },
    Command { names: &["rename"], needs: ManageSessions, argument: "TITLE", action: |title| Ok(SlashCommand::Rename(title.to_owned())), help: "Rename the session" },
];

/// A parsed slash command for the agent to carry out.
///
/// Each ends with one response, unless it starts work, which ends as a turn does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlashCommand {
    #[serde(skip)]
    Choose(Choice),
    #[serde(skip)]
    ListModels,
    #[serde(skip)]
    ListProviders,
    #[serde(skip)]
    ShowHost,
    #[serde(skip)]
    Pull(String),
    /// Runs a step that the set-up prompt has offered.
    #[serde(skip)]
    SetUp(String),
    Undo,
    ListTurns,
    /// Goes back to before this turn, counted from 1.
    Rewind(usize),
    Redo,
    ListBackups,
    /// Recovers all of the backup with this number, or the part of it at `path`.
    Recover {
        backup: i64,
        path: Option<String>,
    },
    Diff,
    ListQueue,
    ResumeQueue,
    /// Discards the queued message with this id, or `all`.
    DropQueued(String),
    Context,
    /// Sets the context window, in tokens. `None` is automatic.
    #[serde(skip)]
    SetWindow(Option<u32>),
    Compact,
    #[serde(skip)]
    ListTasks,
    #[serde(skip)]
    CancelTask(String),
    #[serde(skip)]
    ListPermissions,
    /// Removes the rule with this number or text, or `all`.
    #[serde(skip)]
    RemoveRule(String),
    /// Sets the check command, or shows it if the text is empty.
    #[serde(skip)]
    Check(String),
    #[serde(skip)]
    ProjectContext(ContextCommand),
    Goal(GoalCommand),
    ShowPlan,
    ClearPlan,
    /// Turns read-only mode on or off. `None` toggles it.
    #[serde(skip)]
    ReadOnly(Option<bool>),
    #[serde(skip)]
    HarnessRequest(HarnessRequest),
    #[serde(skip)]
    ListOpenCodeModels,
    #[serde(skip)]
    SetOpenCodeModel(String),
    #[serde(skip)]
    Relay(RelayCommand),
    #[serde(skip)]
    Debug,
    Status,
    Cost,
    #[serde(skip)]
    Session,
    Rename(String),
}

/// A change to the provider, model, host or key in use.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Provider(String),
    /// This and the next two variants apply to the current provider.
    Model(String),
    Host(String),
    Key(String),
    /// Tries again what is chosen already.
    Same,
}

impl SlashCommand {
    /// Returns whether the command starts a turn with the user's words.
    pub fn holds_request(&self) -> bool {
        matches!(self, Self::Goal(GoalCommand::Start { .. }) | Self::HarnessRequest(_))
    }

    /// Returns whether the command needs the agent to be idle. The others run at once, even during a turn.
    pub fn needs_idle(&self) -> bool {
        matches!(self, Self::Undo | Self::ListTurns | Self::Rewind(_) | Self::Redo | Self::Recover { .. })
            || matches!(self, Self::ResumeQueue | Self::SetWindow(_) | Self::Compact)
            || matches!(self, Self::Choose(_) | Self::ListProviders | Self::Pull(_) | Self::SetUp(_))
            || matches!(self, Self::ProjectContext(slash_command) if !slash_command.only_looks())
            || matches!(self, Self::Goal(slash_command) if !matches!(slash_command, GoalCommand::Status | GoalCommand::Pause))
            || matches!(self, Self::ClearPlan | Self::HarnessRequest(_) | Self::ListOpenCodeModels)
    }
}

fn chosen(argument: &str, choice: fn(String) -> Choice, otherwise: SlashCommand) -> SlashCommand {
    if argument.is_empty() { otherwise } else { SlashCommand::Choose(choice(argument.to_owned())) }
}

fn setup(step: &str) -> Result<SlashCommand, &'static str> {
    Ok(if step.is_empty() { SlashCommand::Choose(Choice::Same) } else { SlashCommand::SetUp(step.to_owned()) })
}

fn rewind(turn: &str) -> Result<SlashCommand, &'static str> {
    if turn.is_empty() {
        Ok(SlashCommand::ListTurns)
    } else {
        turn.parse().map(SlashCommand::Rewind).or(Err("a turn's number"))
    }
}

fn recover(argument: &str) -> Result<SlashCommand, &'static str> {
    if argument.is_empty() {
        return Ok(SlashCommand::ListBackups);
    }
    let (number, path) = argument.split_once(' ').unwrap_or((argument, ""));
    let backup = number.parse().or(Err("a backup's number, and then perhaps a path"))?;
    Ok(SlashCommand::Recover { backup, path: Some(path.trim().to_owned()).filter(|path| !path.is_empty()) })
}

fn queue(argument: &str) -> Result<SlashCommand, &'static str> {
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => Ok(SlashCommand::ListQueue),
        ["resume"] => Ok(SlashCommand::ResumeQueue),
        ["drop", id] => Ok(SlashCommand::DropQueued(id.to_owned())),
        _ => Err("resume, drop ID or drop all"),
    }
}

fn plan(argument: &str) -> Result<SlashCommand, &'static str> {
    match argument {
        "" => Ok(SlashCommand::ShowPlan),
        "clear" => Ok(SlashCommand::ClearPlan),
        _ => Err("clear"),
    }
}

fn read_only(argument: &str) -> Result<SlashCommand, &'static str> {
    match argument {
        "" => Ok(SlashCommand::ReadOnly(None)),
        "on" | "off" => Ok(SlashCommand::ReadOnly(Some(argument == "on"))),
        _ => Err("on or off"),
    }
}

fn tasks(argument: &str) -> Result<SlashCommand, &'static str> {
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => Ok(SlashCommand::ListTasks),
        ["cancel", id] => Ok(SlashCommand::CancelTask(id.to_owned())),
        _ => Err("cancel ID or cancel all"),
    }
}

fn permissions(argument: &str) -> Result<SlashCommand, &'static str> {
    match argument.split_once(' ') {
        None if argument.is_empty() => Ok(SlashCommand::ListPermissions),
        Some(("remove", rule)) => Ok(SlashCommand::RemoveRule(rule.trim().to_owned())),
        _ => Err("remove, and then a rule's number, edits, commands, secrets or all"),
    }
}

/// Returns the command line in a request that starts with `!`.
pub fn typed_command(request: &str) -> Option<&str> {
    // `![…](…)` is a picture in Markdown.
    request.strip_prefix('!').filter(|line| !line.starts_with('[') || line.starts_with("[ ")).map(str::trim)
}

fn context(window: &str) -> Result<SlashCommand, &'static str> {
    match window {
        "" => Ok(SlashCommand::Context),
        "auto" => Ok(SlashCommand::SetWindow(None)),
        tokens => {
            tokens.parse().map(|tokens| SlashCommand::SetWindow(Some(tokens))).or(Err("a number of tokens, or auto"))
        }
    }
}

impl<Effect> Command<Effect> {
    pub fn needs_argument(&self) -> bool {
        !self.argument.is_empty() && !self.argument.starts_with('[')
    }

    /// Returns whether the command sets another harness to work, with the right to edit.
    pub fn starts_worker(&self) -> bool {
        self.names[0].ends_with('!')
    }

    /// Returns the help, marked "not installed" if the command needs a harness that is not among the `installed`.
    pub fn help_with(&self, installed: &[Harness]) -> String {
        let needed = Harness::ALL.into_iter().find(|harness| harness.name() == self.names[0].trim_end_matches('!'));
        let is_missing = needed.is_some_and(|harness| !installed.contains(&harness));
        format!("{}{}", self.help, if is_missing { " (not installed)" } else { "" })
    }

    /// Returns the command's names and argument as the help lists them, such as `/new, /clear`.
    pub fn usage(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|name| format!("/{name}")).collect();
        format!("{} {}", names.join(", "), self.argument).trim_end().to_owned()
    }

    /// Returns the command of `table` that `text` names and its argument, or why it cannot run.
    pub fn find<'a, 'b>(table: &'a [Self], text: &'b str) -> Option<Result<(&'a Self, &'b str), String>> {
        let (name, argument) = command_words(text)?;
        let command = table.iter().find(|command| command.names.contains(&name))?;
        Some(match argument {
            "" if command.needs_argument() => Err(format!("/{name} needs a {}", command.argument)),
            _ if command.argument.is_empty() && !argument.is_empty() => Err(format!("/{name} takes no argument")),
            _ => Ok((command, argument)),
        })
    }
}

impl Command<ParseCommand> {
    pub fn parse(&self, argument: &str) -> Result<SlashCommand, String> {
        (self.action)(argument).map_err(|expected| format!("/{} takes {expected}", self.names[0]))
    }
}

/// Splits a slash command into its name and argument. Returns `None` for an ordinary request, which may well start with
/// a path such as `/etc/hosts`.
pub fn command_words(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('/')?;
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (!name.contains(['/', '.', '*'])).then_some((name, argument.trim()))
}

pub fn unknown_command(name: &str) -> String {
    format!("Unknown command /{name}. /help lists them; a space in front sends it as text.")
}
