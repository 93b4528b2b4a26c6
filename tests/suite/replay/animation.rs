//! `--replay` with `--screenshot`.

use std::io::Cursor;
use std::path::Path;

use zcoder_gui::protocol::SessionId;
use zcoder_gui::store::Store;
use zcoder_gui::ui::canvas::grid::Image;
use zcoder_gui::window::services::encode_png;

use super::*;
use crate::support::assert_has;

/// An animated picture as a viewer shows it. Pixels are `0x00RRGGBB`.
pub struct Decoded {
    /// What a viewer that does not animate shows.
    pub still: Vec<u32>,
    first: Vec<u32>,
    last: Vec<u32>,
    /// How many pixels each frame's rectangle has.
    areas: Vec<usize>,
    milliseconds: u32,
}

fn decode(bytes: &[u8]) -> Decoded {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    assert!(reader.info().srgb.is_some());
    let width = reader.info().width as usize;
    let frames = reader.info().animation_control.unwrap().num_frames;
    let mut buffer = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut buffer).unwrap();
    let still: Vec<_> = buffer.as_chunks().0.iter().map(|pixel| u32::from_be_bytes(*pixel) >> 8).collect();
    let last = vec![u32::MAX; still.len()];
    let mut decoded = Decoded { still, first: Vec::new(), last, areas: Vec::new(), milliseconds: 0 };
    for frame in 0..frames {
        reader.next_frame(&mut buffer).unwrap();
        let control = reader.info().frame_control.unwrap();
        assert_eq!((control.blend_op, control.delay_den), (png::BlendOp::Over, 1000));
        let columns = control.width as usize;
        for (row, line) in buffer.chunks(4 * columns).take(control.height as usize).enumerate() {
            let start = (control.y_offset as usize + row) * width + control.x_offset as usize;
            for (column, pixel) in line.as_chunks::<4>().0.iter().enumerate() {
                match pixel[3] {
                    0 => {}
                    255 => decoded.last[start + column] = u32::from_be_bytes(*pixel) >> 8,
                    alpha => panic!("an alpha of {alpha} would change the colours"),
                }
            }
        }
        if frame == 0 {
            decoded.first.clone_from(&decoded.last);
        }
        decoded.areas.push(columns * control.height as usize);
        decoded.milliseconds += u32::from(control.delay_num);
    }
    decoded
}

/// Writes a session's animated picture to `../replay.png`, and checks that no model has heard of it.
#[track_caller]
pub fn animate(project: &Project, id: &str, flags: &[&str]) -> Decoded {
    let model = Model::new([]);
    project.run(&model, &[&["--replay", id, "--screenshot", "../replay.png"], flags].concat()).succeeded();
    assert_eq!(model.server.requests().len(), 0);
    decode(&std::fs::read(project.outside.join("replay.png")).unwrap())
}

/// Returns the name and the hash of every file in the project and the home, but for caches and SQLite's side files.
pub fn files(project: &Project) -> String {
    project.shell("find . ../home ../runs -type f ! -name '*-wal' ! -name '*-shm' | sort | xargs cksum")
}

#[test]
fn the_picture_ends_as_its_still_in_the_themes_colours_and_changes_nothing() {
    let (project, id) = saved_session();
    let mut other_window = Store::open(project.store().parent());
    assert!(other_window.claim(&SessionId(id.clone())));
    let before = files(&project);
    let picture = animate(&project, &id, &["--size", "640x640", "--replay-speed", "2"]);
    assert_eq!(files(&project), before);
    assert!(picture.last == picture.still && picture.first != picture.still && !picture.first.contains(&u32::MAX));
    // These are the surface, and the backgrounds of an added and a removed line.
    assert!([0x18212b, 0x20382c, 0x46282b].iter().all(|colour| picture.still.contains(colour)));
    assert!(picture.areas.iter().filter(|area| **area < picture.still.len() / 20).count() > 5, "{:?}", picture.areas);

    let light = animate(&project, &id, &["--size", "640x640", "--replay-speed", "16", "--theme", "light"]);
    assert!(!light.still.contains(&0x18212b) && light.milliseconds < picture.milliseconds);
}

#[test]
fn while_presenting_the_picture_is_the_same_whatever_the_secret_is() {
    let pictures = ["moonlit harbour", "sunbeam orchard"].map(|secret| {
        let project = Project::new(&[(".env", &format!("MAIL_PASSWORD=\"{secret}\"\n"))]);
        let text = format!("Is it {secret} or not?");
        project.run(&Model::new([says(&text)]), &["--prompt", &text]).succeeded();
        // A summary tells how long the turn took, which differs from run to run.
        let store = rusqlite::Connection::open(project.store()).unwrap();
        assert_eq!(store.execute("DELETE FROM entries WHERE entry -> '$.body.summary' IS NOT NULL", []).unwrap(), 1);
        let picture = animate(&project, &project.newest_session(), &["--size", "640x480", "--present"]);
        assert!(picture.areas.len() > 10);
        std::fs::read(project.outside.join("replay.png")).unwrap()
    });
    assert!(pictures[0] == pictures[1]);
}

#[test]
fn an_attached_picture_is_shown_unless_the_screen_is_shared() {
    const ORANGE: u32 = 0xf07010;
    let project = Project::new(&[]);
    project.write("../shot.png", encode_png(&Image { width: 64, pixels: vec![ORANGE; 64 * 64] }).unwrap());
    let flags = ["--model", SEEING_MODEL, "--attach", "../shot.png", "--prompt", "Look"];
    project.run(&Model::new([says("Orange")]), &flags).succeeded();
    let id = project.newest_session();
    let flags = ["--size", "640x640", "--replay-speed", "16", "--present"];
    assert!(animate(&project, &id, &flags[..4]).last.contains(&ORANGE));
    assert!(!animate(&project, &id, &flags).last.contains(&ORANGE));
}

#[test]
fn a_long_replay_becomes_a_time_lapse_of_a_minute() {
    let project = Project::new(&[]);
    project.run(&Model::new([says(&"Many words. ".repeat(60))]), &["--prompt", &"Go on. ".repeat(20)]).succeeded();
    let id = project.newest_session();
    project.run(&Model::new([says(&"More words. ".repeat(60))]), &["--resume", &id, "--prompt", "Again"]).succeeded();
    let picture = animate(&project, &id, &["--size", "240x120", "--replay-speed", "0.25"]);
    assert!(picture.areas.len() <= 750 && picture.last == picture.still);
    assert_eq!(picture.milliseconds, 749 * 80 + 5000);
}

#[test]
fn what_cannot_be_replayed_is_refused_before_any_window_opens() {
    let project = Project::new(&[]);
    let model = Model::new([says("Hello")]);
    let refusal = |flags: &[&str]| {
        let run = project.run(&model, flags);
        assert_ne!(run.status, 0);
        run.stderr
    };
    assert_has(&refusal(&["--replay", "1_2"]), "there is no session 1_2");
    assert!(!project.store().exists());
    project.run(&model, &["--prompt", "Hi"]).succeeded();
    let id = project.newest_session();
    assert_has(&refusal(&["--replay", "1_2"]), "there is no session 1_2");
    assert_has(&refusal(&["--replay", &id, "--replay-speed", "0"]), "from 0.25 to 16");
    assert_has(&refusal(&["--replay", &id, "--prompt", "Hi"]), "cannot be used with");
    rusqlite::Connection::open(project.store()).unwrap().execute("DELETE FROM entries", []).unwrap();
    assert_has(&refusal(&["--replay", &id]), "is empty");
}

const CART: &str = r#"def total(prices, discount=0):
    """Return what a cart costs after a discount in percent."""
    subtotal = sum(prices)
    return subtotal - discount
"#;

const CART_TESTS: &str = r#"from cart import total

CASES = [("empty cart", [], 0, 0), ("no discount", [12, 8], 0, 20), ("ten percent off", [50, 30], 10, 72)]
for name, prices, discount, expected in CASES:
    assert total(prices, discount) == expected, name
    print(f"\033[32mok\033[0m  {name}")
print(len(CASES), "passed")
"#;

#[test]
fn the_readme_picture_is_small_enough_for_a_web_page() {
    let project = Project::new(&[("cart.py", CART), ("test_cart.py", CART_TESTS)]);
    let fixed = "    return round(subtotal * (1 - discount / 100), 2)";
    let model = Model::new([
        calls(
            "replace_text",
            json!({"path": "cart.py", "old_text": "    return subtotal - discount", "new_text": fixed}),
        ),
        runs("python3 -B test_cart.py"),
        says(
            "`total` took the discount off as an **amount**, though it is a **percentage**. It now scales the subtotal \
             and rounds to cents, so a cart of 80 with 10% off costs 72. All three tests pass.",
        ),
    ]);
    project
        .run(&model, &["--yes", "--prompt", "A 10% discount takes 10 off any cart. Fix it and run the tests."])
        .succeeded();
    let picture = animate(&project, &project.newest_session(), &["--size", "1120x700", "--scale", "2"]);
    let bytes = std::fs::read(project.outside.join("replay.png")).unwrap();
    assert!(picture.areas.len() > 40 && bytes.len() < 1_500_000, "{} bytes", bytes.len());
    if std::env::var_os("UPDATE_SCREENSHOT").is_some() {
        std::fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/screenshot.png"), bytes).unwrap();
    }
}
