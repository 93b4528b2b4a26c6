//! The slash commands that the agent carries out, so that every client has them, and their responses.

use super::knowledge::{forget, mcp, reload};
use super::{Commission, FileDiff, GoalOrder, Harness, KnowledgeOrder, Offer, RelayOrder};

pub struct Command<Effect> {
    /// The first is the usual one.
    pub names: &'static [&'static str],
    /// Empty if it takes none, and in brackets if it can do without.
    pub argument: &'static str,
    pub action: Effect,
    pub help: &'static str,
}

/// Makes an order of a command's argument, or says what it expected.
pub type ReadOrder = fn(&str) -> Result<Order, &'static str>;

#[rustfmt::skip]
pub const ORDERS: &[Command<ReadOrder>] = &[
    Command { names: &["model"], argument: "[NAME]", action: |name| Ok(chosen(name, Choice::Model, Order::ListModels)), help: "Choose a model" },
    Command { names: &["provider"], argument: "[NAME]", action: |name| Ok(chosen(name, Choice::Provider, Order::ListProviders)), help: "Choose a provider" },
    Command { names: &["host"], argument: "[HOST]", action: |host| Ok(chosen(host, Choice::Host, Order::ShowHost)), help: "Name the provider's server" },
    Command { names: &["pull"], argument: "NAME", action: |name| Ok(Order::Pull(name.to_owned())), help: "Download a model to Ollama" },
    Command { names: &["setup"], argument: "[start|MANAGER]", action: setup, help: "Check the model, or start or install Ollama" },
    Command { names: &["undo"], argument: "", action: |_| Ok(Order::Undo), help: "Take back the last turn and its file changes" },
    Command { names: &["rewind"], argument: "[TURN]", action: rewind, help: "Go back to before an earlier turn" },
    Command { names: &["redo"], argument: "", action: |_| Ok(Order::Redo), help: "Reverse the last undo or rewind" },
    Command { names: &["diff"], argument: "", action: |_| Ok(Order::Diff), help: "Show all that this session has changed" },
    Command { names: &["queue"], argument: "[resume|drop ID]", action: queue, help: "List, run or discard waiting messages" },
    Command { names: &["context"], argument: "[TOKENS|auto]", action: context, help: "Inspect the context, or set the model's window" },
    Command { names: &["compact"], argument: "", action: |_| Ok(Order::Compact), help: "Condense the history into a checkpoint" },
    Command { names: &["tasks"], argument: "[cancel ID]", action: tasks, help: "List or stop background tasks" },
    Command { names: &["permissions"], argument: "[remove N]", action: permissions, help: "List or remove command rules" },
    Command { names: &["instructions"], argument: "[reload]", action: |word| Ok(KnowledgeOrder::Instructions { reload: reload(word)? }.into()), help: "List the instruction files in force" },
    Command { names: &["skills"], argument: "[reload]", action: |word| Ok(KnowledgeOrder::Skills { reload: reload(word)? }.into()), help: "List the Skills" },
    Command { names: &["skill"], argument: "NAME", action: |name| Ok(KnowledgeOrder::Activate(name.to_owned()).into()), help: "Activate a Skill" },
    Command { names: &["memory"], argument: "", action: |_| Ok(KnowledgeOrder::Memory.into()), help: "List the notes kept for this workspace" },
    Command { names: &["remember"], argument: "TEXT", action: |text| Ok(KnowledgeOrder::Remember(text.to_owned()).into()), help: "Keep a note for later sessions" },
    Command { names: &["forget"], argument: "NUMBER|all", action: forget, help: "Remove a note, or all" },
    Command { names: &["mcp"], argument: "[ACTION]", action: mcp, help: "Inspect MCP servers; reload, restart NAME, trust, untrust" },
    Command { names: &["goal"], argument: "[OBJECTIVE|ACTION]", action: |argument| GoalOrder::read(argument).map(Order::Goal), help: "Work until a verifier accepts; --tokens N, status, pause, resume, clear" },
    Command { names: &["plan"], argument: "[clear]", action: plan, help: "Show the model's plan, or drop it" },
    Command { names: &["read-only"], argument: "[on|off]", action: read_only, help: "Let nothing be changed, or allow it again" },
    Command { names: &["claude"], argument: "REQUEST", action: |request| Harness::Claude.order(false, request), help: "Consult Claude Code, read-only" },
    Command { names: &["claude!"], argument: "REQUEST", action: |request| Harness::Claude.order(true, request), help: "Let Claude Code change the workspace" },
    Command { names: &["codex"], argument: "REQUEST", action: |request| Harness::Codex.order(false, request), help: "Consult Codex, read-only" },
    Command { names: &["codex!"], argument: "REQUEST", action: |request| Harness::Codex.order(true, request), help: "Let Codex change the workspace" },
    Command { names: &["agy"], argument: "REQUEST", action: |request| Harness::Agy.order(false, request), help: "Consult Antigravity, read-only" },
    Command { names: &["agy!"], argument: "REQUEST", action: |request| Harness::Agy.order(true, request), help: "Let Antigravity change the workspace" },
    Command { names: &["opencode"], argument: "[REQUEST]", action: |request| Harness::OpenCode.order(false, request), help: "Consult OpenCode, read-only; alone, choose its model" },
    Command { names: &["opencode!"], argument: "REQUEST", action: |request| Harness::OpenCode.order(true, request), help: "Let OpenCode change the workspace" },
    Command { names: &["opencode-model"], argument: "PROVIDER/MODEL", action: |name| Ok(Order::SetOpenCodeModel(name.to_owned())), help: "Name OpenCode's model" },
    Command { names: &["list-agents"], argument: "", action: |_| Ok(Order::Relay(RelayOrder::List)), help: "List the other instances on this machine" },
    Command { names: &["agents"], argument: "[pause|resume]", action: |word| RelayOrder::read(word).map(Order::Relay), help: "Show, pause or resume the taking of their tasks" },
    Command { names: &["debug"], argument: "", action: |_| Ok(Order::Debug), help: "Record every step for an HTML report, or stop" },
    Command { names: &["status"], argument: "", action: |_| Ok(Order::Status), help: "Show the model, policy and usage" },
    Command { names: &["session"], argument: "", action: |_| Ok(Order::Session), help: "Show the session's id and resume command" },
    Command { names: &["rename"], argument: "TITLE", action: |title| Ok(Order::Rename(title.to_owned())), help: "Rename the session" },
];

/// Each ends with one [`Response`], unless it starts work, which ends as a turn does.
#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Choose(Choice),
    ListModels,
    ListProviders,
    ShowHost,
    Pull(String),
    /// A step that an offer has named.
    SetUp(String),
    Undo,
    ListTurns,
    /// To before this turn, counted from 1.
    Rewind(usize),
    Redo,
    Diff,
    ListQueue,
    ResumeQueue,
    /// By its id, or `all`.
    DropQueued(String),
    Context,
    /// `None` is automatic.
    SetWindow(Option<u32>),
    Compact,
    ListTasks,
    CancelTask(String),
    ListPermissions,
    /// By its number or text, or `all`.
    RemoveRule(String),
    Knowledge(KnowledgeOrder),
    Goal(GoalOrder),
    ShowPlan,
    ClearPlan,
    /// `None` switches over.
    ReadOnly(Option<bool>),
    Commission(Commission),
    ListOpenCodeModels,
    SetOpenCodeModel(String),
    Relay(RelayOrder),
    Debug,
    Status,
    Session,
    Rename(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Provider(String),
    /// This and the next two are the current provider's.
    Model(String),
    Host(String),
    Key(String),
    /// What is chosen already, to be tried again.
    Same,
}

impl Order {
    /// It starts a turn with the user's words.
    pub fn holds_request(&self) -> bool {
        matches!(self, Self::Goal(GoalOrder::Start { .. }) | Self::Commission(_))
    }

    /// The others run at once, even during a turn.
    pub fn needs_idle(&self) -> bool {
        matches!(self, Self::Undo | Self::ListTurns | Self::Rewind(_) | Self::Redo)
            || matches!(self, Self::ResumeQueue | Self::SetWindow(_) | Self::Compact)
            || matches!(self, Self::Choose(_) | Self::ListProviders | Self::Pull(_) | Self::SetUp(_))
            || matches!(self, Self::Knowledge(order) if !order.only_looks())
            || matches!(self, Self::Goal(order) if !matches!(order, GoalOrder::Status | GoalOrder::Pause))
            || matches!(self, Self::ClearPlan | Self::Commission(_) | Self::ListOpenCodeModels)
    }
}

fn chosen(argument: &str, choice: fn(String) -> Choice, otherwise: Order) -> Order {
    if argument.is_empty() { otherwise } else { Order::Choose(choice(argument.to_owned())) }
}

fn setup(step: &str) -> Result<Order, &'static str> {
    Ok(if step.is_empty() { Order::Choose(Choice::Same) } else { Order::SetUp(step.to_owned()) })
}

fn rewind(turn: &str) -> Result<Order, &'static str> {
    if turn.is_empty() { Ok(Order::ListTurns) } else { turn.parse().map(Order::Rewind).or(Err("a turn's number")) }
}

fn queue(argument: &str) -> Result<Order, &'static str> {
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => Ok(Order::ListQueue),
        ["resume"] => Ok(Order::ResumeQueue),
        ["drop", id] => Ok(Order::DropQueued(id.to_owned())),
        _ => Err("resume, drop ID or drop all"),
    }
}

fn plan(argument: &str) -> Result<Order, &'static str> {
    match argument {
        "" => Ok(Order::ShowPlan),
        "clear" => Ok(Order::ClearPlan),
        _ => Err("clear"),
    }
}

fn read_only(argument: &str) -> Result<Order, &'static str> {
    match argument {
        "" => Ok(Order::ReadOnly(None)),
        "on" | "off" => Ok(Order::ReadOnly(Some(argument == "on"))),
        _ => Err("on or off"),
    }
}

fn tasks(argument: &str) -> Result<Order, &'static str> {
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => Ok(Order::ListTasks),
        ["cancel", id] => Ok(Order::CancelTask(id.to_owned())),
        _ => Err("cancel ID or cancel all"),
    }
}

fn permissions(argument: &str) -> Result<Order, &'static str> {
    match argument.split_once(' ') {
        None if argument.is_empty() => Ok(Order::ListPermissions),
        Some(("remove", rule)) => Ok(Order::RemoveRule(rule.trim().to_owned())),
        _ => Err("remove N or remove all"),
    }
}

/// The command line in a request that starts with `!`.
pub fn typed_command(request: &str) -> Option<&str> {
    // `![…](…)` is a picture in Markdown.
    request.strip_prefix('!').filter(|line| !line.starts_with('[') || line.starts_with("[ ")).map(str::trim)
}

fn context(window: &str) -> Result<Order, &'static str> {
    match window {
        "" => Ok(Order::Context),
        "auto" => Ok(Order::SetWindow(None)),
        tokens => tokens.parse().map(|tokens| Order::SetWindow(Some(tokens))).or(Err("a number of tokens, or auto")),
    }
}

impl<Effect> Command<Effect> {
    pub fn needs_argument(&self) -> bool {
        !self.argument.is_empty() && !self.argument.starts_with('[')
    }

    /// It sets another harness to work, with the right to edit.
    pub fn starts_worker(&self) -> bool {
        self.names[0].ends_with('!')
    }

    /// Says so if it needs a harness that is not among the `installed`.
    pub fn help_with(&self, installed: &[Harness]) -> String {
        let needed = Harness::ALL.into_iter().find(|harness| harness.name() == self.names[0].trim_end_matches('!'));
        let is_missing = needed.is_some_and(|harness| !installed.contains(&harness));
        format!("{}{}", self.help, if is_missing { " (not installed)" } else { "" })
    }

    /// `/new, /clear`.
    pub fn usage(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|name| format!("/{name}")).collect();
        format!("{} {}", names.join(", "), self.argument).trim_end().to_owned()
    }

    /// The command of `table` that `text` names and its argument, or why it cannot run.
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

impl Command<ReadOrder> {
    pub fn order(&self, argument: &str) -> Result<Order, String> {
        (self.action)(argument).map_err(|expected| format!("/{} takes {expected}", self.names[0]))
    }
}

/// A command's name and argument. `None` for an ordinary request, which may well start with a path
/// such as `/etc/hosts`.
pub fn command_words(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('/')?;
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (!name.contains(['/', '.', '*'])).then_some((name, argument.trim()))
}

#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    Done(String),
    Sheet {
        title: &'static str,
        sections: Vec<Section>,
    },
    /// A sheet with things that can be done about it.
    Inspector {
        title: &'static str,
        sections: Vec<Section>,
        actions: Offer,
    },
    Changes(Changes),
    Offer(Offer),
    /// The request of each turn, oldest first.
    Turns(Vec<String>),
}

pub type Section = (&'static str, Vec<Fact>);

#[derive(Clone, Debug, PartialEq)]
pub struct Fact {
    pub name: String,
    pub value: String,
    /// A part of some whole, to be drawn as a bar.
    pub share: Option<f32>,
    /// Not for an audience, and past what masking could tell.
    pub is_private: bool,
}

impl Fact {
    pub fn new(name: impl Into<String>, value: impl ToString) -> Self {
        Self { name: name.into(), value: value.to_string(), share: None, is_private: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub files: Vec<FileDiff>,
    /// What the diffs leave out, and why.
    pub caveats: Vec<String>,
}

/// Sections as plain text.
pub fn sheet_text(sections: &[Section]) -> String {
    let column = sections.iter().flat_map(|(_, facts)| facts).map(|fact| fact.name.chars().count()).max().unwrap_or(0);
    let section = |(title, facts): &Section| {
        let rows: String = facts
            .iter()
            .map(|fact| {
                format!("  {:column$}  {}\n", fact.name, fact.value.replace('\n', &format!("\n  {:column$}  ", "")))
            })
            .collect();
        format!("{title}\n{rows}")
    };
    sections.iter().map(section).collect::<Vec<_>>().join("\n")
}
