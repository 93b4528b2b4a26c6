//! The direction of dependencies between modules, as `docs/architecture.md` gives it.

use std::path::Path;

const ALLOWED: &[(&str, &[&str])] = &[
    ("protocol", &[]),
    ("config", &[]),
    ("text", &[]),
    ("network", &["config"]),
    ("model", &["protocol", "config", "network"]),
    ("extensions", &["tools", "workspace", "protocol", "config", "network"]),
    ("workspace", &["protocol", "config"]),
    ("tools", &["workspace", "protocol", "config"]),
    ("store", &["protocol"]),
    ("agent", &["protocol", "config", "model", "workspace", "tools", "store", "extensions"]),
    ("ui", &["text", "protocol", "config"]),
    ("gpu", &["ui::grid", "ui::frame", "config::Font"]),
    ("services", &["ui::effect", "protocol::crash_text", "text", "store", "config"]),
    ("window", &["ui", "gpu", "services", "protocol", "config"]),
    ("headless", &["protocol", "config", "text"]),
    ("acp", &["protocol", "config"]),
    ("remote", &["protocol", "config", "network"]),
];

const CONFINED_CRATES: &[(&str, &[&str])] = &[
    ("wgpu", &["gpu", "window"]),
    ("glyphon", &["gpu"]),
    ("winit", &["window"]),
    ("reqwest", &["network", "model", "extensions", "remote"]),
    ("axum", &["remote"]),
    ("agent_client_protocol_schema", &["acp"]),
    ("rmcp", &["extensions"]),
    ("rusqlite", &["store", "workspace"]),
    ("arboard", &["services"]),
    ("zbus", &["services"]),
    ("x11rb", &["window"]),
];

#[test]
fn modules_use_only_what_is_below_them() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut checked = 0;
    for file in ignore::Walk::new(&source).flatten().filter(|entry| entry.path().is_file()) {
        let path = file.path().strip_prefix(&source).unwrap();
        let module = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["cli", "lib", "main"].contains(&module) {
            continue;
        }
        let (_, allowed) =
            ALLOWED.iter().find(|(name, _)| *name == module).unwrap_or_else(|| panic!("{module} has no rule"));
        let code = std::fs::read_to_string(file.path()).unwrap();
        for used in code.split("crate::").skip(1) {
            let permitted = [module].iter().chain(*allowed).any(|prefix| used.starts_with(prefix));
            assert!(permitted, "{path:?} uses crate::{}", used.lines().next().unwrap());
            checked += 1;
        }
        for (name, _) in CONFINED_CRATES.iter().filter(|(_, users)| !users.contains(&module)) {
            assert!(!code.contains(&format!("{name}::")), "{path:?} uses {name}");
        }
    }
    assert!(checked > 100);
}
