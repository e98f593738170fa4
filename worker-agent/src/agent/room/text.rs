//! Makes what participants type safe to show.

pub(super) const LONGEST_TEXT: usize = 120;

/// Returns at most `most` characters of the text, with single spaces, and without control characters and those that
/// turn the writing around.
pub(super) fn tidy(text: &str, most: usize) -> String {
    let is_unseen = |c: char| matches!(c, '\u{200B}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}');
    let seen = text.replace(is_unseen, "").replace(char::is_control, " ");
    seen.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(most).collect()
}
