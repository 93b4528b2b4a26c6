//! The MCP servers that an editor forwards with `session/new` and `session/load`.

use agent_client_protocol_schema::v1::McpServer;
use serde_json::{Value, json};

use crate::config::{ForwardedServer, ForwardedTransport};
use crate::protocol::{Notice, quoted};

/// The servers that can be used, and a warning for each of the others.
#[derive(Default)]
pub struct Forwarded {
    pub servers: Vec<ForwardedServer>,
    pub warnings: Vec<Notice>,
}

/// Takes the servers out of a request's parameters. Each is read by itself, because an editor forwards all of its
/// user's servers, and the schema's types would refuse the whole request for one that they do not know.
pub fn take(params: &mut Value) -> Forwarded {
    let mut forwarded = Forwarded::default();
    let Some(members) = params.as_object_mut() else { return forwarded };
    let list = members.entry("mcpServers").or_insert(json!([]));
    let entries = list.as_array_mut().map(std::mem::take).unwrap_or_default();
    for entry in entries {
        let name = entry["name"].as_str().unwrap_or_default().to_owned();
        match transport(entry) {
            Ok(_) if name.is_empty() => forwarded.warnings.push(left_out(&name, "it has no name")),
            Ok(transport) => forwarded.servers.push(ForwardedServer { name, transport }),
            Err(reason) => forwarded.warnings.push(left_out(&name, &reason)),
        }
    }
    forwarded
}

pub fn left_out(name: &str, reason: &str) -> Notice {
    Notice::warning(format!("The editor's MCP server {} is left out: {reason}.", quoted(name)))
}

fn transport(mut entry: Value) -> Result<ForwardedTransport, String> {
    let kind = entry["type"].as_str().unwrap_or("stdio");
    if !["stdio", "http"].contains(&kind) {
        return Err(format!("the transport {} is not supported; stdio and http are", quoted(kind)));
    }
    if let Some(members) = entry.as_object_mut() {
        // zcoder's clients may leave out the lists that are empty.
        for list in ["args", "env", "headers"] {
            members.entry(list).or_insert(json!([]));
        }
    }
    match serde_json::from_value(entry) {
        Ok(McpServer::Stdio(server)) => Ok(ForwardedTransport::Stdio {
            command: server.command.to_string_lossy().into_owned(),
            args: server.args,
            env: server.env.into_iter().map(|variable| (variable.name, variable.value)).collect(),
        }),
        Ok(McpServer::Http(server)) => Ok(ForwardedTransport::Http {
            url: server.url,
            headers: server.headers.into_iter().map(|header| (header.name, header.value)).collect(),
        }),
        // The parser's own message could quote a header, and so a token.
        _ => Err("it needs a command or a url, and its env or headers as a list of names and values".to_owned()),
    }
}
