//! Runs an MCP server's prompt, which the user has typed as `/SERVER:PROMPT ARGUMENTS`.

use anyhow::{Context as _, Result, ensure};

use super::ProjectContext;
use crate::agent::custom_commands::show_request;
use crate::agent::turn::WorkResult;
use crate::agent::turn::context::TurnContext;
use crate::config::Settings;
use crate::extensions::mcp::files;
use crate::protocol::{Activity, Content, EventKind, Message, PromptChoice, PromptCommand, Prompts};

/// Returns the names of the servers, by which a client knows a prompt's command before any has been listed.
pub fn before_start(settings: &Settings) -> Prompts {
    let servers = files::load(settings).servers.into_iter().map(|server| server.name).collect();
    Prompts { servers, listed: Vec::new() }
}

impl ProjectContext {
    pub(crate) fn prompts(&self) -> Prompts {
        let mut prompts = Prompts::default();
        for server in self.context_snapshot().servers {
            let name = &server.definition.name;
            prompts.servers.push(name.clone());
            for prompt in &server.catalog().unwrap_or_default().prompts {
                prompts.listed.push(PromptChoice {
                    name: prompt.command(name),
                    argument: prompt.usage(),
                    needs_argument: prompt.needs_argument(),
                    description: prompt.description.clone(),
                });
            }
        }
        prompts
    }
}

/// Puts the prompt's text in the place of the typed command, which is the last message, and runs the turn.
pub async fn run(cx: TurnContext, command: PromptCommand, typed: Message, documents: Vec<String>) -> WorkResult {
    cx.journal().lock().emit(EventKind::Activity(Activity::Tool(format!("/{}", command.name))));
    let fetched = fetch(&cx, &command).await;
    let text = match fetched {
        _ if cx.tool_context.cancel.is_cancelled() => {
            cx.journal().lock().retract(&typed);
            return WorkResult::Stopped;
        }
        Ok(text) => text,
        Err(error) => {
            let mut reason = format!("/{} cannot run: {error:#}", command.name);
            cx.settings().keys.mask(&mut reason);
            return WorkResult::Failed(reason);
        }
    };

    show_request(&command.name, text.clone(), &cx).await;
    {
        let mut journal = cx.journal().lock();
        journal.retract(&typed);
        journal.append(Message::User(Content::request(&text, typed.attachments().cloned().collect(), &documents)));
    }
    cx.usual_turn().await
}

async fn fetch(cx: &TurnContext, command: &PromptCommand) -> Result<String> {
    let cancel = &cx.tool_context.cancel;
    let (server, catalog) = cx.model.project_context.ready_server(&command.server, cx.journal(), cancel).await?;
    let found = catalog.prompts.iter().find(|prompt| prompt.command(&command.server) == command.name);
    let prompt =
        found.with_context(|| format!("{} has no such prompt. /mcp lists those that it has.", command.server))?;
    let text = server.get_prompt(&prompt.name, prompt.read_arguments(&command.arguments)?, cancel).await?;
    ensure!(!text.trim().is_empty(), "the prompt is empty");
    Ok(text)
}
