//! What every format does to text from a race file.

/// Puts a space in place of each character that would break a line, command a terminal, or turn the text after it round.
pub(super) fn one_line(text: &str) -> String {
    let is_steering = |letter| matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|letter: char| letter.is_control() || is_steering(letter), " ")
}
