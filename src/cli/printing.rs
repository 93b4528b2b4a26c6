//! `--print-instructions` and `--print-skills`.

use anyhow::Result;

use super::print;
use crate::agent::{LoadedFiles, instructions_text};
use crate::config::Settings;
use crate::frontends::headless::warn;

fn warn_of(problems: &[String]) {
    for problem in problems {
        warn(problem);
    }
}

pub fn instructions(settings: &Settings) -> Result<()> {
    let instructions = LoadedFiles::new(settings).instructions;
    warn_of(&instructions.problems);
    print(&instructions_text(&instructions))
}

pub fn skills(settings: &Settings) -> Result<()> {
    let skills = LoadedFiles::new(settings).skills;
    warn_of(&skills.problems);
    let rows =
        skills.all.iter().map(|skill| format!("{}\t{}\t{}\n", skill.name, skill.description, skill.folder.display()));
    print(&rows.collect::<String>())
}
