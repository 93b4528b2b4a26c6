//! Shows a Jupyter notebook as the sources of its cells, since its outputs are mostly pictures in base64.

use serde_json::Value;

/// Returns the sources of the cells, or `None` if the bytes are not a notebook.
pub fn cell_sources(bytes: &[u8]) -> Option<String> {
    let notebook: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0).ok()?;
    let mut text =
        "[A notebook's cells, without outputs. The file is JSON, so replace text within one line at a time.]\n"
            .to_owned();
    for (number, cell) in (1..).zip(notebook["cells"].as_array()?) {
        let source: String = match &cell["source"] {
            Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        let kind = cell["cell_type"].as_str().unwrap_or_default();
        text += &format!("# %% cell {number}, {kind}\n{}\n", source.trim_end());
    }
    Some(text)
}
