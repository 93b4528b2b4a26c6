//! The table of slash commands, the window's own and the agent's, which also feeds the help and the reference page.

use std::sync::LazyLock;

use super::keys::Action;
use crate::protocol::{Command, ORDERS, command_words};

#[rustfmt::skip]
const OWN: [Command<Action>; 20] = [
    Command { names: &["model"], argument: "[NAME]", action: Action::PickModel, help: "Choose a model" },
    Command { names: &["host"], argument: "[HOST]", action: Action::NameHost, help: "Name the provider's server" },
    Command { names: &["key"], argument: "[KEY]", action: Action::EnterKey, help: "Enter the provider's key" },
    Command { names: &["open"], argument: "PATH", action: Action::OpenDocument, help: "Read a Markdown file in a tab" },
    Command { names: &["new", "clear"], argument: "", action: Action::NewSession, help: "Start a new session" },
    Command { names: &["sessions"], argument: "", action: Action::FocusSessions, help: "Focus the sessions" },
    Command { names: &["search"], argument: "[WORDS]", action: Action::SearchSessions, help: "Search the saved sessions" },
    Command { names: &["delete"], argument: "", action: Action::DeleteSession, help: "Delete the session" },
    Command { names: &["copy"], argument: "", action: Action::Copy, help: "Copy the selection, else all as Markdown" },
    Command { names: &["find"], argument: "", action: Action::Find, help: "Find in the transcript or document" },
    Command { names: &["sidebar"], argument: "", action: Action::ToggleSidebar, help: "Hide or show the sidebar" },
    Command { names: &["project"], argument: "[DIR]", action: Action::ChooseProject, help: "Open a recent project, or a folder" },
    Command { names: &["theme"], argument: "[NAME]", action: Action::ChooseTheme, help: "Choose a theme" },
    Command { names: &["colors"], argument: "", action: Action::TestCard, help: "Show a test card of colours and fine text" },
    Command { names: &["present"], argument: "", action: Action::Present, help: "Get ready for a shared screen, or go back" },
    Command { names: &["screenshot"], argument: "[FILE]", action: Action::Screenshot, help: "Save a picture of the window" },
    Command { names: &["terminal"], argument: "", action: Action::InspectRenderer, help: "Inspect the renderer" },
    Command { names: &["commands"], argument: "", action: Action::Palette, help: "Open the command palette" },
    Command { names: &["help", "?"], argument: "", action: Action::Help, help: "Show the help" },
    Command { names: &["quit", "exit"], argument: "", action: Action::Quit, help: "Quit" },
];

pub static COMMANDS: LazyLock<Vec<Command<Action>>> = LazyLock::new(|| {
    let orders = ORDERS.iter().enumerate().map(|(index, &Command { names, argument, help, .. })| Command {
        names,
        argument,
        action: Action::Order(index),
        help,
    });
    // Without an argument, the window asks where the agent would only list.
    OWN.into_iter().chain(orders.filter(|order| OWN.iter().all(|own| own.names != order.names))).collect()
});

/// The command in a draft and its argument, or why it cannot run. `None` for an ordinary request.
pub fn parse(draft: &str) -> Option<Result<(&'static Command<Action>, &str), String>> {
    let (name, _) = command_words(draft)?;
    let unknown = || Err(format!("Unknown command /{name}. /help lists them; a space in front sends it as text."));
    Some(Command::find(&COMMANDS, draft).unwrap_or_else(unknown))
}
