//! Finds the command with which a project checks itself.

use serde_json::Value;

use super::Workspace;
use super::process::find_program;

/// A check that a project's manifest implies.
pub struct ManifestCheck {
    pub manifest: &'static str,
    pub command: &'static str,
}

impl ManifestCheck {
    pub fn is_installed(&self) -> bool {
        self.command.split(' ').next().and_then(find_program).is_some()
    }

    /// Returns whether `command` runs just this check, perhaps through a launcher or with variables, as
    /// `PYTHONPATH=src python3 -m pytest` runs `pytest -q`.
    pub fn is_run_by(&self, command: &str) -> bool {
        let is_one_command = !command.contains(['\n', ';', '&', '|', '<', '>', '$', '`']);
        let words = |command: &str| -> Vec<String> {
            let essential = command.split_whitespace().filter(|word| !matches!(*word, "-q" | "-v"));
            // A program may be given by its path, as in `.venv/bin/pytest`.
            essential.map(|word| word.rsplit_once("bin/").map_or(word, |(_, name)| name).to_owned()).collect()
        };
        is_one_command && words(command).ends_with(&words(self.command))
    }
}

/// Returns the check of the first manifest that implies one.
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
    Some(ManifestCheck { manifest, command })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_runs_the_same_check_and_a_selection_or_a_sequence_does_not() {
        let check = ManifestCheck { manifest: "pytest.ini", command: "pytest -q" };
        for command in ["PYTHONPATH=src python3 -m pytest -q", "uv run pytest", ".venv/bin/pytest -v"] {
            assert!(check.is_run_by(command), "{command}");
        }
        for command in ["pytest tests/a.py", "pytest --lf", "git stash && pytest", "ruff check"] {
            assert!(!check.is_run_by(command), "{command}");
        }
    }
}
