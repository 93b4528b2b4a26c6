//! Gathers each setting's text from flags, variables, `config.toml` and the defaults, in that order.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::ConfigError;
use super::file::{self, ConfigFile};
use super::table::{SETTINGS, SWITCHES};

/// A look-up of environment variables, which need not be the process's own.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// Adds the table's flags to a command line.
pub fn with_flags(command: Command) -> Command {
    let valued = SETTINGS.iter().filter_map(|setting| {
        let flag = setting.flag.as_ref()?;
        let default =
            if setting.default.is_empty() { String::new() } else { format!("; default: {}", setting.default) };
        let help = format!("{} [{}{default}]", setting.help, setting.variable);
        let arg = Arg::new(setting.key).long(flag.long).short(flag.short).value_name(flag.value_name);
        let arg = if flag.value_name == "DIR" { arg.value_hint(clap::ValueHint::DirPath) } else { arg };
        Some(arg.value_parser(clap::value_parser!(OsString)).help(help).global(true))
    });
    let switches = SWITCHES
        .iter()
        .map(|switch| Arg::new(switch.long).long(switch.long).action(ArgAction::SetTrue).help(switch.help));
    command.args(valued).args(switches)
}

/// Where a setting's value comes from, the weakest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Source {
    Default,
    File,
    Variable,
    Flag,
}

/// A setting's unparsed text, with where it came from.
#[derive(Clone)]
pub(super) struct Value {
    pub text: OsString,
    pub source: Source,
    /// The flag, variable or line that it came from, for error messages.
    pub origin: String,
}

impl Value {
    pub fn text(&self) -> String {
        self.text.to_string_lossy().trim().to_owned()
    }

    /// Parses the text, and names its origin in any error. `parse` fails with what it expected.
    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, ConfigError> {
        let text = self.text();
        // The text may be a URL with a password.
        if text.contains('@') {
            return self.parse_secret(parse);
        }
        parse(&text).map_err(|problem| ConfigError(format!("{}: invalid value {text:?}: {problem}", self.origin)))
    }

    /// Parses a text that may be a secret, and so is not repeated in an error.
    pub fn parse_secret<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, ConfigError> {
        parse(&self.text()).map_err(|problem| ConfigError(format!("{}: invalid value: {problem}", self.origin)))
    }
}

/// The winning value of every setting, and the file that some of them came from.
pub(super) struct Values {
    settings: HashMap<&'static str, Value>,
    pub file: ConfigFile,
}

impl Values {
    pub fn gather(flags: &ArgMatches, variables: Variables, file: Option<&Path>) -> Result<Self, ConfigError> {
        let mut values = Self { settings: HashMap::new(), file: file.map(file::read).transpose()?.unwrap_or_default() };
        for setting in SETTINGS {
            values.set(setting.key, setting.default, Source::Default, format!("the default {}", setting.key));
        }
        values.settings.extend(values.file.settings.iter().cloned());
        for setting in SETTINGS {
            if let Some(text) = variables(setting.variable) {
                values.set(setting.key, text, Source::Variable, setting.variable.to_owned());
            }
        }
        for switch in SWITCHES.iter().filter(|switch| flags.get_flag(switch.long)) {
            for (key, text) in switch.sets {
                values.set(key, text, Source::Flag, format!("--{}", switch.long));
            }
        }
        for setting in SETTINGS {
            if let Some(flag) = &setting.flag
                && let Some(text) = flags.get_one::<OsString>(setting.key)
            {
                values.set(setting.key, text, Source::Flag, format!("--{}", flag.long));
            }
        }
        Ok(values)
    }

    pub fn raw(&self, key: &str) -> &Value {
        &self.settings[key]
    }

    /// Returns a setting at the top of the file, even if something else wins over it.
    pub fn in_file(&self, key: &str) -> Option<&Value> {
        self.file.settings.iter().find_map(|(known, value)| (*known == key).then_some(value))
    }

    pub fn get<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, ConfigError> {
        self.raw(key).parse(parse)
    }

    pub fn set(&mut self, key: &'static str, text: impl Into<OsString>, source: Source, origin: String) {
        self.settings.insert(key, Value { text: text.into(), source, origin });
    }
}
