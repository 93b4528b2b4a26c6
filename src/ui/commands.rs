//! The table of slash commands, the window's own and the agent's, which also feeds the help and the reference page.

use std::sync::LazyLock;

use super::input::bindings::Action;
use crate::protocol::Capability::*;
use crate::protocol::{AGENT_COMMANDS, Capability, Command, command_words, unknown_command};

#[rustfmt::skip]
const WINDOW_COMMANDS: [Command<Action>; 20] = [
    Command { names: &["model"], needs: ChooseModel, argument: "[NAME]", action: Action::PickModel, help: "Choose a model" },
    Command { names: &["host"], needs: ChooseModel, argument: "[HOST]", action: Action::NameHost, help: "Name the provider's server" },
    Command { names: &["key"], needs: ChooseModel, argument: "[KEY]", action: Action::EnterKey, help: "Enter the provider's key" },
    Command { names: &["open"], needs: Documents, argument: "PATH", action: Action::OpenDocument, help: "Read a Markdown file in a tab" },
    Command { names: &["new", "clear"], needs: Sessions, argument: "", action: Action::NewSession, help: "Start a new session" },
    Command { names: &["sessions"], needs: Sessions, argument: "", action: Action::FocusSessions, help: "Focus the sessions" },
    Command { names: &["search"], needs: ManageSessions, argument: "[WORDS]", action: Action::SearchSessions, help: "Search the saved sessions" },
    Command { names: &["delete"], needs: ManageSessions, argument: "", action: Action::DeleteSession, help: "Delete the session" },
    Command { names: &["copy"], needs: Basics, argument: "", action: Action::Copy, help: "Copy the selection, else all as Markdown" },
    Command { names: &["find"], needs: Basics, argument: "", action: Action::Find, help: "Find in the transcript or document" },
    Command { names: &["sidebar"], needs: Basics, argument: "", action: Action::ToggleSidebar, help: "Hide or show the sidebar" },
    Command { names: &["project"], needs: Machine, argument: "[DIR]", action: Action::ChooseProject, help: "Open a recent project, or a folder" },
    Command { names: &["theme"], needs: Basics, argument: "[NAME]", action: Action::ChooseTheme, help: "Choose a theme" },
    Command { names: &["colors"], needs: Basics, argument: "", action: Action::TestCard, help: "Show a test card of colours and fine text" },
    Command { names: &["present"], needs: Basics, argument: "", action: Action::Present, help: "Get ready for a shared screen, or go back" },
    Command { names: &["screenshot"], needs: Basics, argument: "[FILE]", action: Action::Screenshot, help: "Save a picture of the window" },
    Command { names: &["terminal"], needs: Basics, argument: "", action: Action::InspectRenderer, help: "Inspect the renderer" },
    Command { names: &["commands"], needs: Basics, argument: "", action: Action::Palette, help: "Open the command palette" },
    Command { names: &["help", "?"], needs: Basics, argument: "", action: Action::Help, help: "Show the help" },
    Command { names: &["quit", "exit"], needs: Basics, argument: "", action: Action::Quit, help: "Quit" },
];

/// The headings of the help, by what the commands under them need.
pub const GROUPS: [(&str, &[Capability]); 6] = [
    ("Commands for the work", &[Goals, Queue, Accounts, Background]),
    ("Commands for undo", &[Undo]),
    ("Commands for sessions", &[Sessions, ManageSessions]),
    ("Commands for the model", &[ChooseModel]),
    ("Commands for the project and other harnesses", &[Machine]),
    ("Commands for the window", &[Basics, Documents]),
];

pub static COMMANDS: LazyLock<Vec<Command<Action>>> = LazyLock::new(|| {
    let agent_commands =
        AGENT_COMMANDS.iter().enumerate().map(|(index, &Command { names, needs, argument, help, .. })| Command {
            names,
            needs,
            argument,
            action: Action::SlashCommand(index),
            help,
        });
    // Where both have a command, the window's wins: without an argument it asks, where the agent would only list.
    WINDOW_COMMANDS
        .into_iter()
        .chain(
            agent_commands.filter(|slash_command| WINDOW_COMMANDS.iter().all(|own| own.names != slash_command.names)),
        )
        .collect()
});

pub fn offered(capabilities: &[Capability]) -> impl Iterator<Item = &'static Command<Action>> {
    COMMANDS.iter().filter(|command| command.needs.is_among(capabilities))
}

/// Returns the command that does the same as an action, if the agent does not offer it.
pub fn withheld(action: Action, capabilities: &[Capability]) -> Option<&'static Command<Action>> {
    let is_meant = |command: &&Command<Action>| {
        command.action == action || (action == Action::RenameSession && command.names == ["rename"])
    };
    COMMANDS.iter().find(is_meant).filter(|command| !command.needs.is_among(capabilities))
}

/// Returns the command in a draft and its argument, or why it cannot run. An ordinary request gives `None`.
pub fn parse(draft: &str) -> Option<Result<(&'static Command<Action>, &str), String>> {
    let (name, _) = command_words(draft)?;
    Some(Command::find(&COMMANDS, draft).unwrap_or_else(|| Err(unknown_command(name))))
}
