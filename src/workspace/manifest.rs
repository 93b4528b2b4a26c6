//! Finds the command with which a project checks itself.

use serde_json::Value;

use super::Workspace;
use super::process::find_program;

/// A check that a project's manifest implies.
pub struct ManifestCheck {
    pub manifest: &'static str,
    pub command: &'static str,
}

/// Returns the check of the first manifest that implies one, provided that its program is installed.
pub fn check_command(workspace: &Workspace) -> Option<ManifestCheck> {
    let read = |name: &str| {
        let file = workspace.read_file(&workspace.resolve(name).ok()?).ok()??;
        Some(encoding_rs::UTF_8.decode(&file.bytes).0.into_owned())
    };
    let exists = |name: &str| workspace.root().join(name).is_file();
    let contains = |name: &str, text: &str| read(name).is_some_and(|content| content.contains(text));
    let has_target =
        |target: &str| read("Makefile").is_some_and(|text| text.lines().any(|line| line.starts_with(target)));
    let has_test_script = || {
        let package: Value = read("package.json").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        // `npm init` writes a script that only echoes that there are no tests.
        package["scripts"]["test"].as_str().is_some_and(|script| !script.starts_with("echo"))
    };
    let (manifest, command) = if exists("Cargo.toml") {
        ("Cargo.toml", "cargo test")
    } else if exists("go.mod") {
        ("go.mod", "go test ./...")
    } else if has_test_script() {
        let by_lock_file = [("pnpm-lock.yaml", "pnpm test"), ("yarn.lock", "yarn test")];
        let locked = by_lock_file.into_iter().find(|(lock_file, _)| exists(lock_file));
        ("package.json", locked.map_or("npm test", |(_, command)| command))
    } else if contains("pyproject.toml", "[tool.pytest") {
        ("pyproject.toml", "pytest -q")
    } else if exists("pytest.ini") {
        ("pytest.ini", "pytest -q")
    } else if exists("pom.xml") {
        ("pom.xml", "mvn -q test")
    } else if has_target("test:") {
        ("Makefile", "make test")
    } else if has_target("check:") {
        ("Makefile", "make check")
    } else {
        return None;
    };
    find_program(command.split(' ').next()?).map(|_| ManifestCheck { manifest, command })
}
