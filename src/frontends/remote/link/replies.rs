//! The replies that cross the link. They carry no id there, and a client knows their op by their kind and subject.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::protocol::*;

/// An [`OpReply`] as a server pushes it. An op that has nothing to return gets none.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkReply {
    Page(Page),
    Detail {
        entry: EntryId,
        detail: ToolDetail,
    },
    #[serde(rename = "recounted")]
    Entries(Result<Vec<Record>, String>),
    Exported(String),
    Found {
        query: String,
        matches: Vec<Range<Anchor>>,
    },
    Paths {
        query: String,
        paths: Vec<String>,
    },
    Document(Result<Document, String>),
    Attachment {
        /// The id or the path that was asked for.
        subject: String,
        result: Result<WithContent, String>,
    },
    SessionsFound {
        query: String,
        hits: Vec<SearchHit>,
    },
    Receipt(Result<InputAnswer, InputRefusal>),
    /// The output of a command, or the failure of a command or of a change of session.
    Response(Result<CommandOutput, String>),
}

impl LinkReply {
    /// Returns the link's form of the result of `op`, if it has one.
    pub fn of(op: Op, result: OpResult) -> Option<Self> {
        Some(match (op, result) {
            (Op::LoadAttachment(AttachmentId(subject)) | Op::ReadPicture(subject), result) => {
                let result = match result {
                    Ok(OpOutput::Attachment(attachment)) => Ok(WithContent(attachment)),
                    other => Err(other.err()?.to_string()),
                };
                Self::Attachment { subject, result }
            }
            (_, Ok(OpOutput::Page(page))) => Self::Page(page),
            (Op::LoadDetail(entry), Ok(OpOutput::Detail(detail))) => Self::Detail { entry, detail },
            (_, Ok(OpOutput::Entries(records))) => Self::Entries(Ok(records)),
            (Op::ReadEntries { .. }, Err(error)) => Self::Entries(Err(error.to_string())),
            (_, Ok(OpOutput::Exported(text))) => Self::Exported(text),
            (Op::Find(query), Ok(OpOutput::Found(matches))) => Self::Found { query, matches },
            (Op::FindPaths { query, .. }, Ok(OpOutput::Paths(paths))) => Self::Paths { query, paths },
            (_, Ok(OpOutput::Document(document))) => Self::Document(Ok(document)),
            (Op::ReadDocument(_), Err(error)) => Self::Document(Err(error.to_string())),
            (Op::SearchSessions(query), Ok(OpOutput::SessionsFound(hits))) => Self::SessionsFound { query, hits },
            (_, Ok(OpOutput::Receipt(receipt))) => Self::Receipt(receipt),
            (_, Ok(OpOutput::Command(output))) => Self::Response(Ok(output)),
            (_, Err(error)) => Self::Response(Err(error.to_string())),
            (_, Ok(_)) => return None,
        })
    }

    /// Returns whether the link has a reply for the failure of `op`.
    pub fn can_tell_failure(op: &Op) -> bool {
        gets_response(op)
            || matches!(op, Op::ReadEntries { .. } | Op::ReadDocument(_) | Op::LoadAttachment(_) | Op::ReadPicture(_))
    }

    /// Returns whether this can be the reply to `op`.
    pub fn answers(&self, op: &Op) -> bool {
        match (self, op) {
            (Self::Page(page), Op::LoadPage(request)) => page.request == *request,
            (Self::Detail { entry, .. }, Op::LoadDetail(asked)) => entry == asked,
            (Self::Attachment { subject, .. }, Op::LoadAttachment(AttachmentId(asked)) | Op::ReadPicture(asked)) => {
                subject == asked
            }
            (Self::Found { query, .. }, Op::Find(asked))
            | (Self::Paths { query, .. }, Op::FindPaths { query: asked, .. })
            | (Self::SessionsFound { query, .. }, Op::SearchSessions(asked)) => query == asked,
            (Self::Entries(_), Op::ReadEntries { .. })
            | (Self::Exported(_), Op::Export)
            | (Self::Document(_), Op::ReadDocument(_))
            | (Self::Receipt(_), Op::Input(_)) => true,
            (Self::Response(_), op) => gets_response(op),
            _ => false,
        }
    }

    pub fn into_result(self) -> OpResult {
        Ok(match self {
            Self::Page(page) => OpOutput::Page(page),
            Self::Detail { detail, .. } => OpOutput::Detail(detail),
            Self::Entries(records) => OpOutput::Entries(records?),
            Self::Exported(text) => OpOutput::Exported(text),
            Self::Found { matches, .. } => OpOutput::Found(matches),
            Self::Paths { paths, .. } => OpOutput::Paths(paths),
            Self::Document(document) => OpOutput::Document(document?),
            Self::Attachment { result, .. } => OpOutput::Attachment(result?.0),
            Self::SessionsFound { hits, .. } => OpOutput::SessionsFound(hits),
            Self::Receipt(receipt) => OpOutput::Receipt(receipt),
            Self::Response(output) => OpOutput::Command(output?),
        })
    }
}

fn gets_response(op: &Op) -> bool {
    matches!(op, Op::Command(_) | Op::NewSession | Op::OpenSession(_) | Op::DeleteSession(_))
}
