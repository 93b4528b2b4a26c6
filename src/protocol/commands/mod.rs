//! Slash commands: how they are described, found in a text and handed to the agent.

pub(super) mod mcp_prompts;
pub(super) mod output;
pub(super) mod registry;

use std::fmt;
use std::sync::Arc;

use super::{Capability, Harness};

/// The names of the commands that a client carries out itself. The agent gives none of them to a custom command.
#[rustfmt::skip]
pub const CLIENT_COMMANDS: &[&str] = &[
    "?", "attach", "beside", "clear", "colors", "commands", "copy", "delete", "draft", "editor", "exit", "find", "help",
    "input", "key", "new", "next", "open", "present", "project", "quit", "replay", "screenshot", "search", "sessions",
    "shell", "show-keys", "sidebar", "terminal", "theme", "view",
];

/// One slash command: its names, its help and its `handler`, whose type depends on who holds the table.
#[derive(Clone)]
pub struct Command<Handler> {
    /// The command's names, of which the first is the usual one.
    pub names: Vec<String>,
    /// The argument as the help shows it, which is empty if the command takes none.
    pub argument: String,
    pub needs_argument: bool,
    /// Whether the argument can be a request in the user's own words.
    pub takes_request: bool,
    pub needs: Capability,
    /// The other harness that the command uses, if it uses one.
    pub harness: Option<Harness>,
    /// Whether that harness gets the right to edit.
    pub starts_worker: bool,
    pub help: String,
    pub handler: Handler,
}

impl<Handler> Command<Handler> {
    /// Describes a command. An `argument` in brackets is optional.
    pub fn new(names: &[&str], argument: &str, needs: Capability, handler: Handler, help: &str) -> Self {
        Self {
            names: names.iter().map(|name| name.to_string()).collect(),
            argument: argument.to_owned(),
            needs_argument: !argument.is_empty() && !argument.starts_with('['),
            takes_request: false,
            needs,
            harness: None,
            starts_worker: false,
            help: help.to_owned(),
            handler,
        }
    }

    pub fn taking_request(self) -> Self {
        Self { takes_request: true, ..self }
    }

    pub fn consulting(self, harness: Harness) -> Self {
        Self { harness: Some(harness), ..self.taking_request() }
    }

    pub fn employing(self, harness: Harness) -> Self {
        Self { starts_worker: true, ..self.consulting(harness) }
    }

    /// Returns the same description with another handler.
    pub fn with_handler<Other>(&self, handler: Other) -> Command<Other> {
        Command {
            names: self.names.clone(),
            argument: self.argument.clone(),
            needs_argument: self.needs_argument,
            takes_request: self.takes_request,
            needs: self.needs,
            harness: self.harness,
            starts_worker: self.starts_worker,
            help: self.help.clone(),
            handler,
        }
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }

    /// Returns whether the command needs a harness that is not among the `installed`.
    pub fn lacks_harness(&self, installed: &[Harness]) -> bool {
        self.harness.is_some_and(|harness| !installed.contains(&harness))
    }

    /// Returns the help, marked "not installed" if the command needs a harness that is not among the `installed`.
    pub fn help_with(&self, installed: &[Harness]) -> String {
        format!("{}{}", self.help, if self.lacks_harness(installed) { " (not installed)" } else { "" })
    }

    /// Returns the command's names and argument as the help lists them, such as `/new, /clear`.
    pub fn usage(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|name| format!("/{name}")).collect();
        format!("{} {}", names.join(", "), self.argument).trim_end().to_owned()
    }
}

/// When a command can run, which may depend on its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandKind {
    /// It runs at once, even during a turn.
    Immediate,
    /// It runs only while no work does.
    Exclusive,
    /// It runs only while no work does, and starts a turn that shows it as the user's request.
    Request,
}

impl CommandKind {
    pub fn needs_idle(self) -> bool {
        self != Self::Immediate
    }
}

/// A call of one of the agent's commands, with an argument that has been checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub name: String,
    pub argument: String,
    pub kind: CommandKind,
}

/// Checks the argument of an agent's command without running it. It fails with what it expected.
pub type ArgumentCheck = Arc<dyn Fn(&str) -> Result<CommandKind, &'static str> + Send + Sync>;

/// The commands that an agent announces to its clients.
#[derive(Clone, Default)]
pub struct AgentCommands(pub Arc<[Command<ArgumentCheck>]>);

/// Functions cannot be compared, so two lists are equal only if they are the same list.
impl PartialEq for AgentCommands {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.is_empty() && other.0.is_empty())
    }
}

impl fmt::Debug for AgentCommands {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.0.iter().map(Command::name)).finish()
    }
}

/// Why a text that looks like a slash command cannot run. Each variant holds the name that was typed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CommandError {
    #[error("Unknown command /{0}. /help lists them; a space in front sends it as text.")]
    Unknown(String),
    #[error("/{0} needs a {1}")]
    MissingArgument(String, String),
    #[error("/{0} takes no argument")]
    NeedlessArgument(String),
    #[error("/{0} takes {1}")]
    WrongArgument(String, &'static str),
    #[error("/key needs the window. Put the key in its variable, .env or config.toml.")]
    KeyNeedsWindow,
}

/// Splits a slash command into its name and argument. Returns `None` for an ordinary request, which may well start with
/// a path such as `/etc/hosts`.
pub fn command_words(text: &str) -> Option<(&str, &str)> {
    slash_words(text).filter(|(name, _)| !name.contains(['/', '.', '*']))
}

/// Returns the word after a text's leading slash, and the rest. A command from a file can have any such name.
pub fn slash_words(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('/')?;
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Some((name, argument.trim()))
}

/// Returns the command line in a request that starts with `!`.
pub fn typed_command(request: &str) -> Option<&str> {
    // `![…](…)` is a picture in Markdown.
    request.strip_prefix('!').filter(|line| !line.starts_with('[') || line.starts_with("[ ")).map(str::trim)
}
