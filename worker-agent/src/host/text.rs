//! Text that comes from outside: from a file, a spec or another machine.

/// Decodes a file's text. Stray bytes come out as replacement characters.
pub(crate) fn decode(bytes: &[u8]) -> String {
    derby_spec::decode_text(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned())
}

/// Replaces the characters that a terminal or a log's reader would take as a command.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
