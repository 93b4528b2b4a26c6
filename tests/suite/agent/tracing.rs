//! `/debug`, `--debug` and `--debug-log`.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish, json_lines};
use crate::support::{assert_has, assert_lacks};

const KEY: &str = "sk-a-key-of-our-own";
const MARKUP: &str = "</pre><script>alert(\"x\")</script>";

#[test]
fn the_report_and_the_log_have_every_step_as_text_and_no_key() {
    let project = Project::new(&[("a", MARKUP), ("AGENTS.md", &format!("The key is {KEY}"))]);
    let script = [
        calls("delegate", json!({"name": "<b>", "task": "Read"})),
        calls("read_file", json!({"path": "a"})),
        says(MARKUP),
        calls(MARKUP, json!({"path": KEY})),
        says("Done"),
    ];
    let model = Model::new(script);
    finish(
        project
            .zcoder(&model.host)
            .args(["--debug", "-p", MARKUP])
            .env("TMPDIR", &project.outside)
            .env("OPENAI_API_KEY", KEY),
    )
    .succeeded();
    let report = project.shell("cat ../home/traces/*.html");
    let log = project.shell("cat ../zcoder-debug-*.log");
    assert_eq!(project.shell("stat -c %a ../home/traces/*.html ../zcoder-debug-*.log"), "600\n600\n");
    for text in [&report, &log] {
        assert_lacks(text, KEY);
    }
    for markup in ["<script", "<b><b>", "src=", "href="] {
        assert_lacks(&report, markup);
    }
    for part in ["&lt;/pre&gt;&lt;script&gt;", "<dt>Tokens in</dt><dd>500</dd>", "default-src 'none'"] {
        assert_has(&report, part);
    }

    let steps = json_lines(&log);
    let order: Vec<_> = steps
        .iter()
        .map(|step| format!("{} {}", step["agent"].as_str().unwrap(), step["type"].as_str().unwrap()))
        .collect();
    assert_eq!(
        order.join(", "),
        "agent call, agent request, <b> request, <b> call, <b> request, agent call, agent request, agent call, agent request, agent turn"
    );
    assert_eq!(json!([steps[1]["input_tokens"], steps[7]["ok"], steps[9]["outcome"]]), json!([100, false, "complete"]));
    // Once for the agent and once for the sub-agent, and not for each request.
    assert_eq!(log.matches("The key is ****").count(), 2);
}

#[test]
fn the_command_records_until_it_is_given_again() {
    let mut driver = Driver::chatting([says("Before"), hangs_after("…"), says("After")]);
    driver.ask("first");
    driver.send("/debug");
    assert_has(driver.until("Recording every step").lines().nth(1).unwrap(), "debug");
    driver.press("Esc");
    driver.send("second");
    driver.until("Writing");
    driver.press("Esc");
    driver.until_idle();
    assert_eq!(driver.project.shell("cat ../home/traces/*").matches(">stopped<").count(), 2);
    driver.send("/debug");
    driver.until("Stopped recording");
    driver.press("Esc");
    driver.ask("third");
    assert_lacks(&driver.project.shell("cat ../home/traces/*"), "third");
}

#[test]
fn a_log_follows_no_link_and_its_loss_costs_nothing_else() {
    let project = Project::new(&[("precious", "")]);
    let model = Model::new([says("One"), says("Two")]);
    project.shell("ln -s precious log");
    let run = project.run(&model, &["--debug-log", "log", "-p", "go"]).succeeded();
    assert_has(&run.stderr, "it is a link");
    assert_eq!(project.root.join("precious").metadata().unwrap().size(), 0);
    project.run(&model, &["--debug-log", "trace.html", "-p", "go"]).succeeded();
    assert_has(&project.read("trace.html"), "Two</pre>");
    project.write("page.html", "Mine");
    assert_has(&project.run(&model, &["--debug-log", "page.html", "-p", "/plan"]).stderr, "holds something else");
    assert_eq!(project.read("page.html"), "Mine");
}
