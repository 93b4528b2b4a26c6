//! `--screenshot`: the window's picture of a session, or an animated one of a replay, drawn with no display.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Project;
use super::off_screen::OffScreenWindow;
use crate::ui::input::bindings::Playback;
use crate::window::services::{self, Animation};

/// The time between two frames of an animation, unless it would then have too many.
const FRAME_TIME: Duration = Duration::from_millis(80);
const MAX_FRAMES: u32 = 750;
/// Frames are left out to keep an animation within this size, which only its last two can exceed.
const MAX_BYTES: usize = 16 << 20;
/// How long the finished replay stands before the animation repeats.
const FINAL_PAUSE: Duration = Duration::from_secs(5);

/// Draws the project's session off screen, and writes it to `file` as a PNG. `pixels` is its size after scaling.
pub fn take(project: Project, file: &Path, pixels: [u32; 2], scale: f64) -> Result<()> {
    let is_png = file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("png"));
    ensure!(is_png || !file.is_file(), "{} exists, and only a .png is written over", file.display());
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
    ensure!(folder.is_none_or(Path::is_dir), "cannot write {}: there is no such folder", file.display());
    let mut window = OffScreenWindow::open(project, pixels, scale)?;
    // This also waits until all of a replay is loaded.
    let picture = window.picture()?;
    let bytes = match window.app.replay_running_time() {
        Some(running_time) => animate(&mut window, running_time)?,
        None => services::encode_png(&picture)?,
    };
    std::fs::write(file, bytes).with_context(|| format!("cannot write {}", file.display()))
}

/// Plays the window's replay on a clock of its own. One that is too long for the frames becomes a time lapse.
fn animate(window: &mut OffScreenWindow, running_time: Duration) -> Result<Vec<u8>> {
    window.app.control_replay(Playback::SkipToEnd);
    let finished = window.picture()?;
    let mut animation = Animation::new(&finished)?;
    let budget = MAX_BYTES.saturating_sub(animation.bytes_written());
    let frames = (running_time.div_duration_f64(FRAME_TIME).ceil() as u32).clamp(1, MAX_FRAMES - 1);
    window.app.control_replay(Playback::Restart);
    for frame in 0..frames {
        let allowed = MAX_BYTES - budget + budget / frames as usize * frame as usize;
        if frame == 0 || animation.bytes_written() <= allowed {
            animation.push(window.picture()?, FRAME_TIME)?;
        } else {
            animation.prolong(FRAME_TIME);
        }
        window.now += running_time / frames;
    }
    animation.push(finished, FINAL_PAUSE)?;
    Ok(animation.finish()?)
}
