//! The rules of a server that only its refusals reveal, because they lie in a chat template or behind a gateway.

use std::collections::HashSet;

use parking_lot::Mutex;

use super::conversation::{Author, has_replays};
use super::{ChatRequest, Failure, ModelError, ReplyStream};

/// A way in which a server departs from its wire format's usual rules.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Quirk {
    /// The output limit has to go by OpenAI's newer name.
    CompletionTokens,
    NoStreamOptions,
    /// The id of a call has to be nine letters or digits, as for Mistral's older models.
    ShortIds,
    /// A message may hold only one call, as in Llama 3's template.
    SingleCalls,
    /// A call needs a signature even if another model has made it, as for Gemini.
    SignedCalls,
    /// The account may not see summaries of the reasoning.
    NoSummaries,
}

/// The words by which each quirk shows.
const SIGNS: &[(&str, Quirk)] = &[
    ("max_completion_tokens", Quirk::CompletionTokens),
    ("stream_options", Quirk::NoStreamOptions),
    ("with a length of 9", Quirk::ShortIds),
    ("with length 9", Quirk::ShortIds),
    ("only supports single tool-calls", Quirk::SingleCalls),
    ("missing a thought_signature", Quirk::SignedCalls),
    ("reasoning summaries", Quirk::NoSummaries),
];

/// The words of a server that cannot use the reasoning that it was handed back.
const STALE_REASONING: &[&str] =
    &["signature", "`thinking`", "thinking block", "encrypted", "item with id", "'reasoning' item"];

/// All that decides how a request is written, besides the request itself.
#[derive(Clone)]
pub struct Dialect {
    quirks: HashSet<Quirk>,
    /// The model whose opaque reasoning is handed back, if any is.
    pub replayed: Option<Author>,
}

impl Dialect {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}

/// The quirks that one model's server has shown so far.
#[derive(Default)]
pub struct Quirks(Mutex<HashSet<Quirk>>);

impl Quirks {
    /// Sends a request, and sends it again in another dialect for as long as each refusal shows something new.
    pub async fn negotiate<Sent>(
        &self,
        request: &ChatRequest<'_>,
        author: &Author,
        send: impl Fn(Dialect) -> Sent,
    ) -> Result<ReplyStream, ModelError>
    where
        Sent: Future<Output = Result<ReplyStream, ModelError>>,
    {
        let mut replayed = Some(author.clone());
        loop {
            let quirks = self.0.lock().clone();
            let dialect = Dialect { quirks, replayed: replayed.clone() };
            let error = match send(dialect.clone()).await {
                Ok(stream) if replayed.is_none() => return Ok(stream.after_dropped_reasoning(author.clone())),
                Err(error) if error.kind == Failure::Final => error,
                result => return result,
            };
            let shown = SIGNS.iter().find(|(sign, quirk)| error.mentions(&[sign]) && !dialect.has(*quirk));
            if let Some((_, quirk)) = shown {
                self.0.lock().insert(*quirk);
            } else if error.mentions(STALE_REASONING) && has_replays(request, &dialect) {
                // Reasoning is bound to an account and to all that came before it, and one of those has changed.
                replayed = None;
            } else {
                return Err(error);
            }
        }
    }
}
