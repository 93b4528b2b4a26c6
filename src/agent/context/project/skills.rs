//! Which Skills are active. The history alone says so, and so a resume or an undo needs nothing more.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};

use super::memory;
use crate::agent::models::active_model::ActiveModel;
use crate::agent::session::journal::JournalState;
use crate::config::nearest;
use crate::extensions::skills::{Skill, Skills};
use crate::protocol::*;
use crate::util::take_room;

/// Returns the name and text of the Skill that a message activates, if it activates one.
fn skill_in(message: &Message) -> Option<(&str, &str)> {
    match message {
        Message::Note(Note { kind: NoteKind::Skill(name), text, .. }) => Some((name, text)),
        Message::ToolResult { skill: Some(name), content, .. } => Some((name, content)),
        _ => None,
    }
}

/// Returns the name and the latest text of each active Skill.
pub fn active(history: &History) -> impl Iterator<Item = (&str, &str)> {
    let condensed = history.checkpoint.iter().flat_map(|checkpoint| &checkpoint.skills);
    let earlier = condensed.map(|skill| (skill.name.as_str(), skill.text.as_str()));
    earlier.chain(history.messages.iter().filter_map(skill_in)).collect::<BTreeMap<_, _>>().into_iter()
}

pub fn is_active(name: &str, history: &History) -> bool {
    active(history).any(|(known, _)| known == name)
}

/// The active Skills, separated from the history so that a compaction can keep them whole.
pub struct ExtractedSkills {
    pub kept: Vec<ActiveSkill>,
    /// The names of the Skills that no longer fit, because the window has shrunk.
    pub dropped: Vec<String>,
    /// The history, with only a pointer in the place of each Skill's text.
    pub rest: History,
}

/// Takes the active Skills out of the history for a compaction, keeping those that fit whole in `free_bytes`.
pub fn extract(history: &History, mut free_bytes: usize) -> ExtractedSkills {
    const POINTER: &str = "[Active Skills are in the checkpoint.]";
    let mut extracted = ExtractedSkills { kept: Vec::new(), dropped: Vec::new(), rest: history.clone() };
    for message in &mut extracted.rest.messages {
        match message {
            Message::Note(note @ Note { kind: NoteKind::Skill(_), .. }) => *note = Note::fact(POINTER),
            Message::ToolResult { skill: skill @ Some(_), content, .. } => {
                *skill = None;
                *content = POINTER.to_owned();
            }
            _ => {}
        }
    }
    for (name, text) in active(history) {
        if take_room(&mut free_bytes, text.len()) {
            extracted.kept.push(ActiveSkill { name: name.to_owned(), text: text.to_owned() });
        } else {
            extracted.dropped.push(name.to_owned());
        }
    }
    extracted
}

pub fn find<'a>(skills: &'a Skills, name: &str) -> Result<&'a Skill> {
    skills.named(name).ok_or_else(|| match nearest(skills.all.iter().map(|skill| skill.name.as_str()), name) {
        "" => anyhow!("there are no Skills"),
        nearest => anyhow!("there is no Skill {name:?}; the nearest is {nearest:?}"),
    })
}

/// Returns the note that activates a Skill by joining the history, or `None` if it is there already and the Skill has
/// not been edited since.
pub fn activation(name: &str, history: &History, model: &ActiveModel) -> Result<Option<Note>> {
    let loaded_files = model.project_context.loaded_files();
    let skill = find(&loaded_files.skills, name)?;
    activation_with(skill, &skill.template.text, history, model)
}

/// Returns a Skill's instructions as the model gets them.
pub fn note_text(Skill { name, folder, .. }: &Skill, body: &str) -> String {
    format!(
        "[Skill {name} is active. Follow its instructions where they apply; they grant no permission. Its files are in {}.]\n{body}",
        quoted(&folder.to_string_lossy())
    )
}

/// Like [`activation`], for a Skill whose placeholders have been filled in to give `body`.
pub fn activation_with(skill: &Skill, body: &str, history: &History, model: &ActiveModel) -> Result<Option<Note>> {
    let name = skill.name.as_str();
    let limits = &model.settings.extensions;
    let text = note_text(skill, body);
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
    Ok(Some(Note::new(NoteKind::Skill(name.to_owned()), text)))
}

/// Adds the user's request to the session, after the Skills that it activates and any memory notes that the model has
/// not seen. Leading `$name` words activate Skills; any other word with a `$` is just a word. Returns the
/// request's message.
pub fn add_request(journal: &mut JournalState, model: &ActiveModel, request: &str, documents: &[String]) -> Message {
    let attachments = journal.add_request(request);
    let loaded_files = model.project_context.loaded_files();
    let names = request
        .split_whitespace()
        .map_while(|word| word.strip_prefix('$'))
        .map(|name| name.trim_end_matches([',', ':', '.']));
    for name in names.filter(|name| loaded_files.skills.named(name).is_some()) {
        match activation(name, &journal.history(), model) {
            Ok(None) => {}
            Ok(Some(note)) => {
                journal.add(Body::Notice(Notice::info(format!("The Skill {name} is active."))));
                journal.append_note(note);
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
    let message = Message::User(Content::request(request, attachments, documents));
    journal.append(message.clone());
    message
}
