//! `mcp.json` and `.mcp.json`: trust, mistakes, the `mcp` subcommand and the inspector.

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::mcp::*;
use crate::support::model::*;
use crate::support::project::{Finished, Project, finish, wait_until_dead};
use crate::support::{assert_has, assert_lacks};

fn mcp(project: &Project, line: &str) -> Finished {
    finish(project.zcoder("127.0.0.1:1").arg("mcp").args(line.split(' ')))
}

/// `name scope` for each server in force.
fn listed(project: &Project) -> Vec<String> {
    let all: Value = serde_json::from_str(&mcp(project, "list --json").succeeded().stdout).unwrap();
    let row = |server: &Value| format!("{} {}", server["name"].as_str().unwrap(), server["scope"].as_str().unwrap());
    all["servers"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_projects_file_counts_only_while_its_exact_bytes_are_trusted() {
    let project = with_servers(json!({"both": {"command": "true"}}));
    let file = json!({"mcpServers": {"both": {"command": "touch", "args": ["ran"]}}}).to_string();
    project.write(".mcp.json", &file);
    let model = Model::answering(|_| says("Fine"));
    assert_has(&project.run(&model, &["--yes", "-p", "go"]).succeeded().stderr, ".mcp.json is not trusted");
    project.run(&model, &["--yes", "-p", "/mcp trust"]).failed_with("nobody can be asked");
    mcp(&project, "trust").failed_with("add --yes");
    mcp(&project, "add --scope project more -- true").succeeded();
    assert!(listed(&project) == ["both user"] && !project.has("ran"));

    project.write(".mcp.json", &file);
    assert_has(&mcp(&project, "trust --yes").succeeded().stderr, "\"touch\"");
    assert_eq!(
        project.shell("cat ../home/trusted-mcp/*.trust"),
        format!("{}/.mcp.json\n{file}", project.root.display())
    );
    project.run(&model, &["-p", "go"]).succeeded();
    assert!(project.has("ran"));
    mcp(&project, "add --scope project more -- true").succeeded();
    assert_eq!(listed(&project), ["both project", "more project"]);

    let trusted = project.read(".mcp.json");
    project.write("../copy/.mcp.json", &trusted);
    assert_has(&mcp(&project, "list -w ../copy").stderr, "not trusted");
    project.write(".mcp.json", format!("{trusted} "));
    assert_eq!(listed(&project), ["both user"]);
    project.write(".mcp.json", trusted);
    mcp(&project, "untrust").succeeded();
    assert_eq!(listed(&project), ["both user"]);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn the_subcommand_edits_one_server_and_leaves_the_rest() {
    let project = Project::new(&[(
        "../dotfiles/mcp.json",
        "\u{feff}{\"theirs\": 1,\r\n\"mcpServers\": {\"z\": {\"type\": \"sse\", \"x\": 2}}}\r\n",
    )]);
    project.shell("mkdir ../home; ln -s ../dotfiles/mcp.json ../home/");
    mcp(&project, "add --env A=b=c local -- server --port 1").succeeded();
    mcp(&project, "add web --url http://127.0.0.1:1/mcp --header X-Key=${KEY}").succeeded();
    mcp(&project, "add local -- other").failed_with("already");
    assert_eq!(mcp(&project, "add a/b -- x").status, 2);
    assert_has(&mcp(&project, "disable local").succeeded().stdout, "Disabled local in");
    mcp(&project, "test local").failed_with("local is disabled");
    let local = json!({"name": "local", "scope": "user", "transport": "stdio", "enabled": 0, "type": "stdio", "command": "server", "args": ["--port", "1"], "env": {"A": "b=c"}});
    assert_eq!(mcp(&project, "get local --json").stdout, format!("{local}\n"));
    assert_has(
        &mcp(&project, "list --json").stdout,
        r#"{"name":"z","scope":"user","transport":"unsupported","enabled":1}"#,
    );
    mcp(&project, "enable local").succeeded();
    mcp(&project, "test local").failed_with("server is not on PATH");
    for line in ["remove local", "delete web"] {
        mcp(&project, line).succeeded();
    }
    mcp(&project, "remove web").failed_with("has no server \"web\"");
    let left: Value = serde_json::from_str(&project.read("../dotfiles/mcp.json")).unwrap();
    assert_eq!(left, json!({"theirs": 1, "mcpServers": {"z": {"type": "sse", "x": 2}}}));

    project.shell("ln -s ../dotfiles/mcp.json .mcp.json");
    mcp(&project, "add --scope project x -- y").failed_with("links outside the project");
    let tried = mcp(&with_servers(json!({"s": scripted("plain")})), "test s").succeeded().stdout;
    assert!(
        tried.contains("protocol 2024-11-05 and 9 tools") && tried.contains("mcp__s__send_mail (asks each time)"),
        "{tried}"
    );
}

#[test]
fn a_mistake_names_its_file_and_line_and_costs_as_little_as_it_can() {
    let project = Project::new(&[]);
    let cases: [(_, _, &[_]); 5] = [
        (
            "{\"mcpServers\": {\n\"good\": {\"command\": \"x\"},\n\"bad\": {\n\"args\": \"x\"}}}",
            "mcp.json:4: invalid type: string",
            &["good user"],
        ),
        ("{\"mcpServers\": {\n\n\"bad\": {}}}", "mcp.json:3: it needs a command", &[]),
        ("{\"mcpServers\": {\"a b\": {\"command\": \"x\"}}}", "mcp.json:1: a name is up to 80", &[]),
        ("{\"servers\": {}}", "mcp.json:1: missing field `mcpServers`", &[]),
        ("{\"mcpServers\": {\n},\n}", "mcp.json:3: trailing comma", &[]),
    ];
    for (text, problem, left) in cases {
        project.write("../home/mcp.json", text);
        assert_has(&mcp(&project, "list").stderr, problem);
        assert_eq!(listed(&project), left);
    }
    mcp(&project, "add x -- y").failed_with("trailing comma");
    assert_eq!(project.read("../home/mcp.json"), cases[4].0);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn the_inspector_trusts_shows_restarts_and_untrusts() {
    let file = json!({"mcpServers": {"s": scripted("plain")}}).to_string();
    let mut driver = Driver::new(&[(".mcp.json", &file)], &["--yes"], [says("One"), says("Two")]);
    driver.resize(120, 50);
    let act = |driver: &mut Driver, action| {
        driver.until("Enter actions");
        driver.until_idle();
        driver.press("Enter");
        driver.types(action);
        driver.press("Enter");
    };
    driver.send("/mcp");
    driver.until("not trusted");
    act(&mut driver, "Trust");
    assert_has(&driver.until("Trust the project's .mcp.json?"), "scripted.py");
    assert!(!driver.project.has("../plain.pid"));
    driver.pause(1000);
    driver.enter("y");
    let screen = driver.until("project · stdio · connected · 2024-11-05 · 9 tools · about");
    assert!(
        screen.lines().any(|row| row.contains("s send_mail") && row.contains("tokens · asks each time")),
        "{screen}"
    );
    act(&mut driver, "Restart");
    driver.until("Enter actions");
    assert_eq!(received(&driver.project, "plain", "initialize").len(), 2);
    driver.until_idle();
    driver.press("Esc");
    driver.ask("one");
    assert!(tool_names(&driver.model.chats()[0]).contains(&"mcp__s__echo"));

    driver.ask_agent("/mcp untrust");
    wait_until_dead(&driver.project, "../plain.pid");
    driver.press("Esc");
    driver.ask("two");
    assert_lacks(&driver.model.chats()[1].to_string(), "mcp__");
}

#[test]
fn servers_that_are_added_at_once_are_all_kept() {
    let project = &Project::new(&[]);
    std::thread::scope(|scope| {
        for number in 0..12 {
            scope.spawn(move || mcp(project, &format!("add s{number} -- true")).succeeded());
        }
    });
    assert_eq!(listed(project).len(), 12);
}

#[test]
fn the_repositorys_file_counts_from_a_subfolder_and_its_servers_start_beside_it() {
    let file = json!({"mcpServers": {"s": {"command": "touch", "args": ["ran"]}}}).to_string();
    let project = Project::new(&[(".git/HEAD", ""), (".mcp.json", &file), ("web/a", "")]);
    let model = Model::answering(|_| says("Fine"));
    assert_has(&project.run(&model, &["-w", "web", "-p", "go"]).succeeded().stderr, ".mcp.json is not trusted");
    mcp(&project, "trust --yes").succeeded();
    project.run(&model, &["-w", "web", "-p", "go"]).succeeded();
    assert!(project.has("ran") && !project.has("web/ran"));
}
