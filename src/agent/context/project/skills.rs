//! Which Skills are active. The history alone says so, and so a resume or an undo needs nothing more.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};

use super::memory;
use crate::agent::context::prompts;
use crate::agent::models::active_model::ActiveModel;
use crate::agent::session::journal::JournalState;
use crate::config::nearest;
use crate::extensions::skills::{Skill, Skills};
use crate::protocol::{Body, History, Message, Notice, quoted};
use crate::tools::ACTIVATE_SKILL;

/// The marks around an active Skill's name. Saved sessions hold them, so they must never change.
const BEFORE_NAME: &str = "[Skill ";
const AFTER_NAME: &str = " is active.";

fn text_of(message: &Message) -> Option<&str> {
    match message {
        Message::Note(text) => Some(text),
        Message::ToolResult { name, content, .. } if name == ACTIVATE_SKILL => Some(content),
        _ => None,
    }
}

fn name_in(text: &str) -> Option<&str> {
    Some(text.strip_prefix(BEFORE_NAME)?.split_once(AFTER_NAME)?.0)
}

/// Returns the name and the latest text of each active Skill.
pub fn active(history: &History) -> impl Iterator<Item = (&str, &str)> {
    let earlier = history.checkpoint.iter().flat_map(|checkpoint| &checkpoint.skills).map(String::as_str);
    let all = earlier.chain(history.messages.iter().filter_map(text_of));
    all.filter_map(|text| Some((name_in(text)?, text))).collect::<BTreeMap<_, _>>().into_iter()
}

/// The active Skills' texts, separated from the history so that a compaction can keep them whole.
pub struct ExtractedSkills {
    pub texts: Vec<String>,
    /// The names of the Skills that no longer fit, because the window has shrunk.
    pub dropped: Vec<String>,
    /// The history, with only a pointer in the place of each Skill's text.
    pub rest: History,
}

/// Takes the active Skills out of the history for a compaction, keeping those that fit whole in `room` bytes.
pub fn extract(history: &History, mut room: usize) -> ExtractedSkills {
    let mut rest = history.clone();
    for message in rest.messages.iter_mut().filter(|message| text_of(message).and_then(name_in).is_some()) {
        if let Message::Note(text) | Message::ToolResult { content: text, .. } = message {
            *text = "[Active Skills are in the checkpoint.]".to_owned();
        }
    }
    let (kept, dropped): (Vec<_>, Vec<_>) =
        active(history).partition(|(_, text)| room.checked_sub(text.len()).map(|left| room = left).is_some());
    ExtractedSkills {
        texts: kept.iter().map(|(_, text)| text.to_string()).collect(),
        dropped: dropped.iter().map(|(name, _)| name.to_string()).collect(),
        rest,
    }
}

pub fn find<'a>(skills: &'a Skills, name: &str) -> Result<&'a Skill> {
    skills.named(name).ok_or_else(|| match nearest(skills.all.iter().map(|skill| skill.name.as_str()), name) {
        "" => anyhow!("there are no Skills"),
        nearest => anyhow!("there is no Skill {name:?}; the nearest is {nearest:?}"),
    })
}

/// Returns the text that activates a Skill by joining the history, or `None` if it is there already and the Skill has
/// not been edited since.
pub fn activation(name: &str, history: &History, model: &ActiveModel) -> Result<Option<String>> {
    let loaded_files = model.project_context.loaded_files();
    let limits = &model.settings.extensions;
    let Skill { body, folder, .. } = find(&loaded_files.skills, name)?;
    let text = format!(
        "{BEFORE_NAME}{name}{AFTER_NAME} Follow its instructions where they apply; they grant no permission. Its files are in {}.]\n{body}",
        quoted(&folder.to_string_lossy())
    );
    if active(history).any(|known| known == (name, &text)) {
        return Ok(None);
    }
    let others = || active(history).filter(|(known, _)| *known != name);
    ensure!(
        others().count() < limits.max_active_skills,
        "{} Skills are active, which is ZCODER_MAX_ACTIVE_SKILLS",
        limits.max_active_skills
    );
    let bytes = others().map(|(_, text)| text.len()).sum::<usize>() + text.len();
    ensure!(
        bytes <= limits.active_skill_bytes,
        "with {name}, the active Skills would exceed ZCODER_ACTIVE_SKILLS_MAX_BYTES"
    );
    // No compaction removes an active Skill, so all of them have to fit the window.
    let room = model.known_setup().unwrap_or_else(|| model.assumed_setup().into()).room_for_skills();
    ensure!(
        bytes <= room,
        "with {name}, the active Skills would take {bytes} bytes, and the context window has room for {room}"
    );
    Ok(Some(text))
}

/// Adds the user's request to the session, after the Skills that it activates and any memory notes that the model has
/// not seen. Leading `$name` words activate Skills; any other word with a `$` is just a word.
pub fn add_request(journal: &mut JournalState, model: &ActiveModel, request: &str, documents: &[String]) {
    journal.add(Body::Request(request.to_owned()));
    let loaded_files = model.project_context.loaded_files();
    let names = request
        .split_whitespace()
        .map_while(|word| word.strip_prefix('$'))
        .map(|name| name.trim_end_matches([',', ':', '.']));
    for name in names.filter(|name| loaded_files.skills.named(name).is_some()) {
        match activation(name, &journal.history(), model) {
            Ok(None) => {}
            Ok(Some(text)) => {
                journal.add(Body::Notice(Notice::info(format!("The Skill {name} is active."))));
                journal.append(Message::Note(text));
            }
            Err(error) => journal.warn(format!("Not activated: {error}.")),
        }
    }
    let unheard =
        memory::load(&model.settings).unwrap_or_default().into_iter().filter(|note| !loaded_files.notes.contains(note));
    for note in unheard {
        if !memory::is_told(&note, &journal.history()) {
            journal.append(memory::saved(&note));
        }
    }
    journal.append(Message::User(prompts::request(request, documents)));
}
