//! Cuts a command's long output down to what a model needs: its start, its failures and its verdict.

use super::output::abridge;

const FAILURE_WORDS: [&str; 9] =
    ["error", "fail", "failed", "failure", "failures", "panicked", "traceback", "exception", "fatal"];
/// How many lines after the one that names a failure are kept with it.
const FAILURE_CONTEXT_LINES: usize = 8;
const MAX_LINE_BYTES: usize = 400;

/// Returns about `max_bytes` of `output`, in its order. Each gap says which lines it stands for.
pub fn digest(output: &str, max_bytes: usize) -> String {
    let lines: Vec<_> = output.lines().collect();
    let max_line_bytes = MAX_LINE_BYTES.max(max_bytes / lines.len().max(1)).min(max_bytes);
    let mut is_kept = vec![false; lines.len()];
    // Keeps lines while they fit, and returns the room that is left.
    let mut keep = |indices: &mut dyn Iterator<Item = usize>, mut room: usize| {
        for index in indices {
            let cost = if is_kept[index] { 0 } else { lines[index].len().min(max_line_bytes) + 1 };
            let Some(rest) = room.checked_sub(cost) else { break };
            room = rest;
            is_kept[index] = true;
        }
        room
    };
    let failures = (0..lines.len()).filter(|index| names_failure(lines[*index]));
    let mut failures = failures.flat_map(|index| index..lines.len().min(index + 1 + FAILURE_CONTEXT_LINES));
    let mut room = keep(&mut (0..lines.len()).rev(), max_bytes / 4);
    room = keep(&mut failures, room + max_bytes / 2);
    room = keep(&mut (0..lines.len()), room / 2 + max_bytes / 4) + room / 2;
    keep(&mut (0..lines.len()).rev(), room);
    if !is_kept.contains(&true) {
        return abridge(output, max_bytes);
    }

    let mut text = String::new();
    let mut first = 0;
    for run in is_kept.chunk_by(|left, right| left == right) {
        let end = first + run.len();
        if run[0] {
            text.extend(lines[first..end].iter().map(|line| abridge(line, max_line_bytes) + "\n"));
        } else {
            text += &format!("[… lines {} to {end} omitted …]\n", first + 1);
        }
        first = end;
    }
    text
}

fn names_failure(line: &str) -> bool {
    let lower = line[..line.floor_char_boundary(MAX_LINE_BYTES)].to_lowercase();
    // A passing test may well have "error" in its name.
    let has_passed = lower.contains("passed") || lower.ends_with(" ok") || lower.trim_start().starts_with(['✓', '✔']);
    let mut words = lower.split(|character: char| !character.is_alphanumeric() && character != '_');
    let is_marked = lower.starts_with("not ok") || lower.contains(['✗', '✖', '✕']) || line.starts_with("E  ");
    is_marked || (!has_passed && words.any(|word| FAILURE_WORDS.contains(&word) || word.ends_with("error")))
}
