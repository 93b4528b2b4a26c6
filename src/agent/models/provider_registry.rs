//! Each provider as it is now: by the settings, by what was chosen in earlier runs, and by what is chosen in this one.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value};

use crate::config::table::DEFAULT_MODEL;
use crate::config::{ApiKey, Kind, ProviderSettings, Settings};
use crate::store::Header;
use crate::store::preferences::{self, CHOICES, KEYS};

/// Works out each provider's host, model and key from the settings and the user's choices.
#[derive(Default)]
pub struct ProviderRegistry {
    earlier: Map<String, Value>,
    earlier_keys: Map<String, Value>,
    /// The choices made in this run, by provider. They win over the settings.
    chosen: HashMap<String, Chosen>,
    provider_was_chosen: bool,
    /// Whether `/context` has set a window, after which the settings no longer decide it.
    pub window_was_set: bool,
    /// Why earlier choices are not in force.
    pub load_error: Option<String>,
}

/// What the user has chosen for one provider in this run.
#[derive(Clone, Default)]
pub struct Chosen {
    pub model: Option<String>,
    pub host: Option<String>,
    pub key: Option<String>,
}

/// What to keep for later runs, once it has proved to work.
#[derive(Default)]
pub struct PendingChoice {
    choices: Vec<(String, Value)>,
    key: Option<(String, Value)>,
    /// Whether the key replaces a saved one. That takes a reply as proof, since some servers list their models to
    /// anybody.
    replaces_key: bool,
}

/// How far a choice has been shown to work, from the weakest evidence to the strongest.
#[derive(PartialEq, PartialOrd)]
pub enum Proof {
    ServerAnswers,
    ModelIsListed,
    ModelReplies,
}

impl PendingChoice {
    pub fn save(&mut self, proof: Proof, home: &Path) -> std::io::Result<()> {
        if let Some(key) = self.key.take_if(|_| !self.replaces_key || proof == Proof::ModelReplies) {
            preferences::set(home, KEYS, [key])?;
        }
        if proof >= Proof::ModelIsListed && !self.choices.is_empty() {
            preferences::set(home, CHOICES, std::mem::take(&mut self.choices))?;
        }
        Ok(())
    }
}

impl ProviderRegistry {
    pub fn load(settings: &Settings) -> Self {
        let mut load_error = None;
        let [earlier, earlier_keys] = [CHOICES, KEYS].map(|file| {
            let loaded = settings.home.as_ref().map_or(Ok(Map::new()), |home| preferences::load(home, file));
            loaded
                .inspect_err(|error| load_error = Some(format!("Earlier choices are not in force. {error}")))
                .unwrap_or_default()
        });
        for key in earlier_keys.values().filter_map(Value::as_str) {
            settings.keys.add(key);
        }
        settings.keys.add_dotenv(&settings.workspace);
        Self { earlier, earlier_keys, load_error, ..Self::default() }
    }

    /// Returns the provider to start with.
    pub fn first(&self, settings: &Settings) -> ProviderSettings {
        let last = self.earlier.get("provider").and_then(Value::as_str).filter(|_| settings.providers.is_open);
        let named = last.and_then(|name| settings.providers.get(name).ok());
        self.complete(named.unwrap_or(&settings.providers.first), settings)
    }

    pub fn get(&self, name: &str, settings: &Settings) -> Result<ProviderSettings, String> {
        Ok(self.complete(settings.providers.get(name)?, settings))
    }

    /// Returns the provider that a saved session used, with its host and model. The host is kept because what was said
    /// to a local server must not go on to the service that it imitates. Ollama's host is a matter for the settings.
    pub fn of_session(&self, session: &Header, settings: &Settings) -> Result<ProviderSettings, String> {
        let usual = self.get(&session.provider, settings)?;
        let is_free = usual.kind != Kind::Ollama && !usual.host_is_explicit && usual.host.argument() != session.host;
        let host = usual.kind.host(&session.host).ok().filter(|_| is_free).unwrap_or(usual.host.clone());
        let model = Some(session.model.clone()).filter(|model| !model.is_empty()).or(usual.model.clone());
        Ok(ProviderSettings { host, model, ..usual })
    }

    pub fn choose(&mut self, provider: &str) -> &mut Chosen {
        self.chosen.entry(provider.to_owned()).or_default()
    }

    pub fn choose_provider(&mut self) {
        self.provider_was_chosen = true;
    }

    fn complete(&self, named: &ProviderSettings, settings: &Settings) -> ProviderSettings {
        let name = &named.name;
        let chosen = self.chosen.get(&named.name).cloned().unwrap_or_default();
        let earlier = |what| self.earlier.get(&format!("{name}.{what}")).and_then(Value::as_str).map(str::to_owned);
        let host = chosen.host.or_else(|| earlier("host").filter(|_| !named.host_is_named));
        let model = chosen.model.or(named.model.clone()).or_else(|| earlier("model"));
        let key = (chosen.key.and_then(|key| ApiKey::new(&key, KEYS)).or(named.key.clone()))
            .or_else(|| ApiKey::new(self.earlier_keys.get(name)?.as_str()?, KEYS))
            .or_else(|| ApiKey::in_dotenv(&settings.workspace, &named.key_variables));
        if let Some(key) = &key {
            settings.keys.add(&key.secret);
        }
        ProviderSettings {
            host: host.and_then(|host| named.kind.host(&host).ok()).unwrap_or(named.host.clone()),
            model: model.or((name == "ollama").then(|| DEFAULT_MODEL.to_owned())),
            key,
            ..named.clone()
        }
    }

    pub fn pending_choice(&self, provider: &str) -> PendingChoice {
        let Chosen { model, host, key } = self.chosen.get(provider).cloned().unwrap_or_default();
        let choices = [
            ("provider".to_owned(), self.provider_was_chosen.then(|| provider.to_owned())),
            (format!("{provider}.model"), model),
            (format!("{provider}.host"), host),
        ];
        PendingChoice {
            choices: choices.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).collect(),
            key: key.map(|key| (provider.to_owned(), key.into())),
            replaces_key: self.earlier_keys.contains_key(provider),
        }
    }
}
