//! Pixels, off screen.

use wgpu::Backends;
use zcoder_gui::gpu::{CpuFramebuffer, PREFERRED_BACKENDS, RenderStats, Renderer};
use zcoder_gui::text::line::Line;
use zcoder_gui::text::style::{Role, Style};
use zcoder_gui::ui::canvas::frame::Frame;
use zcoder_gui::ui::canvas::grid::{Cell, Image, Rect, Rgb};
use zcoder_gui::ui::canvas::theme::Theme;

use crate::support::driver::Driver;
use crate::support::gpu::{draw, draw_in_memory, renderer};
use crate::support::model::says;

fn blank(renderer: &Renderer) -> Frame {
    Frame::new(renderer.geometry().viewport(), Theme::default())
}

/// No font has these as one glyph.
const MARKED: [&str; 6] = ["b\u{301}", "Q\u{308}", "x\u{302}\u{301}", "q\u{323}", "ж\u{303}", "ב\u{5b8}"];

#[test]
fn every_byte_value_arrives_exact_as_fill_and_as_text() {
    let colour = |index: usize| Rgb([index as u8, 255 - index as u8, (index * 7) as u8]);
    for backends in [PREFERRED_BACKENDS, Backends::GL] {
        let mut renderer = renderer(backends, [256 * 9 + 4, 44], 1.0);
        let mut frame = blank(&renderer);
        for index in 0..256 {
            frame.panes[0].rows[0].cells[index].bg = colour(index);
            let cell = &mut frame.panes[0].rows[1].cells[index];
            cell.symbol = '█';
            cell.fg = colour(index);
        }
        draw(&mut renderer, &frame);
        use wgpu::TextureFormat::*;
        for format in [Rgba8Unorm, Bgra8Unorm, Rgba8UnormSrgb, Bgra8UnormSrgb, Rgb10a2Unorm, Rgba16Float] {
            let image = renderer.image_through(format).unwrap();
            assert_eq!(image.at(0, 0), Rgb::hex(0x18212b));
            for (index, row) in (0..256).flat_map(|index| [(index, 0), (index, 1)]) {
                let area = renderer.geometry().pixels(index..index + 1, row..row + 1);
                let corners = [image.at(area.left, area.top), image.at(area.right - 1, area.bottom - 1)];
                assert_eq!(corners, [colour(index); 2], "{backends:?}, {format:?}, row {row}");
            }
        }
    }
}

#[test]
fn borders_have_no_seams_at_any_scale() {
    let mut renderer = renderer(PREFERRED_BACKENDS, [1, 1], 1.0);
    for scale in [1.0, 1.1, 1.25, 1.5, 2.0] {
        renderer.resize([300, 200], scale);
        let mut frame = blank(&renderer);
        for (row, text) in ["╭──┬──╮", "│  │  │", "├──┼──┤", "╰──┴──╯"].into_iter().enumerate()
        {
            frame.write(frame.area().row(row), text, Style::ACCENT);
        }
        let image = draw(&mut renderer, &frame);
        let geometry = renderer.geometry();
        let fg = Theme::default().colour(Role::Accent);
        let across = geometry.pixels(1..6, 0..1);
        let down = geometry.pixels(0..1, 1..3);
        assert!(
            (across.top..across.bottom).any(|y| (across.left - 1..=across.right).all(|x| image.at(x, y) == fg)),
            "scale {scale}"
        );
        assert!(
            (down.left..down.right).any(|x| (down.top - 1..=down.bottom).all(|y| image.at(x, y) == fg)),
            "scale {scale}"
        );
    }
}

#[test]
fn every_cluster_lands_on_its_cells_and_emoji_have_colour() {
    let clusters = ["W", "e\u{301}", "日", "한", "Ａ", "😀", "❤️", "👍🏽", "🇳🇴", "1️⃣", "👩‍💻", "→"];
    let mut renderer = renderer(PREFERRED_BACKENDS, [1200, 20 * clusters.len() as u32], 1.0);
    let mut frame = blank(&renderer);
    for (row, cluster) in clusters.iter().enumerate() {
        frame.write(frame.area().row(row), &format!("  {cluster}  ").repeat(20), Style::TEXT);
    }
    let image = draw(&mut renderer, &frame);
    let geometry = renderer.geometry();
    let pixels = |columns, row: usize| {
        let area = geometry.pixels(columns, row..row + 1);
        (area.top..area.bottom)
            .flat_map(|y| (area.left..area.right).map(move |x| (x, y)))
            .map(|(x, y)| image.at(x, y))
            .collect::<Vec<_>>()
    };
    for (row, cluster) in clusters.iter().enumerate() {
        let step = 4 + zcoder_gui::text::width::width(cluster);
        let first = pixels(2..step - 2, row);
        assert!(first.iter().filter(|pixel| **pixel != frame.background()).count() > 10, "{cluster} has no ink");
        assert_eq!(pixels(19 * step + 2..20 * step - 2, row), first, "{cluster} drifts");
        assert!(pixels(step - 1..step + 1, row).iter().all(|pixel| *pixel == frame.background()), "{cluster} spills");
        let has_colour = first.iter().any(|Rgb([red, _, blue])| red.abs_diff(*blue) > 60);
        assert_eq!(has_colour, (5..11).contains(&row), "{cluster}; emoji need fonts-noto-color-emoji");
    }
    assert_ne!(pixels(2..4, 2), pixels(2..4, 3), "CJK needs fonts-noto-cjk");
}

#[test]
fn a_key_redraws_one_row_and_no_change_draws_nothing() {
    let mut driver = Driver::chatting([says("Some **text** to keep")]);
    let mut renderer = renderer(PREFERRED_BACKENDS, [900, 600], 1.0);
    driver.ask("go");
    driver.types("ab");
    let frame = driver.frame();
    draw(&mut renderer, &frame);
    assert!(!renderer.update(driver.frame().panes, frame.background()));
    let before = renderer.work;
    driver.types("a");
    draw(&mut renderer, &driver.frame());
    assert_eq!(
        (renderer.work.rows_drawn, renderer.work.clusters_shaped),
        (before.rows_drawn + 1, before.clusters_shaped)
    );
}

#[test]
fn redrawing_only_the_damage_equals_a_full_redraw() {
    let pieces = ["f", "W", "日", "😀", "─", "█", " ", "e\u{301}", "a\u{308}", "שלום", "Å"];
    let styles = [
        Style::TEXT,
        Style::ACCENT.bold().italic(),
        Style::SELECTED,
        Style { underline: true, strike: true, ..Style::MUTED },
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let [mut incremental, mut full] = [(); 2].map(|()| renderer(PREFERRED_BACKENDS, [274, 170], 1.0));
    let mut rows = vec![Line::prose(0); 9];
    let mut clip = Rect::default();
    let mut scroll = 0;
    for step in 0..150 {
        let spans = &mut rows[random.usize(..9)].spans;
        let mut piece = Line::default()
            .with(pieces[random.usize(..pieces.len())].repeat(random.usize(1..4)), styles[random.usize(..4)]);
        spans.insert(random.usize(..=spans.len()), piece.spans.remove(0));
        match random.u8(..8) {
            0 => {
                clip = Rect {
                    x: random.usize(..15),
                    y: random.usize(..4),
                    width: random.usize(..15),
                    height: random.usize(..5),
                }
            }
            1 => scroll = random.usize(..20),
            _ => {}
        }
        let mut frame = blank(&full);
        (0..8).for_each(|row| frame.line(frame.area().row(row), &rows[row], &[]));
        frame.with_pane(clip, scroll, |frame| (0..5).for_each(|row| frame.line(clip.row(row), &rows[8 - row], &[])));
        full.resize([1, 1], 1.0);
        full.resize([274, 170], 1.0);
        assert!(draw(&mut incremental, &frame) == draw(&mut full, &frame), "step {step}");
    }
}

#[test]
fn text_weighs_the_same_on_dark_and_on_light() {
    let mut renderer = renderer(PREFERRED_BACKENDS, [400, 30], 1.0);
    let [on_dark, on_light] = [[0xffffff, 0], [0, 0xffffff]].map(|[fg, bg]| {
        let mut frame = blank(&renderer);
        frame.write(frame.area(), "The quick brown fox", Style::TEXT);
        for cell in &mut frame.panes[0].rows[0].cells {
            cell.fg = Rgb::hex(fg);
            cell.bg = Rgb::hex(bg);
        }
        let image = draw(&mut renderer, &frame);
        let area = renderer.geometry().pixels(0..20, 0..1);
        let places = (area.top..area.bottom).flat_map(|y| (area.left..area.right).map(move |x| (x, y)));
        places.map(|(x, y)| f64::from(image.at(x, y).0[1].abs_diff(bg as u8))).sum::<f64>()
    });
    assert!(on_dark > 255.0 * 200.0 && (on_dark / on_light - 1.0).abs() < 0.01, "{on_dark} and {on_light}");
}

#[test]
fn large_emoji_that_overfill_the_atlas_are_drawn_screen_after_screen() {
    let mut renderer = renderer(PREFERRED_BACKENDS, [1000, 250], 6.0);
    let first = |renderer: &mut Renderer| {
        let mut frame = blank(renderer);
        frame.write(frame.area(), "😀", Style::TEXT);
        draw(renderer, &frame)
    };
    let before = first(&mut renderer);
    let emoji = Vec::from_iter('\u{1f400}'..'\u{1f440}');
    for screen in emoji.chunks(8) {
        let mut frame = blank(&renderer);
        frame.write(frame.area(), &String::from_iter(screen), Style::TEXT);
        assert!(draw(&mut renderer, &frame) != before);
    }
    assert!(first(&mut renderer) == before);
}

#[test]
fn a_cpu_framebuffer_shows_letters_that_it_has_seen_without_the_adapter_and_exactly() {
    let printable = String::from_iter(' '..='~');
    for scale in [1.0, 1.25, 2.0] {
        let [mut cached, mut whole] = [(); 2].map(|()| renderer(PREFERRED_BACKENDS, [700, 50], scale));
        let mut framebuffer = CpuFramebuffer::default();
        let mut pixels = vec![0; 700 * 50];
        let mut random = fastrand::Rng::with_seed(2);
        let mut show = |text: &str, style| {
            let mut frame = blank(&whole);
            frame.write(frame.area(), text, style);
            draw_in_memory(&mut cached, &mut framebuffer, &frame, &mut pixels);
            assert!(pixels == draw(&mut whole, &frame).pixels, "{text:?} at {scale}");
            cached.work.frames_drawn
        };
        assert_eq!(show("to be", Style::TEXT), show("to be bet", Style::TEXT));
        assert_eq!(show("e\u{301} a\u{308}", Style::TEXT), show("a\u{308} e\u{301}", Style::TEXT));
        for _ in 0..20 {
            show(&String::from_iter((0..20).map(|_| MARKED[random.usize(..MARKED.len())])), Style::TEXT);
        }
        for style in [Style::TEXT, Style::ACCENT.bold().italic()].repeat(40) {
            let letters = (0..30).map(|_| random.choice(printable.as_bytes()).map_or(' ', |byte| char::from(*byte)));
            let text = String::from_iter(letters);
            for text in [&text[..29], &text, &text[1..]] {
                show(text, style);
            }
        }
    }
}

#[test]
fn a_cpu_framebuffer_tells_apart_cells_that_differ_in_one_thing() {
    let [mut cached, mut whole] = [(); 2].map(|()| renderer(PREFERRED_BACKENDS, [90, 20], 1.0));
    let mut framebuffer = CpuFramebuffer::default();
    let mut pixels = vec![0; 90 * 20];
    let changes: [fn(&mut Cell); 7] = [
        |cell| cell.underline ^= true,
        |cell| cell.fg.0[2] ^= 0x80,
        |cell| cell.strike ^= true,
        |cell| cell.bg.0[2] ^= 0x80,
        |cell| cell.face.bold ^= true,
        |cell| cell.face.italic ^= true,
        |cell| cell.cursor ^= true,
    ];
    for text in ["  ", "fW", "f日", "日", "本", "e\u{301}e\u{301}", "e\u{301}a\u{308}"] {
        let mut frame = blank(&whole);
        frame.write(frame.area(), text, Style::TEXT);
        for (step, change) in changes.iter().chain(&changes).enumerate() {
            change(&mut frame.panes[0].rows[0].cells[1]);
            for cursor in [0, 0x80].map(Rgb::hex) {
                frame.panes[0].rows[0].cursor = cursor;
                draw_in_memory(&mut cached, &mut framebuffer, &frame, &mut pixels);
                whole.forget_frame();
                assert!(pixels == draw(&mut whole, &frame).pixels, "{text:?} at step {step}");
            }
        }
    }
}

#[test]
fn a_cluster_that_takes_the_place_of_another_is_drawn() {
    let mut renderer = renderer(PREFERRED_BACKENDS, [90, 20], 1.0);
    let [acute, umlaut] = ["e\u{301}", "e\u{308}"].map(|cluster| {
        let mut frame = blank(&renderer);
        frame.write(frame.area(), "o\u{303}", Style::TEXT);
        frame.write(frame.area(), cluster, Style::TEXT);
        assert_eq!(frame.text(), format!("{cluster}\n"));
        draw(&mut renderer, &frame)
    });
    assert!(acute != umlaut);
}

#[test]
fn marks_sit_at_the_same_height_in_every_row() {
    for scale in [1.0, 1.3, 2.0] {
        let mut renderer = renderer(PREFERRED_BACKENDS, [400, 200], scale);
        let [top, lower] = [0, 3].map(|row| {
            let mut frame = blank(&renderer);
            frame.write(frame.area().row(row), MARKED.concat().as_str(), Style::TEXT);
            let image = draw(&mut renderer, &frame);
            let area = renderer.geometry().pixels(0..12, row..row + 1);
            let places = (area.top..area.bottom).flat_map(|y| (area.left..area.right).map(move |x| (x, y)));
            places.map(|(x, y)| image.at(x, y)).collect::<Vec<_>>()
        });
        assert!(top.iter().any(|pixel| *pixel != top[0]) && top == lower, "at {scale}");
    }
}

#[test]
fn a_letter_with_a_mark_has_the_pixels_of_the_letter_and_more() {
    for scale in [1.0, 1.3, 2.0] {
        let mut renderer = renderer(PREFERRED_BACKENDS, [90, 50], scale);
        let [bare, marked] = ["q", "q\u{301}"].map(|cluster| {
            let mut frame = blank(&renderer);
            frame.write(frame.area(), cluster, Style::TEXT.italic());
            draw(&mut renderer, &frame).pixels
        });
        let is_inked = |pixel: &u32| *pixel != bare[0];
        assert!(bare.iter().zip(&marked).all(|(bare, marked)| bare == marked || !is_inked(bare)), "at {scale}");
        assert!(bare.iter().any(is_inked) && bare != marked, "at {scale}");
    }
}

fn prose(renderer: &Renderer, text: &str) -> Frame {
    let mut frame = blank(renderer);
    let mut line = Line::prose(0);
    line.push(text, Style::TEXT, 0);
    (0..frame.viewport.rows).for_each(|row| frame.line(frame.area().row(row), &line, &[]));
    frame
}

#[test]
fn a_word_is_not_taken_for_one_that_was_drawn_before_a_zoom() {
    let [mut zoomed, mut fresh] = [(); 2].map(|()| renderer(PREFERRED_BACKENDS, [200, 50], 1.0));
    let [first, second] = ["אבגא", "אגבא"].map(|word| prose(&fresh, word));
    let before = draw(&mut zoomed, &first);
    zoomed.resize([200, 50], 2.0);
    let nothing = blank(&zoomed);
    draw(&mut zoomed, &nothing);
    zoomed.resize([200, 50], 1.0);
    let after = draw(&mut zoomed, &second);
    assert!(after == draw(&mut fresh, &second) && after != before);
}

#[test]
fn a_right_to_left_word_of_any_length_has_ink_from_end_to_end() {
    let mut renderer = renderer(PREFERRED_BACKENDS, [1200, 30], 1.0);
    for letters in [1, 2, 64, 65, 130] {
        let frame = prose(&renderer, &"ب".repeat(letters));
        let image = draw(&mut renderer, &frame);
        let has_ink = |column: usize| {
            let area = renderer.geometry().pixels(column..column + 1, 0..1);
            (area.top..area.bottom).any(|y| (area.left..area.right).any(|x| image.at(x, y) != frame.background()))
        };
        assert!((0..letters).all(has_ink) && !has_ink(letters + 1), "{letters} letters");
    }
}

/// Returns whether the cell in this column of the first row has ink.
fn has_ink(image: &Image, renderer: &Renderer, column: usize) -> bool {
    let area = renderer.geometry().pixels(column..column + 1, 0..1);
    (area.top..area.bottom).any(|y| (area.left..area.right).any(|x| image.at(x, y) != image.at(0, 0)))
}

#[test]
fn a_wide_symbol_takes_the_blank_after_it_and_gives_it_back() {
    let mut renderer = renderer(PREFERRED_BACKENDS, [100, 30], 1.0);
    let frame = prose(&renderer, " ①  a");
    let image = draw(&mut renderer, &frame);
    assert_eq!([0, 1, 2, 3].map(|column| has_ink(&image, &renderer, column)), [false, true, true, false]);
    let frame = prose(&renderer, " ①\u{a0} a");
    let image = draw(&mut renderer, &frame);
    assert_eq!([0, 1, 2, 3].map(|column| has_ink(&image, &renderer, column)), [false, true, false, false]);
}

#[test]
fn a_ligature_changes_its_own_signs_and_moves_no_others() {
    for scale in [1.0, 1.1, 1.5] {
        let mut renderer = renderer(PREFERRED_BACKENDS, [200, 40], scale);
        for (text, is_ligature) in [("a -> b", true), ("a != b", true), ("a %^% b", false), ("a #^ b", false)] {
            let mut frame = prose(&renderer, text);
            let apart = draw(&mut renderer, &frame);
            zcoder_gui::ui::canvas::joining::join(&mut frame.panes[0].rows[0], true);
            assert_eq!(frame.panes[0].rows[0].runs.len(), 1);
            assert_eq!(draw(&mut renderer, &frame) != apart, is_ligature, "{text} at {scale}");
        }
    }
}

/// Words of many scripts in many styles, under a pane that has scrolled by part of a row.
fn medley(renderer: &Renderer, inks: u32, random: &mut fastrand::Rng) -> Frame {
    let common = ["fjord ", "W_A/V", "(x)", "   ", "мир ", "─┼█", "Å", "日本", "語", "مرحبا "];
    let rare = ["한", "😀", "👍🏽", "e\u{301}", "\u{301}", "ก", "ກີ່", "☂", "⟶", "שלום", "⟹ ", "① ", "\u{e0b4}", "🬗"];
    let styles = [Style::TEXT, Style::ACCENT.bold().italic(), Style { underline: true, ..Style::SELECTED }];
    let mut fill = |frame: &mut Frame, area: Rect| {
        for row in 0..=area.height {
            let mut line = Line::prose(0);
            while line.width() < area.width {
                let words = match random.u8(..40) {
                    0 => &rare[..],
                    1 => &MARKED[..5],
                    _ => &common,
                };
                line.push(words[random.usize(..words.len())], styles[random.usize(..styles.len())], 0);
            }
            frame.line(area.row(row), &line, &[]);
        }
    };
    let mut frame = blank(renderer);
    let clip = Rect { x: 7, y: 20, width: 60, height: 9 };
    let window = frame.area();
    fill(&mut frame, window);
    frame.with_pane(clip, 7, |frame| fill(frame, clip));
    let cells = frame.panes.iter_mut().flat_map(|pane| &mut pane.rows).flat_map(|row| &mut row.cells);
    for cell in cells {
        cell.fg.0[0] ^= random.u32(..inks) as u8;
    }
    frame
}

#[test]
fn cached_cells_equal_drawn_ones_in_every_script_and_after_a_zoom() {
    let mut random = fastrand::Rng::with_seed(5);
    for backends in [PREFERRED_BACKENDS, Backends::GL] {
        let [mut cached, mut whole] = [(); 2].map(|()| renderer(backends, [1, 1], 1.0));
        let mut framebuffer = CpuFramebuffer::default();
        let mut pixels = vec![0; 803 * 707];
        // With many inks, the cache overflows.
        for (scale, inks) in [(1.0, 1), (1.0, 1), (1.1, 1), (1.1, 256), (1.1, 1)] {
            cached.resize([803, 707], scale);
            whole.resize([803, 707], scale);
            whole.forget_frame();
            let frame = medley(&whole, inks, &mut random);
            draw_in_memory(&mut cached, &mut framebuffer, &frame, &mut pixels);
            assert!(pixels == draw(&mut whole, &frame).pixels, "{backends:?} at {scale}, with {inks} inks");
        }
    }
}

#[test]
fn a_screen_of_text_shapes_each_letter_once() {
    let mut renderer = renderer(PREFERRED_BACKENDS, [1920, 1080], 1.0);
    let frame = prose(&renderer, &"one note ".repeat(23));
    draw(&mut renderer, &frame);
    let RenderStats { clusters_shaped, glyphs_drawn, .. } = renderer.work;
    assert_eq!((clusters_shaped, glyphs_drawn), (4, 7 * 23 * 54));
}
