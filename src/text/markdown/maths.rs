//! Simple LaTeX formulas as Unicode text. A formula with anything else in it is left as it was written.

use std::ops::Range;

use crate::text::width::is_invisible;
use crate::util::one_line;

/// How deep groups and commands can nest.
const MAX_DEPTH: usize = 16;

/// Commands that stand for one symbol, as pairs of words.
const SYMBOLS: &str = "alpha α beta β gamma γ delta δ epsilon ε varepsilon ε zeta ζ eta η theta θ iota ι kappa κ lambda λ \
    mu μ nu ν xi ξ pi π rho ρ sigma σ tau τ upsilon υ phi ϕ varphi φ chi χ psi ψ omega ω Gamma Γ Delta Δ Theta Θ Lambda Λ \
    Xi Ξ Pi Π Sigma Σ Phi Φ Psi Ψ Omega Ω times × cdot · div ÷ pm ± mp ∓ le ≤ leq ≤ ge ≥ geq ≥ ne ≠ neq ≠ approx ≈ \
    equiv ≡ sim ∼ propto ∝ ll ≪ gg ≫ infty ∞ partial ∂ nabla ∇ sum ∑ prod ∏ int ∫ in ∈ notin ∉ subset ⊂ subseteq ⊆ \
    cup ∪ cap ∩ emptyset ∅ forall ∀ exists ∃ neg ¬ land ∧ lor ∨ oplus ⊕ to → rightarrow → leftarrow ← Rightarrow ⇒ \
    implies ⇒ iff ⇔ mapsto ↦ ldots … dots … cdots ⋯ circ ∘ mid | lfloor ⌊ rfloor ⌋ lceil ⌈ rceil ⌉ langle ⟨ rangle ⟩";
const FUNCTIONS: [&str; 12] = ["sin", "cos", "tan", "log", "ln", "lg", "exp", "min", "max", "lim", "gcd", "det"];
/// Characters, and the same raised or lowered.
const SUPERSCRIPTS: [&str; 2] = ["0123456789+-=()abcdeijkmnptxyNT", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉⁱʲᵏᵐⁿᵖᵗˣʸᴺᵀ"];
const SUBSCRIPTS: [&str; 2] = ["0123456789+-=()aeijkmnptx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑᵢⱼₖₘₙₚₜₓ"];
const NEGATED: [&str; 2] = ["=∈⊂⊆≡∃", "≠∉⊄⊈≢∄"];
const BLACKBOARD: [&str; 2] = ["CNQRZ", "ℂℕℚℝℤ"];

/// Returns the formula at some bytes of `source` as Unicode text, if it is one and nothing is lost by that. Each of its
/// delimiters has `delimiter` bytes.
pub fn simplified(source: &str, bytes: Range<usize>, delimiter: usize) -> Option<String> {
    // `$HOME/$USER` and the groups of a regular expression have the same form, but do not stand apart.
    let is_joined = |neighbour: char| neighbour.is_ascii_alphanumeric() || "_/\\${".contains(neighbour);
    if source[..bytes.start].ends_with(is_joined)
        || source[bytes.end..].starts_with(|next| is_joined(next) || next == '(')
    {
        return None;
    }
    let formula = source.get(bytes.start + delimiter..bytes.end.checked_sub(delimiter)?)?;
    to_unicode(formula).filter(|text| !text.contains(is_invisible) && !is_prose(formula))
}

/// Returns whether what stands between two dollars is only the words between them, as in `echo $$; kill $$`.
fn is_prose(formula: &str) -> bool {
    let is_word = |letters: &str| letters.len() > 2 && !FUNCTIONS.contains(&letters);
    let has_word = formula.split(|letter: char| !letter.is_ascii_alphabetic()).any(is_word);
    formula.trim_start().starts_with([';', ',', ':', ')']) || (has_word && !formula.contains(['\\', '^', '_', '=']))
}

fn to_unicode(formula: &str) -> Option<String> {
    let mut reader = Reader { rest: formula, depth: 0 };
    let text = reader.sequence()?;
    Some(one_line(&text)).filter(|text| reader.rest.is_empty() && !text.is_empty())
}

fn mapped(text: &str, [from, to]: [&str; 2]) -> Option<String> {
    text.chars()
        .filter(|character| *character != ' ')
        .map(|character| to.chars().nth(from.chars().position(|known| known == character)?))
        .collect()
}

/// Returns a term in brackets, unless it is one number or one letter.
fn bracketed(term: &str) -> String {
    let term = term.trim();
    let is_simple = term.chars().count() == 1 || term.chars().all(|digit| digit.is_ascii_digit());
    if is_simple { term.to_owned() } else { format!("({term})") }
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    /// Passes over a text if it comes next, and returns whether it did.
    fn skip(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else { return false };
        self.rest = rest;
        true
    }

    /// Reads one letter, and puts a combining mark on it.
    fn accented(&mut self, mark: char) -> Option<String> {
        let letter = self.argument().filter(|letter| letter.chars().count() == 1)?;
        Some(format!("{letter}{mark}"))
    }

    /// Reads up to the end of the group.
    fn sequence(&mut self) -> Option<String> {
        let mut text = String::new();
        while !self.rest.is_empty() && !self.rest.starts_with('}') {
            let is_fraction = self.rest.starts_with(r"\frac");
            let is_fraction_or_root = is_fraction || self.rest.starts_with(r"\sqrt");
            let item = self.item()?;
            // Written in a row, `2\frac{1}{2}x` would read as 21/2x.
            let is_term = |neighbour: char| neighbour.is_alphanumeric() || "()[]/^_".contains(neighbour);
            let follows_term = is_fraction && text.trim_end().ends_with(|last| is_term(last) && last != '(');
            let precedes_term = self.rest.trim_start().starts_with(|next| is_term(next) && next != ')');
            text += &if is_fraction_or_root && (follows_term || precedes_term) { format!("({item})") } else { item };
        }
        Some(text)
    }

    fn argument(&mut self) -> Option<String> {
        self.rest = self.rest.trim_start();
        self.item()
    }

    fn item(&mut self) -> Option<String> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        let item = match self.next()? {
            '{' => self.sequence().filter(|_| self.next() == Some('}')),
            '^' if self.skip(r"\circ") || self.skip(r"{\circ}") => Some("°".to_owned()),
            '^' => mapped(&self.argument()?, SUPERSCRIPTS),
            '_' => mapped(&self.argument()?, SUBSCRIPTS),
            '\\' => self.command(),
            '}' | '&' | '$' => None,
            character => Some(character.to_string()),
        };
        self.depth -= 1;
        item
    }

    fn command(&mut self) -> Option<String> {
        let (name, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_alphabetic).count());
        self.rest = rest;
        let mut symbols = SYMBOLS.split(' ').skip_while(|word| *word != name);
        Some(match name {
            "" => match self.next()? {
                ',' | ';' | ':' | ' ' => " ".to_owned(),
                escaped @ ('{' | '}' | '%' | '_' | '&' | '#' | '$') => escaped.to_string(),
                _ => return None,
            },
            "quad" | "qquad" => " ".to_owned(),
            "left" | "right" if !rest.starts_with('.') => String::new(),
            "text" | "mathrm" | "operatorname" => self.argument()?,
            "mathbb" => mapped(&self.argument()?, BLACKBOARD)?,
            "frac" => format!("{}/{}", bracketed(&self.argument()?), bracketed(&self.argument()?)),
            "sqrt" if !rest.starts_with('[') => format!("√{}", bracketed(&self.argument()?)),
            "hat" => self.accented('\u{302}')?,
            "tilde" => self.accented('\u{303}')?,
            "bar" => self.accented('\u{304}')?,
            "dot" => self.accented('\u{307}')?,
            "boxed" => self.argument()?,
            "not" => mapped(&self.argument()?, NEGATED)?,
            "bmod" => " mod ".to_owned(),
            _ if FUNCTIONS.contains(&name) => name.to_owned(),
            _ => symbols.nth(1)?.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_is_converted_whole_or_not_at_all() {
        for (formula, expected) in [
            (r"O(n \log_2 n) \le x_{i+1}^2", Some("O(n log₂ n) ≤ xᵢ₊₁²")),
            (r"\frac{-b \pm \sqrt{b^2 - 4ac}}{2a}", Some("(-b ± √(b² - 4ac))/(2a)")),
            (r"2\frac{1}{2}x \in \mathbb{R}", Some("2(1/2)x ∈ ℝ")),
            (r"\sqrt{2}x", Some("(√2)x")),
            (r"a\,b", Some("a b")),
            (r"x^{\pi}", None),
            (r"\hat{y} \not\in 90^\circ", Some("y\u{302} ∉ 90°")),
            (r"\boxed{\sum_{i=1}^{N} i}", Some("∑ᵢ₌₁ᴺ i")),
            (r"\hat{xy}", None),
            (r"a & b \\ c", None),
            ("{a", None),
            ("a}", None),
        ] {
            assert_eq!(to_unicode(formula).as_deref(), expected, "{formula}");
        }
        assert_eq!(to_unicode(&"{".repeat(100_000)), None);
        for [from, to] in [SUPERSCRIPTS, SUBSCRIPTS, NEGATED, BLACKBOARD] {
            assert_eq!(from.chars().count(), to.chars().count());
        }
    }
}
