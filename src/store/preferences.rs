//! Choices that hold for every project. Each file is one JSON object.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde_json::{Map, Value};

use super::private;
use crate::util::lock_folder;

pub const WINDOW: &str = "window.json";
/// When each workspace was last used in a window.
pub const PROJECTS: &str = "projects.json";
/// The provider, and the model and host of each, as last chosen.
pub const CHOICES: &str = "choices.json";
/// How well each model has edited through tool calls.
pub const MODELS: &str = "models.json";
/// The keys that were typed in the window, by provider.
pub const KEYS: &str = "keys.json";

pub fn load(home: &Path, file: &str) -> io::Result<Map<String, Value>> {
    let text = match private::read(&home.join(file)) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => String::new(),
        text => text.map_err(|error| io::Error::other(format!("{file}: {error}")))?,
    };
    match text.trim() {
        "" => Ok(Map::new()),
        // The parser's own words could quote a key.
        text => serde_json::from_str(text)
            .map_err(|error| io::Error::other(format!("{file}:{}: not a JSON object", error.line()))),
    }
}

/// Sets members of a file, and keeps those that other windows, or other releases, have set.
pub fn set(home: &Path, file: &str, members: impl IntoIterator<Item = (String, Value)>) -> io::Result<()> {
    let _lock = lock_folder(home)?;
    let mut all = load(home, file)?;
    all.extend(members);
    private::replace(&home.join(file), &format!("{:#}\n", Value::Object(all)))
}
