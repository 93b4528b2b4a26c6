//! `docs/reference.md` is written from the tables of settings, commands and keys.

use std::path::Path;

use zcoder_gui::config::table::{MODEL_KEYS, PROVIDER_KEYS, SETTINGS, SWITCHES, Setting};

use crate::support::driver::window_commands;
use zcoder_gui::ui::input::bindings::{BINDINGS, MOUSE, Scope};
use zcoder_gui::ui::input::mac;

const MARKER: &str = "<!-- The rest is generated: UPDATE_REFERENCE=1 tests/run reference -->\n";

/// The settings that people change most, which the page shows first.
#[rustfmt::skip]
const COMMON: [&str; 20] = [
    "model", "provider", "host", "context_window", "reasoning_effort", "think", "temperature", "keep_alive",
    "edit_policy", "command_policy", "sandbox", "sandbox_network", "sandbox_writable", "check_command",
    "editor", "theme", "font_family", "font_size", "hotkey", "notifications",
];

/// Each topic's heading and its first key. A topic reaches to the next one's first key in `SETTINGS`.
const TOPICS: [(&str, &str); 10] = [
    ("Workspace and edits", "workspace"),
    ("Context and compaction", "context_window"),
    ("Storage and undo", "sessions_dir"),
    ("Requests and retries", "think"),
    ("Instructions, Skills and MCP", "project_doc_fallbacks"),
    ("Read-only sessions and goals", "read_only"),
    ("Other harnesses and instances", "claude_model"),
    ("Remote use", "remote_port"),
    ("Debugging", "debug"),
    ("The window", "theme"),
];

fn table(title: &str, columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("\n{title}\n\n| {} |\n|{}\n{rows}", columns.join(" | "), "---|".repeat(columns.len()))
}

fn code(text: &str) -> String {
    format!("`{text}`")
}

fn position(key: &str) -> usize {
    SETTINGS.iter().position(|setting| setting.key == key).unwrap_or_else(|| panic!("there is no setting {key}"))
}

fn settings_table<'a>(title: &str, settings: impl Iterator<Item = &'a Setting>) -> String {
    let rows = settings.map(|setting| {
        let flag = setting.flag.as_ref().map_or(String::new(), |flag| {
            let short = flag.short.map_or(String::new(), |short| format!("-{short}, "));
            code(&format!("{short}--{} {}", flag.long, flag.value_name))
        });
        let default = if setting.default.is_empty() { String::new() } else { code(setting.default) };
        vec![code(setting.key), code(setting.variable), flag, default, setting.help.to_owned()]
    });
    table(&format!("### {title}"), &["Key", "Variable", "Flag", "Default", "Meaning"], rows)
}

/// Returns the table of the common settings, and then a table of the others for each topic.
fn settings_tables() -> String {
    let mut tables = "\n## Settings\n".to_owned();
    tables += &settings_table("Common settings", COMMON.iter().map(|key| &SETTINGS[position(key)]));
    let mut bounds: Vec<usize> = TOPICS.iter().map(|(_, first)| position(first)).collect();
    bounds.push(SETTINGS.len());
    assert!(bounds[0] == 0 && bounds.is_sorted(), "TOPICS must follow the order of SETTINGS from its start");
    for (index, (title, _)) in TOPICS.iter().enumerate() {
        let settings = &SETTINGS[bounds[index]..bounds[index + 1]];
        tables += &settings_table(title, settings.iter().filter(|setting| !COMMON.contains(&setting.key)));
    }
    tables
}

#[test]
fn the_reference_page_matches_the_tables() {
    let mut tables = settings_tables();
    tables += &table(
        "## Under `[providers.NAME]`",
        &["Key", "Meaning"],
        PROVIDER_KEYS.iter().map(|(key, help)| vec![code(key), help.to_string()]),
    );
    tables += &table(
        "## Under `[models.NAME]`",
        &["Key", "Meaning"],
        MODEL_KEYS.iter().map(|(key, help)| vec![code(key), help.to_string()]),
    );
    tables += &table(
        "## Switches",
        &["Flag", "Meaning"],
        SWITCHES.iter().map(|switch| vec![code(&format!("--{}", switch.long)), switch.help.to_owned()]),
    );
    tables += &table(
        "## Commands",
        &["Command", "Meaning"],
        window_commands()
            .all()
            .iter()
            .map(|command| vec![code(&command.usage().replace('|', "\\|")), command.help.to_owned()]),
    );
    tables += "\n## Keys\n";
    for scope in Scope::ALL {
        let bindings = BINDINGS.iter().filter(|binding| binding.scope == scope);
        tables += &table(
            &format!("### {}", scope.title()),
            &["Keys", "Action", "In `[keys]`"]
                [..2 + usize::from(bindings.clone().any(|binding| binding.name().is_some()))],
            bindings.map(|binding| {
                [binding.keys.join(", "), binding.help.to_owned()].into_iter().chain(binding.name().map(code)).collect()
            }),
        );
    }

    tables += &table(
        "### On macOS, besides the above",
        &["Keys", "Where", "Action"],
        mac::BINDINGS.iter().map(|binding| {
            let common = BINDINGS.iter().find(|common| common.is_for(binding.scope, binding.action));
            let place = binding.scope.title().split(',').next().unwrap();
            let keys = binding.keys.join(", ").replace("Alt", "Option");
            vec![keys, place.to_owned(), common.unwrap_or(binding).help.to_owned()]
        }),
    );
    tables += &table(
        "### With the mouse",
        &["Gesture", "Action"],
        MOUSE.iter().map(|(gesture, help)| vec![gesture.to_string(), help.to_string()]),
    );

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference.md");
    let mut page = std::fs::read_to_string(&path).unwrap();
    let expected = format!("{}{MARKER}{tables}", page.split_once(MARKER).expect("the marker").0);
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(&path, &expected).unwrap();
        page.clone_from(&expected);
    }
    assert!(page == expected, "docs/reference.md is out of date; run UPDATE_REFERENCE=1 tests/run reference");
}
