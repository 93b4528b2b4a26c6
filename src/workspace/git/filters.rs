//! A repository's filters, which are programs that Git would run on the files of the work tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use super::blocking::records;

/// The names of the settings that define a repository's filters. They stay bytes, since a name need not be UTF-8.
#[derive(Clone, Default)]
pub struct Filters(Vec<Vec<u8>>);

impl Filters {
    /// The arguments with which Git prints what [`from_listing`](Self::from_listing) reads.
    pub const LISTING_ARGUMENTS: [&str; 4] = ["config", "--null", "--name-only", "--list"];
    /// The arguments with which Git prints the filter of each path in its input.
    pub const ATTRIBUTE_ARGUMENTS: [&str; 4] = ["check-attr", "-z", "--stdin", "filter"];

    pub fn from_listing(listing: &[u8]) -> Self {
        Self(records(listing).filter(|key| key.starts_with(b"filter.")).map(<[u8]>::to_vec).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Overrides every setting for one command.
    pub fn turn_off(&self, command: &mut Command) {
        command.env("GIT_CONFIG_COUNT", self.0.len().to_string());
        for (index, key) in self.0.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), OsStr::from_bytes(key));
            command.env(format!("GIT_CONFIG_VALUE_{index}"), if key.ends_with(b".required") { "false" } else { "" });
        }
    }

    /// Returns the paths that Git would pass through a program before it stores them. `attributes` is what it has
    /// printed for [`ATTRIBUTE_ARGUMENTS`](Self::ATTRIBUTE_ARGUMENTS).
    pub fn filtered_paths<'a>(&self, attributes: &'a [u8]) -> Vec<&'a [u8]> {
        let fields: Vec<_> = attributes.split(|byte| *byte == 0).collect();
        let filtered = fields.as_chunks().0.iter().filter(|[_, _, driver]| self.has_program(driver));
        filtered.map(|[path, _, _]| *path).collect()
    }

    fn has_program(&self, driver: &[u8]) -> bool {
        [".clean", ".process"].iter().any(|setting| self.0.contains(&[b"filter.", driver, setting.as_bytes()].concat()))
    }
}
