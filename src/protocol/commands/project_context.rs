//! The slash commands for instructions, Skills, memory and MCP.

use crate::protocol::SlashCommand;

/// A slash command about instructions, Skills, memory or MCP servers.
#[derive(Clone, Debug, PartialEq)]
pub enum ContextCommand {
    Instructions {
        reload: bool,
    },
    Skills {
        reload: bool,
    },
    Activate(String),
    Memory,
    Remember(String),
    /// Removes the note with this number, or all notes for `None`.
    Forget(Option<usize>),
    Servers,
    ChangeServers(ServerChange),
}

/// What `/mcp` is asked to do to the MCP servers.
#[derive(Clone, Debug, PartialEq)]
pub enum ServerChange {
    Reload,
    Restart(String),
    Trust,
    Untrust,
}

impl ContextCommand {
    pub(crate) fn only_looks(&self) -> bool {
        matches!(
            self,
            Self::Instructions { reload: false } | Self::Skills { reload: false } | Self::Memory | Self::Servers
        )
    }
}

impl From<ContextCommand> for SlashCommand {
    fn from(slash_command: ContextCommand) -> Self {
        Self::ProjectContext(slash_command)
    }
}

pub(crate) fn reload(word: &str) -> Result<bool, &'static str> {
    if word.is_empty() || word == "reload" { Ok(word == "reload") } else { Err("reload, or nothing") }
}

pub(crate) fn forget(which: &str) -> Result<SlashCommand, &'static str> {
    let number = (which != "all").then(|| which.parse().or(Err("a note's number, or all"))).transpose()?;
    Ok(ContextCommand::Forget(number).into())
}

pub(crate) fn mcp(argument: &str) -> Result<SlashCommand, &'static str> {
    let change = match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => return Ok(ContextCommand::Servers.into()),
        ["reload"] => ServerChange::Reload,
        ["restart", name] => ServerChange::Restart(name.to_owned()),
        ["trust"] => ServerChange::Trust,
        ["untrust"] => ServerChange::Untrust,
        _ => return Err("reload, restart NAME, trust or untrust"),
    };
    Ok(ContextCommand::ChangeServers(change).into())
}
