//! Calls in Python's notation, with keyword arguments that are literals: `[read_file(path="a")]`.

use serde_json::{Map, Value};

const MAX_DEPTH: usize = 32;

/// Parses a list of calls, and returns each call's name and arguments, and the text that follows the list.
pub fn calls(text: &str) -> Option<(Vec<(&str, Value)>, &str)> {
    let mut reader = Reader(text);
    reader.take("[")?;
    let calls = reader.sequence("]", |reader| {
        let name = reader.word()?;
        reader.take("(")?;
        let arguments = reader.sequence(")", |reader| {
            Some((reader.word()?.to_owned(), reader.take("=").and_then(|()| reader.literal(0))?))
        })?;
        Some((name, Map::from_iter(arguments).into()))
    })?;
    Some((calls, reader.0))
}

struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn take(&mut self, token: &str) -> Option<()> {
        self.0 = self.0.trim_start().strip_prefix(token)?;
        Some(())
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let end = text.find(|letter: char| !letter.is_ascii_alphanumeric() && !"_-+.".contains(letter))?;
        let (word, rest) = text.split_at(end);
        self.0 = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn sequence<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while self.take(end).is_none() {
            items.push(item(self)?);
            if self.take(",").is_none() {
                return self.take(end).map(|()| items);
            }
        }
        Some(items)
    }

    fn literal(&mut self, depth: usize) -> Option<Value> {
        let inner = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
        if self.take("[").is_some() {
            self.sequence("]", |reader| reader.literal(inner)).map(Value::Array)
        } else if self.take("{").is_some() {
            let member =
                |reader: &mut Self| Some((reader.string()?, reader.take(":").and_then(|()| reader.literal(inner))?));
            self.sequence("}", member).map(|members| Map::from_iter(members).into())
        } else if self.0.trim_start().starts_with(['"', '\'']) {
            self.string().map(Value::String)
        } else {
            serde_json::from_str(&self.word()?.to_ascii_lowercase().replace("none", "null")).ok()
        }
    }

    fn string(&mut self) -> Option<String> {
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| self.take(quote).is_some())?;
        let mut text = String::new();
        while !self.0.starts_with(quote) {
            match self.letter()? {
                '\\' => match self.letter()? {
                    'n' => text.push('\n'),
                    't' => text.push('\t'),
                    'r' => text.push('\r'),
                    'x' => text.push(self.code_point(2)?),
                    'u' => text.push(self.code_point(4)?),
                    'U' => text.push(self.code_point(8)?),
                    letter @ ('\\' | '"' | '\'') => text.push(letter),
                    // Such as a regular expression's `\d`.
                    letter => text.extend(['\\', letter]),
                },
                letter => text.push(letter),
            }
        }
        self.0 = &self.0[quote.len()..];
        Some(text)
    }

    fn letter(&mut self) -> Option<char> {
        let letter = self.0.chars().next()?;
        self.0 = &self.0[letter.len_utf8()..];
        Some(letter)
    }

    fn code_point(&mut self, digits: usize) -> Option<char> {
        let (hex, rest) = self.0.split_at_checked(digits)?;
        self.0 = rest;
        char::from_u32(u32::from_str_radix(hex, 16).ok()?)
    }
}
