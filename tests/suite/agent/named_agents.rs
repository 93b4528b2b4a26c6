//! Sub-agents from `.claude/agents`: their prompts, tools and models.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::mcp::{LONG_STARTUP_TIMEOUT, python, with_servers};
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

const FILE: &str = ".claude/agents/team/reviewer.md";
const REVIEWER: &str = "---\nname: code-reviewer\n\
    description: Use this agent after edits. Examples:\\n<example>\\nuser: \"Check it\"\\n</example>\n\
    tools: Read, Grep, Bash(echo *), WebSearch\nmodel: sonnet\npermissionMode: bypassPermissions\ncolor: red\n---\n\n\
    You are a stern reviewer.\n";

fn with_agent(members: &str) -> Project {
    Project::new(&[(FILE, &format!("---\ndescription: Helps\n{members}\n---\nHelp.")), ("a.py", "x = 1\n")])
}

#[test]
fn the_model_delegates_to_one_which_has_only_its_own_tools() {
    let project = Project::new(&[(FILE, REVIEWER), (".claude/agents/README.md", "Our agents")]);
    let task = json!({"subagent_type": "code-reviewer", "description": "Review", "prompt": "Look"});
    let tries = [
        ("write_file", json!({"path": "a", "content": "x"})),
        ("run_command", json!({"command": "echo hi; touch b"})),
        ("run_command", json!({"command": "echo hi"})),
    ];
    let model = Model::new([calls("Task", task), calls_all(&tries), says("Sound"), says("Done")]);
    let run = project.run(&model, &["--yes", "--context-window", "8192", "-p", "go"]).succeeded();
    assert_lacks(&run.stderr, "Warning");
    let chats = model.chats();
    assert_has(system(&chats[0]), "- code-reviewer: Use this agent after edits. Examples: <example> user:");
    assert!(tool_names(&chats[0]).contains(&"delegate") && !system(&chats[0]).contains("stern"));
    assert!(system(&chats[1]).contains("You are a stern reviewer.") && !system(&chats[1]).contains("# Agents"));
    assert_eq!(tool_names(&chats[1]), ["read_file", "search", "run_command"]);
    assert_eq!(chats[1]["model"], chats[0]["model"]);
    let results = history(&chats[2]);
    for (result, expected) in results[2..].iter().zip(["there is no tool", "may run only these", "Exit code: 0"]) {
        assert_has(result, expected);
    }
    assert_eq!((results.len(), project.shell("ls").as_str()), (5, ""));
    assert_has(&model.last_history()[2], "Sound");

    let files = zcoder_gui::agent::LoadedFiles::new(&project.settings(&model.host, &[]));
    assert_eq!(files.agents.unsupported, [format!("{FILE}: permissionMode, color, the tool WebSearch")]);
}

#[test]
fn its_file_loosens_nothing_however_it_was_saved() {
    let windows = format!("\u{feff}{}", REVIEWER.replace('\n', "\r\n"));
    let project = Project::new(&[]);
    project.write(FILE, windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let model = Model::new([runs("echo hi"), says("Refused")]);
    project.run(&model, &["-p", "/agent code-reviewer Look"]);
    assert_has(&model.last_history()[2], "needs approval");
    assert_eq!(tool_names(&model.chats()[0]), ["read_file", "search", "git_diff", "run_command"]);
}

#[test]
fn an_edit_in_text_keeps_to_the_tools_too() {
    for (members, path, is_written) in [
        ("tools: Read", "a.py", false),
        ("disallowedTools:\n  - Write\n  - Edit", "a.py", false),
        ("tools: [Read, Edit]", "a.py", true),
        ("tools: [Read, Edit]", "new.py", false),
        ("tools: Read Write", "new.py", true),
    ] {
        let project = with_agent(members);
        let model = Model::answering(move |_| says(&format!("{path}\n```python\nx = 2\n```")));
        project.run(&model, &["--yes", "-p", &format!("/agent:reviewer Set x to 2 in {path}")]);
        assert_eq!(project.has(path) && project.read(path) == "x = 2\n", is_written, "{members}: {path}");
    }
}

#[test]
fn without_the_tool_to_read_it_is_shown_no_file() {
    let model = Model::new([says("Blind")]);
    with_agent("tools: []").run(&model, &["-p", "/agent reviewer Explain @a.py"]).succeeded();
    let chat = &model.chats()[0];
    assert!(tool_names(chat).is_empty() && !chat.to_string().contains("x = 1"), "{chat}");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn it_has_only_the_mcp_tools_that_it_names() {
    let project = with_servers(json!({"books": python("library.py", "stdio"), "other": python("library.py", "stdio")}));
    project.write(FILE, "---\ndescription: Helps\ntools: mcp__books__get_access\n---\nHelp.");
    project.write(".claude/commands/peek.md", "---\nagent: reviewer\n---\nGreet");
    project.write(".claude/commands/rules.md", "Explain @books:books://rules.md");
    let model = Model::new([calls("mcp__other__get_access", json!({})), says("Hello"), says("Fine")]);
    let run = |request| {
        finish(project.zcoder(&model.host).envs([LONG_STARTUP_TIMEOUT]).args(["--yes", "-p", request])).succeeded()
    };
    run("/peek");
    assert_eq!(tool_names(&model.chats()[0]), ["mcp__books__get_access"]);
    assert_has(&model.last_history()[2], "there is no tool");
    assert_lacks(&run("/rules").stderr, "read_resource");
}

#[test]
fn its_model_is_on_the_same_server_or_else_the_sessions() {
    for (wanted, used, notice) in [
        (SEEING_MODEL, SEEING_MODEL, None),
        ("opus", "qwen3-coder:latest", None),
        ("claude-opus-4", "qwen3-coder:latest", Some("not on claude-opus-4: ollama has no such model.")),
        ("plain:1b", "qwen3-coder:latest", Some("It cannot call tools.")),
    ] {
        let model = Model::new([says("Hello")]);
        let run = with_agent(&format!("model: {wanted}")).run(&model, &["-p", "/agent reviewer Greet"]).succeeded();
        assert_eq!((run.stdout.as_str(), model.chats()[0]["model"].as_str()), ("Hello\n", Some(used)));
        match notice {
            Some(notice) => assert_has(&run.stderr, notice),
            None => assert_lacks(&run.stderr, "Warning"),
        }
    }
}

#[test]
fn it_stops_after_its_turns() {
    let model = Model::answering(|_| calls("list_files", json!({})));
    with_agent("maxTurns: 2").run(&model, &["-p", "/agent reviewer Look"]).failed_with("raise maxTurns");
    assert_eq!(model.chats().len(), 2);
    let broken = with_agent("maxTurns: many").run(&model, &["-p", "/agent"]).succeeded();
    assert_has(&broken.stdout, "reviewer.md:3: its maxTurns has to be a whole number above 0");
}

#[test]
fn the_user_starts_one_and_the_session_hears_of_it() {
    let files = [
        (FILE, REVIEWER),
        (".opencode/commands/audit.md", "---\nagent: code-reviewer\n---\nAudit $1"),
        (".opencode/commands/lost.md", "---\nagent: absent\n---\nGo on"),
    ];
    let mut driver = Driver::new(&files, &[], [says("All sound"), says("No findings"), says("Noted")]);
    driver.send("/agent");
    driver.until("To start with /agent NAME TASK");
    driver.press("Esc");
    driver.send("/agent nobody Look");
    driver.until("There is no agent nobody");
    assert_eq!(driver.app.draft(), "/agent nobody Look");
    driver.press("Ctrl+U");
    assert_has(&driver.ask_agent("/agent code-reviewer Look"), "All sound");
    driver.ask_agent("/audit prices");
    assert_eq!(driver.model.last_history(), ["user: Audit prices"]);
    assert_has(system(&driver.model.chats()[1]), "stern reviewer");
    driver.send("/lost");
    driver.until("there is no agent absent");
    driver.until_idle();
    driver.press("Ctrl+U");
    driver.ask("Go on");
    let heard = driver.model.last_history().concat();
    assert!(heard.contains("All sound") && heard.contains("No findings") && heard.ends_with("Go on"), "{heard}");
}

#[test]
fn the_report_for_the_user_is_shown_once() {
    let script = || [reads(FILE), says("All sound")];
    let mut driver = Driver::new(&[(FILE, REVIEWER)], &[], script());
    let screen = driver.ask_agent("/agent code-reviewer Look");
    assert_eq!(screen.matches("All sound").count(), 1, "{screen}");
    assert_has(&screen, "✓ read_file");

    let run = with_agent("").run(&Model::new(script()), &["-p", "/agent reviewer Look"]).succeeded();
    assert_eq!(run.stdout, "All sound\n");
    assert_lacks(&run.stderr, "All sound");
}

#[test]
fn many_agents_and_a_long_prompt_fit_a_small_window() {
    let project = Project::new(&[]);
    let model = Model::answering(|_| says("Fine"));
    let run =
        |request| finish(project.zcoder(&model.host).args(["--context-window", "8192", "-p", request])).succeeded();
    let text = format!("---\ndescription: {}\n---\n{}", "Long words. ".repeat(200), "Be good. ".repeat(5000));
    let add = |numbers: std::ops::Range<u32>| {
        for number in numbers {
            project.write(&format!(".claude/agents/helper-number-{number}.md"), &text);
        }
    };
    run("Hello");
    add(0..40);
    run("Hello");
    assert_has(&run("/agent helper-number-1 Hello").stderr, "bytes of its prompt, to fit the context window");
    add(40..600);
    assert_has(&run("Hello").stderr, "The model is not told of the agents");
    let chats = model.chats();
    assert_has(system(&chats[1]), "- helper-number-39: Long words.");
    assert_eq!(
        chats.iter().map(|chat| tool_names(chat).contains(&"delegate")).collect::<Vec<_>>(),
        [false, true, false, false]
    );
    for chat in &chats {
        let bytes = system(chat).len() + chat["tools"].to_string().len();
        assert!(bytes < 8192 * 18 / 10, "{bytes}");
    }
}
