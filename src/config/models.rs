//! The `[models.NAME]` sections of `config.toml`: how each model samples, how it edits, and what it costs.

use std::collections::HashMap;

use serde_json::Value;

use super::file::Section;
use super::sources::{Source, Values};
use super::{ConfigError, decimal, number};

/// How a model is asked to change files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EditFormat {
    /// By calls, until it shows that it cannot.
    Auto,
    Tools,
    /// By code blocks in its reply.
    Text,
}

/// The sampling options, edit format and prices of one model.
#[derive(Clone, Debug)]
pub struct ModelSettings {
    /// The sampling temperature. `None` leaves it to the server.
    pub temperature: Option<f64>,
    /// Further options, by the names that Ollama and llama.cpp share.
    pub sampling: Vec<(&'static str, Value)>,
    pub edit_format: EditFormat,
    pub prices: Option<Prices>,
}

/// What a model costs, in US dollars for a million tokens.
#[derive(Clone, Copy, Debug)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Prices {
    fn resolve(section: &Section) -> Result<Option<Self>, ConfigError> {
        let price = |key| section.values.get(key).map(|value| value.parse(decimal(0.0..=100_000.0))).transpose();
        let cache_read = price("cache_read_price")?;
        let cache_write = price("cache_write_price")?;
        match (price("input_price")?, price("output_price")?) {
            (Some(input), Some(output)) => Ok(Some(Self {
                input,
                output,
                cache_read: cache_read.unwrap_or(input),
                cache_write: cache_write.unwrap_or(input),
            })),
            (None, None) if cache_read.is_none() && cache_write.is_none() => Ok(None),
            _ => {
                Err(ConfigError(format!("{}: a model's prices need both input_price and output_price", section.place)))
            }
        }
    }
}

/// The settings of every model that has a section, and the general ones for the rest.
#[derive(Clone, Debug)]
pub struct Models {
    general: ModelSettings,
    by_name: HashMap<String, ModelSettings>,
}

impl Models {
    pub(super) fn resolve(values: &Values) -> Result<Self, ConfigError> {
        let general = ModelSettings {
            temperature: values.get("temperature", temperature)?,
            sampling: Vec::new(),
            edit_format: values.get("edit_format", edit_format)?,
            prices: None,
        };
        // A variable is meant for this run, and so wins over a section.
        let is_open = |key| values.raw(key).source <= Source::File;
        let mut by_name = HashMap::new();
        for section in &values.file.models {
            let mut own = ModelSettings { prices: Prices::resolve(section)?, ..general.clone() };
            for (key, value) in &section.values {
                match *key {
                    "temperature" if is_open(key) => own.temperature = value.parse(temperature)?,
                    "edit_format" if is_open(key) => own.edit_format = value.parse(edit_format)?,
                    "top_k" => own.sampling.push((key, value.parse(number(0..=1_000_000u32))?.into())),
                    "top_p" | "min_p" => own.sampling.push((key, value.parse(decimal(0.0..=1.0))?.into())),
                    "presence_penalty" => own.sampling.push((key, value.parse(decimal(-2.0..=2.0))?.into())),
                    "repeat_penalty" => own.sampling.push((key, value.parse(decimal(0.0..=2.0))?.into())),
                    _ => {}
                }
            }
            own.sampling.sort_by_key(|(key, _)| *key);
            by_name.insert(untagged(&section.name), own);
        }
        Ok(Self { general, by_name })
    }

    pub fn get(&self, name: &str) -> &ModelSettings {
        self.by_name.get(&untagged(name)).unwrap_or(&self.general)
    }
}

/// Returns a model's name in lower case and without `:latest`. To Ollama, a name without a tag is the one tagged
/// `latest`.
pub fn untagged(name: &str) -> String {
    name.strip_suffix(":latest").unwrap_or(name).to_lowercase()
}

fn temperature(text: &str) -> Result<Option<f64>, String> {
    match text {
        "auto" => Ok(None),
        _ => decimal(0.0..=2.0)(text).map(Some).or(Err("expected auto, or a number from 0 to 2".into())),
    }
}

fn edit_format(text: &str) -> Result<EditFormat, String> {
    match text {
        "auto" => Ok(EditFormat::Auto),
        "tools" => Ok(EditFormat::Tools),
        "text" => Ok(EditFormat::Text),
        _ => Err("expected auto, tools or text".into()),
    }
}
