//! The themes' contrasts, the user's own files, and choosing among them.

use zcoder_gui::config::themes::{self, BUILT_IN, Palette};
use zcoder_gui::text::style::Role;
use zcoder_gui::text::style::Role::*;
use zcoder_gui::ui::canvas::grid::{Image, Rgb};
use zcoder_gui::ui::canvas::theme::Theme;
use zcoder_gui::ui::effect::{FileRequest, Preference};

use crate::support::assert_has;
use crate::support::driver::Driver;
use crate::support::model::Model;
use crate::support::project::Project;

const INKS: [Role; 8] = [Text, Accent, Muted, Success, Warning, Error, Syntax, Info];

/// Whether each role has a swatch, which no edge of a letter could pass for.
pub fn shows_card(image: &Image, palette: &Palette) -> bool {
    let wide: std::collections::HashSet<_> =
        image.pixels.chunk_by(|a, b| a == b).filter(|run| run.len() >= 30).map(|run| run[0]).collect();
    palette.iter().chain(&[0xff00ff]).all(|colour| wide.contains(colour))
}

pub fn theme(name: &str) -> Theme {
    Theme(BUILT_IN.iter().find(|(known, _)| *known == name).unwrap().1)
}

#[test]
fn all_text_has_the_promised_contrast_on_every_background() {
    assert_eq!(format!("{:.2}", Rgb::hex(0x767676).contrast(Rgb::hex(0xffffff))), "4.54");
    for (name, least) in [("high-contrast", 7.0), ("light", 4.5)] {
        let fills = [Surface].into_iter().chain(Role::BEHIND_TEXT);
        for (fg, bg) in fills.flat_map(|bg| INKS.map(|fg| (fg, bg))) {
            let contrast = theme(name).colour(fg).contrast(theme(name).colour(bg));
            assert!(contrast >= least, "{name}: {fg:?} on {bg:?} is {contrast:.2}");
        }
    }
}

#[test]
fn good_and_bad_stay_apart_without_red_or_green_cones() {
    // Viénot, Brettel and Mollon (1999): red and green become one, mixed by these weights.
    for (red, green) in [(0.11238, 0.88762), (0.29275, 0.70725)] {
        let blueness = |role| {
            let linear = theme("colorblind").colour(role).linear();
            linear[2].cbrt() - (red * linear[0] + green * linear[1]).cbrt()
        };
        for (good, bad) in [(Success, Error), (Success, Warning), (Added, Removed), (AddedWords, RemovedWords)] {
            assert!(
                blueness(good) > 0.1 && blueness(bad) < -0.1,
                "{good:?} {}, {bad:?} {}",
                blueness(good),
                blueness(bad)
            );
        }
    }
}

#[test]
fn a_file_takes_what_it_leaves_out_from_its_base_however_it_was_saved() {
    let project = Project::new(&[
        ("themes/clean.toml", "base = \"light\"\naccent = \"#5FAFFF\"\n"),
        ("themes/saved.toml", "\u{feff}\r\naccent = '#5fafff' # mine\r\n\r\nbase = \"light\""),
    ]);
    let mut expected = theme("light").0;
    expected[Accent as usize] = 0x5fafff;
    assert_eq!(
        themes::load(Some(&project.root))[BUILT_IN.len()..],
        [("clean".into(), Ok(expected)), ("saved".into(), Ok(expected))]
    );
}

#[test]
fn a_mistake_in_the_named_theme_is_told_with_its_line() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    for (source, problem) in [
        ("\nacent = \"#000000\"", "mine.toml:2: unknown role \"acent\"; the nearest is \"accent\""),
        ("text = \"#fff\"", "mine.toml:1: text takes a colour such as"),
        ("text = 12", "mine.toml:1: text takes a colour such as"),
        ("base = \"mine\"", "mine.toml:1: base takes one of default, remote"),
        ("\n\ntext = #ffffff", "mine.toml:3: "),
    ] {
        project.write("../home/themes/mine.toml", source);
        let run = project.run(&model, &["--theme", "mine"]);
        assert_eq!(run.status, 2);
        assert_has(&run.stderr, problem);
    }
    assert_has(
        &project.run(&model, &["--theme", "none"]).stderr,
        "There is no theme \"none\"; there are auto, default,",
    );
}

#[test]
fn the_picker_previews_and_only_enter_chooses() {
    let mut driver = Driver::chatting([]);
    driver.project.write("../home/themes/mine.toml", "surface = \"#010203\"");
    for (last_key, kept) in [("Esc", 0x18212b), ("Enter", 0x010203)] {
        driver.send("/theme");
        driver.press("Down Down");
        assert_eq!(driver.frame().background(), theme("light").colour(Surface));
        driver.types("mine");
        driver.press(last_key);
        assert_eq!(driver.frame().background(), Rgb::hex(kept));
    }
    let is_choice = |request: &&FileRequest| matches!(request, FileRequest::Prefer(Preference::Theme(_)));
    assert_eq!(driver.saved.iter().filter(is_choice).count(), 1);
}
