//! Whole screens as text. `UPDATE_SCREENS=1 tests/run screens` writes them anew.

use std::path::Path;

use crate::support::driver::Driver;
use crate::support::model::says;

#[test]
fn a_reply_with_every_construct_at_narrow_usual_and_wide_sizes() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/screens");
    let mut driver = Driver::chatting([says(include_str!("../screens/every-construct.md"))]);
    driver.ask("Show me everything,\nwith this line break kept");
    driver.types("The next request");
    for (name, columns, rows) in [("narrow", 40, 62), ("usual", 100, 52), ("wide", 180, 48)] {
        // The port and the time differ from run to run.
        let steady = |line: &str| match ["@127", "Worked for"].iter().find_map(|varying| line.find(varying)) {
            Some(start) => format!("{}…\n", &line[..start]),
            None => format!("{line}\n"),
        };
        let screen: String = driver.resize(columns, rows).lines().map(steady).collect();
        let path = folder.join(format!("{name}.txt"));
        if std::env::var_os("UPDATE_SCREENS").is_some() {
            std::fs::write(&path, &screen).unwrap();
        }
        assert!(screen == std::fs::read_to_string(&path).unwrap(), "{name} has changed:\n{screen}");
    }
}
