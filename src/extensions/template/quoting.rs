//! Puts arguments into a shell line, each quoted for the place where it stands.

use anyhow::{Result, ensure};

use super::arguments::{Token, Value};

/// With these start the constructs that have rules of their own for quotes, which are not followed here.
const UNFOLLOWED: [&str; 7] = ["<<", "$'", "`", "((", "$[", "[[", "case "];

/// What the shell is reading at some point of a line.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Bare,
    SingleQuotes,
    DoubleQuotes,
    Comment,
}

/// Joins the tokens to a command line in which each value is only text.
pub fn command_line(tokens: &[Token]) -> Result<String> {
    let mut line = String::new();
    for token in tokens {
        match token {
            Token::Literal(text) => line += text,
            Token::Value(value) => line += &quoted(value, context_after(&line))?,
        }
    }
    Ok(line)
}

fn quoted(Value { text, words }: &Value, context: Option<Context>) -> Result<String> {
    let inside_single = |text: &str| text.replace('\'', r"'\''");
    let word = |word: &String| {
        if is_plain(word) && !word.is_empty() { word.clone() } else { format!("'{}'", inside_single(word)) }
    };
    Ok(match context {
        Some(Context::Bare) => words.iter().map(word).collect::<Vec<_>>().join(" "),
        Some(Context::SingleQuotes) => inside_single(text),
        Some(Context::DoubleQuotes) => {
            text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('`', r"\`")
        }
        Some(Context::Comment) | None => {
            ensure!(
                is_plain(text),
                "a shell line has its argument where quotes cannot protect it, so that may have only letters, digits \
                 and _-./:@%+"
            );
            text.clone()
        }
    })
}

/// Returns whether a shell takes the text for itself, wherever it stands.
fn is_plain(text: &str) -> bool {
    text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-./:@%+".contains(letter))
}

/// Returns the context at the end of the start of a line, or `None` if that is not certain.
fn context_after(start: &str) -> Option<Context> {
    let mut context = Context::Bare;
    // These are the contexts to which the open parentheses return.
    let mut outer = Vec::new();
    let mut letters = start.char_indices();
    while let Some((at, letter)) = letters.next() {
        let rest = &start[at..];
        match (context, letter) {
            (Context::SingleQuotes, '\'') | (Context::DoubleQuotes, '"') | (Context::Comment, '\n') => {
                context = Context::Bare;
            }
            (Context::SingleQuotes | Context::Comment, _) => {}
            (_, '\\') => _ = letters.next()?,
            (_, '$') if rest == "$" || rest.starts_with("$((") || rest.starts_with("$[") => return None,
            (_, '$') if rest.starts_with("${") => {
                let (name, _) = rest[2..].split_once('}')?;
                if !is_plain(name) {
                    return None;
                }
            }
            (_, '$') if rest.starts_with("$(") => {
                letters.next();
                outer.push(std::mem::replace(&mut context, Context::Bare));
            }
            (Context::DoubleQuotes, '`') => return None,
            (Context::DoubleQuotes, _) => {}
            _ if UNFOLLOWED.iter().any(|opening| rest.starts_with(opening)) => return None,
            (_, '\'') => context = Context::SingleQuotes,
            (_, '"') => context = Context::DoubleQuotes,
            (_, '(') => outer.push(Context::Bare),
            (_, ')') => context = outer.pop()?,
            (_, '#') if at == 0 || start[..at].ends_with([' ', '\t', '\n', ';', '&', '|', '(']) => {
                // After an escaped space, the word goes on.
                if start[..at.saturating_sub(1)].ends_with('\\') {
                    return None;
                }
                context = Context::Comment;
            }
            (_, '#') if start[..at].ends_with([')', '<', '>']) => return None,
            _ => {}
        }
    }
    Some(context)
}
