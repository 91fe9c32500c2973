//! Cutting and naming text without breaking a character.

use std::borrow::Cow;

/// The most of a tool result that a model or a client is sent.
pub const RESULT_BYTES: usize = 30_000;

/// The text as one line of at most `chars` characters, with control characters made blank.
pub fn one_line(text: &str, chars: usize) -> String {
    let blank = |c: char| c.is_whitespace() || c.is_control();
    let words = text.split(blank).filter(|word| !word.is_empty());
    let mut line = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut short: String = line.by_ref().take(chars).collect();
    if line.next().is_some() {
        short.pop();
        short.push('…');
    }
    short
}

/// The text with nothing in it that a terminal would act on, except line ends and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    match text.contains(acts) {
        true => Cow::Owned(text.replace("\r\n", "\n").replace(acts, "\u{fffd}")),
        false => Cow::Borrowed(text),
    }
}

/// For reading, not for a shell. A word with a space or a quote in it is quoted.
pub fn command_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let is_plain = |word: &str| !word.contains(|c: char| c.is_whitespace() || "\"'".contains(c));
    let shown = |word: &String| if is_plain(word) { word.clone() } else { format!("{word:?}") };
    words.into_iter().map(shown).collect::<Vec<_>>().join(" ")
}

/// "1 file", "2 files".
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.1 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

/// At most `bytes` from the start.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most `bytes` from the end.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// At most about `bytes`, with the middle left out and marked.
pub fn head_and_tail(text: &str, bytes: usize) -> Cow<'_, str> {
    const MARK_BYTES: usize = 50;
    if text.len() <= bytes {
        return Cow::Borrowed(text);
    }
    let half = bytes.saturating_sub(MARK_BYTES) / 2;
    let (head, tail) = (head(text, half), tail(text, half));
    let left_out = text.len() - head.len() - tail.len();
    Cow::Owned(format!("{head}\n[… {left_out} bytes left out …]\n{tail}"))
}

/// A Markdown code block that nothing in `text` can end early.
pub fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

/// Up to three of `known` that `wanted` may be a slip for, the likeliest first.
pub fn nearest<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted = head(wanted, 200).to_lowercase();
    let score = |name: &str| strsim::jaro_winkler(&wanted, &name.to_lowercase());
    let mut near: Vec<_> = known.into_iter().map(|name| (score(name), name)).collect();
    near.retain(|(score, _)| *score > 0.75);
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(3).map(|(_, name)| name).collect()
}

/// " Did you mean `a` or `b`?", or nothing.
pub fn did_you_mean<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(wanted, known).as_slice() {
        [] => String::new(),
        near => format!(" Did you mean `{}`?", near.join("` or `")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_never_split_a_character() {
        assert_eq!(head("a語b", 3), "a");
        assert_eq!(tail("a語b", 3), "b");
        assert_eq!(one_line(" 語語\n\x1b 語語語", 5), "語語 語…");
        assert_eq!(one_line("語語 語語", 5), "語語 語語");
    }

    #[test]
    fn only_close_names_are_offered() {
        assert_eq!(did_you_mean("sandbx", ["sandbox", "agents"]), " Did you mean `sandbox`?");
        assert_eq!(did_you_mean("zzz", ["sandbox", "agents"]), "");
    }
}
