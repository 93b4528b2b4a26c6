//! Commands from files, and Skills that are typed as commands.

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::remote::{Site, client};
use crate::support::{assert_has, assert_lacks, wait_for};

const FIX: &str = "---\nallowed-tools: Bash(git *), Read\nargument-hint: [issue] [priority]\n\
    description: Fix an issue: fast\n---\n\nLook at issue $0, with priority $1.\n";

fn fine() -> Model {
    Model::answering(|_| says("Fine"))
}

#[test]
fn each_folder_has_its_own_rules_and_the_nearest_file_wins() {
    let project = Project::new(&[
        (".git/HEAD", ""),
        (".claude/commands/fix.md", FIX),
        (".claude/commands/git/sync up.md", "Sync"),
        (".claude/commands/near.md", "The root's"),
        ("web/.agents/commands/near.md", "Ours: $1, then $2"),
        (".opencode/command/ui/make.md", "---\nagent: build\n---\n$1 named $2"),
        ("../.claude/commands/fix.md", "The user's"),
        ("../.claude/commands/v1.2.md", "Release $ARGUMENTS"),
        ("../.config/opencode/commands/mine.md", "Mine $1"),
        ("../home/commands/own.md", "Own $1"),
        ("../.codex/prompts/pr.md", "Title: $TITLE, for $$5"),
    ]);
    let model = fine();
    for (typed, sent) in [
        ("/fix #12 \"very high\"", "Look at issue #12, with priority very high."),
        ("/git:sync-up now", "Sync\n\nARGUMENTS: now"),
        ("/near a b c", "Ours: a, then b c"),
        ("/ui/make button Save all", "button named Save all"),
        ("/v1.2 'as is'", "Release 'as is'"),
        ("/mine x", "Mine x"),
        ("/own y", "Own y"),
        ("/prompts:pr TITLE=\"Add it\"", "Title: Add it, for $5"),
        ("/absent x", "/absent x"),
    ] {
        let run = project.run(&model, &["-w", "web", "-p", typed]).succeeded();
        assert_eq!(run.stderr.contains("Warning"), typed == sent, "{}", run.stderr);
        assert_eq!(model.last_history(), [format!("user: {sent}")]);
    }
    project.run(&model, &["-p", "/prompts:pr"]).failed_with("/prompts:pr was not sent: it needs TITLE=VALUE");

    project.write("../typed", "/fix 1 low\n/help\n");
    let typed = std::fs::File::open(project.outside.join("typed")).unwrap();
    let repl = finish(project.zcoder(&model.host).arg("--repl").stdin(typed)).succeeded();
    assert_eq!(model.last_history(), ["user: Look at issue 1, with priority low."]);
    assert_has(&repl.stdout, "/fix [issue] [priority]");
}

#[test]
fn a_file_means_the_same_however_it_was_saved_and_costs_no_prompt() {
    let project = Project::new(&[]);
    let model = fine();
    project.run(&model, &["-p", "Hello"]).succeeded();
    let windows = format!("\u{feff}{}", FIX.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16, FIX.replace('\n', "\r").into_bytes()] {
        project.write(".claude/commands/fix.md", bytes);
        project.run(&model, &["-p", "/fix 1 low"]).succeeded();
        assert_eq!(model.last_history(), ["user: Look at issue 1, with priority low."]);
    }
    project.run(&model, &["-p", "Hello"]).succeeded();
    let chats = model.chats();
    assert_eq!((system(&chats[0]), &chats[0]["tools"]), (system(&chats[4]), &chats[4]["tools"]));

    let files = zcoder_gui::agent::LoadedFiles::new(&project.settings(&model.host, &[]));
    assert_eq!(files.commands.all[0].description, "Fix an issue: fast");
    assert_eq!(files.commands.unsupported, [".claude/commands/fix.md: allowed-tools"]);
}

#[test]
fn a_hidden_broken_or_escaping_file_is_named() {
    let project = Project::new(&[
        (".claude/commands/commit.md", "Commit it my way"),
        (".claude/commands/help.md", "Help my way"),
        (".claude/commands/open.md", "---\ndescription: x\n"),
        (".claude/commands/empty.md", "---\ndescription: x\n---\n"),
        (".env", "PASSWORD=hunter2"),
        ("../private/notes.md", "Private"),
    ]);
    project.shell(
        "cd .claude/commands; ln -s ../../../private/notes.md out.md; ln -s ../../../private folder; \
         ln -s ../../.env env.md; ln -s . loop",
    );
    let model = fine();
    let stderr = project.run(&model, &["-p", "/project:commit"]).succeeded().stderr;
    assert_eq!(model.last_history(), ["user: Commit it my way"]);
    for problem in [
        "commit.md: /commit is built in, so this command is /project:commit.",
        "help.md: /help is built in",
        "open.md:1: its front matter has no closing line",
        "empty.md: it has no text",
        "out.md: it links outside the project",
        "folder is skipped: it links outside the project",
        "env.md: it is, or links to, a file that may hold secrets",
    ] {
        assert_has(&stderr, problem);
    }
    assert_eq!(stderr.matches("Warning").count(), 7, "{stderr}");

    let built_in = project.run(&model, &["-p", "/commit tidy up"]);
    assert_has(&built_in.stderr, "This is the built-in /commit. Yours is /project:commit");
    assert_lacks(&project.run(&model, &["-p", "/cost"]).stderr, "built-in");
}

#[test]
fn a_shell_line_needs_the_usual_approval_whatever_its_file_allows() {
    let text = "---\nallowed-tools: Bash\n---\nSaw !`touch ran; echo \"<$ARGUMENTS>\"` today";
    let project =
        Project::new(&[(".claude/commands/see.md", text), (".claude/commands/bad.md", "!`false` !`touch b`")]);
    let model = fine();
    project.run(&model, &["-p", "/see"]).failed_with("refused: nobody to ask");
    assert!(!project.has("ran"));
    project.run(&model, &["--yes", "-p", "/bad"]).failed_with("/bad was not sent: `false` did not succeed (exit 1)");
    assert!(!project.has("b") && model.chats().is_empty());

    let argument = "\"; touch x; $(touch y) !`touch z`";
    project.run(&model, &["--yes", "-p", &format!("/see {argument}")]).succeeded();
    assert_eq!(model.last_history(), [format!("user: Saw <{argument}> today")]);
    assert_eq!(project.shell("ls"), "ran\n");
}

#[test]
fn only_the_files_own_mentions_count_and_they_stay_in_the_project() {
    let project = Project::new(&[
        (".claude/commands/read.md", "Explain @notes.txt @$0 @.env @../private.txt @link.txt"),
        (".claude/commands/echo.md", "Explain !`cat list` $ARGUMENTS"),
        ("notes.txt", "Buy shelves"),
        ("plan.txt", "Paint walls"),
        ("list", "@notes.txt @.env"),
        (".env", "PASSWORD=hunter2"),
        ("../private.txt", "Not yours"),
    ]);
    project.shell("ln -s ../private.txt link.txt");
    let model = fine();
    let stderr = project.run(&model, &["-p", "/read plan.txt"]).succeeded().stderr;
    let sent = model.last_request();
    assert!(sent.contains("Buy shelves") && sent.contains("Paint walls"), "{sent}");
    assert!(!sent.contains("hunter2") && !sent.contains("Not yours"), "{sent}");
    assert_has(&stderr, "Reading .env, which usually holds secrets, was refused");

    project.run(&model, &["--yes", "-p", "/echo @plan.txt @.env"]).succeeded();
    let sent = model.last_request();
    assert!(sent.contains("Explain @notes.txt @.env @plan.txt @.env") && sent.contains("Paint walls"), "{sent}");
    assert!(!sent.contains("hunter2") && !sent.contains("Buy shelves"), "{sent}");
}

#[test]
fn long_outputs_are_cut_to_fit_a_small_window() {
    let project = Project::new(&[(".claude/commands/big.md", "Explain !`seq 50000` !`seq 50000` !`seq 50000`")]);
    let model = fine();
    project.run(&model, &["--yes", "--context-window", "8192", "-p", "/big"]).succeeded();
    let sent = model.last_request();
    assert!(sent.len() < 9000 && sent.matches("\n50000").count() == 3, "{}", sent.len());
}

#[test]
fn the_window_suggests_asks_gives_back_and_undoes() {
    let text = "---\ndescription: Stamp the shop\n---\nStamped !`echo $0 > stamp; cat stamp`";
    let mut driver = Driver::new(&[(".claude/commands/stamp.md", text)], &[], [says("Fine")]);
    driver.resize(120, 150);
    driver.send("/help");
    assert_has(&driver.until("Custom commands"), "/stamp [ARGUMENTS]");
    driver.press("Esc");
    driver.send("/commands");
    driver.types("stamp");
    driver.until("Stamp the shop");
    driver.press("Esc");
    driver.types("/stam");
    driver.until("Stamp the shop");
    driver.press("Tab");
    driver.enter(" one");
    assert_has(&driver.until_armed("Run this command?"), "echo one > stamp");
    driver.refuse();
    driver.until("was not sent");
    driver.until_idle();
    assert_eq!((driver.app.draft(), driver.project.has("stamp")), ("/stamp one", false));

    driver.press("Enter");
    driver.until_armed("Run this command?");
    driver.allow();
    driver.until("Fine");
    driver.until_idle();
    assert_eq!(driver.model.last_history(), ["user: Stamped one"]);
    driver.click("Get prompt stamp");
    driver.until("Stamped one");
    driver.send("/undo");
    driver.until_armed("Undo 1 turn");
    driver.allow();
    driver.until("/redo reverses");
    assert!(!driver.project.has("stamp"));
}

#[test]
fn one_that_is_typed_during_a_turn_waits_and_is_never_sent_raw() {
    let project = Project::new(&[(".claude/commands/fix.md", FIX), (".claude/commands/bad.md", "!`false`")]);
    let model = Model::new([says("First").after(project.outside.join("go")), says("Second"), says("Third")]);
    let mut driver = Driver::open(project.into(), model.into(), &["--yes"], None);
    driver.send("hello");
    wait_for("the request", || driver.model.chats().pop());
    driver.send("/fix 1 low");
    driver.send("/bad now");
    driver.until("/bad now");
    driver.project.write("../go", "");
    driver.until("was not sent");
    driver.until_idle();
    assert_eq!(driver.app.draft(), "/bad now");
    driver.press("Ctrl+U");
    driver.ask("more");
    let expected = [
        "user: hello",
        "assistant: First",
        "user: Look at issue 1, with priority low.",
        "assistant: Second",
        "user: more",
    ];
    assert_eq!(driver.model.last_history(), expected);
}

#[test]
fn a_search_that_finds_nothing_is_no_failure() {
    let project = Project::new(&[(".claude/commands/todos.md", "Found: !`grep TODO a` and no more"), ("a", "done\n")]);
    let model = fine();
    project.run(&model, &["--yes", "-p", "/todos"]).succeeded();
    assert_has(&model.last_request(), "Found:  and no more");
}

#[test]
fn a_built_in_command_does_not_run_unannounced_in_the_place_of_the_users_own() {
    let mut driver = Driver::new(&[(".claude/commands/commit.md", "Commit with care")], &[], []);
    driver.project.shell("git init -q && git add .");
    driver.types("/project:comm");
    driver.until("Commit with care");
    driver.press("Ctrl+U");
    driver.send("/commit tidy up");
    assert_has(&driver.screen(), "Yours is /project:commit");
    assert_eq!(driver.app.draft(), "/commit tidy up");
    driver.press("Enter");
    driver.until("git commit -m 'tidy up'");
}

#[test]
fn a_skill_is_a_command_too() {
    let project = Project::new(&[
        (
            ".claude/skills/ship/SKILL.md",
            "---\ndescription: Ship\narguments: [version]\n---\nTag $version on !`echo main`",
        ),
        (".claude/skills/status/SKILL.md", "Report on $ARGUMENTS"),
        (".claude/skills/quiet/SKILL.md", "---\nuser-invocable: false\n---\nHush"),
        (".claude/commands/ship.md", "The command"),
    ]);
    let model = fine();
    for (typed, expected) in [
        ("/ship v2", "Tag v2 on main"),
        ("/skill ship v3", "Tag v3 on main"),
        ("/skill:status sales", "Report on sales"),
        ("/skill status stock", "Report on stock"),
        ("/project:ship", "The command"),
        ("$ship v4", "Tag $version on !`echo main`"),
    ] {
        assert_eq!(project.run(&model, &["--yes", "-p", typed]).succeeded().stdout, "Fine\n");
        assert_has(&model.last_request(), expected);
    }
    project.run(&model, &["-p", "/skill quiet now"]).failed_with("takes no arguments");
    project.run(&model, &["-p", "/skill shop now"]).failed_with("the nearest is \"ship\"");
}

#[test]
fn a_remote_client_has_the_servers_commands() {
    let script = [says("One"), says("Two"), says("Three")];
    let site = Site::new(Project::new(&[(".claude/commands/fix.md", FIX)]), script);
    let mut window = site.window();
    window.types("/fi");
    window.until("Fix an issue: fast");
    window.enter("x 1 low");
    window.until("One");
    window.until_idle();
    assert_eq!(site.model.last_history(), ["user: Look at issue 1, with priority low."]);
    finish(client(&site.project, &site.server.host).args(["-p", "/fix 2 high"])).succeeded();
    assert_has(&site.model.last_request(), "Look at issue 2, with priority high.");
    site.project.write("../typed", "/fix 3 none\n");
    let typed = std::fs::File::open(site.project.outside.join("typed")).unwrap();
    finish(client(&site.project, &site.server.host).arg("--repl").stdin(typed)).succeeded();
    assert_has(&site.model.last_request(), "Look at issue 3, with priority none.");
}
