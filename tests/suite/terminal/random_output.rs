//! Whatever a program prints, and whatever the user does meanwhile, a terminal's tab paints sound frames.

use std::cell::RefCell;

use zcoder_gui::protocol::Op;
use zcoder_gui::terminal::Terminal;
use zcoder_gui::ui::input::Input;

use crate::support::driver::{Driver, point_at};
use crate::support::frames::check_frame;
use crate::support::fuzzer::fuzz;

thread_local! {
    static OPENED: RefCell<Option<Terminal>> = const { RefCell::new(None) };
}

/// Takes the terminal in which a shell was to start, and starts none.
fn without_shell(op: &Op) -> bool {
    let Op::StartShell(terminal) = op else { return true };
    OPENED.set(Some(terminal.clone()));
    false
}

#[test]
fn any_output_can_be_painted_selected_searched_and_quoted() {
    let samples = [
        "$ ls\r\n\x1b[1;34m日本語\x1b[m\ta.py:3 https://x.org/a e\u{301} ❤\u{fe0f}\r\n",
        "\x1b[?1049h\x1b[2;5r\x1b[3;1H日本日本日本日本日本日本x日本\x1b[2L\x1b[P\x1b[3@\x1b[?1049l",
        "\x1b]8;;https://x.org\x07日a\x1b]8;;\x07 TOKEN=日本abc\u{202e}\u{ad}\x1b[8m\x1b[5 q",
    ];
    #[rustfmt::skip]
    let words = [
        "\x1b[P", "\x1b[@", "\x1b[X", "\x1b[H", "\x1b[99C", "\x1b[D", "\x1bM", "\x1b[2J", "\x1b[3J", "\x1b[1K", "\x1b[4h", "\x1b[4l",
        "\x1b[?7l", "\x1b[?7h", "\x1b[S", "\x1b[T", "\x1b[M", "\x1bc", "\x1b#8", "\r", "日本日本日", "a日",
    ];
    for flags in [&[][..], &["--present"]] {
        let mut driver = Driver::new(&[], flags, []);
        driver.lets_through = without_shell;
        driver.press("Ctrl+`");
        fuzz(500, &samples, &words, |text, random| {
            if random.u8(..4) == 0 {
                driver.resize(random.usize(1..30), random.usize(1..18));
            }
            driver.press("Up Enter");
            // A click may have closed the tab, and another has then been opened.
            OPENED.with_borrow(|terminal| terminal.as_ref().unwrap().feed(text.as_bytes()));
            let mut point = || point_at(random.usize(..300), random.isize(0..300));
            driver.input(Input::Press { point: point(), shift: true, ctrl: false });
            driver.input(Input::Motion(point()));
            driver.input(Input::Release);
            driver.input(Input::Wheel { point: point(), pixels: random.isize(-100..100) });
            check_frame(&driver.frame(), driver.now);
            for keys in ["Ctrl+Shift+C", "Ctrl+Shift+F", "Ctrl+Shift+L"] {
                if !driver.app.is_in_terminal() {
                    driver.press("Ctrl+U Ctrl+`");
                }
                driver.press(keys);
                if keys.ends_with('F') {
                    driver.types(["日", "a", " "][random.usize(..3)]);
                    driver.press("Enter Esc");
                    driver.types(&"x".repeat(random.usize(..2)));
                }
            }
            let has_quoted = !driver.app.draft().is_empty();
            if !driver.app.is_in_terminal() {
                driver.press("Ctrl+U Ctrl+`");
            }
            has_quoted
        });
    }
}
