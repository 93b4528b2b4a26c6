//! What an audience sees, and when the user is called back.

use serde_json::json;
use zcoder_gui::text::masking::Masker;
use zcoder_gui::ui::effect::{Effect, FileRequest, Reply, RequestId};
use zcoder_gui::ui::input::Input;

use crate::support::driver::Driver;
use crate::support::mcp::installed;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks};

/// No other text on the screen has these letters side by side.
const KEY: &str = "sk-QZQZQZQZQZQZQZQZQZQZQZQZQZQZQZQZQZQZQZQZ";

#[track_caller]
fn assert_masked(screen: &str) {
    assert_has(screen, "••••");
    assert!(!screen.contains("QZ") && !screen.contains("ZQ") && !screen.contains("robin"), "{screen}");
}

#[test]
fn secrets_are_masked_at_every_width_and_only_on_the_screen() {
    let reply = format!(
        "It is **{KEY}** in /home/robin/.env\n\n```sh\nexport A={KEY}\n```\n\n| a | b |\n|-|-|\n| {KEY} | x |\n\nEnd"
    );
    let script = [calls("run_command", json!({"command": "cat notes"})), says(&reply)];
    let mut driver = Driver::new(&[("notes", &format!("{KEY}\n"))], &["--present", "--yes"], script);
    driver.types(&format!("Is it {KEY}?"));
    assert_masked(&driver.screen());
    driver.press("Enter");
    driver.until_idle();
    for columns in 24..100 {
        assert_masked(&driver.resize(columns, 70));
    }
    assert_lacks(&driver.frame().title, "QZ");
    assert_has(&driver.model.last_history()[0], KEY);
    driver.send("/session");
    assert_lacks(&driver.until("Resume with"), "Title");
    driver.press("Esc Ctrl+Y");
    driver.until("Copied");
    assert_has(&driver.clipboard, &reply);
    driver.send("/present");
    driver.until(KEY);
}

#[test]
fn a_known_value_is_masked_wherever_it_appears_though_it_looks_like_a_word() {
    let files =
        [(".env", "SMTP_PW=daisies\n"), ("api/secrets.yml", "mail:\n  user: robin.mailer\n"), ("a.py", "x = 1\n")];
    let script = [
        runs("cat .env api/secrets.yml"),
        calls("replace_text", json!({"path": "a.py", "old_text": "1", "new_text": "smtp('daisies')"})),
        thinks_then_says("So daisies", "It is *daisies*, for robin.mailer.\n\n| a |\n|-|\n| daisies |"),
    ];
    let mut driver = Driver::new(&files, &["--present", "--yes"], script);
    driver.resize(100, 80);
    let look = |driver: &mut Driver, sign: &str| {
        let screen = driver.until(sign);
        assert_has(&screen, "•••••••");
        assert!(!screen.contains("daisies") && !screen.contains("robin"), "{screen}");
        assert_lacks(&driver.frame().title, "daisies");
    };
    driver.types("Is it daisies?");
    look(&mut driver, "Is it");
    driver.press("Enter");
    driver.until_idle();
    look(&mut driver, "smtp('");
    for (command, sign) in [("/diff", "Revert"), ("/open a.py", "line 1 of 1")] {
        driver.press("Alt+2");
        driver.send(command);
        driver.until(sign);
        look(&mut driver, "smtp('");
    }
}

#[test]
fn a_new_secret_files_values_are_masked_before_and_after_it_is_written() {
    let write = calls("write_file", json!({"path": ".env", "content": "MAIL_PW=daisies\nMAIL_FROM=robin\n"}));
    let mut driver = Driver::new(&[], &["--present"], [write, says("It is daisies now")]);
    driver.send("go");
    let screen = driver.until_armed("Partly masked");
    assert_has(&screen, "MAIL_FROM=•••••");
    driver.allow();
    driver.until_idle();
    assert_has(&driver.screen(), "It is ••••••• now");
}

/// The authentication code of some published packages, in which only a string or a comment may be masked.
#[test]
#[ignore = "needs the peers: use tests/run"]
fn code_that_handles_secrets_stays_readable() {
    let masker = Masker::new([], None);
    let mut lines = 0;
    for folder in ["python", "node_modules/@modelcontextprotocol/sdk/dist/esm"] {
        for file in ignore::WalkBuilder::new(installed(folder)).standard_filters(false).build().flatten() {
            let name = file.path().strip_prefix(installed(folder)).unwrap().to_string_lossy();
            let is_own = folder != "python" || name.contains("/mcp/");
            let is_about_logins = (is_own && name.contains("auth")) || name.contains("/jwt/");
            let language = match name.rsplit('.').next() {
                _ if !is_about_logins => continue,
                Some("py") => tree_sitter_python::LANGUAGE,
                Some("js") => tree_sitter_javascript::LANGUAGE,
                _ => continue,
            };
            let text = std::fs::read_to_string(file.path()).unwrap();
            let mut parser = tree_sitter::Parser::new();
            parser.set_language(&language.into()).unwrap();
            let tree = parser.parse(&text, None).unwrap();
            for bytes in masker.ranges(&text) {
                let kind = tree.root_node().descendant_for_byte_range(bytes.start, bytes.end).unwrap().kind();
                assert!(kind.contains("string") || kind == "comment", "{name}: {} is in {kind}", &text[bytes]);
            }
            lines += text.lines().count();
        }
    }
    assert!(lines > 10_000, "{lines}");
}

#[test]
fn nearly_every_random_key_is_masked_with_no_label() {
    let masker = Masker::new([], None);
    let mut random = fastrand::Rng::with_seed(26);
    let mixed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    for (letters, length, least) in
        [(mixed, 43, 990), (&mixed[..62], 32, 990), (&mixed[..62], 20, 940), (&mixed[26..62], 32, 940)]
    {
        let mut key =
            || String::from_iter((0..length).map(|_| char::from(letters.as_bytes()[random.usize(..letters.len())])));
        let masked = (0..1000).filter(|_| !masker.ranges(&key()).is_empty()).count();
        assert!(masked >= least, "{masked} of length {length}");
    }
}

#[test]
fn a_secret_that_is_still_arriving_never_shows() {
    let mut driver = Driver::new(&[], &["--present"], [hangs_after("The value is QZ3QZ4")]);
    driver.send("go");
    assert_lacks(&driver.until("The value is"), "QZ");
}

#[test]
fn an_approval_says_that_it_hides_something_and_can_reveal_it() {
    let script = [calls("run_command", json!({"command": format!("echo {KEY} > out")})), says("Done")];
    let mut driver = Driver::new(&[], &["--present"], script);
    driver.send("go");
    assert_masked(&driver.until("Partly masked: Alt+R reveals"));
    driver.pause(1000);
    driver.press("Alt+R");
    assert_has(&driver.until("Revealed"), KEY);
    driver.allow();
    assert_masked(&driver.until("Done"));
    assert_eq!(driver.project.read("out").trim(), KEY);
}

#[test]
fn other_sessions_and_earlier_prompts_stay_out_of_sight() {
    let mut driver = Driver::chatting([says("One"), says("Two")]);
    driver.ask("A private matter");
    driver.press("Ctrl+N");
    driver.until_screen("a new session", |screen| !screen.contains("One"));
    driver.send("/present");
    driver.ask("In public");
    for keys in ["Up Up Up Up", "Ctrl+U Ctrl+B", "Alt+1", "Ctrl+Shift+F"] {
        driver.press(keys);
        let screen = driver.screen();
        assert!(
            !screen.contains("private") && !screen.contains("earlier run") && !screen.contains("[1]"),
            "{keys}:\n{screen}"
        );
    }
    assert!(driver.app.magnification() > 1.3);
}

#[test]
fn all_text_is_legible_in_every_theme() {
    for (name, _) in zcoder_gui::config::themes::BUILT_IN.iter() {
        let edit = calls("replace_text", json!({"path": "a.rs", "old_text": "old", "new_text": "new"}));
        let mut driver = Driver::new(
            &[("a.rs", "// an old comment\n")],
            &["--present", "--theme", name],
            [calls("nonsense", json!({})), edit],
        );
        driver.send("go");
        driver.until("an old comment");
        let frame = driver.frame();
        let cells = frame.panes.iter().flat_map(|pane| &pane.rows).flat_map(|row| &row.cells);
        for cell in cells.filter(|cell| !matches!(cell.symbol, ' ' | '─'..='▟')) {
            assert!(cell.fg.contrast(cell.bg) >= 4.5, "{name}: {cell:?}");
        }
    }
}

#[test]
fn only_a_long_turn_that_ends_out_of_focus_and_unpresented_calls_the_user_back() {
    for (flags, is_focused, seconds, is_called) in
        [(&[][..], false, 11, true), (&[], false, 2, false), (&[], true, 11, false), (&["--present"], false, 11, false)]
    {
        let project = crate::support::project::Project::new(&[]);
        let model = Model::new([says("Done").after(project.root.join("gate"))]);
        let mut driver = Driver::open(project.into(), model.into(), flags, None);
        driver.send("go");
        driver.input(Input::WindowFocus(is_focused));
        driver.until("steer");
        driver.pause(seconds * 1000);
        driver.project.write("gate", "");
        driver.until_idle();
        let calls =
            driver.asked.iter().filter(|effect| matches!(effect, Effect::AskForAttention | Effect::Service(..)));
        assert_eq!(calls.count(), if is_called { 2 } else { 0 }, "{flags:?}, {is_focused}, {seconds}");
    }
}

#[test]
fn an_earlier_draft_waits_in_its_file_until_presenting_ends() {
    let mut driver = Driver::new(&[], &["--present"], []);
    driver.app.service_reply(RequestId(0), Reply::Draft("A private matter".into()), driver.now);
    driver.types("public");
    driver.pause(1000);
    assert_lacks(&driver.screen(), "private");
    assert!(matches!(driver.saved.last(), Some(FileRequest::SaveDraft(text)) if text == "A private matter\npublic"));
    driver.press("Ctrl+U");
    driver.send("/present");
    driver.until("A private matter");
}

#[test]
fn a_folded_reply_shows_no_start_of_a_secret_that_its_row_cuts() {
    let reply = says("The word for the mail server is zqxjzqxjzqxj today");
    let mut driver = Driver::new(&[(".env", "SMTP_PW=zqxjzqxjzqxj\n")], &["--present"], [reply]);
    driver.ask("go");
    driver.press("Tab Enter");
    for columns in 40..70 {
        let screen = driver.resize(columns, 30);
        assert_has(&screen, "▸ The word");
        assert_lacks(&screen, "zq");
    }
}

#[test]
fn a_home_folder_with_a_common_name_is_masked_only_as_a_path() {
    let masker = Masker::new(["/srv/day/home", "home", "robin"].map(str::to_owned), None);
    assert_eq!(masker.apply("robin brings /srv/day/home home"), "••••• brings ••••••••••••• home");
}

#[test]
fn deleting_does_not_show_the_title() {
    let mut driver = Driver::new(&[], &["--present"], [says("Done")]);
    driver.ask("go");
    driver.send("/rename Layoffs");
    driver.until("Renamed the session");
    driver.send("/delete");
    assert_lacks(&driver.until("Delete this session?"), "Layoffs");
}
