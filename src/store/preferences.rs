//! Choices made in the window that hold for every project: one JSON object.

use std::io;
use std::path::Path;

use serde_json::{Map, Value};

use super::private;

const FILE: &str = "window.json";

pub fn load(home: &Path) -> io::Result<Map<String, Value>> {
    match private::read(&home.join(FILE))?.trim() {
        "" => Ok(Map::new()),
        text => serde_json::from_str(text).map_err(|error| io::Error::other(format!("{FILE}: {error}"))),
    }
}

/// Keeps the keys that other windows, or other releases, have set.
pub fn set(home: &Path, key: &str, value: Value) -> io::Result<()> {
    let _alone = private::lock_folder(home)?;
    let mut all = load(home)?;
    all.insert(key.to_owned(), value);
    private::replace(&home.join(FILE), &format!("{:#}\n", Value::Object(all)))
}
