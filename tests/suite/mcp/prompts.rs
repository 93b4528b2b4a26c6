//! A server's prompts as slash commands, and its resources as mentions.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::mcp::*;
use crate::support::model::*;
use crate::support::project::{Finished, Project, finish};
use crate::support::{assert_has, assert_lacks, wait_for};

fn library() -> Project {
    with_servers(json!({"books": python("library.py", "stdio")}))
}

fn run(project: &Project, model: &Model, flags: &[&str], request: &str) -> Finished {
    finish(project.zcoder(&model.host).envs([LONG_STARTUP_TIMEOUT]).args(flags).args(["-p", request]))
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_prompt_becomes_the_request_and_a_mistake_in_it_reaches_no_model() {
    let project = library();
    let model = Model::answering(|_| says("Fine"));
    for (typed, sent) in [
        (
            r#"/books:review "Mansfield Park" Fanny's cousins"#,
            "Say what you think of Mansfield Park, above all of Fanny's cousins.",
        ),
        ("/books:quiz", "User: Ask me something.\n\nAssistant: Who wrote Emma?\n\nUser: Give me a hint."),
        ("/other:quiz", "/other:quiz"),
    ] {
        assert_eq!(run(&project, &model, &[], typed).succeeded().stdout, "Fine\n");
        assert_eq!(model.last_history(), [format!("user: {sent}")]);
    }
    run(&project, &model, &[], "/books:review").failed_with("TITLE is missing; it takes TITLE [FOCUS]");
    run(&project, &model, &[], "/books:absent").failed_with("books has no such prompt");
    assert_eq!(model.chats().len(), 3);

    project.write("../typed", "/books:review Emma\n/other:quiz\n");
    let typed = std::fs::File::open(project.outside.join("typed")).unwrap();
    let repl = finish(project.zcoder(&model.host).envs([LONG_STARTUP_TIMEOUT]).arg("--repl").stdin(typed));
    assert_has(&model.last_history()[0], "Say what you think of Emma");
    assert_has(&repl.stderr, "Unknown command /other:quiz");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn the_window_suggests_prompts_and_gives_a_faulty_one_back() {
    let mut driver = Driver::open(library().into(), Model::answering(|_| says("Fine")).into(), &[], None);
    driver.types("/revi");
    assert_has(&driver.until("/books:review TITLE [FOCUS]"), "Review a book.");
    driver.press("Tab");
    driver.types("Emma");
    driver.press("Enter");
    assert_has(&driver.until("Fine"), "Get prompt books:review");
    driver.until_idle();
    assert_eq!(driver.model.last_history(), ["user: Say what you think of Emma, above all of anything."]);

    driver.send("/commands");
    driver.types("quiz");
    driver.until("Start a quiz.");
    driver.press("Enter");
    driver.types("now");
    driver.press("Enter");
    driver.until("it takes no argument");
    driver.until_idle();
    assert_eq!((driver.app.draft(), driver.model.chats().len()), ("/books:quiz now", 1));
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_prompt_that_is_sent_during_a_turn_gets_a_turn_of_its_own() {
    let project = library();
    let model = Model::new([says("First").after(project.outside.join("go")), says("Second")]);
    let mut driver = Driver::open(project.into(), model.into(), &[], None);
    driver.send("hello");
    wait_for("the request", || driver.model.chats().pop());
    driver.send("/books:review Emma");
    driver.until("/books:review Emma");
    driver.project.write("../go", "");
    driver.until("Second");
    assert_has(driver.model.last_history().last().unwrap(), "Say what you think of Emma");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_mentioned_resource_is_attached_within_the_budget_of_files() {
    let project = library();
    project.write("notes.txt", "Buy shelves.\n");
    project.write("rules.md", "Not this one.\n");
    let model = Model::answering(|_| says("Fine"));
    let request = r#"See @books:books://shelf/4, @"books:books://rules.md", @books:books://lost and @books:12. I am me@books:a:b"#;
    let stderr = run(&project, &model, &[], request).succeeded().stderr;
    let told = model.chats()[0]["messages"][1]["content"].as_str().unwrap().to_owned();
    assert_has(&told, "books:books://shelf/4\n```\nShelf 4 holds atlases.\n```");
    assert_has(&told, "books:books://rules.md\n```\nReturn books within a month.\n```");
    assert_has(&told, "books:books://lost\n```\nError: books answered:");
    assert_lacks(&told, "Not this one");
    assert_eq!(told.matches("\nbooks:").count(), 3, "{told}");
    assert_has(&stderr, "read_resource books:books://shelf/4");

    run(&project, &model, &["--context-window", "16384"], "Compare @books:books://catalogue with @notes.txt")
        .succeeded();
    let told = model.chats()[1]["messages"][1]["content"].as_str().unwrap().to_owned();
    assert!(told.contains("a book\na book") && told.contains("Buy shelves.") && told.len() < 16_000, "{}", told.len());
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn resources_are_completed_after_an_at_sign_and_new_ones_appear() {
    let model = Model::new([says("Fine"), calls("mcp__books__get_access", json!({})), says("Open")]);
    let mut driver = Driver::open(library().into(), model.into(), &["--yes"], None);
    driver.types("Read @rules");
    driver.until("books:books://rules.md");
    driver.press("Tab");
    driver.press("Enter");
    assert_has(&driver.until("Fine"), "Read resource books:books://rules.md");
    driver.until_idle();

    driver.ask_agent("open");
    // The notifications may come after the result, and the lists are read again each time that completion begins.
    wait_for("the new resource", || {
        driver.types("@books:");
        let screen = driver.until("books:books://catalogue");
        driver.press("Ctrl+U");
        screen.contains("books:books://archive").then_some(())
    });
    driver.types("/transl");
    driver.until("/books:translate");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_long_prompt_is_sent_whole() {
    let model = Model::answering(|_| says("Fine"));
    let focus: String = (0..6000).map(|number| format!("page{number} ")).collect();
    run(&library(), &model, &["--context-window", "200000"], &format!("/books:review Emma {focus}")).succeeded();
    assert_has(&model.last_history()[0], focus.trim());
}
