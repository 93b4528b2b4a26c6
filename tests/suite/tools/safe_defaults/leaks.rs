//! One definition of a secret binds the tools, the sandbox, rules, exports and deletion.

use std::path::Path;

use serde_json::json;
use zcoder_gui::protocol::{ApprovalDecision, ApprovalRequest};

use super::{private_key, token, unasked};
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks, wait_for};

const SECRET_FILES: [&str; 6] = [".env", ".env~", "kubeconfig", "gcp/account.json", "ignored/ci.sh", ".git/config"];

/// It is not under /tmp, which the sandbox replaces as a whole. Each secret has the word `hunter` in it.
fn project_with_secrets() -> Project {
    let project =
        Project::under("/var/tmp".as_ref(), &[(".gitignore", "ignored/\n"), ("src/a.py", "PASSWORD = ask()\n")]);
    for name in [".env", ".env~", "kubeconfig", "../.aws/credentials", "../code/other/api/.env"] {
        project.write(name, "PASSWORD=hunter\n");
    }
    project.write("gcp/account.json", json!({"private_key": private_key()}).to_string());
    project.write("../.ssh/work", private_key());
    project.write("ignored/ci.sh", token());
    project.write("../.bashrc", "export DB_PASSWORD=hunter\n");
    project.shell(
        "git init -q; git add .env src; git commit -qm one; git remote add origin https://me:hunter@example.org/a",
    );
    project
}

#[test]
fn a_secret_is_known_by_its_name_or_its_content() {
    let project = project_with_secrets();
    for path in SECRET_FILES {
        let read = project.call_reviewed("read_file", json!({"path": path}), |subject| {
            assert_eq!(subject, ApprovalRequest::Secret(path.into()));
            ApprovalDecision::Refuse(String::new())
        });
        assert_has(&read.text, "the user refused");
    }
    for path in [".", "ignored", ".git"] {
        let found = unasked(&project, "search", json!({"query": "hunter", "path": path}));
        assert!(found.starts_with("No matches") && found.contains("(secret)"), "{found}");
    }
}

#[test]
fn the_sandbox_hides_secret_files_and_variables_unless_the_policy_allows_them() {
    let project = project_with_secrets();
    let line = "grep -r hunter . ~/.ssh ~/.aws ~/.bashrc ~/code; env; git diff; git log -p; git remote -v; git status -s -uno; echo end";
    let told = |flags: &[&str]| {
        let model = Model::new([runs(line), says("Fine")]);
        let mut command = project.zcoder(&model.host);
        command.env("DEPLOY_TOKEN", "hunter").env("DATABASE_URL", "postgres://me:hunter@db/a").env("COLOUR", "teal");
        finish(command.args(["--sandbox", "-p", "go"]).args(flags)).succeeded();
        model.last_history().remove(2)
    };
    let confined = told(&[]);
    assert_lacks(&confined, "hunter");
    assert_lacks(&confined, "fatal");
    assert_lacks(&confined, "M .env");
    for part in ["COLOUR=teal", "+PASSWORD = ask()", "Hidden from commands: .env"] {
        assert_has(&confined, part);
    }
    let allowed = told(&["--yes"]);
    for part in ["DEPLOY_TOKEN=hunter", ".env:PASSWORD=hunter", ".ssh/work:"] {
        assert_has(&allowed, part);
    }
    assert_eq!(project.read(".env"), "PASSWORD=hunter\n");
}

#[test]
fn in_the_sandbox_a_hidden_file_is_neither_copied_nor_read_from_history_but_a_new_one_is_the_models_own() {
    let project = project_with_secrets();
    let lines = [
        "cp .env copy",
        "git show HEAD:.env",
        "git archive HEAD",
        "echo A=1 > new.env",
        "echo B=2 >> new.env",
        "cat new.env",
    ];
    let model = Model::new([calls_all(&lines.map(|line| ("run_command", json!({"command": line})))), says("Fine")]);
    project.run(&model, &["--sandbox", "-p", "go"]);
    let results = model.last_history().split_off(2);
    assert!(results[0].contains("Permission denied") && !project.has("copy"), "{}", results[0]);
    for result in &results[1..3] {
        assert_has(result, "needs approval");
    }
    assert_has(&results[5], "A=1\nB=2\n");
}

#[test]
fn the_sandbox_keeps_to_the_edit_policy_and_out_of_every_repository() {
    let project = Project::under("/var/tmp".as_ref(), &[(".gitignore", "third/\n"), ("a", "old")]);
    project.shell("git init -q vendor/lib; git init -q third/lib");
    let run = |flags: &[&str], line: &str| {
        finish(project.zcoder("127.0.0.1:1").arg("--sandbox").args(flags).args(["-p", &format!("! {line}")]))
    };
    for hook in ["vendor/lib/.git/hooks/pre-commit", "third/lib/.git/hooks/pre-commit"] {
        assert!(run(&[], &format!("touch {hook}")).status == 1 && !project.has(hook), "{hook}");
    }
    assert_eq!(
        run(&["--edits", "deny"], "echo new > a; echo fine > /tmp/b; cat a /tmp/b").stdout.lines().last(),
        Some("oldfine")
    );
    assert_eq!(project.read("a"), "old");
}

#[test]
fn the_folder_of_a_killed_sandbox_goes_at_the_next_start() {
    let project = Project::under("/var/tmp".as_ref(), &[("../tmp/keep", "")]);
    let start = |line: &str| {
        let mut command = project.zcoder("127.0.0.1:1");
        command.env("TMPDIR", project.outside.join("tmp")).args(["--sandbox", "-p", line]);
        command
    };
    let folders = || project.shell("ls ../tmp").matches("zcoder-sandbox").count();
    let mut killed = Running::start(&mut start("! touch /tmp/private began; sleep 600"));
    wait_for("the command", || project.has("began").then_some(()));
    finish(&mut start("! true")).succeeded();
    assert_eq!(folders(), 1);
    killed.0.kill().unwrap();
    killed.0.wait().unwrap();
    finish(&mut start("! true")).succeeded();
    assert_eq!(folders(), 0);
}

#[test]
fn an_allow_rule_does_not_cover_a_secret() {
    let project = project_with_secrets();
    project.shell("ln -s .env notes");
    let rules = r#"commands.allow = ["cat", "grep", "cd", "git show", "git diff", "git status", "git remote", "ls", "find", "xargs"]"#;
    project.write("../home/config.toml", rules);
    let runs_unasked = |line: &str| {
        let run = finish(project.zcoder("127.0.0.1:1").args(["-p", &format!("! {line}")]));
        assert_lacks(&run.stdout, "hunter");
        !run.stderr.contains("refused")
    };
    for line in [
        "cat .env",
        "cat notes",
        "cat < .env",
        "cat .e*",
        "cat */*.json",
        "cd gcp && cat account.json",
        "cat ~/.ssh/work",
        "cat ~/.ssh/*",
        "grep -r PASSWORD .",
        "grep -rn PASSWORD",
        "git show HEAD:.env",
        "git show",
        "git remote -v",
        "cat .git/config",
        "find . -type f | xargs cat",
        "find . -type f -exec cat {} +",
    ] {
        assert!(!runs_unasked(line), "{line}");
    }
    for line in [
        "cat src/a.py",
        "cat src/*",
        "ls -l .env",
        "grep -r PASSWORD src",
        "grep -r --include=*.py PASSWORD .",
        "grep .env .gitignore",
        "git status",
        "git diff src",
        "git diff",
        "grep -rl PASSWORD .",
    ] {
        assert!(runs_unasked(line), "{line}");
    }
    project.write(".env", "PASSWORD=hunter2\n");
    assert!(!runs_unasked("git diff"));
}

#[test]
fn an_export_holds_no_secret_file() {
    let project = project_with_secrets();
    let refused = Model::new([calls("delete_file", json!({"path": ".env"})), says("It stays")]);
    project.run(&refused, &["-p", "go"]);
    assert_eq!(traces_of("hunter", &project.outside.join("home")), "");

    let edit = json!({"path": ".env", "old_text": "=hunter", "new_text": "=hunter2"});
    let batch = [
        ("read_file", json!({"path": "gcp/account.json"})),
        ("run_command", json!({"command": "cat kubeconfig"})),
        ("run_command", json!({"command": "grep -r PASSWORD=h ."})),
        ("replace_text", edit),
        ("read_file", json!({"path": "src/a.py"})),
    ];
    project.run(&Model::new([calls_all(&batch), says("Done")]), &["--yes", "--continue", "-p", "go on"]).succeeded();
    for format in [&[][..], &["--json"]] {
        let export =
            finish(project.zcoder("127.0.0.1:1").args(["sessions", "export", &project.newest_session()]).args(format));
        assert_has(&export.stdout, "PASSWORD = ask()");
        assert_lacks(&export.stdout, "hunter");
    }
}

/// Returns the files below `folder` that hold the word.
fn traces_of(word: &str, folder: &Path) -> String {
    finish(std::process::Command::new("grep").args(["-rlaF", word]).arg(folder)).stdout
}

#[test]
fn nothing_stays_of_a_deleted_session() {
    let mut driver = Driver::new(&[], &[], [says("Kept"), says("Heard"), says("Heard")]);
    driver.send("/debug");
    driver.until("Recording");
    driver.press("Esc");
    driver.ask_agent("an innocent request");
    driver.send("/new");
    driver.until_screen("an empty session", |screen| !screen.contains("Kept"));
    // The index holds each run of three letters.
    driver.ask_agent("my ΩЖΩ first");
    driver.ask_agent("my ΩЖΩ second");
    driver.ask_agent("/undo");
    let project = driver.project.clone();
    let home = project.outside.join("home");
    let history = ["an innocent request", "my ΩЖΩ first", "my ΩЖΩ second"].map(|prompt| format!("{prompt:?}\n"));
    project.write("../home/prompt-history.jsonl", history.concat());
    assert_has(&traces_of("ΩЖΩ", &home), "traces/");
    driver.types("/delete");
    driver.press("Enter");
    driver.until("Delete");
    driver.allow();
    driver.until("Deleted the session");
    assert_eq!(traces_of("ΩЖΩ", &home) + &traces_of("ωжω", &home), "");
    assert_eq!(project.read("../home/prompt-history.jsonl"), history[0]);
    for _ in 0..9 {
        driver.press("Up");
        assert_lacks(&driver.screen(), "ΩЖΩ");
    }
}

#[test]
fn a_placeholder_is_no_key_and_a_mask_is_never_written() {
    let key = "k3y-9f8e7d6c5b4a";
    let project = Project::new(&[("notes.txt", &format!("lm-studio {key}\n"))]);
    let copy = format!("KEY={}\n", "*".repeat(key.len()));
    let batch = [
        ("read_file", json!({"path": "notes.txt"})),
        ("write_file", json!({"path": "copy.txt", "content": copy})),
        ("replace_text", json!({"path": "notes.txt", "old_text": "lm-studio", "new_text": copy})),
        ("run_command", json!({"command": format!("echo '{copy}' > copy.txt")})),
    ];
    let model = Model::new([calls_all(&batch), says("I cannot")]);
    finish(
        project
            .zcoder(&model.host)
            .envs([("OPENAI_API_KEY", "lm-studio"), ("DEEPSEEK_API_KEY", key)])
            .args(["--yes", "-p", "go"]),
    );
    let history = model.last_history();
    assert_eq!(history[2], "tool: lm-studio ****************\n");
    for result in &history[3..6] {
        assert_has(result, "shown to you as stars");
    }
    assert!(!project.has("copy.txt"));
}
