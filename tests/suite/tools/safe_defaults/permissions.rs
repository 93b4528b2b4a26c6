//! What runs unasked, and how an allowance ends.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::mcp::{received, scripted, with_servers};
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

#[test]
fn a_command_typed_in_the_window_is_not_asked_about_unless_a_rule_or_the_profile_says_so() {
    let mut driver = Driver::new(&[("../home/config.toml", "commands.deny = ['rm']")], &[], []);
    driver.ask_agent("! touch made");
    assert_has(&driver.ask_agent("! rm made"), "deny rule");
    driver.send("! $(echo rm) made");
    driver.until("Run this command?");
    assert!(driver.project.has("made"));

    let mut driver = Driver::new(&[], &["--profile", "sysadmin"], []);
    driver.send("! touch made");
    driver.until("Run this command?");
}

#[test]
fn allowing_all_can_be_taken_back() {
    let mut driver = Driver::new(&[], &["--yes"], [runs("touch one"), says("Done"), runs("touch two")]);
    driver.ask("go");
    driver.send("/permissions remove commands");
    driver.until("asked about commands again");
    driver.send("again");
    driver.until("Run this command?");
    assert!(driver.project.has("one") && !driver.project.has("two"));
}

#[test]
fn a_confined_command_without_an_undo_is_asked_about() {
    let project = Project::under("/var/tmp".as_ref(), &[("a", "")]);
    let run = |flags: &[&str]| {
        finish(
            project.zcoder("127.0.0.1:1").env("ZCODER_UNDO", "false").args(["--sandbox", "-p", "! rm a"]).args(flags),
        )
    };
    assert_has(&run(&[]).stderr, "cannot be undone");
    assert!(project.has("a"));
    run(&["--yes"]).succeeded();
}

#[test]
fn a_confined_command_that_names_something_without_an_undo_is_asked_about() {
    let files = [(".gitignore", "data/\ndist/\n"), ("data/raw/a", "x"), ("dist/a", "x"), ("src/a", "x")];
    let project = Project::under("/var/tmp".as_ref(), &files);
    project.shell("mkdir db; truncate -s 17M db/main");
    let run = |flags: &[&str], line: &str| {
        finish(project.zcoder("127.0.0.1:1").args(flags).args(["-p", &format!("! {line}")]))
    };
    for line in ["rm -r data", "rm data/raw/*", "cd data && rm -r raw", "rm -r db", "echo > db/main", "git clean -fdx"]
    {
        assert_has(&run(&["--sandbox"], line).stderr, "cannot be undone");
    }
    run(&["--sandbox"], "rm -r dist src").succeeded();
    assert_lacks(&run(&["--yes"], "rm -r data/raw").stderr, "No files changed");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn an_mcp_tool_that_only_sounds_like_a_read_is_not_taken_for_one() {
    let project = with_servers(json!({"s": scripted("plain")}));
    let told = |flags: &[&str]| {
        let model = Model::new([calls("mcp__s__echo", json!({})), says("Fine")]);
        finish(project.zcoder(&model.host).env("MCP_STARTUP_TIMEOUT", "120").args(["-p", "go"]).args(flags));
        model.last_history().into_iter().find(|message| message.starts_with("tool:")).unwrap()
    };
    assert_has(&told(&["--read-only", "--yes"]), "read-only");
    assert_has(&told(&[]), "needs approval");
    assert!(received(&project, "plain", "tools/call").is_empty());
    assert_has(&told(&["--yes"]), "tool: [");
    project.write("../home/config.toml", "commands.allow = ['mcp__s__echo']");
    assert_has(&told(&[]), "tool: [");
    assert_has(&told(&["--read-only"]), "read-only");
    project.write("../home/config.toml", "commands.deny = ['mcp__s__echo']");
    assert_has(&told(&["--yes"]), "deny rule");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn always_can_be_saved_for_one_tool_of_one_server() {
    let mail = ("mcp__s__send_mail", json!({}));
    let model = Model::new([calls_all(&[mail.clone(), mail, ("mcp__s__echo", json!({}))]), says("Done")]);
    let mut driver = Driver::open(with_servers(json!({"s": scripted("plain")})).into(), model.into(), &[], None);
    driver.send("go");
    driver.until("mcp__s__send_mail would");
    driver.answer("Alt+S");
    driver.until("mcp__s__echo would");
    assert_eq!(received(&driver.project, "plain", "tools/call").len(), 2);
    assert_has(&driver.project.read("../home/command-rules.json"), "mcp__s__send_mail");
}
