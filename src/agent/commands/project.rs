//! The commands for the project's instructions, Skills, memory and check.

use super::{CommandContext, CommandResult, Parsed, at_once, done, when_idle};
use crate::agent::context::project::survey::Survey;
use crate::agent::context::project::{LoadedFiles, memory, reports, skills};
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

pub fn skill(name: &str) -> Parsed {
    let name = name.trim_start_matches('$').to_owned();
    when_idle(move |cx| {
        let activation =
            skills::activation(&name, &cx.journal.history(), &cx.session.model.active).map_err(not_done)?;
        let Some(note) = activation else { return done(format!("{name} is active already")) };
        cx.journal.add_between_turns(&format!("The Skill {name} is active."), vec![Message::Note(note)]);
        cx.session.model.active.show_context(cx.journal);
        done(format!("Activated {name}"))
    })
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

fn not_done(error: anyhow::Error) -> String {
    format!("Not done: {error:#}")
}
