//! Models worth pulling, by the memory that they need.

use super::machine::Memory;
use crate::config::table::DEFAULT_MODEL;
use crate::protocol::Way;

/// Each can call tools. With its download in GB, the largest first.
const MODELS: [(&str, f64); 5] =
    [(DEFAULT_MODEL, 19.0), ("gpt-oss:20b", 14.0), ("qwen3.5:9b", 6.6), ("qwen3.5:4b", 3.4), ("qwen3:1.7b", 1.4)];

/// The best first. Without `memory`, which is not known of another machine, all of them.
pub fn suggestions(memory: Option<Memory>) -> Vec<Way> {
    let room = |size: f64| match memory {
        None => Some(String::new()),
        // The context takes room too, and main memory is shared with everything else.
        Some(Memory { graphics, .. }) if size * 1.2 <= graphics => Some(format!(" · suits your {graphics:.0} GB GPU")),
        Some(Memory { main, .. }) if size * 1.5 + 2.0 <= main => Some(format!(" · suits your {main:.0} GB of memory")),
        Some(_) => {
            (size == MODELS[MODELS.len() - 1].1).then(|| " · the smallest, and memory is tight even so".to_owned())
        }
    };
    let way = |(name, size): (&str, f64)| {
        Some(Way::new(format!("Pull {name}"), format!("{size} GB{}", room(size)?), format!("/pull {name}")))
    };
    MODELS.into_iter().filter_map(way).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_suggestion_is_the_largest_that_fits() {
        for (main, graphics, expected) in [
            (2.0, 0.0, "qwen3:1.7b"),
            (8.2, 0.0, "qwen3.5:4b"),
            (8.2, 8.5, "qwen3.5:9b"),
            (16.6, 17.1, "gpt-oss:20b"),
            (16.6, 25.7, DEFAULT_MODEL),
            (33.5, 0.0, DEFAULT_MODEL),
        ] {
            assert_eq!(suggestions(Some(Memory { main, graphics }))[0].command, format!("/pull {expected}"));
        }
    }
}
