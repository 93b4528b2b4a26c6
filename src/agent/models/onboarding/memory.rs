//! This machine's memory, and how much of a model and its context fits in it.

use sysinfo::{Gpus, System};

use crate::model::Footprint;

/// The shares that a model may take. The rest is for buffers and, in main memory, for every other program.
const GRAPHICS_SHARE: f64 = 0.9;
const MAIN_SHARE: f64 = 0.6;
const WINDOWS: [u32; 6] = [262_144, 131_072, 65536, 32768, 16384, 8192];

/// The sizes of the main memory and of the largest GPU's memory, in GB.
#[derive(Clone, Copy)]
pub struct Memory {
    pub main: f64,
    pub graphics: f64,
}

impl Memory {
    pub fn measure() -> Option<Self> {
        let mut system = System::new().ok()?;
        system.refresh_memory();
        let main = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory());
        let graphics = Gpus::new_with_refreshed_list()
            .ok()
            .and_then(|gpus| gpus.iter().filter_map(|gpu| gpu.total_memory()).max());
        Some(Self { main: main as f64 / 1e9, graphics: graphics.unwrap_or(0) as f64 / 1e9 })
    }

    pub fn fits_graphics(self, model: Footprint, window: u32) -> bool {
        model.bytes(window) <= self.graphics * 1e9 * GRAPHICS_SHARE
    }

    pub fn fits_main(self, model: Footprint, window: u32) -> bool {
        model.bytes(window) <= self.main * 1e9 * MAIN_SHARE
    }

    /// Returns the largest window that fits, preferring a smaller one on the GPU to a larger one off it. Returns `None`
    /// if even the smallest does not fit, as when the server is another machine behind a tunnel.
    pub fn max_window(self, model: Footprint) -> Option<u32> {
        let on_graphics = WINDOWS.into_iter().find(|window| self.fits_graphics(model, *window));
        on_graphics.or_else(|| WINDOWS.into_iter().find(|window| self.fits_main(model, *window)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_is_the_largest_that_fits_beside_the_weights() {
        let model = Footprint { weight_bytes: 5_000_000_000, bytes_per_token: 128 << 10 };
        for (main, graphics, expected) in
            [(64.0, 8.5, Some(16384)), (16.0, 25.7, Some(131_072)), (16.0, 0.0, Some(32768)), (8.0, 4.0, None)]
        {
            assert_eq!(Memory { main, graphics }.max_window(model), expected);
        }
    }
}
