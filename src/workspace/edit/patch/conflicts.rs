//! Git's conflict markers in a text.

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Outside,
    Ours,
    /// The common ancestor, which the `diff3` style shows.
    Base,
    Theirs,
}

/// Returns the text with every conflict resolved to its first side, and to its second. Returns `None` if it has no
/// conflict, or one that does not end.
pub fn sides(text: &str) -> Option<[String; 2]> {
    let mut ours = String::new();
    let mut theirs = String::new();
    let mut section = Section::Outside;
    for line in text.split_inclusive('\n') {
        match section {
            Section::Outside if line.starts_with("<<<<<<< ") => section = Section::Ours,
            Section::Ours if line.starts_with("||||||| ") => section = Section::Base,
            Section::Ours | Section::Base if line.trim_end() == "=======" => section = Section::Theirs,
            Section::Theirs if line.starts_with(">>>>>>> ") => section = Section::Outside,
            Section::Outside => {
                ours += line;
                theirs += line;
            }
            Section::Ours => ours += line,
            Section::Theirs => theirs += line,
            Section::Base => {}
        }
    }
    (section == Section::Outside && ours != text).then_some([ours, theirs])
}
