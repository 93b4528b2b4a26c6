//! What a message in the user's role holds: the parts of a request, or a note of ours with its kind.

use serde::{Deserialize, Serialize};

use super::{Attachment, replace_chips};

/// The content of a user's message, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content(pub Vec<ContentPart>);

/// One part of a user's message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContentPart {
    Text(String),
    /// The paths that the user had open for reading. They go with the request, which leaves the cached prefix as it is.
    OpenDocuments(Vec<String>),
    Attachment(Attachment),
}

impl Content {
    /// Returns the content of a request that was typed with these `documents` open.
    pub fn request(text: &str, attachments: Vec<Attachment>, documents: &[String]) -> Self {
        let mut content = Self::from(text.to_owned());
        content.0.extend(attachments.into_iter().map(ContentPart::Attachment));
        if !documents.is_empty() {
            content.0.push(ContentPart::OpenDocuments(documents.to_vec()));
        }
        content
    }

    /// Returns all the parts but the pictures, as the model reads them.
    pub fn to_text(&self) -> String {
        let text_of = |part: &ContentPart| match part {
            ContentPart::Text(text) => Some(replace_chips(text, |chip| self.label_of(chip))),
            ContentPart::OpenDocuments(paths) => {
                Some(format!("[Documents that I have open; read them if they matter: {}]", serde_json::json!(paths)))
            }
            ContentPart::Attachment(attachment) => (!attachment.is_picture()).then(|| attachment.quoted_text()),
        };
        self.0.iter().filter_map(text_of).collect::<Vec<_>>().join("\n\n")
    }

    /// Returns what the model reads in the place of a chip, whose digits it would take for a colour. Attachments of
    /// one name are numbered.
    fn label_of(&self, chip: &str) -> Option<String> {
        let attachments = self.0.iter().filter_map(|part| match part {
            ContentPart::Attachment(attachment) => Some(attachment),
            _ => None,
        });
        let name = attachments.clone().find(|attachment| attachment.chip() == chip)?.short_name();
        let namesakes: Vec<_> = attachments.filter(|other| other.short_name() == name).map(Attachment::chip).collect();
        let number = namesakes.iter().position(|other| other == chip)? + 1;
        Some(if namesakes.len() == 1 { format!("[{name}]") } else { format!("[{name} {number}]") })
    }

    /// Returns what the user has typed. A document is not asked about by being open.
    pub fn typed(&self) -> &str {
        match self.0.first() {
            Some(ContentPart::Text(text)) => text,
            _ => "",
        }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self(vec![ContentPart::Text(text)])
    }
}

/// Our own words to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub kind: NoteKind,
    pub text: String,
    /// The pictures that come with the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

/// What a note tells the model. The session's state is read from this, so that a note's wording can change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// The note only says what to do next, and so has no place in a summary.
    Instruction,
    /// The note brings something from outside the conversation, such as a file or a command's output.
    Fact,
    /// The session has become read-only, or is so no longer.
    ReadOnly(bool),
    /// The text is that of the Skill of this name, which is active from here on.
    Skill(String),
    /// The text is that of this instruction file, which holds only for some of the project's files.
    NestedInstructions(String),
    /// This line has been saved to the memory.
    Remembered(String),
    /// This line has been removed from the memory.
    Forgotten(String),
    /// The note has the pictures of a request, such as one that a compaction has removed.
    UsersPictures,
}

impl Note {
    pub fn new(kind: NoteKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), attachments: Vec::new() }
    }

    pub fn instruction(text: impl Into<String>) -> Self {
        Self::new(NoteKind::Instruction, text)
    }

    pub fn fact(text: impl Into<String>) -> Self {
        Self::new(NoteKind::Fact, text)
    }
}
