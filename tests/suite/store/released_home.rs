//! The files that releases keep in `$ZCODER_HOME` besides their databases, which every later one has to honour.
//!
//! Each file is spelt out in the format of the release with schema 4, and never comes from our own code. A test that
//! saved a choice and read it back would still pass after a member or a file had been renamed.

use serde_json::{Value, json};
use zcoder_gui::ui::effect::{FileRequest, Reply, Request};
use zcoder_gui::window::services::load_preferences;

use crate::support::http::ClosedPort;
use crate::support::model::{Model, runs, says, system};
use crate::support::project::{Project, finish};
use crate::support::remote::Server;
use crate::support::services::replies;
use crate::support::strict::{self, Service, Strict};
use crate::support::{assert_has, assert_lacks};

fn write_json(project: &Project, file: &str, content: Value) {
    project.write(&format!("../home/{file}"), format!("{content:#}\n"));
}

/// Writes a file that has a list for each workspace: `own` for the project's, and `other` for another.
fn write_lists(project: &Project, file: &str, own: &str, other: &str) {
    write_json(project, file, json!({project.root.to_str().unwrap(): [own], "/elsewhere": [other]}));
}

fn load(project: &Project, request: FileRequest) -> Reply {
    replies(project, [Request::File(request)]).remove(0)
}

#[test]
fn the_chosen_provider_gets_its_host_its_model_and_its_key() {
    let project = Project::new(&[]);
    let server = Strict::new(Service::Anthropic, [strict::answer("Hello")]);
    let choices = json!({
        "provider": "anthropic",
        "anthropic.model": strict::MODEL,
        "anthropic.host": format!("http://{}/v1", server.server.host),
        "ollama.model": "plain:1b",
    });
    write_json(&project, "choices.json", choices);
    write_json(&project, "keys.json", json!({"anthropic": strict::KEY, "openai": "sk-for-another-provider"}));
    let ollama = Model::new([says("Local")]);
    let closed = ClosedPort::new();
    let ask = |flags: &[&str]| {
        // `--host` would overrule the choice. The variables keep a run that ignores it from reaching a real server.
        let mut command = project.program(env!("CARGO_BIN_EXE_zcoder-gui"));
        command.env("OLLAMA_HOST", &ollama.host).env("HTTPS_PROXY", format!("http://{}", closed.host()));
        finish(command.args(flags).args(["-p", "go"])).succeeded().stdout
    };

    // The server refuses any other key or model.
    assert_eq!(ask(&[]), "Hello\n");
    assert_eq!(ask(&["--provider", "ollama"]), "Local\n");
    assert_eq!(ollama.chats()[0]["model"], "plain:1b");
}

#[test]
fn saved_rules_and_notes_hold_in_their_own_workspace() {
    let project = Project::new(&[]);
    write_lists(&project, "command-rules.json", "touch 'a b'", "touch other");
    write_lists(&project, "memory.json", "Indent with tabs", "Indent with spaces");
    let model = Model::new([runs("touch 'a b'"), runs("touch other"), says("Done")]);
    project.run(&model, &["-p", "go"]).succeeded();
    assert_eq!([project.has("a b"), project.has("other")], [true, false]);
    assert_has(system(&model.chats()[0]), "Indent with tabs");
    assert_lacks(system(&model.chats()[0]), "Indent with spaces");
}

#[test]
fn opencode_gets_the_model_that_was_chosen_for_it() {
    let project = Project::new(&[]);
    project.write_program("../opencode", "#!/bin/sh\necho \"$@\"\n");
    project.write("../home/config.toml", format!("opencode_program = {:?}\n", project.outside.join("opencode")));
    write_lists(&project, "opencode-model.json", "acme/chosen", "acme/other");
    assert_has(&project.run(&Model::new([]), &["-p", "/opencode Look"]).succeeded().stdout, "--model acme/chosen");
}

#[test]
fn mcp_servers_stay_disabled_or_trusted() {
    let definitions = r#"{"mcpServers": {"db": {"command": "true"}}}"#;
    let project = Project::new(&[(".mcp.json", definitions)]);
    let record = format!("{}/.mcp.json\n{definitions}", project.root.display());
    project.write("../home/trusted-mcp/0123456789abcdef0123456789abcdef.trust", record);
    let servers = json!({
        "own": {"type": "stdio", "command": "true", "args": [], "enabled": true},
        "web": {"type": "http", "url": "http://127.0.0.1:1/mcp", "enabled": false},
    });
    write_json(&project, "mcp.json", json!({"mcpServers": servers}));
    let listing = project.run(&Model::new([]), &["mcp", "list"]).succeeded().stdout;
    let rows: Vec<_> = listing.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect();
    assert_eq!(rows, ["db project stdio enabled", "own user stdio enabled", "web user http disabled"]);
}

#[test]
fn a_named_server_selects_the_session_that_it_had() {
    let project = Project::new(&[]);
    let model = Model::new([says("One"), says("Two")]);
    project.run(&model, &["-p", "older"]).succeeded();
    project.write("../home/remote/workshop/selected_session", format!("{}\n", project.newest_session()));
    project.run(&model, &["-p", "newer"]).succeeded();
    let sessions = Server::new(&project, &model, &[]).list("/v1/sessions?");
    let selected = sessions.iter().find(|session| session["current"] == 1).unwrap();
    assert_eq!(selected["title"], "older");
}

#[test]
fn the_window_gets_its_preferences_and_its_recent_projects() {
    let project = Project::new(&[("../older/a", ""), ("../newer/a", "")]);
    write_json(&project, "window.json", json!({"sidebar": false, "theme": "light", "zoom": -2, "size": [900, 600]}));
    let preferences = load_preferences(Some(&project.outside.join("home")));
    assert_eq!(preferences.theme.as_deref(), Some("light"));
    assert_eq!(preferences.zoom, -2);
    assert_eq!(preferences.size, Some([900, 600]));
    assert_eq!(load(&project, FileRequest::LoadSidebar), Reply::Sidebar(false));

    let [older, newer] = ["older", "newer"].map(|name| project.outside.join(name));
    let times = json!({older.to_str().unwrap(): 1_798_000_000_000_u64, newer.to_str().unwrap(): 1_798_000_000_001_u64});
    write_json(&project, "projects.json", times);
    assert_eq!(load(&project, FileRequest::LoadProjects), Reply::Projects(vec![newer, older]));
}

#[test]
fn the_prompt_gets_its_history_and_its_unsent_draft() {
    let project = Project::new(&[("../home/prompt-history.jsonl", "\"older\"\n\"two\\nlines, \\\"é\\\"\"\n")]);
    let history = vec!["older".to_owned(), "two\nlines, \"é\"".to_owned()];
    assert_eq!(load(&project, FileRequest::LoadHistory), Reply::History(history));

    project.write(&format!("../home/drafts/{}-2.txt", &project.workspace_hash()[..16]), "not yet\nsent");
    assert_eq!(load(&project, FileRequest::LoadDraft), Reply::Draft("not yet\nsent".to_owned()));
}
