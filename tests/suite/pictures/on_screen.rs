//! Pictures in the transcript, in tabs and in reviews.

use image::ImageFormat;
use serde_json::json;
use wgpu::Backends;
use zcoder_gui::gpu::{CpuFramebuffer, PREFERRED_BACKENDS};
use zcoder_gui::ui::input::Input;

use crate::support::driver::{Driver, point_at};
use crate::support::gpu::{draw, draw_in_memory, renderer};
use crate::support::http::{Response, Server};
use crate::support::model::*;
use crate::support::pictures::*;
use crate::support::project::Project;
use crate::support::remote::Site;
use crate::support::{assert_has, assert_lacks, wait_for};

const SEEING: &[&str] = &["--model", SEEING_MODEL, "--context-window", "262144"];

#[test]
fn what_the_model_has_looked_at_stays_in_the_transcript_as_it_was() {
    let mut driver = Driver::new(&[], SEEING, [reads("shot.png"), says("Red")]);
    driver.project.write("shot.png", plain_png([1600, 800], RED));
    driver.ask("Look");
    driver.until_rows_of(RED, 8);
    driver.project.write("shot.png", plain_png([1600, 800], BLUE));
    let mut driver = driver.reopen(SEEING);
    driver.until_rows_of(RED, 8);
    driver.click("shot.png · 1600×800");
    driver.until("1600×800 · ");
    assert!(driver.rows_of(RED) > 8);
}

#[test]
fn a_linked_picture_of_the_workspace_is_shown_and_nothing_else_is_read_or_fetched() {
    let site = Server::new(|_| Response::json(200, json!({})));
    let reply = format!(
        "![a](docs/a%20b.png)\n\n![b](http://{}/b.png) ![c](../c.png) ![d](out.png) ![e](gone.png) ![f](cut.png)\n\nEnd",
        site.host
    );
    let mut driver = Driver::new(&[("docs/x.md", "# Title\n\n<img src=\"a b.png\">\n\nBelow\n")], &[], [says(&reply)]);
    driver.project.write("docs/a b.png", plain_png([100, 40], RED));
    driver.project.write("../c.png", plain_png([100, 40], BLUE));
    driver.project.write("cut.png", &plain_png([100, 40], BLUE)[..20]);
    driver.project.shell("ln -s ../c.png out.png");
    driver.ask("Show me");
    driver.until_rows_of(RED, 2);
    driver.press("Ctrl+Y");
    driver.until("Copied");
    assert_has(&driver.clipboard, &reply);

    driver.send("/open docs/x.md");
    driver.until("Below");
    driver.until_rows_of(RED, 2);
    assert_eq!((driver.rows_of(BLUE), site.requests().len()), (0, 0));
}

#[test]
fn a_linked_picture_follows_its_file() {
    let script = [says("![chart](chart.png)"), runs("cp ../new.png chart.png"), says("Redrawn")];
    let mut driver = Driver::new(&[], &["--yes"], script);
    driver.project.write("chart.png", plain_png([100, 40], RED));
    driver.project.write("../new.png", plain_png([100, 60], GREEN));
    driver.resize(100, 60);
    driver.ask("Draw");
    driver.until_rows_of(RED, 2);
    driver.ask("Again");
    driver.until_rows_of(GREEN, 3);
}

#[test]
fn the_tab_zooms_around_the_pointer_and_tells_the_pixel_under_it() {
    let mut driver = Driver::chatting([]);
    driver.project.write("all.png", encoded(every_value(), ImageFormat::Png));
    driver.send("/open all.png");
    driver.until("256×50 · 100%");
    let [left, top] = driver.corner_of_picture();
    let point = point_at(left as usize + 200, top as isize + 7);
    driver.input(Input::Motion(point));
    driver.until("200, 7 · #c8378d");
    for percent in [200, 400, 800, 1600] {
        driver.input(Input::Wheel { point, pixels: -60 });
        driver.until(&format!("{percent}%"));
    }
    let [left, top] = driver.corner_of_picture();
    let [x, y] = [(point.x as i64 - left) / 16, (point.y as i64 - top) / 16];
    let [red, green, blue] = every_value().get_pixel(x as u32, y as u32).0;
    driver.until(&format!("{x}, {y} · #{red:02x}{green:02x}{blue:02x}"));
    driver.press("Ctrl+Y");
    assert_eq!(driver.clipboard, format!("#{red:02x}{green:02x}{blue:02x}"));
    driver.press("Ctrl+-");
    driver.until("800%");
    driver.press("Ctrl+0");
    driver.until("100%");
}

#[test]
fn a_review_shows_a_changed_picture_before_and_after() {
    let mut driver = Driver::new(&[], &["--yes"], [runs("cp ../new.png logo.png"), says("Done")]);
    driver.project.write("logo.png", plain_png([100, 40], RED));
    driver.project.write("../new.png", plain_png([100, 60], GREEN));
    driver.ask("Recolour it");
    driver.send("/diff");
    assert_has(&driver.until("Before"), "After");
    driver.until_rows_of(RED, 2);
    driver.until_rows_of(GREEN, 3);
}

#[test]
fn presenting_covers_earlier_pictures_until_they_are_clicked_and_no_later_one() {
    let mut driver = Driver::new(&[], SEEING, [reads("old.png"), says("One"), reads("new.png"), says("Two")]);
    driver.project.write("old.png", plain_png([200, 40], RED));
    driver.project.write("new.png", plain_png([200, 40], GREEN));
    driver.resize(100, 50);
    driver.ask("Look");
    driver.until_rows_of(RED, 2);
    driver.send("/present");
    driver.ask("Again");
    driver.until_rows_of(GREEN, 2);
    assert_eq!(driver.rows_of(RED), 0);
    driver.click("Click to show");
    driver.until_rows_of(RED, 2);
    assert_lacks(&driver.screen(), "Click to show");
}

#[test]
fn a_window_on_a_server_shows_its_pictures() {
    let project = Project::new(&[]);
    project.write("a.png", plain_png([100, 40], RED));
    project.write("b.png", plain_png([100, 60], GREEN));
    let site = Site::new(project, [reads("a.png"), says("See ![b](b.png)")]);
    let mut window = site.window();
    window.resize(100, 50);
    window.ask("Look");
    window.until_rows_of(RED, 2);
    window.until_rows_of(GREEN, 3);
}

#[test]
fn only_the_pictures_near_the_view_are_decoded() {
    let colour = |number: u8| [number, 0, 0];
    let steps = (0..40).map(|number| reads(&format!("{number}.png")));
    let mut driver = Driver::new(&[], SEEING, steps.chain([says("Done")]));
    for number in 0..40 {
        driver.project.write(&format!("{number}.png"), plain_png([160, 160], colour(number)));
    }
    driver.ask("Look");
    let mut driver = driver.reopen(SEEING);
    driver.until_rows_of(colour(39), 8);
    assert!(driver.decoded <= 10, "{} pictures were decoded", driver.decoded);
}

/// Returns a window whose reply has many lines, and among them the picture of every value.
fn illustrated() -> Driver {
    let text: String = (0..4).map(|number| format!("Part {number}\n\n![all](all.png) ![red](red.png)\n\n")).collect();
    let mut driver = Driver::chatting([says(&format!("{text}End"))]);
    driver.project.write("all.png", encoded(every_value(), ImageFormat::Png));
    driver.project.write("red.png", plain_png([45, 33], RED));
    driver.ask("go");
    driver
}

#[test]
fn a_pictures_bytes_arrive_as_they_are_in_every_format_of_a_surface() {
    use wgpu::TextureFormat::*;
    let mut driver = illustrated();
    for backends in [PREFERRED_BACKENDS, Backends::GL] {
        let mut renderer = renderer(backends, [900, 600], 1.0);
        driver.viewport = renderer.geometry().viewport();
        wait_for("the picture", || is_shown(&every_value(), &draw(&mut renderer, &driver.frame())).then_some(()));
        for format in [Rgba8Unorm, Bgra8Unorm, Rgba8UnormSrgb, Bgra8UnormSrgb, Rgb10a2Unorm, Rgba16Float] {
            assert!(is_shown(&every_value(), &renderer.image_through(format).unwrap()), "{backends:?}, {format:?}");
        }
    }
}

#[test]
fn pictures_scroll_and_are_covered_as_text_is() {
    let mut driver = illustrated();
    let mut random = fastrand::Rng::with_seed(1);
    let [mut whole, mut kept, mut cached] = [(); 3].map(|()| renderer(PREFERRED_BACKENDS, [520, 400], 1.0));
    driver.viewport = whole.geometry().viewport();
    let mut framebuffer = CpuFramebuffer::default();
    let mut pixels = vec![0; 520 * 400];
    let mut frames_with_picture = 0;
    for step in 0..200 {
        match random.u8(..8) {
            0 => driver.press(["Ctrl+P", "Esc", "Esc", "Alt+P", "Enter", "Ctrl+W", "Ctrl+J"][random.usize(..7)]),
            _ => driver.input(Input::Wheel { point: point_at(400, 120), pixels: random.isize(-70..70) }),
        }
        let frame = driver.frame();
        whole.forget_frame();
        let expected = draw(&mut whole, &frame);
        assert!(draw(&mut kept, &frame) == expected, "the texture, at step {step}");
        draw_in_memory(&mut cached, &mut framebuffer, &frame, &mut pixels);
        assert!(pixels == expected.pixels, "the framebuffer, at step {step}");
        frames_with_picture +=
            usize::from(frame.panes.iter().flat_map(|pane| &pane.rows).any(|row| !row.pictures.is_empty()));
    }
    assert!(frames_with_picture > 50, "only {frames_with_picture} frames had a picture");
}
