//! What a window takes over from earlier ones: its theme, zoom and size, and the recent projects.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::json;

use crate::config::themes;
use crate::store::preferences::{self, PROJECTS, WINDOW};
use crate::ui::effect::{Preference, Preferences};

const MAX_PROJECTS: usize = 50;

/// Reads the preferences at once, as they are small and have to be known before the first frame. A file that cannot be
/// read is reported later, when the sidebar's choice is loaded.
pub fn load_preferences(home: Option<&Path>) -> Preferences {
    let all = home.and_then(|home| preferences::load(home, WINDOW).ok()).unwrap_or_default();
    let member = |name| all.get(name).cloned().unwrap_or_default();
    Preferences {
        themes: themes::load(home),
        theme: serde_json::from_value(member("theme")).ok(),
        zoom: serde_json::from_value(member("zoom")).unwrap_or(0),
        is_beside: member("beside") == true,
        size: serde_json::from_value::<[u32; 2]>(member("size"))
            .ok()
            .map(|size| size.map(|side| side.clamp(200, 8192))),
    }
}

pub fn sidebar(home: &Path) -> io::Result<Option<bool>> {
    Ok(preferences::load(home, WINDOW)?.get("sidebar").and_then(|shown| shown.as_bool()))
}

pub fn save(home: &Path, preference: Preference) -> io::Result<()> {
    let (name, value) = match preference {
        Preference::Sidebar(shown) => ("sidebar", json!(shown)),
        Preference::Beside(is_beside) => ("beside", json!(is_beside)),
        Preference::Theme(name) => ("theme", json!(name)),
        Preference::Zoom(steps) => ("zoom", json!(steps)),
        Preference::Size(size) => ("size", json!(size)),
    };
    preferences::set(home, WINDOW, [(name.to_owned(), value)])
}

/// Returns the recent projects that still exist, the last used first.
pub fn projects(home: &Path) -> io::Result<Vec<PathBuf>> {
    let mut all: Vec<_> = preferences::load(home, PROJECTS)?.into_iter().collect();
    all.sort_by_key(|(_, time)| std::cmp::Reverse(time.as_u64()));
    Ok(all.into_iter().map(|(path, _)| PathBuf::from(path)).filter(|path| path.is_dir()).take(MAX_PROJECTS).collect())
}

pub fn note_project(home: &Path, workspace: &Path) -> io::Result<()> {
    let is_last = projects(home)?.first().is_some_and(|last| last == workspace);
    let Some(path) = workspace.to_str().filter(|_| !is_last) else { return Ok(()) };
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    preferences::set(home, PROJECTS, [(path.to_owned(), time.into())])
}
