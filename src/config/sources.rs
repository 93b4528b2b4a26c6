//! Gathers each setting's text from flags, variables, `config.toml` and the defaults, in that order.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, Command};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::table::{SETTINGS, SWITCHES};
use super::{CommandRule, ConfigError};

pub type Variables<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// Adds the table's flags to a command line.
pub fn with_flags(command: Command) -> Command {
    let valued = SETTINGS.iter().filter_map(|setting| {
        let flag = setting.flag.as_ref()?;
        let help = format!("{} [{}; default: {}]", setting.help, setting.variable, setting.default);
        let arg = Arg::new(setting.key).long(flag.long).short(flag.short).value_name(flag.value_name);
        Some(arg.value_parser(clap::value_parser!(OsString)).help(help).global(true))
    });
    let switches = SWITCHES
        .iter()
        .map(|switch| Arg::new(switch.long).long(switch.long).action(ArgAction::SetTrue).help(switch.help));
    command.args(valued).args(switches)
}

pub(super) struct Value {
    pub text: OsString,
    /// Where it came from, for error messages.
    pub origin: String,
}

#[derive(Default)]
pub(super) struct Values {
    settings: HashMap<&'static str, Value>,
    pub allowed: Vec<CommandRule>,
    pub denied: Vec<CommandRule>,
}

impl Values {
    pub fn gather(flags: &ArgMatches, variables: Variables, file: Option<&Path>) -> Result<Self, ConfigError> {
        let mut values = Self::default();
        for setting in SETTINGS {
            values.set(setting.key, setting.default, format!("the default {}", setting.key));
        }
        if let Some(file) = file {
            values.read_file(file)?;
        }
        for setting in SETTINGS {
            if let Some(text) = variables(setting.variable) {
                values.set(setting.key, text, setting.variable.to_owned());
            }
        }
        for switch in SWITCHES.iter().filter(|switch| flags.get_flag(switch.long)) {
            for (key, text) in switch.sets {
                values.set(key, text, format!("--{}", switch.long));
            }
        }
        for setting in SETTINGS {
            if let Some(flag) = &setting.flag
                && let Some(text) = flags.get_one::<OsString>(setting.key)
            {
                values.set(setting.key, text, format!("--{}", flag.long));
            }
        }
        Ok(values)
    }

    pub fn raw(&self, key: &str) -> &Value {
        &self.settings[key]
    }

    /// `parse` fails with what it expected.
    pub fn get<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, ConfigError> {
        let Value { text, origin } = self.raw(key);
        let text = text.to_string_lossy();
        parse(text.trim()).map_err(|problem| ConfigError(format!("{origin}: invalid value {text:?}: {problem}")))
    }

    fn set(&mut self, key: &'static str, text: impl Into<OsString>, origin: String) {
        self.settings.insert(key, Value { text: text.into(), origin });
    }

    fn read_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let source = match std::fs::read_to_string(path) {
            Ok(source) => source,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(()),
            Err(error) => return Err(ConfigError(format!("cannot read {}: {error}", path.display()))),
        };
        let place = |offset: usize| {
            let line = source.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            format!("{}:{line}", path.display())
        };
        let table = DeTable::parse(&source).map_err(|error| {
            ConfigError(format!("{}: {}", place(error.span().map_or(0, |span| span.start)), error.message()))
        })?;
        for (key, value) in table.get_ref() {
            if key.get_ref() == "commands" {
                self.read_rules(value)
                    .map_err(|(offset, problem)| ConfigError(format!("{}: {problem}", place(offset))))?;
                continue;
            }
            let (place, key) = (place(key.span().start), key.get_ref());
            let Some(setting) = SETTINGS.iter().find(|setting| setting.key == key) else {
                let keys = SETTINGS.iter().map(|setting| setting.key).chain(["commands"]);
                let nearest = keys.min_by_key(|known| strsim::damerau_levenshtein(known, key)).unwrap_or_default();
                return Err(ConfigError(format!("{place}: unknown key {key:?}; the nearest is {nearest:?}")));
            };
            let text = match value.get_ref() {
                DeValue::String(text) => text.to_string(),
                DeValue::Boolean(flag) => flag.to_string(),
                DeValue::Integer(number) => number.to_string(),
                DeValue::Array(paths) if key == "sandbox_writable" => {
                    let paths = paths.iter().map(|path| path.get_ref().as_str().filter(|path| !path.contains(':')));
                    paths
                        .collect::<Option<Vec<_>>>()
                        .ok_or_else(|| ConfigError(format!("{place}: {key} takes paths without colons")))?
                        .join(":")
                }
                _ => return Err(ConfigError(format!("{place}: {key} takes a string, a whole number or a boolean"))),
            };
            self.set(setting.key, text, format!("{place}: {key}"));
        }
        Ok(())
    }

    /// An error comes with its place in the file.
    fn read_rules(&mut self, table: &Spanned<DeValue>) -> Result<(), (usize, String)> {
        let form = |offset| {
            (offset, "[commands] takes allow and deny, each a list of strings; other keys go above it".to_owned())
        };
        for (key, rules) in table.get_ref().as_table().ok_or_else(|| form(table.span().start))? {
            let list = match &**key.get_ref() {
                "allow" => &mut self.allowed,
                "deny" => &mut self.denied,
                _ => return Err(form(key.span().start)),
            };
            for rule in rules.get_ref().as_array().ok_or_else(|| form(rules.span().start))?.iter() {
                let text = rule.get_ref().as_str().ok_or_else(|| form(rule.span().start))?;
                list.push(text.parse().map_err(|problem| (rule.span().start, format!("{text:?}: {problem}")))?);
            }
        }
        Ok(())
    }
}
