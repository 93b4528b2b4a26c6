//! The one table of slash commands, which also feeds the help and the reference page.

use super::keys::Action;

pub struct Command {
    /// The first is the usual one.
    pub names: &'static [&'static str],
    /// Empty if it takes none, and in brackets if it can do without.
    pub argument: &'static str,
    pub action: Action,
    pub help: &'static str,
}

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    Command { names: &["model"], argument: "[NAME]", action: Action::PickModel, help: "Choose a model" },
    Command { names: &["open"], argument: "PATH", action: Action::OpenDocument, help: "Read a Markdown file in a tab" },
    Command { names: &["new", "clear"], argument: "", action: Action::NewSession, help: "Start a new session" },
    Command { names: &["sessions"], argument: "", action: Action::FocusSessions, help: "Focus the sessions" },
    Command { names: &["copy"], argument: "", action: Action::Copy, help: "Copy the selection, else all as Markdown" },
    Command { names: &["find"], argument: "", action: Action::Find, help: "Find in the transcript or document" },
    Command { names: &["sidebar"], argument: "", action: Action::ToggleSidebar, help: "Hide or show the sidebar" },
    Command { names: &["terminal"], argument: "", action: Action::InspectRenderer, help: "Inspect the renderer" },
    Command { names: &["commands"], argument: "", action: Action::Palette, help: "Open the command palette" },
    Command { names: &["help", "?"], argument: "", action: Action::Help, help: "Show the help" },
    Command { names: &["quit", "exit"], argument: "", action: Action::Quit, help: "Quit" },
];

impl Command {
    pub fn needs_argument(&self) -> bool {
        !self.argument.is_empty() && !self.argument.starts_with('[')
    }

    /// `/new, /clear`.
    pub fn usage(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|name| format!("/{name}")).collect();
        format!("{} {}", names.join(", "), self.argument).trim_end().to_owned()
    }
}

/// The command in a draft and its argument, or why it cannot run. `None` for an ordinary request,
/// which may well start with a path such as `/etc/hosts`.
pub fn parse(draft: &str) -> Option<Result<(&'static Command, &str), String>> {
    let text = draft.trim_end().strip_prefix('/')?;
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    if name.contains(['/', '.', '*']) {
        return None;
    }
    Some(match COMMANDS.iter().find(|command| command.names.contains(&name)) {
        Some(command) if command.argument.is_empty() && !argument.is_empty() => {
            Err(format!("/{name} takes no argument"))
        }
        Some(command) if command.needs_argument() && argument.is_empty() => {
            Err(format!("/{name} needs a {}", command.argument))
        }
        Some(command) => Ok((command, argument.trim())),
        None => Err(format!("Unknown command /{name}. /help lists them; a space in front sends it as text.")),
    })
}
