//! The palette, the help and the inspector, and a random walk over everything.

use serde_json::json;
use zcoder_gui::ui::commands::COMMANDS;
use zcoder_gui::ui::frame::Point;
use zcoder_gui::ui::input::Input;
use zcoder_gui::ui::keys::BINDINGS;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks};

#[test]
fn the_palette_matches_letters_in_order_and_keeps_the_draft() {
    let mut driver = Driver::chatting([]);
    driver.types("notes.md");
    driver.press("Ctrl+P");
    driver.types("TRML");
    driver.press("Enter");
    assert_has(&driver.screen(), "Adapter");
    driver.press("Esc Ctrl+P");
    driver.click("/sidebar");
    assert_lacks(&driver.screen(), "Sessions");
    driver.press("Ctrl+P");
    driver.click("qwen3");
    assert_lacks(&driver.screen(), "Type to filter");
    assert_eq!(driver.app.draft(), "notes.md");
    driver.press("Ctrl+P");
    driver.types("open");
    driver.press("Enter");
    assert_eq!(driver.app.draft(), "/open notes.md");
}

#[test]
fn the_help_lists_both_tables_and_keeps_its_place_through_a_resize() {
    let mut driver = Driver::chatting([]);
    driver.send("/?");
    let whole = driver.resize(140, 200);
    COMMANDS.iter().for_each(|command| assert_has(&whole, &command.usage()));
    BINDINGS.iter().for_each(|binding| assert_has(&whole, &binding.keys.join(", ")));

    let top = |screen: String| screen.lines().skip_while(|line| !line.contains("─ Help ─")).nth(1).unwrap().to_owned();
    driver.resize(140, 30);
    driver.types("]]][");
    assert_has(&top(driver.screen()), "In the prompt");
    assert_has(&top(driver.resize(40, 20)), "In the prompt");
    driver.types("q");
    assert_lacks(&driver.screen(), "Help");
}

#[test]
fn a_random_walk_of_keys_clicks_and_resizes_never_panics() {
    let reply = "# T\n\n- שלום [l](https://x.org) 日本\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n```rs\n\tlet x;\n```\n";
    let keys: Vec<_> = BINDINGS.iter().flat_map(|binding| binding.keys).collect();
    let script = [
        calls("read_file", json!({"path": "a.md"})),
        thinks_then_says("Hm", reply),
        calls("write_file", json!({"path": "a.md", "content": "x"})),
    ];
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut driver = Driver::new(&[("a.md", reply)], &[], script.iter().cycle().take(200).cloned());
        driver.ask("go");
        driver.send("/open a.md");
        for _ in 0..1500 {
            let point = Point { column: random.usize(..110), right_half: random.bool(), y: random.isize(-40..700) };
            match random.u8(..16) {
                0..6 => driver.press(keys[random.usize(..keys.len())]),
                6 | 7 => driver.types(["/", "@", "a", "l", " ", "é", "אב", "👍🏽", "\t"][random.usize(..9)]),
                8 | 9 => driver.input(Input::Press { point, shift: random.bool(), ctrl: random.u8(..8) == 0 }),
                10 => driver.input(Input::Motion(point)),
                11 => driver.input(Input::Release),
                12 => driver.input(Input::Wheel { point, pixels: random.isize(-200..200) }),
                13 => driver.input(if random.bool() {
                    Input::MiddlePress(point)
                } else {
                    Input::Preedit("に".repeat(random.usize(..2)))
                }),
                14 => driver.pause(random.u64(..700)),
                _ => _ = driver.resize(random.usize(..110), random.usize(..34)),
            }
            driver.clipboard.truncate(driver.clipboard.floor_char_boundary(200));
            driver.primary.truncate(driver.primary.floor_char_boundary(200));
        }
        assert_eq!(driver.resize(80, 24).lines().count(), 24);
        assert!(!driver.model.chats().is_empty());
    }
}
