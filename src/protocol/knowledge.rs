//! The orders for instructions, Skills, memory and MCP.

use super::Order;

#[derive(Clone, Debug, PartialEq)]
pub enum KnowledgeOrder {
    Instructions {
        reload: bool,
    },
    Skills {
        reload: bool,
    },
    Activate(String),
    Memory,
    Remember(String),
    /// By its number; `None` is all.
    Forget(Option<usize>),
    Servers,
    ChangeServers(ServerChange),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ServerChange {
    Reload,
    Restart(String),
    Trust,
    Untrust,
}

impl KnowledgeOrder {
    pub(super) fn only_looks(&self) -> bool {
        matches!(
            self,
            Self::Instructions { reload: false } | Self::Skills { reload: false } | Self::Memory | Self::Servers
        )
    }
}

impl From<KnowledgeOrder> for Order {
    fn from(order: KnowledgeOrder) -> Self {
        Self::Knowledge(order)
    }
}

pub(super) fn reload(word: &str) -> Result<bool, &'static str> {
    if word.is_empty() || word == "reload" { Ok(word == "reload") } else { Err("reload, or nothing") }
}

pub(super) fn forget(which: &str) -> Result<Order, &'static str> {
    let number = (which != "all").then(|| which.parse().or(Err("a note's number, or all"))).transpose()?;
    Ok(KnowledgeOrder::Forget(number).into())
}

pub(super) fn mcp(argument: &str) -> Result<Order, &'static str> {
    let change = match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => return Ok(KnowledgeOrder::Servers.into()),
        ["reload"] => ServerChange::Reload,
        ["restart", name] => ServerChange::Restart(name.to_owned()),
        ["trust"] => ServerChange::Trust,
        ["untrust"] => ServerChange::Untrust,
        _ => return Err("reload, restart NAME, trust or untrust"),
    };
    Ok(KnowledgeOrder::ChangeServers(change).into())
}
