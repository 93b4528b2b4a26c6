//! The slash commands that are sent as requests: custom commands, Skills, named agents and `/init`.
//!
//! A client knows them from the status, and submits the typed text as it would any request. So they queue behind a
//! turn, and cross the remote link.

mod expansion;
mod init;

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::commands;
use super::context::project::{LoadedFiles, skills};
use super::context::prompts;
use super::delegation::named;
use super::session::tool_card::Card;
use super::turn::context::TurnContext;
use super::turn::intent::Intent;
use super::turn::user_request::Expansion;
use super::turn::{Turn, TurnOptions, WorkResult, admission};
use crate::extensions::agents::Agent;
use crate::extensions::skills::{Skill, Skills};
use crate::extensions::template::Template;
use crate::protocol::*;
use crate::tools::{Supervisor, ToolOutput};
use crate::util::counted;

const INIT: &str = "init";
const INIT_HELP: &str = "Draft an AGENTS.md for the project, or improve the one that it has";
/// A longer description is cut in the status, which is sent whole at each change.
const MAX_LISTED_CHARS: usize = 160;

/// One of these commands, as the user has typed it.
pub struct Call {
    /// The whole text, which goes back to the draft if the command cannot run.
    typed: String,
    name: String,
    arguments: String,
    target: Target,
}

impl Call {
    /// Returns whether the call is likely to change files.
    pub fn may_write(&self) -> bool {
        let wording = match &self.target {
            Target::Command(template) | Target::Skill(Skill { template, .. }) => &template.text,
            Target::Agent(agent) if agent.tools.allows_edits() => &self.arguments,
            Target::Agent(_) => return false,
            Target::Init => return true,
        };
        !Intent::of(wording).rules_out_edits()
    }
}

/// What a command's name stands for.
enum Target {
    Command(Template),
    Skill(Skill),
    Agent(Agent),
    Init,
}

/// A request that is ready to be sent.
struct Prepared {
    expansion: Expansion,
    /// The note that activates the request's Skill.
    skill: Option<Note>,
    /// The sub-agent that gets the request in the place of the session's own model.
    agent: Option<Agent>,
    draft: Option<init::Draft>,
}

/// Returns what has this name already, so that a custom command cannot have it.
pub fn owner_of(name: &str, skills: &Skills) -> Option<&'static str> {
    if is_built_in(name) {
        Some("built in")
    } else {
        skills.named(name).filter(|skill| skill.is_for_user).map(|_| "a Skill")
    }
}

fn is_built_in(name: &str) -> bool {
    CLIENT_COMMANDS.contains(&name) || commands::exists(name)
}

/// Returns the name of the command that starts a Skill.
pub fn skill_command(skill: &Skill) -> String {
    if is_built_in(&skill.name) { format!("skill:{}", skill.name) } else { skill.name.clone() }
}

/// Returns the name of the command that hands a task to an agent.
pub fn agent_command(agent: &Agent) -> String {
    format!("agent:{}", agent.name)
}

impl LoadedFiles {
    /// Returns the commands as clients list them.
    pub fn command_choices(&self) -> Arc<[PromptChoice]> {
        let choice = |name: String, hint: &str, description: &str| PromptChoice {
            name,
            argument: hint.to_owned(),
            needs_argument: !hint.starts_with('['),
            description: description.chars().take(MAX_LISTED_CHARS).collect(),
        };
        let mut choices = Vec::new();
        for command in &self.commands.all {
            choices.push(choice(command.name.clone(), &command.template.hint, &command.description));
        }
        for skill in self.skills.all.iter().filter(|skill| skill.is_for_user) {
            choices.push(choice(skill_command(skill), &skill.template.hint, &skill.description));
        }
        for agent in &self.agents.all {
            choices.push(choice(agent_command(agent), "TASK", &agent.description));
        }
        if choices.iter().all(|choice| choice.name != INIT) {
            choices.push(choice(INIT.to_owned(), "[WISHES]", INIT_HELP));
        }
        choices.into()
    }

    /// Returns the call in a request that starts with the name of one of these commands.
    pub(super) fn call_in(&self, request: &str) -> Option<Call> {
        let (name, arguments) = slash_words(request)?;
        let command = || self.commands.named(name).map(|command| Target::Command(command.template.clone()));
        let is_skill = |skill: &&Skill| skill.is_for_user && skill_command(skill) == name;
        let skill = || self.skills.all.iter().find(is_skill).cloned().map(Target::Skill);
        let agent = || self.agents.all.iter().find(|agent| agent_command(agent) == name).cloned().map(Target::Agent);
        let target = command().or_else(skill).or_else(agent).or((name == INIT).then_some(Target::Init))?;
        Some(Call { typed: request.to_owned(), name: name.to_owned(), arguments: arguments.to_owned(), target })
    }
}

/// Puts the request that a call stands for in the place of the `typed` message, which is the last, and runs the turn.
pub async fn run(cx: TurnContext, call: Call, typed: Message, documents: Vec<String>) -> WorkResult {
    // The user's hooks see the command as it was typed, before any shell line of it runs.
    if let Err(end) = admission::admit_first(&cx).await {
        return end;
    }
    {
        let mut journal = cx.journal().lock();
        journal.retract(&typed);
        journal.emit(EventKind::Activity(Activity::Tool(format!("/{}", call.name))));
    }
    let give_back = |end| {
        cx.journal().lock().emit(EventKind::Returned(call.typed.clone()));
        end
    };
    let Prepared { expansion, skill, agent, draft } = match prepare(&call, &cx).await {
        _ if cx.tool_context.cancel.is_cancelled() => return give_back(WorkResult::Stopped),
        Ok(prepared) => prepared,
        Err(error) => return give_back(WorkResult::Failed(format!("/{} was not sent: {error:#}", call.name))),
    };
    // An agent's task is sent as it was typed.
    if !matches!(call.target, Target::Agent(_)) {
        let parts: Vec<_> = skill.iter().map(|note| note.text.as_str()).chain([expansion.text.as_str()]).collect();
        show_request(&call.name, parts.join("\n\n"), &cx).await;
    }
    let content = Content::request(&expansion.text, typed.attachments().cloned().collect(), &documents);
    if let Some(agent) = agent {
        return match named::run_for_user(agent, content, expansion, &cx).await {
            failure @ WorkResult::Failed(_) => give_back(failure),
            end => end,
        };
    }

    let sent = Message::User(content);
    {
        let mut journal = cx.journal().lock();
        if let Some(note) = skill {
            journal.append_note(note);
        }
        journal.append(sent.clone());
    }
    let end = Turn::new(cx.clone(), TurnOptions::usual(cx.settings())).expanded(Some(expansion)).run().await;
    if matches!(end, WorkResult::Failed(_)) && cx.journal().lock().retract(&sent) {
        return give_back(end);
    }
    if let Some(draft) = draft {
        draft.review(&cx).await;
    }
    end
}

async fn prepare(call: &Call, cx: &TurnContext) -> Result<Prepared> {
    // A server that cannot be reached is reported by the turn, which also offers the remedy.
    let setup = cx.tool_context.cancel.run_until_cancelled(cx.model.setup()).await.and_then(Result::ok);
    let window = setup.map_or_else(|| cx.model.assumed_setup().window, |setup| setup.window) as usize;
    let plain = |expansion| Prepared { expansion, skill: None, agent: None, draft: None };
    let arguments = call.arguments.as_str();
    match &call.target {
        Target::Init => {
            let draft = init::Draft::begin(cx)?;
            let expansion = draft.request(arguments, window, cx).await?;
            Ok(Prepared { draft: Some(draft), ..plain(expansion) })
        }
        Target::Agent(agent) => {
            ensure!(!arguments.is_empty(), "it needs a TASK");
            let expansion = Expansion { text: arguments.to_owned(), wording: arguments.to_owned() };
            Ok(Prepared { agent: Some(agent.clone()), ..plain(expansion) })
        }
        Target::Command(template) => {
            let agent = named::for_template(template, &call.name, cx)?;
            Ok(Prepared { agent, ..plain(expansion::expand(template, arguments, window, cx).await?) })
        }
        Target::Skill(skill) => {
            let agent = named::for_template(&skill.template, &call.name, cx)?;
            let Expansion { text, wording } = expansion::expand(&skill.template, arguments, window, cx).await?;
            if let Some(agent) = agent {
                let text = skills::note_text(skill, &text);
                return Ok(Prepared { agent: Some(agent), ..plain(Expansion { text, wording }) });
            }
            let history = cx.journal().lock().history();
            let note = skills::activation_with(skill, &text, &history, &cx.model)?;
            let text = prompts::follow_skill(&skill.name, arguments);
            Ok(Prepared { skill: note, ..plain(Expansion { text, wording }) })
        }
    }
}

/// Adds the card that lets the user read what is sent in their name.
pub(super) async fn show_request(name: &str, text: String, cx: &TurnContext) {
    let card = Card::add(cx, ToolCard::new("get_prompt", name.to_owned()).of_kind(ToolKind::Inspect));
    card.announce(&serde_json::json!({"name": name}));
    card.starting(None).await;
    card.close(&ToolOutput::success(counted(text.lines().count(), "line"), text), &mut cx.journal().lock());
}
