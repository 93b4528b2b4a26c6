//! The shell's tab: keys, colours, the mouse, the scrollback, and how it ends.

use std::sync::Arc;

use zcoder_gui::text::style::Role;
use zcoder_gui::ui::canvas::frame::Point;
use zcoder_gui::ui::canvas::grid::Rgb;
use zcoder_gui::ui::canvas::theme::Theme;
use zcoder_gui::ui::input::Input;

use super::*;
use crate::support::model::*;
use crate::support::project::{Project, wait_until_dead};
use crate::support::remote::Site;
use crate::support::{assert_has, assert_lacks, wait_for};

/// Starts a program that sets some modes and then saves all that it is sent, up to a `q`.
fn record_input(driver: &mut Driver, modes: &str) {
    let script = format!(
        "stty raw -echo; printf '{modes}'; printf 'RE''ADY'; IFS= read -r -d q got; printf %s \"$got\" > new; mv new got"
    );
    driver.project.write("../record", script);
    driver.enter("bash ../record");
    driver.until("READY");
}

fn recorded_input(driver: &mut Driver) -> String {
    driver.types("q");
    wait_for("the program to end", || driver.project.has("got").then_some(()));
    driver.project.read("got")
}

#[test]
fn it_starts_in_the_workspace_keeps_its_state_and_follows_the_size_of_its_tab() {
    let mut driver = Driver::new(&[("sub/file", "")], &[], []);
    driver.project.set_shell(BASH);
    // What is typed before the shell is there is not lost.
    driver.send("/shell");
    driver.enter("cd sub; echo in-${PWD##*/}-$TERM-$COLORTERM");
    driver.until("in-sub-xterm-256color-truecolor");
    driver.press("Ctrl+`");
    driver.types("draft");
    assert_lacks(&driver.screen(), "in-sub");
    driver.press("F12");
    run(&mut driver, "ls; stty size", "21 68");
    driver.resize(120, 40);
    assert_has(&run(&mut driver, "stty size", "31 88"), "│ file");
    assert_eq!(driver.app.draft(), "draft");
    driver.enter("false; exit");
    driver.until_screen("the tab to close", |screen| !screen.contains("Shell: shop"));
    driver.types("!");
    assert_eq!(driver.app.draft(), "draft!");
}

#[test]
fn a_shell_that_cannot_start_says_why() {
    let mut driver = Driver::chatting([]);
    driver.press("Ctrl+`");
    driver.until("✗ Ended: cannot start");
    driver.types("ls");
    driver.press("Esc");
    assert_lacks(&driver.screen(), "Ended");
    assert_eq!(driver.app.draft(), "");
}

#[test]
fn escape_tab_and_control_keys_go_to_the_program_even_while_an_approval_waits() {
    let mut driver = Driver::chatting([runs("touch ran"), says("Done")]);
    driver.project.set_shell(BASH);
    driver.send("go");
    driver.until_armed("Run this command?");
    driver.press("Ctrl+`");
    driver.until("│ $ ");
    record_input(&mut driver, "");
    assert_lacks(&driver.until("a question is waiting"), "Run this command?");
    driver.press("Esc Tab Alt+Y Ctrl+P Ctrl+W Alt+2 Up");
    driver.types("y日");
    assert_eq!(recorded_input(&mut driver), "\x1b\t\x1by\x10\x17\x1b2\x1b[Ay日");
    driver.enter("stty sane; sh -c 'echo sleep''ing; exec sleep 600'");
    driver.until("sleeping");
    driver.press("Ctrl+C");
    run(&mut driver, "echo status-$?", "status-130");
    // The question has only just come into view, so a key that was under way does not answer it.
    driver.press("Ctrl+` Alt+Y");
    assert_has(&driver.screen(), "Run this command?");
    driver.allow();
    driver.until("Done");
    assert!(driver.project.has("ran"));
}

#[test]
fn colours_are_the_themes_or_exact_also_while_presenting() {
    let mut driver = in_shell(&[], []);
    let line = r"clear; printf '\e[31mr''ed \e[38;5;208mc''ube \e[38;2;25;34;44mt''rue \e[0;7mi''nverse \e[0;8mh''idden\e[m 日本e\u0301\n'";
    assert_has(&run(&mut driver, line, "inverse"), "inverse        日本e\u{301}");
    for _ in 0..2 {
        assert_eq!(driver.colour_of("red "), Theme::default().colour(Role::Error));
        assert_eq!(driver.colour_of("cube"), Rgb::hex(0xff8700));
        assert_eq!(driver.colour_of("true"), Rgb([25, 34, 44]));
        assert_eq!(driver.colour_of("inverse"), Theme::default().colour(Role::Surface));
        driver.press("Ctrl+`");
        driver.send("/present");
        driver.press("Ctrl+`");
    }
}

#[test]
fn a_program_is_told_its_colours_and_can_write_the_clipboard_but_not_read_it() {
    let mut driver = in_shell(&[], []);
    driver.clipboard = "private".to_owned();
    record_input(&mut driver, r"\e]52;c;?\a\e]11;?\a\e]52;c;bmV3\a");
    driver.until("Copied");
    assert_eq!(recorded_input(&mut driver), "\x1b]11;rgb:1818/2121/2b2b\x07");
    assert_eq!(driver.clipboard, "new");
}

#[test]
fn a_program_gets_the_mouse_pastes_and_the_focus_as_it_has_asked() {
    let mut driver = in_shell(&[], []);
    record_input(&mut driver, r"\e[?1049h\e[H\e[?1002h\e[?1006h\e[?2004h\e[?1004h");
    let corner = driver.point_at("READY");
    let at = |columns, rows: isize| Point { column: corner.column + columns, y: corner.y + 20 * rows, ..corner };
    driver.hold(at(2, 1));
    driver.input(Input::Motion(at(3, 1)));
    driver.input(Input::Release);
    driver.input(Input::RightPress(at(0, 0)));
    driver.input(Input::OtherRelease);
    driver.input(Input::Wheel { point: at(0, 2), pixels: -60 });
    driver.input(Input::WindowFocus(false));
    driver.input(Input::WindowFocus(true));
    driver.input(Input::Press { point: corner, shift: true, ctrl: false });
    driver.input(Input::Motion(at(5, 0)));
    driver.input(Input::Release);
    assert_eq!(driver.primary, "READY");
    driver.clipboard = "a\nb".to_owned();
    driver.press("Ctrl+Shift+V");
    let mouse = "\x1b[<0;3;2M\x1b[<32;4;2M\x1b[<0;4;2m\x1b[<2;1;1M\x1b[<2;1;1m\x1b[<64;1;3M";
    // Bash's `read` turns the carriage return of the paste into a line feed.
    assert_eq!(recorded_input(&mut driver).replace('\n', "\r"), format!("{mouse}\x1b[O\x1b[I\x1b[200~a\rb\x1b[201~"));
}

#[test]
fn the_scrollback_is_bounded_and_can_be_scrolled_searched_and_selected() {
    let mut driver = in_shell(&[], []);
    run(&mut driver, "seq -f 'row %g.' 12000", "row 12000.");
    driver.wheel(-20 * 30);
    assert_has(&driver.screen(), "row 11955.");
    driver.press("Ctrl+Shift+F");
    driver.types("ROW 300");
    assert_has(&driver.until("10 of 10"), "row 3009.");
    driver.press("Shift+Enter");
    driver.until("9 of 10");
    driver.press("Esc Ctrl+Shift+C");
    assert_eq!(driver.clipboard, "row 300");
    driver.press("Ctrl+Shift+Home");
    assert_has(&driver.screen(), "row 198");
    driver.drag("row 1990.", "row 1991.");
    assert_eq!(driver.primary, "row 1990.\nrow 1991.");
    driver.types("x");
    assert_has(&driver.until("$ x"), "row 12000.");
}

#[test]
fn addresses_links_and_paths_open_with_control_and_a_click() {
    let mut driver = in_shell(&[], []);
    driver.project.write("src/a.py", "first\nsecond line\n");
    let address = format!("https://example.org/{}", "long/".repeat(15));
    driver.project.write(
        "../text",
        format!("See {address}.\n\x1b]8;;https://example.org/b\x07label\x1b]8;;\x07 src/a.py:2: bad\n"),
    );
    run(&mut driver, "cat ../text", "bad");
    for text in ["long/long", "label", "a.py:2"] {
        let point = driver.point_at(text);
        driver.input(Input::Press { point, shift: false, ctrl: true });
        driver.input(Input::Release);
    }
    assert_eq!(driver.opened, [&address, "https://example.org/b"]);
    driver.until("second line");
}

#[test]
fn presenting_masks_secrets_across_wraps_and_for_a_screen_reader() {
    let mut driver = in_shell(&["--present"], []);
    driver.app.set_screen_reader(true);
    driver.project.write("../text", format!("{} sk-{} end\n", "x".repeat(80), "QZ".repeat(40)));
    assert_has(&run(&mut driver, "cat ../text", "end"), "••••");
    for columns in 30..100 {
        assert_lacks(&driver.resize(columns, 30), "QZ");
    }
    let nodes = driver.frame().nodes.unwrap();
    assert!(nodes.iter().any(|node| node.label == "Shell: shop" && node.focused && node.value.contains("•• end")));
    driver.drag("••••", "end");
    driver.press("Ctrl+Shift+L");
    driver.until("not quoted while");
}

#[test]
fn presenting_masks_the_values_of_a_secret_file_in_the_shell() {
    let mut driver = in_shell(&[], []);
    driver.project.write(".env", "SMTP_PW=daisies\nPORT=8125\n");
    driver.press("Ctrl+`");
    driver.send("/present");
    driver.press("Ctrl+`");
    let screen = run(&mut driver, "cat .env; . ./.env; echo I like $SMTP_PW, e''nd", "end");
    assert_has(&screen, "PORT=••••");
    assert_has(&screen, "I like •••••••, end");
}

#[test]
fn closing_and_quitting_ask_while_a_job_runs_and_leave_no_process() {
    let start_jobs = |driver: &mut Driver| {
        driver.enter("echo $$ > shell; nohup sleep 600 &> /dev/null & echo $! > job; echo sta''rted");
        driver.until("started");
    };
    let mut driver = in_shell(&[], [says("Hello")]);
    driver.press("Ctrl+`");
    driver.ask("hello");
    driver.press("Ctrl+`");
    start_jobs(&mut driver);
    driver.press("Ctrl+Shift+W");
    driver.until("End the shell?");
    driver.allow();
    wait_until_dead(&driver.project, "job");
    driver.until_screen("the tab to close", |screen| !screen.contains("Shell: shop"));

    driver.press("Ctrl+`");
    start_jobs(&mut driver);
    driver.input(Input::CloseRequested);
    driver.until("The shell is running");
    assert!(!driver.has_quit);
    let driver = driver.reopen(&[]);
    wait_until_dead(&driver.project, "shell");
    wait_until_dead(&driver.project, "job");
    assert_has(&driver.project.read("../.bash_history"), "nohup sleep");
}

#[test]
fn a_shell_outlasts_the_tabs_that_take_its_place() {
    let mut driver = in_shell(&[], []);
    run(&mut driver, "echo ke''pt", "kept");
    driver.press("Ctrl+`");
    for name in ["a", "b", "c", "d", "e"] {
        driver.project.write(name, format!("text of {name}"));
        driver.send(&format!("/open {name}"));
        driver.until(&format!("text of {name}"));
    }
    driver.press("Ctrl+`");
    driver.until("kept");
}

#[test]
fn a_shell_that_ends_while_it_is_hidden_is_freed() {
    let task = background("exec sleep 600");
    let mut driver = Driver::new(&[("notes", "some text")], &["--yes"], [task, says("Started")]);
    driver.project.set_shell(BASH);
    // Only the shell's terminal gets this waker, so its count shows whether anything still holds that terminal.
    let waker = Arc::new(|| {});
    driver.app.wake_with(waker.clone());
    driver.press("Ctrl+`");
    driver.app.wake_with(Arc::new(|| {}));
    driver.until("│ $ ");
    driver.enter(&format!("{UNTIL_GO}; exit"));
    driver.press("Ctrl+`");

    // With no free tab and none that shows a file, the next file takes the shell's.
    driver.ask("go");
    watch_first_task(&mut driver);
    driver.press("Ctrl+` Ctrl+Shift+G Ctrl+`");
    driver.send("/diff");
    driver.press("Alt+2");
    driver.send("/open notes");
    assert_has(&driver.until("some text"), "[4 notes");
    assert_eq!(Arc::strong_count(&waker), 2);

    driver.project.write("go", "");
    driver.until_screen("the shell to be freed", |_| Arc::strong_count(&waker) == 1);
}

#[test]
fn a_session_in_a_worktree_has_a_shell_of_its_own_there() {
    let mut driver = in_shell(&["--yes"], [says("Made")]);
    driver.project.shell("git init -q; git commit -q --allow-empty -m First");
    driver.press("Ctrl+` Ctrl+Shift+N");
    driver.until_idle();
    driver.press("Ctrl+`");
    driver.until("first request makes its worktree");
    driver.ask("hello");
    driver.press("Ctrl+`");
    driver.enter("touch here; pwd | grep -c worktree''s; echo o''k");
    assert_has(&driver.until("│ ok"), "│ 1 ");
    assert!(!driver.project.has("here"));
}

#[test]
fn over_a_link_there_is_no_shell() {
    let site = Site::new(Project::new(&[]), []);
    let mut window = site.window();
    window.send("/shell");
    window.until("There is no shell over --connect");
}

#[test]
fn named_colours_are_readable_on_each_other_in_a_light_theme() {
    let mut driver = in_shell(&["--theme", "light"], []);
    run(&mut driver, r"clear; printf '\e[97mwh''ite \e[34;42m\356\202\260\e[39;44mbl''ue\e[m\n'", "blue");
    let theme = crate::ui::themes::theme("light");
    assert!(driver.colour_of("white").contrast(theme.colour(Role::Surface)) >= 3.0);
    assert!(driver.colour_of("blue").contrast(theme.colour(Role::Info)) >= 3.0);
    assert_eq!(driver.colour_of("\u{e0b0}"), theme.colour(Role::Info), "a separator has to match its segment");
}
