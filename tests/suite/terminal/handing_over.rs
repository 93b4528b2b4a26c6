//! What passes between the shell and the agent, and what must not.

use serde_json::json;

use super::*;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks, wait_for};

#[test]
fn the_model_sees_the_last_command_or_the_selection_only_when_it_is_handed_over() {
    for shell in [BASH, "zsh -f", "dash -i"] {
        let mut driver = Driver::chatting([says("One"), says("Two")]);
        driver.project.set_shell(shell);
        driver.press("Ctrl+`");
        driver.until("│ $ ");
        run(&mut driver, "echo ear''lier", "earlier");
        run(&mut driver, "seq -f 'row %g' 40", "row 40");
        driver.resize(90, 24);
        driver.press("Ctrl+`");
        driver.ask("hello");
        assert_lacks(&driver.model.chats()[0].to_string(), "row 40");
        driver.press("Ctrl+L");
        let rows: String = (1..=40).map(|number| format!("row {number}\n")).collect();
        assert_eq!(driver.app.draft(), format!("From my shell:\n```\n$ seq -f 'row %g' 40\n{rows}```\n"), "{shell}");
        driver.press("Ctrl+U Ctrl+`");
        driver.drag("row 39", "row 40");
        driver.press("Ctrl+Shift+L Enter");
        driver.until("Two");
        assert_has(&driver.model.last_history().pop().unwrap(), "From my shell:\n```\nrow 39\nrow 40\n```");
    }
}

#[test]
fn a_long_output_is_quoted_without_its_middle() {
    let mut driver = in_shell(&[], [says("Seen")]);
    run(&mut driver, "seq -f 'row %g.' 5000", "row 5000.");
    driver.press("Ctrl+Shift+L");
    assert_has(driver.app.draft(), "row 29.\n[… 4801 lines omitted …]\nrow 4831.\n");
    driver.ask("why?");
    assert_eq!(driver.frame().title, "From my shell: why? | shop");
}

#[test]
fn a_shell_block_goes_on_the_command_line_unrun() {
    let reply = "Do this:\n\n```console\n$ touch one\nsome output\n$ touch two\n```\n\n```py\nprint()\n```\n";
    for shell in [BASH, "zsh -f"] {
        let mut driver = Driver::chatting([says(reply)]);
        driver.project.set_shell(shell);
        assert_eq!(driver.ask("how?").matches(" shell ").count(), 1);
        driver.click(" shell ");
        assert_lacks(&driver.until("│ touch two"), "some output");
        driver.types("; echo do''ne");
        driver.until("do''ne");
        assert!(!driver.project.has("one"), "{shell}");
        run(&mut driver, "", "done");
        assert!(driver.project.has("one") && driver.project.has("two"));
        driver.press("Ctrl+Shift+L");
        assert_has(driver.app.draft(), "$ touch one\ntouch two; echo do''ne\ndone\n");
    }
}

#[test]
fn a_block_is_withheld_from_a_shell_that_would_run_it_and_from_another_program() {
    let mut driver = Driver::chatting([says("```sh\ntouch one\ntouch two\n```\n\n```bash\ncat\n```")]);
    driver.project.set_shell("dash -i");
    driver.ask("how?");
    let mut offer = |choice: &str, expected: &str| {
        driver.press("Ctrl+Shift+B");
        driver.enter(choice);
        wait_for(expected, || {
            driver.pause(300);
            driver.screen().contains(expected).then_some(())
        });
        driver.press("Enter");
        if choice == "cat" {
            driver.enter("echoed");
            driver.until_screen("cat to run", |screen| screen.matches("echoed").count() == 2);
        }
        driver.press("Ctrl+`");
    };
    offer("touch", "would run each line");
    offer("cat", "│ $ cat");
    offer("touch", "A program is running in the shell");
    assert!(!driver.project.has("one"));
}

#[test]
fn what_is_changed_in_the_shell_is_a_stale_read_and_is_not_undone() {
    let write = calls("write_file", json!({"path": "a", "content": "the model's\n"}));
    let script = [calls("read_file", json!({"path": "a"})), runs("touch made"), says("Read"), write, says("Tried")];
    let mut driver = in_shell(&["--yes"], script);
    driver.project.write("a", "old\n");
    driver.press("Ctrl+`");
    driver.ask("look");
    driver.press("Ctrl+`");
    run(&mut driver, "echo mine > a; echo sa''ved", "saved");
    driver.press("Ctrl+`");
    driver.ask("write");
    assert_eq!(driver.project.read("a"), "mine\n");
    driver.ask_agent("/rewind 1");
    assert!(!driver.project.has("made"));
    assert_eq!(driver.project.read("a"), "mine\n");
}

#[test]
fn what_is_changed_in_the_shell_while_a_command_runs_is_not_undone_either() {
    // Beside a command that only checks, anything is the user's. Beside another, it is what their line names.
    let cases = [("sh test.sh", "sh ../save"), ("sh generate.sh", "echo mine > a; git commit -qam Mine")];
    for (command, line) in cases {
        let mut driver = in_shell(&["--yes"], [runs(command), says("Done")]);
        driver.project.write("a", "old\n");
        driver.project.write("../save", "echo mine > a; git commit -qam Mine");
        driver.project.write("../.gitconfig", "[user]\nname = test\nemail = test@example.com\n");
        driver.project.write(&command[3..], format!("touch made; {}", UNTIL_GO.replace("go", "../go")));
        driver.project.shell("git init -q; git add -A; git commit -qm First");
        driver.press("Ctrl+`");
        driver.send("go");
        wait_for("the command", || driver.project.has("made").then_some(()));
        // A file's time can be a few milliseconds off.
        std::thread::sleep(std::time::Duration::from_millis(100));
        driver.press("Ctrl+`");
        run(&mut driver, &format!("{line}; echo sa''ved"), "saved");
        driver.project.write("../go", "");
        driver.press("Ctrl+`");
        driver.until_idle();
        driver.ask_agent("/undo");
        assert!(!driver.project.has("made"), "{command}");
        assert_eq!(driver.project.shell("cat a; git log -1 --format=%s"), "mine\nMine\n", "{command}");
    }
}

#[test]
fn a_file_saved_in_an_editor_is_the_users_and_one_that_was_only_looked_at_is_not() {
    let mut driver = in_shell(&["--yes"], [runs("sh generate.sh"), says("Done")]);
    driver.project.write("notes.md", "old\n");
    driver.project.write("made", "old\n");
    driver
        .project
        .write("generate.sh", format!("touch ../began; {}; echo new > made", UNTIL_GO.replace("go", "../go")));
    driver.press("Ctrl+`");
    driver.send("go");
    wait_for("the command", || driver.project.has("../began").then_some(()));
    driver.press("Ctrl+`");
    driver.enter("vim -u NONE -N");
    driver.until("│ ~ ");
    driver.enter(":e notes.md");
    driver.enter(":s/old/mine/ | w");
    driver.until("written");
    driver.enter(":q");
    driver.until("$ vim");
    run(&mut driver, "cat made; echo se''en", "seen");
    // A file's time can be a few milliseconds off.
    std::thread::sleep(std::time::Duration::from_millis(100));
    driver.project.write("../go", "");
    driver.press("Ctrl+`");
    driver.until_idle();
    driver.ask_agent("/undo");
    assert_eq!(driver.project.shell("cat notes.md made"), "mine\nold\n");
}

#[test]
fn a_block_is_not_added_to_a_line_that_is_half_typed() {
    let mut driver = in_shell(&[], [says("```sh\nls\n```")]);
    driver.types("rm -r ");
    driver.until("$ rm -r");
    driver.press("Ctrl+`");
    driver.ask("how?");
    driver.press("Ctrl+Shift+B");
    driver.until("The command line is not empty");
    driver.press("Ctrl+U");
    driver.until("│ $      ");
    driver.press("Ctrl+` Ctrl+Shift+B");
    driver.until("│ $ ls");
}
