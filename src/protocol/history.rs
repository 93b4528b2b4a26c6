//! The conversation as the model sees it, which is kept apart from the transcript.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attachment, Content, ContentPart, Note, Usage, quoted};

/// All of a conversation that is sent to the model with a request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// The summary that stands for all that came before `messages`.
    pub checkpoint: Option<Checkpoint>,
    pub messages: Vec<Message>,
}

/// What a compaction keeps of the messages that it removes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub summary: String,
    /// The user's own words, oldest first.
    pub requests: Vec<String>,
    /// The latest calls that are no longer in the history, a line each. A small model's summary tends to lose them.
    #[serde(default)]
    pub calls: Vec<String>,

    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<ActiveSkill>,
    /// The goal, the plan and the mode, which were told in messages that are gone.
    #[serde(rename = "standing", default, skip_serializing_if = "Vec::is_empty")]
    pub pinned: Vec<String>,
    /// Whether `pinned` tells the model that the session is read-only.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
}

/// A Skill whose instructions the model has been given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActiveSkill {
    pub name: String,
    pub text: String,
}

/// One item of the conversation, in a form that no provider owns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(Content),
    /// Our own words, in the user's role.
    Note(Note),
    Assistant {
        text: String,
        reasoning: String,
        calls: Vec<ToolCall>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<Replay>,
    },
    ToolResult {
        call_id: String,
        name: String,
        content: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        failed: bool,
        /// The Skill whose text `content` is, if it is one's.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        skill: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pictures: Vec<Attachment>,
    },
}

impl Message {
    /// Returns a reply of the model's that has only text.
    pub fn answer(text: String) -> Self {
        Self::Assistant { text, reasoning: String::new(), calls: Vec::new(), replay: None }
    }

    /// Drops a reply's signed reasoning. It is bound to all that came before it, and so cannot outlast a change to that.
    pub fn drop_replay(&mut self) {
        if let Self::Assistant { replay, .. } = self {
            *replay = None;
        }
    }

    pub fn attachments(&self) -> impl DoubleEndedIterator<Item = &Attachment> {
        let (parts, others): (&[_], &[_]) = match self {
            Self::User(content) => (&content.0, &[]),
            Self::Note(Note { attachments, .. }) | Self::ToolResult { pictures: attachments, .. } => (&[], attachments),
            Self::Assistant { .. } => (&[], &[]),
        };
        let attached = parts.iter().filter_map(|part| match part {
            ContentPart::Attachment(attachment) => Some(attachment),
            _ => None,
        });
        attached.chain(others)
    }

    pub fn attachments_mut(&mut self) -> impl Iterator<Item = &mut Attachment> {
        let (parts, others): (&mut [_], &mut [_]) = match self {
            Self::User(content) => (&mut content.0, &mut []),
            Self::Note(Note { attachments, .. }) | Self::ToolResult { pictures: attachments, .. } => {
                (&mut [], attachments)
            }
            Self::Assistant { .. } => (&mut [], &mut []),
        };
        let attached = parts.iter_mut().filter_map(|part| match part {
            ContentPart::Attachment(attachment) => Some(attachment),
            _ => None,
        });
        attached.chain(others)
    }

    /// Takes out the pictures that are `unwanted`, and leaves a remark for each. Returns whether there were any.
    pub fn remove_pictures(&mut self, mut unwanted: impl FnMut(&Attachment) -> bool) -> bool {
        let mut remarks = Vec::new();
        let mut keeps = |attachment: &Attachment| {
            let is_removed = attachment.is_picture() && unwanted(attachment);
            remarks
                .extend(is_removed.then(|| format!("[The picture {} is no longer shown.]", quoted(&attachment.name))));
            !is_removed
        };
        match self {
            Self::User(Content(parts)) => {
                parts.retain(|part| !matches!(part, ContentPart::Attachment(attachment) if !keeps(attachment)));
                parts.extend(remarks.iter().cloned().map(ContentPart::Text));
            }
            Self::Note(Note { text, attachments, .. })
            | Self::ToolResult { content: text, pictures: attachments, .. } => {
                attachments.retain(keeps);
                text.extend(remarks.iter().flat_map(|remark| ["\n", remark]));
            }
            Self::Assistant { .. } => {}
        }
        !remarks.is_empty()
    }
}

/// Signed or encrypted reasoning, which only the model that wrote it can read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    pub author: String,
    /// The reasoning in the provider's own format, or null if the reply had none.
    pub items: Value,
    /// The server had refused the reasoning of earlier replies, and this one was written without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_anew: bool,
}

impl History {
    /// Returns the calls at the end that have no result yet.
    pub fn unanswered(&self) -> &[ToolCall] {
        let results = self.messages.iter().rev().take_while(|message| matches!(message, Message::ToolResult { .. }));
        let answered = results.count();
        match self.messages.iter().nth_back(answered) {
            Some(Message::Assistant { calls, .. }) => calls.get(answered..).unwrap_or_default(),
            _ => &[],
        }
    }
}

/// The model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

impl ToolCall {
    pub fn result(&self, content: String, failed: bool) -> Message {
        let Self { id, name, .. } = self;
        Message::ToolResult {
            call_id: id.clone(),
            name: name.clone(),
            content,
            failed,
            skill: None,
            pictures: Vec::new(),
        }
    }
}

/// A tool as it is described to the model.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema with nothing but types, descriptions and enums, which all servers keep.
    pub parameters: Value,
}

/// What a session's requests have cost, from which the next one's size is estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Accounting {
    pub last: Usage,
    pub total: Usage,
    /// The last request whose tokens the server counted.
    pub measured: Option<Measurement>,
    /// What the context meter showed for the last request that was answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metered: Option<Measurement>,
    /// The size in tokens below which nothing is compacted, as one compaction would otherwise follow another.
    pub floor: u32,
}

/// The size of one request in both bytes and tokens, which calibrates later estimates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub size: RequestSize,
    pub tokens: u32,
}

/// The size of a request. Pictures are counted apart, since their bytes say nothing of their cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestSize {
    /// The bytes of text.
    pub bytes: usize,
    /// An estimate of the tokens in the pictures.
    #[serde(default)]
    pub picture_tokens: u32,
}
