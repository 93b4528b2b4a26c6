//! Tells a command that checks the project from one that only looks, and from one that may do anything.

use super::rules::GIT_QUERIES;
use super::{Script, Word};

#[rustfmt::skip]
const CHECKERS: [&str; 33] = [
    "pytest", "unittest", "doctest", "tox", "nox", "mypy", "pyright", "ruff", "flake8", "pylint", "py_compile", "compileall",
    "jest", "vitest", "mocha", "tsc", "eslint", "rspec", "phpunit", "ctest", "shellcheck", "gcc", "g++", "clang", "rustc", "javac",
    "tape", "tap", "ava", "jasmine", "bats", "prove", "busted",
];
/// These programs check when one of their arguments is named like a check.
#[rustfmt::skip]
const RUNNERS: [&str; 24] = [
    "cargo", "go", "npm", "pnpm", "yarn", "bun", "deno", "make", "just", "mvn", "gradle", "gradlew", "dotnet", "swift", "mix", "rake",
    "zig", "python", "python3", "node", "ruby", "php", "bash", "sh",
];
const CHECK_WORDS: [&str; 11] =
    ["test", "tests", "nextest", "spec", "check", "typecheck", "lint", "clippy", "vet", "build", "verify"];
/// These programs run the command that follows them.
const WRAPPERS: [&str; 9] = ["env", "time", "timeout", "npx", "uv", "uvx", "poetry", "bundle", "xvfb-run"];
#[rustfmt::skip]
const QUERIES: [&str; 27] = [
    "ls", "cat", "head", "tail", "wc", "grep", "rg", "pwd", "cd", "echo", "printf", "diff", "which", "true", "false", "stat", "file",
    "tree", "sort", "uniq", "cut", "nl", "date", "sleep", "test", "sed", "tee",
];

/// What a command line is for, which decides whether it counts as a check or may have changed files.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// The command tests, builds or lints, and its exit status is that verdict.
    Check,
    /// The command changes nothing, except perhaps a file of the workspace that it names, as `sed -i` does.
    Query,
    Other,
}

impl Purpose {
    /// Returns the purpose of a line. `own_check` is the project's check command.
    pub fn of(line: &str, own_check: Option<&str>) -> Self {
        let script = Script::parse(line);
        // After a pipe, a `;` or a `||`, the status is another command's.
        let keeps_status = !line.replace("2>&1", "").replace("&&", "").trim().contains([';', '|', '&', '\n', '!']);
        let is_own =
            |check: &str| line.trim() == check || (keeps_status && line.split("&&").any(|part| part.trim() == check));
        if own_check.is_some_and(is_own) || (keeps_status && runs_a_check(&script)) {
            return Self::Check;
        }
        let writes_here = script.writes.iter().all(|target| target.text == "/dev/null" || stays_here(target));
        let only_looks = script.is_whole && writes_here && script.commands.iter().all(|words| is_query(words));
        if only_looks { Self::Query } else { Self::Other }
    }
}

/// Returns whether any command of a script checks, whatever becomes of its status.
pub fn runs_a_check(script: &Script) -> bool {
    script.commands.iter().any(|words| is_check(words))
}

fn is_check(words: &[Word]) -> bool {
    let Some((first, arguments)) = words.split_first() else { return false };
    let only_informs = |word: &Word| matches!(word.text.as_str(), "--version" | "--help" | "--collect-only");
    let installs = |word: &Word| matches!(word.text.as_str(), "install" | "add" | "new" | "init" | "format" | "-c");
    if arguments.iter().any(only_informs) || arguments.first().is_some_and(installs) {
        return false;
    }
    let program = first.program();
    if WRAPPERS.contains(&program) {
        let is_own_argument = |word: &&Word| {
            let text = word.text.as_str();
            word.is_option() || text.contains('=') || text.parse::<f64>().is_ok() || matches!(text, "run" | "exec")
        };
        return is_check(&arguments[arguments.iter().take_while(is_own_argument).count()..]);
    }
    let is_script = first.text.contains('/') && is_named_like_a_check(first);
    let checks = |word: &Word| CHECKERS.contains(&word.text.as_str()) || is_named_like_a_check(word);
    let runs_check = RUNNERS.contains(&program) && arguments.iter().take(3).any(checks);
    CHECKERS.contains(&program) || is_script || runs_check || (program == "make" && arguments.is_empty())
}

fn is_named_like_a_check(word: &Word) -> bool {
    let mut parts = word.text.split(|character: char| !character.is_alphabetic());
    !word.text.contains(' ') && parts.any(|part| CHECK_WORDS.contains(&part))
}

fn is_query(words: &[Word]) -> bool {
    match words[0].program() {
        "git" => words.get(1).is_some_and(|word| GIT_QUERIES.contains(&word.text.as_str())),
        // These can write to a file that they name.
        "sed" | "tee" | "sort" | "uniq" | "tree" => words.iter().all(stays_here),
        program => QUERIES.contains(&program),
    }
}

fn stays_here(word: &Word) -> bool {
    word.literal && !word.text.starts_with(['/', '~']) && !word.text.starts_with("..")
}

#[cfg(test)]
mod tests {
    use super::Purpose::{self, *};

    #[test]
    fn only_a_command_whose_status_is_a_verdict_is_a_check() {
        for (line, expected) in [
            ("cargo test 2>&1", Check),
            ("cd web && CI=1 npm run test:unit", Check),
            ("python3 -m pytest -q", Check),
            ("timeout 60 uv run pytest", Check),
            ("node test/cart.test.js", Check),
            ("./scripts/run_tests.sh", Check),
            ("tape test/proto.js && git commit -am 'Reject it'", Check),
            ("./ci --all", Check),
            ("pytest | tail", Other),
            ("sort -o /tmp/sorted names", Other),
            ("pytest || true", Other),
            ("pytest --version", Other),
            ("npm install test", Other),
            ("python3 -c 'print(\"test\")'", Other),
            ("git commit -m test", Other),
            ("sed -i s/a/b/ /etc/hosts", Other),
            ("echo checked", Query),
            ("echo cargo test", Query),
            ("cat tests/a.py | head", Query),
            ("git diff", Query),
            ("git rev-parse HEAD", Query),
            ("sed -i s/a/b/ a.py", Query),
        ] {
            assert_eq!(Purpose::of(line, Some("./ci --all")), expected, "{line}");
        }
    }
}
