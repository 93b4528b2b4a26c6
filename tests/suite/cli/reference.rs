//! `docs/reference.md` is written from the tables of settings, commands and keys.

use std::path::Path;

use zcoder_gui::config::table::{MODEL_KEYS, PROVIDER_KEYS, SETTINGS, SWITCHES};

use crate::support::driver::window_commands;
use zcoder_gui::ui::input::bindings::{BINDINGS, MOUSE, Scope};
use zcoder_gui::ui::input::mac;

const MARKER: &str = "<!-- The rest is generated: UPDATE_REFERENCE=1 tests/run reference -->\n";

fn table(title: &str, columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("\n{title}\n\n| {} |\n|{}\n{rows}", columns.join(" | "), "---|".repeat(columns.len()))
}

#[test]
fn the_reference_page_matches_the_tables() {
    let code = |text: &str| format!("`{text}`");
    let settings = SETTINGS.iter().map(|setting| {
        let flag = setting.flag.as_ref().map_or(String::new(), |flag| {
            code(&format!(
                "{}--{} {}",
                flag.short.map_or(String::new(), |short| format!("-{short}, ")),
                flag.long,
                flag.value_name
            ))
        });
        vec![
            code(setting.key),
            code(setting.variable),
            flag,
            if setting.default.is_empty() { String::new() } else { code(setting.default) },
            setting.help.to_owned(),
        ]
    });
    let mut tables = table("## Settings", &["Key", "Variable", "Flag", "Default", "Meaning"], settings);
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
