//! The window's own slash commands, which join the agent's in one registry.

use std::sync::LazyLock;

use super::input::bindings::Action;
use crate::protocol::Capability::*;
use crate::protocol::{Capability, Command, CommandRegistry, Handler, Status};

/// The window has a `/model`, a `/host` and a `/commit` too: without an argument it asks, where the agent would only
/// print. Its `/diff` opens a tab, and its `/worktree` only gives the agent's a key.
#[rustfmt::skip]
static WINDOW_COMMANDS: LazyLock<Vec<Command<Action>>> = LazyLock::new(|| vec![
    Command::new(&["model"], "[NAME]", ChooseModel, Action::PickModel, "Choose a model"),
    Command::new(&["host"], "[HOST]", ChooseModel, Action::NameHost, "Name the provider's server"),
    Command::new(&["key"], "[KEY]", ChooseModel, Action::EnterKey, "Enter the provider's key"),
    Command::new(&["open"], "[PATH[:LINE]]", Documents, Action::OpenDocument, "Read a file in a tab; alone, choose one"),
    Command::new(&["attach"], "[PATH]", Attachments, Action::Attach, "Attach a picture or a text file from anywhere"),
    Command::new(&["view"], "", Basics, Action::OpenAttachment, "Open a picture or an attachment of the draft, or one in view"),
    Command::new(&["draft"], "", Basics, Action::EditDraft, "Edit the draft in your editor"),
    Command::new(&["editor"], "[PATH[:LINE]]", Machine, Action::OpenEditor, "Open your editor at a line, or where the tab is"),
    Command::new(&["shell"], "[COMMAND]", Basics, Action::Shell, "Open your shell in a tab; a command is put on its line, unrun"),
    Command::new(&["input"], "", Basics, Action::StepIn, "Step into the running command, to answer it"),
    Command::new(&["beside"], "", Basics, Action::ToggleBeside, "Put the tabs beside the transcript, or in its place"),
    Command::new(&["diff"], "[turn|session|uncommitted]", Undo, Action::Review, "Review what this session has changed, or another scope"),
    Command::new(&["commit"], "[MESSAGE]", Review, Action::Commit, "Commit what is staged; alone, edit a message that the model drafts"),
    Command::new(&["new", "clear"], "", Sessions, Action::NewSession, "Start a new session"),
    Command::new(&["worktree"], "[NAME]", Forks, Action::NewWorktree, "Start a new session in a Git worktree of its own"),
    Command::new(&["next"], "", LiveSessions, Action::NextSession, "Go to the next session that needs you"),
    Command::new(&["sessions"], "", Sessions, Action::FocusSessions, "Focus the sessions"),
    Command::new(&["search"], "[WORDS]", ManageSessions, Action::SearchSessions, "Search the saved sessions"),
    Command::new(&["delete"], "", ManageSessions, Action::DeleteSession, "Delete the session"),
    Command::new(&["replay"], "[ID]", Sessions, Action::Replay, "Play this session, or another, as if it were live"),
    Command::new(&["copy"], "", Basics, Action::Copy, "Copy the selection, else all as Markdown"),
    Command::new(&["find"], "", Basics, Action::Find, "Find in the transcript or document"),
    Command::new(&["sidebar"], "", Basics, Action::ToggleSidebar, "Hide or show the sidebar"),
    Command::new(&["project"], "[DIR]", Machine, Action::ChooseProject, "Open a recent project, or a folder"),
    Command::new(&["theme"], "[NAME]", Basics, Action::ChooseTheme, "Choose a theme"),
    Command::new(&["colors"], "", Basics, Action::TestCard, "Show a test card of colours and fine text"),
    Command::new(&["present"], "", Basics, Action::Present, "Get ready for a shared screen, or go back"),
    Command::new(&["show-keys"], "", Basics, Action::ShowKeys, "Show or hide the keys pressed while presenting"),
    Command::new(&["screenshot"], "[FILE]", Basics, Action::Screenshot, "Save a picture of the window"),
    Command::new(&["terminal"], "", Basics, Action::InspectRenderer, "Show which graphics adapter draws the window, and how"),
    Command::new(&["commands"], "", Basics, Action::Palette, "Open the command palette"),
    Command::new(&["help", "?"], "", Basics, Action::Help, "Show the help"),
    Command::new(&["quit", "exit"], "", Basics, Action::Quit, "Quit"),
]);

/// The headings of the help, by what the commands under them need.
pub const GROUPS: [(&str, &[Capability]); 6] = [
    ("Commands for the work", &[Modes, Goals, Queue, Reports, Background]),
    ("Commands for review and undo", &[Undo, Review]),
    ("Commands for sessions", &[Sessions, ManageSessions, LiveSessions, Forks, Worktrees]),
    ("Commands for the model", &[ChooseModel]),
    ("Commands for the project and other harnesses", &[Machine]),
    ("Commands for the window", &[Basics, Documents, Attachments]),
];

/// Returns all the commands of a window whose agent has this status.
pub fn registry(status: &Status) -> CommandRegistry<Action> {
    CommandRegistry::new(&WINDOW_COMMANDS, status)
}

/// Returns the command that does the same as an action, if there is one.
pub fn for_action(action: Action, commands: &CommandRegistry<Action>) -> Option<&Command<Handler<Action>>> {
    if action == Action::RenameSession {
        return commands.named("rename");
    }
    commands.all().iter().find(|command| matches!(command.handler, Handler::Client(own) if own == action))
}

/// Returns whether the agent offers what an action needs.
pub fn is_offered(action: Action, commands: &CommandRegistry<Action>) -> bool {
    for_action(action, commands).is_none_or(|command| commands.offers(command))
}

#[cfg(test)]
mod tests {
    use super::WINDOW_COMMANDS;
    use crate::protocol::CLIENT_COMMANDS;

    #[test]
    fn the_agent_knows_every_name_that_would_hide_a_custom_command() {
        let also_the_agents = ["model", "host", "diff", "commit", "worktree"];
        for name in WINDOW_COMMANDS.iter().flat_map(|command| &command.names) {
            assert!(CLIENT_COMMANDS.contains(&name.as_str()) || also_the_agents.contains(&name.as_str()), "{name}");
        }
    }
}
