//! The commands for the project's instructions, Skills, agents, memory and check.

use super::{CommandContext, CommandResult, Parsed, as_request, at_once, done, not_done, when_idle};
use crate::agent::context::project::survey::Survey;
use crate::agent::context::project::{LoadedFiles, memory, reports, skills};
use crate::agent::custom_commands::{agent_command, skill_command};
use crate::agent::turn::checks;
use crate::protocol::*;
use crate::util::{blocking, counted, one_line};

pub fn check(command: &str) -> Parsed {
    let command = command.to_owned();
    at_once(move |cx| done(checks::set(&cx.session.services.settings, &command)?))
}

pub fn instructions(argument: &str) -> Parsed {
    reloading(argument, |cx| {
        let model = &cx.session.model.active;
        let setup = model.known_setup().unwrap_or_else(|| model.assumed_setup().into());
        let mut loaded_files = (*model.project_context.loaded_files()).clone();
        loaded_files.instructions = setup.sections.instructions.clone();
        show_survey(cx, "Instructions", loaded_files, Survey::sections)
    })
}

pub fn hooks(_: &str) -> Parsed {
    at_once(|cx| show_survey(cx, "Hooks", LoadedFiles::default(), Survey::hook_sections))
}

fn show_survey(
    cx: &mut CommandContext,
    title: &'static str,
    loaded_files: LoadedFiles,
    sections: fn(&Survey) -> Vec<Section>,
) -> CommandResult {
    let settings = cx.session.services.settings.clone();
    let report = move || Ok(CommandOutput::sheet(title, sections(&Survey::new(&settings, loaded_files))));
    cx.output_later(async move { blocking(report).await.map_err(|error| not_done(error).into()) })
}

pub fn skills(argument: &str) -> Parsed {
    reloading(argument, |cx| {
        Ok(Some(reports::skills(&cx.session.project_context().loaded_files(), &cx.journal.history())))
    })
}

/// Prepares a `report`, before which the project's files are read again if the argument is `reload`.
fn reloading(argument: &str, report: fn(&mut CommandContext) -> CommandResult) -> Parsed {
    match argument {
        "" => at_once(report),
        "reload" => when_idle(move |cx| {
            cx.session.project_context().reread(cx.journal);
            report(cx)
        }),
        _ => Err("reload, or nothing"),
    }
}

pub fn skill(argument: &str) -> Parsed {
    let (name, arguments) = name_and_rest(argument.trim_start_matches('$'));
    if !arguments.is_empty() {
        return as_request(move |cx| {
            let loaded_files = cx.session.project_context().loaded_files();
            let command = match skills::find(&loaded_files.skills, &name) {
                Ok(skill) if skill.is_for_user => Ok(skill_command(skill)),
                Ok(_) => Err(format!("{name} has user-invocable: false, and so takes no arguments")),
                Err(error) => Err(not_done(error)),
            };
            submit(cx, command, &format!("skill {name}"), &arguments)
        });
    }
    when_idle(move |cx| {
        let activation =
            skills::activation(&name, &cx.journal.history(), &cx.session.model.active).map_err(not_done)?;
        let Some(note) = activation else { return done(format!("{name} is active already")) };
        cx.journal.add_between_turns(&format!("The Skill {name} is active."), vec![Message::Note(note)]);
        cx.session.model.active.show_context(cx.journal);
        done(format!("Activated {name}"))
    })
}

pub fn agent(argument: &str) -> Parsed {
    let (name, task) = name_and_rest(argument);
    if name.is_empty() {
        return at_once(list_agents);
    } else if task.is_empty() {
        return Err("an agent's name and a task, or nothing");
    }
    as_request(move |cx| {
        let loaded_files = cx.session.project_context().loaded_files();
        let command = loaded_files.agents.find(&name).map(agent_command);
        let command = command.ok_or(format!("There is no agent {name}. /agent alone lists them"));
        submit(cx, command, &format!("agent {name}"), &task)
    })
}

fn list_agents(cx: &mut CommandContext) -> CommandResult {
    let agents = &cx.session.project_context().loaded_files().agents;
    let mut rows: Vec<_> = agents.all.iter().map(|agent| InfoRow::new(&agent.name, &agent.description)).collect();
    if rows.is_empty() {
        rows.push(InfoRow::new("None", "An agent is a NAME.md under .claude/agents, in the project or your home"));
    }
    let mut sections = vec![("To start with /agent NAME TASK", rows)];
    if !agents.problems.is_empty() {
        sections.push(reports::problems(&agents.problems));
    }
    Ok(Some(CommandOutput::sheet("Named agents", sections)))
}

fn name_and_rest(argument: &str) -> (String, String) {
    let (name, rest) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
    (name.to_owned(), rest.trim().to_owned())
}

/// Starts a turn as if the user had typed this custom `command`. If there is none, what they have `typed` in its place
/// goes back to the draft.
fn submit(cx: &mut CommandContext, command: Result<String, String>, typed: &str, arguments: &str) -> CommandResult {
    let command = command.inspect_err(|_| cx.journal.emit(EventKind::Returned(format!("/{typed} {arguments}"))))?;
    cx.session.submit(cx.journal, format!("/{command} {arguments}"), Vec::new(), None);
    Ok(None)
}

pub fn memory(_: &str) -> Parsed {
    at_once(|cx| Ok(Some(reports::notes(&memory::load(&cx.session.services.settings).map_err(not_done)?))))
}

pub fn remember(note: &str) -> Parsed {
    let mut note = one_line(note);
    when_idle(move |cx| {
        let settings = &cx.session.services.settings;
        settings.keys.mask(&mut note);
        let number = memory::remember(settings, &note).map_err(not_done)?;
        cx.journal.add_between_turns(&format!("Remembered: {note}"), Vec::new());
        cx.session.model.active.show_context(cx.journal);
        done(format!("Saved as note {number}"))
    })
}

pub fn forget(which: &str) -> Parsed {
    let number = match which {
        "all" => None,
        number => Some(number.parse().or(Err("a note's number, or all"))?),
    };
    when_idle(move |cx| {
        let services = &cx.session.services;
        let gone = memory::forget(&services.settings, number).map_err(not_done)?;
        let told = gone.iter().filter(|note| memory::is_told(note, &cx.journal.history()));
        let retractions = told.map(|note| memory::removed(note)).collect();
        cx.journal.add_between_turns(&format!("Forgot: {}", gone.join("; ")), retractions);
        let mut files = (*cx.session.project_context().loaded_files()).clone();
        files.notes.retain(|note| !gone.contains(note));
        cx.session.project_context().publish(files);
        cx.session.model.active.show_context(cx.journal);
        done(format!("Removed {}", counted(gone.len(), "note")))
    })
}
