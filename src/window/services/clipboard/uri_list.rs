//! Reads the `text/uri-list` format, in which files are copied and dragged.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use percent_encoding::percent_decode;

/// Returns the files of this machine that a list names. Comments and all other URIs are left out.
pub fn local_files(list: &[u8]) -> Vec<PathBuf> {
    let system = rustix::system::uname();
    // Some programs end the list as a C string.
    let lines = list.split(|byte| matches!(byte, b'\r' | b'\n' | 0));
    lines.filter_map(|line| local_file(line.trim_ascii(), system.nodename().to_bytes())).collect()
}

/// Decodes one `file:` URI. A URL parser would cut the name at a `#` or `?` that a program has left unescaped, and so
/// give another file.
fn local_file(uri: &[u8], own_host: &[u8]) -> Option<PathBuf> {
    let (scheme, mut path) = uri.split_at_checked("file:".len())?;
    if !scheme.eq_ignore_ascii_case(b"file:") {
        return None;
    }
    if let Some(rest) = path.strip_prefix(b"//") {
        let (host, after_host) = rest.split_at(rest.iter().position(|byte| *byte == b'/')?);
        if !(host.is_empty() || host.eq_ignore_ascii_case(b"localhost") || host.eq_ignore_ascii_case(own_host)) {
            return None;
        }
        path = after_host;
    }
    let path: Vec<u8> = percent_decode(path).collect();
    (path.starts_with(b"/") && !path.contains(&0)).then(|| OsString::from_vec(path).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_files_are_decoded_in_every_spelling() {
        let list = b"# file:///comment\r\nfile:///a%20b/%C3%A9\r\nFILE://localhost/c#1\nfile:/100%\r\n\0";
        assert_eq!(local_files(list), ["/a b/é", "/c#1", "/100%"].map(PathBuf::from));
        assert_eq!(local_file(b"file://here/%FF", b"here"), Some(OsString::from_vec(b"/\xff".into()).into()));
    }

    #[test]
    fn all_else_is_left_out() {
        for uri in ["", "/a", "https://example.org/a", "file://elsewhere/a", "file://", "file:a", "file:///a%00b"] {
            assert_eq!(local_file(uri.as_bytes(), b"here"), None, "{uri}");
        }
    }
}
