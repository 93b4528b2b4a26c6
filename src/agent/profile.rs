//! A chosen model, and the start of every request to it, which is settled once and then frozen.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::prompt;
use crate::config::{ContextSettings, Settings};
use crate::model::{ChatRequest, ModelError, ModelFacts, Piece, Provider};
use crate::protocol::{Message, ToolSpec};
use crate::tools::{Ledger, Toolbox};

/// A loaded model keeps a window of this size or more, which spares a reload.
const WINDOW_WORTH_KEEPING: u32 = 16384;
const WARM_UP_TOKENS: u32 = 8;

pub struct Model {
    pub name: String,
    pub provider: Arc<dyn Provider>,
    settings: Arc<Settings>,
    profile: OnceCell<Profile>,
}

pub struct Profile {
    pub facts: ModelFacts,
    /// Fixed, because the server reloads the model whenever it changes.
    pub window: u32,
    pub toolbox: Toolbox,
    system: String,
    tools: Vec<ToolSpec>,
}

impl Model {
    pub fn new(name: String, provider: Arc<dyn Provider>, settings: Arc<Settings>) -> Arc<Self> {
        Arc::new(Self { name, provider, settings, profile: OnceCell::new() })
    }

    /// Asks the server until it has answered once.
    pub async fn profile(&self) -> Result<&Profile, ModelError> {
        let settle = || async {
            let facts = self.provider.describe(&self.name).await?;
            let window = window(self.settings.context, facts);
            let toolbox = match facts.calls_tools {
                true => Toolbox::new(Ledger::new(&self.settings).policy(), window, self.settings.guards.require_finish),
                false => Toolbox::default(),
            };
            Ok(Profile {
                facts,
                window,
                system: prompt::system(&self.settings, facts.calls_tools),
                tools: toolbox.specs(),
                toolbox,
            })
        };
        self.profile.get_or_try_init(settle).await
    }

    pub fn request<'a>(&'a self, profile: &'a Profile, messages: Vec<&'a Message>) -> ChatRequest<'a> {
        ChatRequest {
            model: &self.name,
            system: &profile.system,
            tools: &profile.tools,
            messages,
            think: profile.facts.thinks.then_some(self.settings.think),
            window: (!profile.facts.in_cloud || self.settings.context.window.is_some()).then_some(profile.window),
            max_output_tokens: self.settings.max_output_tokens,
        }
    }

    /// Loads the model and has the server cache the frozen prefix. The reply is thrown away.
    pub async fn warm_up(&self, profile: &Profile) -> Result<(), ModelError> {
        let message = Message::User(prompt::WARM_UP.to_owned());
        let request = ChatRequest { max_output_tokens: WARM_UP_TOKENS, ..self.request(profile, vec![&message]) };
        let mut stream = self.provider.chat(&request).await?;
        while !matches!(stream.next().await?, Piece::End { .. }) {}
        Ok(())
    }
}

fn window(settings: ContextSettings, facts: ModelFacts) -> u32 {
    let automatic = match facts.in_cloud {
        true => facts.largest_window.unwrap_or(settings.cloud_fallback),
        false => facts.loaded_window.filter(|loaded| *loaded >= WINDOW_WORTH_KEEPING).unwrap_or(settings.fallback),
    };
    settings.window.unwrap_or(automatic).min(facts.largest_window.unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_follows_what_is_loaded_and_what_the_model_allows() {
        for (chosen, loaded_window, largest_window, in_cloud, expected) in [
            (None, None, None, false, 32768),
            (None, Some(4096), Some(131_072), false, 32768),
            (None, Some(16384), Some(131_072), false, 16384),
            (None, None, Some(8192), false, 8192),
            (Some(65536), Some(16384), Some(40960), false, 40960),
            (None, None, Some(131_072), true, 131_072),
            (None, None, None, true, 262_144),
        ] {
            let settings = ContextSettings { window: chosen, fallback: 32768, cloud_fallback: 262_144 };
            assert_eq!(
                window(settings, ModelFacts { loaded_window, largest_window, in_cloud, ..ModelFacts::default() }),
                expected
            );
        }
    }
}
