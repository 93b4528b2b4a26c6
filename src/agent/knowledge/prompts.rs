//! Runs an MCP server's prompt, which the user has typed as `/SERVER:PROMPT ARGUMENTS`.

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::Knowledge;
use crate::agent::card::Card;
use crate::agent::job::Job;
use crate::agent::prompt;
use crate::agent::turn::End;
use crate::config::Settings;
use crate::extensions::mcp::files;
use crate::protocol::{Message, PromptChoice, PromptCommand, Prompts, ToolCard};
use crate::tools::{Report, Supervisor, counted};
use crate::workspace::output::abridge;

/// Returns the names of the servers, by which a client knows a prompt's command before any has been listed.
pub fn before_start(settings: &Settings) -> Prompts {
    let servers = files::load(settings).servers.into_iter().map(|server| server.name).collect();
    Prompts { servers, listed: Vec::new() }
}

impl Knowledge {
    pub(super) fn prompts(&self) -> Prompts {
        let mut prompts = Prompts::default();
        for server in self.edition().servers {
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
pub async fn run(job: Job, command: PromptCommand, typed: Message, documents: Vec<String>) -> End {
    let fetched = fetch(&job, &command).await;
    let mut text = match fetched {
        _ if job.context.cancel.is_cancelled() => {
            job.journal().lock().retract(&typed);
            return End::Stopped;
        }
        Ok(text) => text,
        Err(error) => {
            let mut reason = format!("/{} cannot run: {error:#}", command.name);
            job.environment.settings.keys.mask(&mut reason);
            return End::Failed(reason);
        }
    };
    text = abridge(&text, job.model.fit(job.context.clone()).output_limit);

    // The card lets the user read what is sent in their name.
    let card = Card::add(&job, ToolCard::new("get_prompt", command.name.clone()));
    card.announce(&json!({"name": command.name}));
    card.starting(None).await;
    {
        let mut journal = job.journal().lock();
        card.close(&Report::success(counted(text.lines().count(), "line", "lines"), text.clone()), &mut journal);
        journal.retract(&typed);
        journal.append(Message::User(prompt::request(&text, &documents)));
    }
    job.usual_turn().await
}

async fn fetch(job: &Job, command: &PromptCommand) -> Result<String> {
    let cancel = &job.context.cancel;
    let (server, catalog) = job.model.knowledge.ready_server(&command.server, job.journal(), cancel).await?;
    let found = catalog.prompts.iter().find(|prompt| prompt.command(&command.server) == command.name);
    let prompt =
        found.with_context(|| format!("{} has no such prompt. /mcp lists those that it has.", command.server))?;
    let text = server.get_prompt(&prompt.name, prompt.read_arguments(&command.arguments)?, cancel).await?;
    ensure!(!text.trim().is_empty(), "the prompt is empty");
    Ok(text)
}
