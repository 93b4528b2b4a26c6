//! The one list of slash commands from which a client parses, completes and explains them.

use std::sync::Arc;

use super::{ArgumentCheck, Command, CommandError, Invocation, command_words, slash_words};
use crate::protocol::{Capability, Op, Prompts, Status, typed_command};

/// Who carries out a command. `Own` is the type of a client's own actions.
#[derive(Clone)]
pub enum Handler<Own> {
    Client(Own),
    Agent(ArgumentCheck),
    /// The command is a custom one or an MCP server's prompt, and is sent as a request is.
    Prompt,
}

/// What a text asks for.
pub enum Parsed<'a, Own> {
    /// The text goes to the agent as a request.
    Request,
    /// The text names this command, with this argument.
    Command(&'a Command<Handler<Own>>, &'a str),
}

/// A client's own commands together with all that its agent has announced.
pub struct CommandRegistry<Own = ()> {
    commands: Vec<Command<Handler<Own>>>,
    prompts: Arc<Prompts>,
    capabilities: Vec<Capability>,
}

impl CommandRegistry {
    /// Returns the registry of a client that has no commands of its own.
    pub fn of_agent(status: &Status) -> Self {
        Self::new(&[], status)
    }
}

impl<Own: Clone> CommandRegistry<Own> {
    /// Builds the registry. Where both have a command of the same name, the client's wins.
    pub fn new(own: &[Command<Own>], status: &Status) -> Self {
        let mut commands = Vec::new();
        for command in own {
            commands.push(command.with_handler(Handler::Client(command.handler.clone())));
        }
        for command in status.commands.0.iter() {
            if own.iter().all(|own| own.name() != command.name()) {
                commands.push(command.with_handler(Handler::Agent(command.handler.clone())));
            }
        }
        for prompt in status.custom_commands.iter().chain(&status.prompts.listed) {
            let command = Command::new(
                &[&prompt.name],
                &prompt.argument,
                Capability::Basics,
                Handler::Prompt,
                &prompt.description,
            );
            commands.push(Command { needs_argument: prompt.needs_argument, ..command });
        }
        Self { commands, prompts: status.prompts.clone(), capabilities: status.capabilities.clone() }
    }

    /// Returns every command, including those that this agent does not offer.
    pub fn all(&self) -> &[Command<Handler<Own>>] {
        &self.commands
    }

    pub fn offers(&self, command: &Command<Handler<Own>>) -> bool {
        command.needs.is_among(&self.capabilities)
    }

    pub fn offered(&self) -> impl Iterator<Item = &Command<Handler<Own>>> {
        self.commands.iter().filter(|command| self.offers(command))
    }

    pub fn named(&self, name: &str) -> Option<&Command<Handler<Own>>> {
        self.commands.iter().find(|command| command.names.iter().any(|own| own == name))
    }

    /// Returns the custom command or the Skill that would have this name if no built-in command did.
    pub fn displaced_by(&self, name: &str) -> Option<&str> {
        let displaced = ["project", "user", "skill"].iter().find_map(|prefix| self.named(&format!("{prefix}:{name}")));
        displaced.map(Command::name)
    }

    /// Returns whether a text names a command that is sent as a request is.
    pub fn is_prompt(&self, text: &str) -> bool {
        let command = slash_words(text).and_then(|(name, _)| self.named(name));
        // A server's prompts are known by its name, even before it has started and listed them.
        command.is_some_and(|command| matches!(command.handler, Handler::Prompt))
            || self.prompts.command(text).is_some()
    }

    /// Finds the command in a text, and checks that it has an argument if, and only if, it should.
    pub fn parse<'a>(&'a self, text: &'a str) -> Result<Parsed<'a, Own>, CommandError> {
        let Some((name, argument)) = command_words(text).filter(|_| !self.is_prompt(text)) else {
            return Ok(Parsed::Request);
        };
        match self.named(name) {
            // Only the window has `/key`. Elsewhere the error says how a key is given instead.
            None if name == "key" => Err(CommandError::KeyNeedsWindow),
            None => Err(CommandError::Unknown(name.to_owned())),
            Some(command) if command.needs_argument && argument.is_empty() => {
                Err(CommandError::MissingArgument(name.to_owned(), command.argument.clone()))
            }
            Some(command) if command.argument.is_empty() && !argument.is_empty() => {
                Err(CommandError::NeedlessArgument(name.to_owned()))
            }
            Some(command) => Ok(Parsed::Command(command, argument)),
        }
    }

    /// Returns the op for a text that a program has sent. A text that is no command of the agent's is a request,
    /// whatever it starts with.
    pub fn op_for(&self, text: String) -> Result<Op, CommandError> {
        match self.parse(&text) {
            Ok(Parsed::Command(command @ Command { handler: Handler::Agent(check), .. }, argument)) => {
                invoke(command.name(), check, argument).map(Op::Command)
            }
            Ok(_) | Err(CommandError::Unknown(_)) => Ok(Op::request(text)),
            Err(problem) => Err(problem),
        }
    }

    /// Returns whether a line goes to our own model, and so can have attachments.
    pub fn takes_attachments(&self, text: &str) -> bool {
        match self.parse(text) {
            Ok(Parsed::Command(command, _)) => matches!(command.name(), "plan" | "accept-plan" | "goal" | "agent"),
            _ => typed_command(text).is_none(),
        }
    }
}

/// Checks the argument of the agent's command `name`, and returns the call.
pub fn invoke(name: &str, check: &ArgumentCheck, argument: &str) -> Result<Invocation, CommandError> {
    let kind = check(argument).map_err(|expected| CommandError::WrongArgument(name.to_owned(), expected))?;
    Ok(Invocation { name: name.to_owned(), argument: argument.to_owned(), kind })
}

impl super::AgentCommands {
    /// Returns the call of a command that the client's code names, as a dialog does.
    pub fn invoke(&self, name: &str, argument: &str) -> Result<Invocation, CommandError> {
        let command = self.0.iter().find(|command| command.name() == name);
        let command = command.ok_or_else(|| CommandError::Unknown(name.to_owned()))?;
        invoke(name, &command.handler, argument)
    }
}
