//! Models worth pulling, by the memory that they need.

use super::memory::Memory;
use crate::model::Footprint;
use crate::protocol::SetupOption;

/// A suggested model has room for at least this many tokens of context.
const WINDOW: u32 = 32768;

/// Models that can call tools, the largest first, each with its download in GB and its context's KiB per token.
const MODELS: [(&str, f64, u64); 6] = [
    ("qwen3.6:35b", 23.0, 20),
    ("qwen3.8:27b", 18.0, 64),
    ("gpt-oss:20b", 14.0, 24),
    ("qwen3.5:9b", 6.6, 32),
    ("qwen3.5:4b", 3.4, 32),
    ("qwen3.5:2b", 2.7, 12),
];

/// Returns the models that fit, the best first. Without `memory`, which is not known of another machine, it returns
/// all.
pub fn suggestions(memory: Option<Memory>) -> Vec<SetupOption> {
    let option = |(index, (name, size, kib_per_token)): (usize, (&str, f64, u64))| {
        let footprint = Footprint { weight_bytes: (size * 1e9) as u64, bytes_per_token: kib_per_token << 10 };
        let needed = footprint.bytes(WINDOW) / 1e9;
        let verdict = match memory {
            None => String::new(),
            Some(memory) if memory.fits_graphics(footprint, WINDOW) => {
                format!(" · suits your {:.0} GB GPU", memory.graphics)
            }
            Some(memory) if memory.fits_main(footprint, WINDOW) => {
                format!(" · suits your {:.0} GB of memory", memory.main)
            }
            Some(_) if index + 1 == MODELS.len() => " · the smallest, and memory is tight even so".to_owned(),
            Some(_) => return None,
        };
        let detail = format!("{size} GB, {needed:.0} with its context{verdict}");
        Some(SetupOption::new(format!("Pull {name}"), detail, "pull").with_argument(name))
    };
    MODELS.into_iter().enumerate().filter_map(option).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_suggestion_is_the_largest_that_fits_with_its_context() {
        for (main, graphics, expected) in [
            (2.0, 0.0, "qwen3.5:2b"),
            (8.2, 0.0, "qwen3.5:4b"),
            (8.2, 8.0, "qwen3.5:4b"),
            (8.2, 12.8, "qwen3.5:9b"),
            (16.6, 17.1, "gpt-oss:20b"),
            (16.6, 24.0, "qwen3.8:27b"),
            (67.0, 0.0, "qwen3.6:35b"),
        ] {
            assert_eq!(suggestions(Some(Memory { main, graphics }))[0].line(), format!("/pull {expected}"));
        }
    }
}
