//! Reads `config.toml`. A mistake is reported with its line.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::sources::{Source, Value};
use super::table::{MODEL_KEYS, PROVIDER_KEYS, SETTINGS};
use super::{CommandRule, ConfigError, HostRule, Rebinding};

const MAX_FILE_BYTES: u64 = 1 << 20;

type Item<'a> = Spanned<DeValue<'a>>;

/// The contents of `config.toml`, before its settings are parsed into their types.
#[derive(Default)]
pub(super) struct ConfigFile {
    pub settings: Vec<(&'static str, Value)>,
    pub providers: Vec<Section>,
    pub models: Vec<Section>,
    pub allowed: Vec<CommandRule>,
    pub denied: Vec<CommandRule>,
    pub web_hosts: Vec<HostRule>,
    pub rebindings: Vec<Rebinding>,
}

/// One of `[providers.NAME]` or `[models.NAME]`.
pub(super) struct Section {
    pub name: String,
    pub place: String,
    pub values: HashMap<&'static str, Value>,
}

/// Returns a file's text, which is empty if there is no such file.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    match File::open(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
        file => _ = file?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?,
    }
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub fn nearest<'a>(known: impl IntoIterator<Item = &'a str>, word: &str) -> &'a str {
    let word: String = word.chars().take(100).collect();
    let word = match word.as_str() {
        "base_url" | "url" => "host",
        "edits" => "edit_policy",
        word => word,
    };
    let is_part = |known: &str| known.split('_').any(|part| part == word);
    known
        .into_iter()
        .min_by_key(|known| strsim::damerau_levenshtein(known, word).min(if is_part(known) { 2 } else { usize::MAX }))
        .unwrap_or_default()
}

struct Reader<'a> {
    path: &'a Path,
    line_ends: Vec<usize>,
    file: ConfigFile,
}

pub(super) fn read(path: &Path) -> Result<ConfigFile, ConfigError> {
    let source = read_text(path).map_err(|error| ConfigError(format!("cannot read {}: {error}", path.display())))?;
    let line_ends = source.match_indices('\n').map(|(offset, _)| offset).collect();
    let mut reader = Reader { path, line_ends, file: ConfigFile::default() };
    let table = DeTable::parse(&source)
        .map_err(|error| reader.mistake(error.span().map_or(0, |span| span.start), error.message()))?;
    for (key, item) in table.get_ref() {
        match &**key.get_ref() {
            "commands" => reader.read_rules(item)?,
            "providers" => reader.file.providers = reader.read_sections(item, "provider", PROVIDER_KEYS)?,
            "models" => reader.file.models = reader.read_sections(item, "model", MODEL_KEYS)?,
            "web" => reader.read_web(item)?,
            "keys" => reader.read_keys(item)?,
            name => {
                let Some(setting) = SETTINGS.iter().find(|setting| setting.key == name) else {
                    let known = SETTINGS.iter().map(|setting| setting.key).chain([
                        "commands",
                        "keys",
                        "models",
                        "providers",
                        "web",
                    ]);
                    return Err(reader.unknown(key.span().start, name, known));
                };
                reader.file.settings.push((setting.key, reader.value(setting.key, item)?));
            }
        }
    }
    Ok(reader.file)
}

impl Reader<'_> {
    fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.path.display(), self.line_ends.partition_point(|end| *end < offset) + 1)
    }

    fn mistake(&self, offset: usize, problem: &str) -> ConfigError {
        ConfigError(format!("{}: {problem}", self.place(offset)))
    }

    fn unknown<'a>(&self, offset: usize, key: &str, known: impl IntoIterator<Item = &'a str>) -> ConfigError {
        let remedy = match key {
            _ if SETTINGS.iter().any(|setting| setting.key == key) => "it goes above the first [section]".to_owned(),
            "api_key" | "api_key_env" => "it goes under [providers.NAME]".to_owned(),
            _ if MODEL_KEYS.iter().any(|(own, _)| *own == key) => "it goes under [models.NAME]".to_owned(),
            _ => format!("the nearest is {:?}", nearest(known, key)),
        };
        self.mistake(offset, &format!("unknown key {key:?}; {remedy}"))
    }

    fn value(&self, key: &str, item: &Item) -> Result<Value, ConfigError> {
        let wrong = |expected| self.mistake(item.span().start, &format!("{key} takes {expected}"));
        let text = match item.get_ref() {
            // The file was decoded leniently, since a comment may be in any encoding.
            DeValue::String(text) if text.contains(char::REPLACEMENT_CHARACTER) => return Err(wrong("UTF-8 text")),
            DeValue::String(text) => text.to_string(),
            DeValue::Boolean(flag) => flag.to_string(),
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::Array(paths) if key == "sandbox_writable" => {
                let paths = paths.iter().map(|path| path.get_ref().as_str().filter(|path| !path.contains(':')));
                paths.collect::<Option<Vec<_>>>().ok_or_else(|| wrong("paths without colons"))?.join(":")
            }
            DeValue::Table(_) if key == "provider" => return Err(wrong("a name; a section is [providers.NAME]")),
            DeValue::Table(_) if key == "model" => return Err(wrong("a name; a section is [models.NAME]")),
            _ => return Err(wrong("a string, a number or a boolean")),
        };
        let origin = format!("{}: {key}", self.place(item.span().start));
        Ok(Value { text: text.into(), origin, source: Source::File })
    }

    fn read_sections(
        &self,
        all: &Item,
        noun: &str,
        keys: &[(&'static str, &str)],
    ) -> Result<Vec<Section>, ConfigError> {
        let form = format!("each {noun} is a section, as in [{noun}s.NAME]");
        let mut sections = Vec::new();
        for (name, section) in all.get_ref().as_table().ok_or_else(|| self.mistake(all.span().start, &form))? {
            let offset = name.span().start;
            let mut values = HashMap::new();
            for (key, item) in section.get_ref().as_table().ok_or_else(|| self.mistake(offset, &form))? {
                if item.get_ref().as_table().is_some() {
                    return Err(
                        self.mistake(offset, &format!("a name with a dot needs quotes, as in [{noun}s.\"a.b\"]"))
                    );
                }
                let known = keys.iter().map(|(key, _)| *key);
                let Some(key) = known.clone().find(|known| known == key.get_ref()) else {
                    return Err(self.unknown(key.span().start, key.get_ref(), known));
                };
                values.insert(key, self.value(key, item)?);
            }
            let name = name.get_ref().to_string();
            if name.is_empty() || name.contains(char::is_whitespace) {
                return Err(self.mistake(offset, &format!("a {noun}'s name is one word")));
            }
            sections.push(Section { name, place: self.place(offset), values });
        }
        Ok(sections)
    }

    fn read_keys(&mut self, table: &Item) -> Result<(), ConfigError> {
        const FORM: &str = "[keys] takes a key such as \"Ctrl+K\", or a list of them, for each action";
        for (action, item) in table.get_ref().as_table().ok_or_else(|| self.mistake(table.span().start, FORM))? {
            let offset = action.span().start;
            let items = item.get_ref().as_array().map_or(std::slice::from_ref(item), |list| list);
            let keys = items.iter().map(|key| key.get_ref().as_str().map(str::to_owned)).collect::<Option<_>>();
            let keys = keys.ok_or_else(|| self.mistake(offset, FORM))?;
            self.file.rebindings.push(Rebinding {
                action: action.get_ref().to_string(),
                keys,
                place: self.place(offset),
            });
        }
        Ok(())
    }

    fn read_web(&mut self, table: &Item) -> Result<(), ConfigError> {
        const FORM: &str = "[web] takes allow, a list of hosts; other keys go above it";
        for (key, list) in table.get_ref().as_table().ok_or_else(|| self.mistake(table.span().start, FORM))? {
            if key.get_ref() != "allow" {
                return Err(self.unknown(key.span().start, key.get_ref(), ["allow"]));
            }
            for entry in list.get_ref().as_array().ok_or_else(|| self.mistake(list.span().start, FORM))? {
                let offset = entry.span().start;
                let text = entry.get_ref().as_str().ok_or_else(|| self.mistake(offset, FORM))?;
                // The entry is not quoted, as it may be a URL with a password.
                let host = text.parse().map_err(|problem| self.mistake(offset, problem))?;
                self.file.web_hosts.push(host);
            }
        }
        Ok(())
    }

    fn read_rules(&mut self, table: &Item) -> Result<(), ConfigError> {
        const FORM: &str = "[commands] takes allow and deny, each a list of strings; other keys go above it";
        for (key, list) in table.get_ref().as_table().ok_or_else(|| self.mistake(table.span().start, FORM))? {
            let name = &**key.get_ref();
            if !["allow", "deny"].contains(&name) {
                return Err(self.unknown(key.span().start, name, ["allow", "deny"]));
            }
            for rule in list.get_ref().as_array().ok_or_else(|| self.mistake(list.span().start, FORM))? {
                let offset = rule.span().start;
                let text = rule.get_ref().as_str().ok_or_else(|| self.mistake(offset, FORM))?;
                let rule = text.parse().map_err(|problem| self.mistake(offset, &format!("{text:?}: {problem}")))?;
                let rules = if name == "allow" { &mut self.file.allowed } else { &mut self.file.denied };
                rules.push(rule);
            }
        }
        Ok(())
    }
}
