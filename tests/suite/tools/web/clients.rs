//! When the model is told of the tool, and how each client asks, saves and refuses.

use serde_json::json;

use super::*;
use crate::support::driver::Driver;
use crate::support::model::{Model, Step, calls, says, tool_names};
use crate::support::remote::Site;
use crate::support::terminal::Terminal;
use crate::support::{assert_has, assert_lacks};

fn fetches(server: &Server) -> Step {
    calls("web_fetch", json!({"url": url_of(server)}))
}

#[test]
fn a_small_window_pays_for_the_tool_only_once_the_web_can_matter() {
    let is_listed = |project: &Project, flags: &[&str]| {
        let model = Model::new([says("Fine")]);
        project.run(&model, &[&["--context-window"], flags].concat()).succeeded();
        tool_names(&model.chats()[0]).contains(&"web_fetch")
    };
    let project = Project::new(&[]);
    assert!(is_listed(&project, &["16384", "-p", "Hello"]));
    assert!(!is_listed(&project, &["8192", "-p", "Hello"]));
    assert!(is_listed(&project, &["8192", "-p", "What is on http://127.0.0.1:1/?"]));
    assert!(is_listed(&project, &["8192", "--continue", "-p", "And now?"]));

    project.write("../home/web-hosts.json", json!({project.root.to_str().unwrap(): ["127.0.0.1:1"]}).to_string());
    assert!(is_listed(&project, &["8192", "-p", "Hello"]));
    let configured = Project::new(&[("../home/config.toml", "web.allow = ['127.0.0.1:1']")]);
    assert!(is_listed(&configured, &["8192", "-p", "Hello"]));
}

#[test]
fn without_a_window_a_refusal_names_the_entry_and_no_file_of_the_project_can_add_it() {
    let server = site("text/plain", "Hello");
    let entry = format!("allow = [\"{}\"]", server.host);
    let config = format!("[web]\n{entry}");
    let project = Project::new(&[("config.toml", &config), (".zcoder/config.toml", &config)]);
    project.write(".env", format!("ZCODER_HOME={}\nZCODER_WEB_ALLOW={}", project.root.display(), server.host));
    let model = Model::new([fetches(&server), says("No"), fetches(&server), says("Yes")]);
    let flags = ["--yes", "--context-window", "8192", "-p", "Go"];
    let stderr = project.run(&model, &flags).stderr;
    assert_has(&stderr, &format!("nobody can be asked. {entry} under [web] in config.toml would allow it."));
    assert_eq!(server.requests().len(), 0);

    project.write("../home/config.toml", config);
    project.run(&model, &flags).succeeded();
    assert_has(&model.last_history().pop().unwrap(), "\nHello\n");
    assert_has(&project.run(&model, &["-p", "/permissions"]).stdout, "Web hosts in config.toml");
    project.run(&model, &["-p", &format!("/permissions remove {}", server.host)]).failed_with("is in config.toml");
}

#[test]
fn without_a_window_yes_is_named_only_where_it_would_help() {
    // Nothing is looked up, since nobody allows the name.
    let refusal = |flags: &[&str]| {
        let model = Model::new([calls("web_fetch", json!({"url": "http://docs.test/"})), says("No")]);
        Project::new(&[]).run(&model, &[flags, &["-p", "Go"]].concat()).stderr
    };
    assert_has(&refusal(&[]), "allow = [\"docs.test\"] under [web] in config.toml would allow it, and so would --yes.");
    assert_has(&refusal(&["--read-only"]), "would allow it.");
    assert_has(&refusal(&["--profile", "sysadmin"]), "each page needs a yes");
}

#[test]
fn the_window_saves_a_host_which_is_then_listed_and_can_be_removed() {
    let server = site("text/html", "<h1>Top</h1>");
    let script = [fetches(&server), fetches(&server), says("Done"), fetches(&server), says("No")];
    let mut driver = Driver::new(&[], &["--context-window", "8192"], script);
    driver.send("go");
    let screen = driver.until_armed("Fetch this page from 127.0.0.1?");
    assert_has(&screen, &url_of(&server));
    assert_has(&screen, "save 1 host");
    driver.answer("Alt+S");
    assert_has(&driver.until("Done"), &format!("Fetch {}", url_of(&server)));
    driver.until_idle();
    assert_eq!(server.requests().len(), 2);
    assert!(!driver.project.has("../home/command-rules.json"));

    let run = |command: &str| driver.project.run(&driver.model, &["-p", command]).succeeded().stdout;
    assert_has(&run("/permissions"), &server.host);
    assert_eq!(run(&format!("/permissions remove {}", server.host)), format!("Removed the host {}\n", server.host));
    assert_lacks(&run("/permissions"), &server.host);
    driver.send("again");
    driver.until_armed("Fetch this page from 127.0.0.1?");
    driver.refuse();
    driver.until_idle();
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn escape_stops_a_fetch_and_closes_its_connection() {
    let server = Server::new(|_| Response { hangs: true, ..Response::new(200, "text/plain", "Half".into()) });
    let mut driver = Driver::new(&[("../home/config.toml", "web.allow = ['127.0.0.1']")], &[], [fetches(&server)]);
    driver.send("go");
    driver.until_screen("the request", |_| !server.requests().is_empty());
    driver.press("Esc");
    assert_has(&driver.until_idle(), "stopped");
    crate::support::wait_for("the connection to close", || (server.hang_ups() == 1).then_some(()));
}

#[test]
fn the_repl_asks_and_saves_and_remove_all_takes_the_host_back() {
    let server = site("text/plain", "Hello");
    let project = Project::new(&[]);
    let model = Model::new([fetches(&server), says("All done")]);
    let mut terminal = Terminal::start(project.zcoder(&model.host).arg("--repl"));
    terminal.enter("go");
    assert_has(&terminal.until("s to save the host: "), &format!("from 127.0.0.1?\r\n{}", url_of(&server)));
    terminal.enter("s");
    terminal.until("All done");
    assert_has(&project.read("../home/web-hosts.json"), &server.host);
    assert_eq!(project.run(&model, &["-p", "/permissions remove all"]).stdout, "Removed all saved rules and hosts\n");
    assert_lacks(&project.read("../home/web-hosts.json"), &server.host);
}

#[test]
fn a_remote_window_asks_and_the_server_saves() {
    let server = site("text/plain", "Hello");
    let remote = Site::new(Project::new(&[]), [fetches(&server), says("Done")]);
    let mut window = remote.window();
    window.send("go");
    assert_has(&window.until_armed("Fetch this page from 127.0.0.1?"), "save 1 host");
    window.answer("Alt+S");
    window.until("Done");
    assert_has(&remote.project.read("../home/web-hosts.json"), &server.host);
}

#[test]
fn a_damaged_file_of_hosts_allows_none_and_is_named() {
    let server = site("text/plain", "Hello");
    let project = Project::new(&[]);
    project.write("../home/web-hosts.json", json!({project.root.to_str().unwrap(): [server.host, "*"]}).to_string());
    let run = project.run(&Model::new([fetches(&server), says("No")]), &["-p", "Go"]);
    assert_has(&run.stderr, "The saved web hosts are not in force. web-hosts.json");
    assert_eq!(server.requests().len(), 0);
}
