//! `--screenshot`, and through it the colour modes and fonts.

use std::collections::HashSet;

use zcoder_gui::ui::canvas::grid::Image;

use crate::support::assert_has;
use crate::support::model::*;
use crate::support::pictures::decode_png;
use crate::support::project::{Project, finish};

#[track_caller]
fn shoot(project: &Project, model: &Model, variables: &[(&str, &str)], flags: &[&str]) -> Image {
    finish(project.zcoder(&model.host).args(["--screenshot", "../a.png"]).args(flags).envs(variables.iter().copied()))
        .succeeded();
    let bytes = std::fs::read(project.outside.join("a.png")).unwrap();
    assert!(png::Decoder::new(std::io::Cursor::new(&bytes)).read_info().unwrap().info().srgb.is_some());
    decode_png(&bytes)
}

fn with_session() -> (Project, Model) {
    let project = Project::new(&[]);
    let model = Model::new([says("```rust\nfn main() { loop {} }\n```")]);
    project.run(&model, &["--prompt", "Write it"]).succeeded();
    (project, model)
}

#[test]
fn a_session_is_drawn_with_no_display_at_any_size_and_scale_and_is_left_as_it_was() {
    let (project, model) = with_session();
    let id = project.newest_session();
    let before = project.sessions(&["list"]);
    let image = shoot(&project, &model, &[], &["--resume", &id, "--size", "800x500", "--scale", "1.5"]);
    assert_eq!((image.width, image.pixels.len()), (1200, 1200 * 750));
    // Behind the code, and of its keywords.
    assert!([0x1f2a37, 0xb48ead].iter().all(|colour| image.pixels.contains(colour)));
    assert!(!shoot(&project, &model, &[], &[]).pixels.contains(&0xb48ead));
    assert_eq!((project.sessions(&["list"]), model.warm_ups().len()), (before, 0));
}

#[test]
fn mono_is_grey_and_basic_has_no_theme_colour() {
    let (project, model) = with_session();
    for variable in [("NO_COLOR", "1"), ("ZCODER_COLOR", "mono")] {
        let shades: HashSet<_> = shoot(&project, &model, &[variable], &["--continue"]).pixels.into_iter().collect();
        assert!(shades.len() > 10 && shades.iter().all(|shade| *shade == (shade & 0xff) * 0x010101));
    }
    let basic = shoot(&project, &model, &[("ZCODER_COLOR", "basic")], &["--continue", "--theme", "light"]);
    assert!(basic.pixels[0] == 0 && basic.pixels.contains(&0x00ffff));
}

#[test]
fn each_setting_of_the_type_changes_the_picture() {
    let (project, model) = with_session();
    let settings = [
        ("ZCODER_THEME", "default"),
        ("ZCODER_FONT_FAMILY", "dejavu sans mono"),
        ("ZCODER_FONT_SIZE", "20"),
        ("ZCODER_LINE_HEIGHT", "1.5"),
        ("ZCODER_BORDERS", "plain"),
    ];
    let pictures = settings.map(|setting| shoot(&project, &model, &[setting], &["--size", "500x300"]).pixels);
    assert_eq!(HashSet::from(pictures).len(), settings.len());
}

#[test]
fn what_cannot_be_drawn_is_refused_with_the_cause() {
    let project = Project::new(&[("keep.txt", "mine")]);
    let model = Model::new([]);
    let cases: [(&[_], _, _); 6] = [
        (&["--screenshot", "keep.txt"], 1, "only a .png is written over"),
        (&["--size", "0x10"], 2, "from 16 to 8192"),
        (&["--size", "8000x8000", "--scale", "8"], 2, "8192 pixels a side at most, not 64000x64000"),
        (&["--resume", "nothing"], 1, "nothing"),
        (&["--font-family", "No Such Font"], 1, "No Such Font"),
        (&["--screenshot", "no/folder.png"], 1, "cannot write no/folder.png"),
    ];
    for (flags, status, cause) in cases {
        let run = project.run(&model, &[&["--screenshot", "a.png"], flags].concat());
        assert_eq!(run.status, status, "{flags:?}");
        assert!(!project.has("a.png"));
        assert_has(&run.stderr, cause);
    }
}
