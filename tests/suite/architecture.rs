//! The direction of dependencies between modules, as `docs/architecture.md` gives it.

use std::path::Path;

/// Each module, with what it may use besides itself and `util`. The first row that a file lies in counts.
const ALLOWED: &[(&str, &[&str])] = &[
    ("terminal", &[]),
    ("picture", &[]),
    ("protocol", &["terminal::Terminal", "picture"]),
    ("util", &[]),
    ("config", &["protocol::Permission"]),
    ("text", &["protocol::diff"]),
    ("network", &["config"]),
    ("web", &["config", "network"]),
    ("model", &["protocol", "config", "network"]),
    ("extensions", &["tools", "workspace", "protocol", "config", "network"]),
    ("workspace", &["picture", "terminal", "protocol", "config"]),
    ("tools", &["picture", "workspace", "terminal", "protocol", "config", "web"]),
    ("store", &["protocol"]),
    ("agent", &["protocol", "config", "model", "workspace", "tools", "store", "extensions", "terminal", "picture"]),
    ("ui", &["picture", "text", "terminal", "protocol", "config"]),
    ("gpu", &["ui::canvas::grid", "ui::canvas::frame", "config::Font"]),
    (
        "window::services",
        &[
            "ui::effect",
            "ui::canvas::grid::Image",
            "text",
            "store",
            "config",
            "picture",
            "protocol",
            "terminal",
            "workspace",
        ],
    ),
    ("window", &["ui", "gpu", "protocol", "config"]),
    ("frontends::headless", &["protocol", "config", "text"]),
    ("frontends::acp", &["picture", "protocol", "config"]),
    ("frontends::remote", &["protocol", "config", "network"]),
    ("frontends", &[]),
];

/// The modules that wire the others together.
const UNRESTRICTED: &[&str] = &["cli", "lib", "main"];

/// Each crate, with the only modules that may use it.
const CONFINED_CRATES: &[(&str, &[&str])] = &[
    ("wgpu", &["gpu", "window"]),
    ("glyphon", &["gpu"]),
    ("winit", &["window"]),
    ("reqwest", &["network", "web", "model", "extensions", "frontends::remote"]),
    ("axum", &["frontends::remote"]),
    ("agent_client_protocol_schema", &["frontends::acp"]),
    ("alacritty_terminal", &["terminal", "workspace", "ui"]),
    ("htmd", &["web"]),
    ("html5ever", &["web"]),
    ("moxcms", &["picture"]),
    ("rmcp", &["extensions"]),
    ("rusqlite", &["store", "workspace"]),
    ("arboard", &["window::services"]),
    ("zbus", &["window", "window::services"]),
    ("smithay_client_toolkit", &["window", "window::services"]),
    ("x11rb", &["window", "window::services"]),
];

/// Returns the rest of each line on which the code of `module` names a path in our crate, from the crate's root.
fn used_paths(module: &[&str], code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for line in code.lines() {
        paths.extend(line.split("crate::").skip(1).map(str::to_owned));
    }
    // In a file's own test module, `super` is only the file.
    let without_tests = code.split("\nmod tests {").next().unwrap();
    for line in without_tests.lines() {
        if let Some((_, rest)) = line.rsplit_once("super::") {
            let levels = line.matches("super::super::").count() + 1;
            let mut path = module[..module.len() - levels].to_vec();
            path.push(rest);
            paths.push(path.join("::"));
        }
    }
    paths
}

#[test]
fn modules_use_only_what_is_below_them() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut checked = 0;
    for file in ignore::Walk::new(&source).flatten().filter(|entry| entry.path().is_file()) {
        let path = file.path().strip_prefix(&source).unwrap().to_str().unwrap();
        let Some(stem) = path.strip_suffix(".rs") else { continue };
        let module: Vec<_> = stem.trim_end_matches("/mod").split('/').collect();
        if UNRESTRICTED.contains(&module[0]) {
            continue;
        }
        let rule = ALLOWED.iter().find(|(name, _)| module.starts_with(&name.split("::").collect::<Vec<_>>()));
        let (layer, allowed) = rule.unwrap_or_else(|| panic!("{path} has no rule"));
        let code = std::fs::read_to_string(file.path()).unwrap();
        for used in used_paths(&module, &code) {
            let is_permitted = [layer, &"util"].into_iter().chain(*allowed).any(|prefix| used.starts_with(prefix));
            assert!(is_permitted, "{path} uses {used}");
            checked += 1;
        }
        for (name, _) in CONFINED_CRATES.iter().filter(|(_, users)| !users.contains(layer)) {
            assert!(!code.contains(&format!("{name}::")), "{path} uses {name}");
        }
    }
    assert!(checked > 100);
}
