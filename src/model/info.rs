//! What is known of a model. Each adapter fills this in from what its server states, and a refusal may correct it.

use super::Thinking;

/// The cap on a reply when a model runs on the user's own hardware, where a runaway reply takes minutes.
pub const DEFAULT_OUTPUT_LIMIT: u32 = 8192;
/// The cap for a model that may reason at length, if its server states none.
const LONG_OUTPUT_LIMIT: u32 = 32_768;

/// Where a model runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hosting {
    /// Loaded on demand, with the window that we ask for.
    #[default]
    Managed,
    /// On the user's own hardware, with a window that we cannot set.
    Local,
    Cloud,
}

/// How a server comes to reuse the start of an earlier request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Caching {
    /// The server decides by itself.
    #[default]
    Automatic,
    /// Only what a request marks is cached.
    Marked,
}

/// The abilities and limits of one model on one server. `None` means that the server does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ModelInfo {
    /// The server says that it has the model.
    pub is_listed: bool,
    pub calls_tools: bool,
    pub sees_images: Option<bool>,
    pub hosting: Hosting,
    pub thinking: Thinking,
    pub caching: Caching,
    pub max_window: Option<u32>,
    /// The window that the model's own settings name, such as `num_ctx` in a Modelfile.
    pub configured_window: Option<u32>,
    /// The window that the model is loaded with now.
    pub loaded_window: Option<u32>,
    pub max_output: Option<u32>,
    pub footprint: Option<Footprint>,
    /// How many requests the server works on at once, each with a cache of its own.
    pub slots: Option<u32>,
}

impl ModelInfo {
    /// Returns whether the model is known not to see pictures. Where that is unknown, they are tried.
    pub fn lacks_vision(&self) -> bool {
        self.sees_images == Some(false)
    }

    /// Returns the most tokens to allow a reply, if the user has not set that.
    ///
    /// Reasoning counts against the cap, so it follows the model wherever nothing else bounds the reasoning.
    pub fn automatic_output_limit(&self, window: u32, has_effort: bool) -> u32 {
        let may_reason_at_length = self.hosting == Hosting::Cloud || has_effort;
        let assumed = if may_reason_at_length { LONG_OUTPUT_LIMIT } else { DEFAULT_OUTPUT_LIMIT };
        // Some servers state the whole window as the limit, which would leave no room for a request.
        let room = (window / 2).max(DEFAULT_OUTPUT_LIMIT);
        self.max_output.unwrap_or(assumed).min(room)
    }
}

/// The memory that a model takes once it is loaded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Footprint {
    pub weight_bytes: u64,
    /// The bytes that each token takes in the key-value cache.
    pub bytes_per_token: u64,
}

impl Footprint {
    pub fn bytes(self, window: u32) -> f64 {
        self.weight_bytes as f64 + self.bytes_per_token as f64 * f64::from(window)
    }
}
