//! The prompts of MCP servers, which are slash commands of the form `/SERVER:PROMPT`.

use serde::{Deserialize, Serialize};

/// The MCP prompts that a client can offer as slash commands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompts {
    /// The names of all servers, including those that have yet to start and list theirs.
    pub servers: Vec<String>,
    pub listed: Vec<PromptChoice>,
}

/// An MCP prompt or a custom command, as completion and the help list it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromptChoice {
    /// The command's name. That of an MCP prompt has the form `SERVER:PROMPT`.
    pub name: String,
    /// The prompt's arguments as the help shows them, such as `FILE [FOCUS]`.
    pub argument: String,
    pub needs_argument: bool,
    pub description: String,
}

/// A prompt as the user has typed it.
pub struct PromptCommand {
    pub server: String,
    /// The command's name, in the form `SERVER:PROMPT`.
    pub name: String,
    pub arguments: String,
}

impl Prompts {
    /// Returns the command in a text that names one of the servers. Clients send that text as they do a request.
    pub fn command(&self, text: &str) -> Option<PromptCommand> {
        let (name, arguments) = super::slash_words(text)?;
        // An editor's name for a server may hold spaces, which a command's cannot.
        let prefix = |server: &str| format!("{}:", server.replace(char::is_whitespace, "_"));
        let server = self.servers.iter().find(|server| name.starts_with(&prefix(server)))?;
        Some(PromptCommand { server: server.clone(), name: name.to_owned(), arguments: arguments.to_owned() })
    }
}
