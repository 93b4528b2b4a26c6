//! Turns a file's bytes into text and back without loss. A byte-order mark is obeyed, and nothing is guessed.

use std::borrow::Cow;
use std::fmt::Write;

use encoding_rs::{UTF_16BE, UTF_16LE};

pub const BYTE_ORDER_MARK: char = '\u{feff}';
/// The bytes at the start of a file that tell whether the rest is worth reading.
pub const BINARY_PROBE_BYTES: u64 = 8192;
/// Tells a model how to read text in an [`Encoding::Unknown`].
pub const ESCAPES_EXPLAINED: &str = r"is not UTF-8. Each \xNN stands for one byte of its unknown encoding.";

/// How a text file's bytes stand for its characters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
    /// The bytes that are not UTF-8 stand in the text as `\xNN`.
    Unknown,
}

/// A file's text, with the encoding that turns it back into the same bytes.
pub struct Decoded<'a> {
    /// The text, which starts with the byte-order mark, if the file has one.
    pub text: Cow<'a, str>,
    pub encoding: Encoding,
}

impl Decoded<'_> {
    pub fn without_mark(&self) -> &str {
        without_mark(&self.text)
    }
}

pub fn without_mark(text: &str) -> &str {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

pub fn looks_binary(start: &[u8]) -> bool {
    start.contains(&0) && encoding_rs::Encoding::for_bom(start).is_none()
}

/// Decodes a file's bytes, or returns `None` if they are not text.
pub fn decode(bytes: &[u8]) -> Option<Decoded<'_>> {
    let utf16 = match bytes {
        [0xff, 0xfe, ..] => Some((UTF_16LE, Encoding::Utf16Le)),
        [0xfe, 0xff, ..] => Some((UTF_16BE, Encoding::Utf16Be)),
        _ => None,
    };
    if let Some((decoder, encoding)) = utf16 {
        let text = decoder.decode_without_bom_handling_and_without_replacement(bytes)?;
        return (!text.contains('\0')).then_some(Decoded { text, encoding });
    } else if bytes.contains(&0) {
        return None;
    }
    Some(match str::from_utf8(bytes) {
        Ok(text) => Decoded { text: text.into(), encoding: Encoding::Utf8 },
        Err(_) => Decoded { text: escape_reversibly(bytes).into(), encoding: Encoding::Unknown },
    })
}

/// Returns the text without a byte-order mark. It is empty for what is not text.
pub fn text_of(bytes: &[u8]) -> String {
    decode(bytes).map(|decoded| decoded.without_mark().to_owned()).unwrap_or_default()
}

/// Shows the bytes that are not UTF-8 as `\xNN`, in text that is only to be read.
pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        push_escapes(&mut text, chunk.invalid());
    }
    text
}

fn push_escapes(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        // Writing to a string cannot fail.
        let _ = write!(text, r"\x{byte:02X}");
    }
}

/// Escapes the bytes that are not UTF-8, in a way that can be undone. Source code may spell such an escape itself, and
/// then its backslash is escaped too.
fn escape_reversibly(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for (at, character) in chunk.valid().char_indices() {
            if character == '\\' && escaped_byte(&chunk.valid().as_bytes()[at..]).is_some() {
                push_escapes(&mut text, b"\\");
            } else {
                text.push(character);
            }
        }
        push_escapes(&mut text, chunk.invalid());
    }
    text
}

/// Returns the byte that an escape at the start of `text` stands for.
fn escaped_byte(text: &[u8]) -> Option<u8> {
    let digits = text.strip_prefix(br"\x")?.get(..2)?;
    let byte =
        u8::from_str_radix(str::from_utf8(digits).ok().filter(|_| digits.iter().all(u8::is_ascii_hexdigit))?, 16)
            .ok()?;
    (!byte.is_ascii() || byte == b'\\').then_some(byte)
}

impl Encoding {
    /// Reverses [`decode`].
    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Self::Unknown => {
                let mut bytes = Vec::with_capacity(text.len());
                let mut rest = text.as_bytes();
                while let Some(first) = rest.first() {
                    let (byte, length) = escaped_byte(rest).map_or((*first, 1), |byte| (byte, 4));
                    bytes.push(byte);
                    rest = &rest[length..];
                }
                bytes
            }
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Utf16Le | Self::Utf16Be => "UTF-16",
            Self::Unknown => "not UTF-8",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_byte_for_byte() {
        let pieces: [&[u8]; 10] =
            [b"\\", b"x", b"E9", b"5c", b"\xE9", b"\x95\x5C", b"\xff\xfe", b"\xC3\xA9", b"\r\n", b"\xF0\x9F"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let bytes: Vec<u8> = (0..random.usize(..8)).flat_map(|_| pieces[random.usize(..10)]).copied().collect();
            match decode(&bytes) {
                Some(Decoded { text, encoding }) => assert_eq!(encoding.encode(&text), bytes, "{text}"),
                None => assert!(bytes.starts_with(b"\xff\xfe"), "{bytes:?}"),
            }
        }
    }
}
