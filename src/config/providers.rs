//! The providers, built in and named, each with a host, a key and a model of its own.

use super::file::{Section, nearest};
use super::sources::{Source, Value, Values};
use super::{ApiKey, ApiKeys, ConfigError, Host, Variables, WINDOW_SIZES, number};

/// The type of a provider, which decides its wire format and its defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ollama,
    OpenAi,
    Responses,
    OpenRouter,
    DeepSeek,
    Anthropic,
}

/// The name, default host and variables of a provider that needs no configuration.
pub struct BuiltIn {
    pub kind: Kind,
    pub name: &'static str,
    pub title: &'static str,
    pub host: &'static str,
    pub host_variable: Option<&'static str>,
    pub key_variables: &'static [&'static str],
}

const OLLAMA_CLOUD: &str = "https://ollama.com";

/// The built-in providers, in the order of [`Kind`].
#[rustfmt::skip]
pub const BUILT_IN: [BuiltIn; 6] = [
    BuiltIn { kind: Kind::Ollama, name: "ollama", title: "Ollama", host: "http://localhost:11434", host_variable: Some("OLLAMA_HOST"), key_variables: &["OLLAMA_API_KEY"] },
    BuiltIn { kind: Kind::OpenAi, name: "openai", title: "OpenAI", host: "https://api.openai.com/v1", host_variable: Some("OPENAI_BASE_URL"), key_variables: &["OPENAI_API_KEY"] },
    BuiltIn { kind: Kind::Responses, name: "responses", title: "OpenAI", host: "https://api.openai.com/v1", host_variable: Some("OPENAI_BASE_URL"), key_variables: &["OPENAI_API_KEY"] },
    BuiltIn { kind: Kind::OpenRouter, name: "openrouter", title: "OpenRouter", host: "https://openrouter.ai/api/v1", host_variable: None, key_variables: &["OPENROUTER_API_KEY"] },
    BuiltIn { kind: Kind::DeepSeek, name: "deepseek", title: "DeepSeek", host: "https://api.deepseek.com", host_variable: None, key_variables: &["DEEPSEEK_API_KEY"] },
    BuiltIn { kind: Kind::Anthropic, name: "anthropic", title: "Anthropic", host: "https://api.anthropic.com/v1", host_variable: Some("ANTHROPIC_BASE_URL"), key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"] },
];

impl Kind {
    pub fn built_in(self) -> &'static BuiltIn {
        &BUILT_IN[self as usize]
    }

    pub fn default_host(self) -> Host {
        Host::base_url(self.built_in().host).expect("the table holds URLs")
    }

    pub fn host(self, text: &str) -> Result<Host, String> {
        if self == Self::Ollama {
            return text.parse();
        }
        let host = Host::base_url(text)?;
        let usual = self.default_host();
        Ok(match host.path() {
            "" if host.is_same_server(&usual) => host.under(usual.path()),
            "" => host.under("/v1"),
            // Anthropic's own clients add the version to whatever base they are given.
            path if self == Self::Anthropic && !path.ends_with("/v1") => host.under(&format!("{path}/v1")),
            _ => host,
        })
    }
}

/// Where one provider is, and with which key and model it is used.
#[derive(Clone, Debug)]
pub struct ProviderSettings {
    pub name: String,
    pub kind: Kind,
    pub host: Host,
    /// The host was named by a setting, which wins over what was last chosen.
    pub host_is_named: bool,
    /// The host was named by a flag, which wins over that of a resumed session too.
    pub host_is_explicit: bool,
    pub model: Option<String>,
    pub key: Option<ApiKey>,
    pub key_variables: Vec<String>,
    pub window: Option<u32>,
}

impl ProviderSettings {
    /// Returns whether the host is the service that its kind is named after, and not a server that speaks alike.
    pub fn is_official_host(&self) -> bool {
        let service = match self.kind {
            Kind::Ollama => Host::base_url(OLLAMA_CLOUD).expect("it is a URL"),
            _ => self.kind.default_host(),
        };
        self.host.is_same_server(&service)
    }
}

/// All configured providers, and which of them to start with.
#[derive(Clone, Debug)]
pub struct Providers {
    /// Each provider by name, or the mistake in its variable, which matters only to whoever chooses that provider.
    all: Vec<(String, Result<ProviderSettings, String>)>,
    /// The provider that the settings lead to.
    pub first: ProviderSettings,
    /// The settings leave the provider open, so the last choice holds.
    pub is_open: bool,
    /// The provider was named by a flag, so it wins over that of a resumed session.
    pub is_explicit: bool,
}

impl Providers {
    pub fn get(&self, name: &str) -> Result<&ProviderSettings, String> {
        find(&self.all, name)
    }

    pub fn usable(&self) -> impl Iterator<Item = &ProviderSettings> {
        self.all.iter().filter_map(|(_, provider)| provider.as_ref().ok())
    }

    pub(super) fn resolve(values: &Values, variables: Variables, keys: &mut ApiKeys) -> Result<Self, ConfigError> {
        let sections = &values.file.providers;
        let own = sections.iter().filter(|section| BUILT_IN.iter().all(|usual| usual.name != section.name));
        let mut all = Vec::new();
        for name in BUILT_IN.iter().map(|usual| usual.name).chain(own.map(|section| section.name.as_str())) {
            let section = sections.iter().find(|section| section.name == name);
            all.push((name.to_owned(), Lookup { name, section, values, variables }.provider(keys)?));
        }
        let chosen = values.raw("provider");
        let first = find(&all, &chosen.text()).map_err(|problem| {
            if all.iter().any(|(name, _)| *name == chosen.text()) {
                ConfigError(problem)
            } else {
                ConfigError(format!("{}: {problem}", chosen.origin))
            }
        });
        let is_open = chosen.source == Source::Default
            && values.raw("host").source < Source::Flag
            && values.in_file("host").is_none()
            && values.raw("model").source == Source::Default;
        Ok(Self { first: first?.clone(), all, is_open, is_explicit: chosen.source == Source::Flag })
    }
}

fn find<'a>(all: &'a [(String, Result<ProviderSettings, String>)], name: &str) -> Result<&'a ProviderSettings, String> {
    let Some((_, provider)) = all.iter().find(|(known, _)| known == name) else {
        let names: Vec<_> = all.iter().map(|(name, _)| name.as_str()).collect();
        return Err(format!("there is no provider {name:?}; the providers are {}", names.join(", ")));
    };
    provider.as_ref().map_err(String::clone)
}

struct Lookup<'a> {
    name: &'a str,
    section: Option<&'a Section>,
    values: &'a Values,
    variables: Variables<'a>,
}

impl Lookup<'_> {
    fn in_section(&self, key: &str) -> Option<&Value> {
        self.section?.values.get(key)
    }

    /// Returns a setting from a source as strong as `weakest`. A flag or a variable applies only to the provider that
    /// is launched.
    fn at_launch(&self, key: &str, weakest: Source) -> Option<&Value> {
        Some(self.values.raw(key))
            .filter(|value| value.source >= weakest && self.values.raw("provider").text() == self.name)
    }

    /// Returns a setting from the file. The top of the file applies only to the provider that the file names.
    fn in_file(&self, key: &str) -> Option<&Value> {
        let owner = self.values.in_file("provider").map_or("ollama".to_owned(), Value::text);
        self.values.in_file(key).filter(|_| owner == self.name).or(self.in_section(key))
    }

    fn variable(&self, name: &str) -> Option<Value> {
        Some(Value { text: (self.variables)(name)?, origin: name.to_owned(), source: Source::Variable })
    }

    fn kind(&self) -> Result<Kind, ConfigError> {
        let names = BUILT_IN.each_ref().map(|usual| usual.name);
        let kind = |name: &str| BUILT_IN.iter().find(|usual| usual.name == name).map(|usual| usual.kind);
        let Some(stated) = self.in_section("type") else {
            let place = self.section.map_or("", |section| &section.place);
            let name = self.name;
            let types = names.join(", ");
            let nearest = nearest(names, name);
            return kind(name).ok_or_else(|| {
                ConfigError(format!(
                    "{place}: provider {name:?} needs a type: {types}. The nearest built in is {nearest:?}"
                ))
            });
        };
        stated.parse(|text| match (kind(text), kind(self.name)) {
            (stated, Some(own)) if stated != Some(own) => Err("a built-in provider keeps its type".to_owned()),
            (stated, _) => stated.ok_or_else(|| format!("expected one of {}", names.join(", "))),
        })
    }

    fn provider(&self, keys: &mut ApiKeys) -> Result<Result<ProviderSettings, String>, ConfigError> {
        let kind = self.kind()?;
        let usual = kind.built_in();
        let is_built_in = kind.built_in().name == self.name;
        let in_variable = usual.host_variable.filter(|_| is_built_in).and_then(|name| self.variable(name));
        let named_host = self.at_launch("host", Source::Flag).or(in_variable.as_ref()).or(self.in_file("host"));
        for value in in_variable.iter().chain(named_host) {
            if let Some(password) = kind.host(&value.text()).ok().as_ref().and_then(Host::password) {
                keys.add(password);
                keys.variables.extend((value.source == Source::Variable).then(|| value.origin.clone()));
            }
        }

        let key_variables = match self.in_section("api_key_env") {
            Some(name) => vec![name.parse_secret(variable_name)?],
            None if is_built_in || self.in_section("host").is_none() => {
                usual.key_variables.iter().map(|name| name.to_string()).collect()
            }
            None => Vec::new(),
        };
        let in_variables = key_variables.iter().filter_map(|name| self.variable(name));
        let found: Vec<_> = in_variables
            .chain(self.in_section("api_key").cloned())
            .filter_map(|value| ApiKey::new(&value.text(), &value.origin))
            .collect();
        for key in &found {
            keys.add(&key.secret);
        }
        // The usual variables are secret even where a section puts another in their place.
        for name in usual.key_variables.iter().copied().chain(key_variables.iter().map(String::as_str)) {
            if let Some(value) = self.variable(name) {
                keys.add(&value.text());
            }
            keys.variables.push(name.to_owned());
        }

        let host = match named_host.map(|value| (value.source, value.parse(|text| kind.host(text)))) {
            Some((Source::Variable, Err(ConfigError(mistake)))) => return Ok(Err(mistake)),
            Some((_, host)) => host?,
            None => kind.default_host(),
        };
        let model = self.at_launch("model", Source::Variable).or(self.in_file("model"));
        let model_name =
            |name: &str| Some(name.to_owned()).filter(|name| !name.is_empty()).ok_or("expected a model's name".into());
        let window = self
            .in_section("context_window")
            .filter(|value| value.text() != "auto")
            .map(|value| value.parse(number(WINDOW_SIZES)))
            .transpose()?;
        Ok(Ok(ProviderSettings {
            name: self.name.to_owned(),
            kind,
            host,
            host_is_named: named_host.is_some(),
            host_is_explicit: named_host.is_some_and(|host| host.source == Source::Flag),
            model: model.map(|value| value.parse(model_name)).transpose()?,
            key: found.into_iter().next(),
            key_variables,
            window: window.filter(|_| self.values.raw("context_window").source < Source::Variable),
        }))
    }
}

fn variable_name(text: &str) -> Result<String, String> {
    let is_name = !text.is_empty()
        && text.chars().all(|letter| letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_');
    is_name
        .then(|| text.to_owned())
        .ok_or("expected a variable's name, in capitals; a key itself goes in api_key".into())
}
