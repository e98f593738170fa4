//! Names the habit behind text that is not JSON: Python's literals, a word processor's characters, a chat's fence.

use crate::error::excerpt;

const CURLY_QUOTES: [char; 8] = ['“', '”', '„', '‟', '‘', '’', '«', '»'];

/// Returns where the first such habit shows, what it is and what to write instead. The text has failed to parse.
pub(crate) fn diagnose(text: &str) -> Option<String> {
    if text.starts_with("{\\rtf") {
        return Some("this is rich text (RTF); save the spec as plain text".into());
    }
    // A fence comes first, since the prose around it is full of other faults.
    let is_fence = |line: &str| line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
    if let Some(line) = text.lines().position(is_fence) {
        return Some(format!("line {} is a Markdown fence; keep only the text between the fences", line + 1));
    }
    let mut rest = text;
    while !rest.is_empty() {
        let before = &text[..text.len() - rest.len()];
        match token(before, rest) {
            Ok(length) => rest = &rest[length?..],
            Err(habit) => {
                let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
                return Some(format!("line {} column {column} has {habit}", before.matches('\n').count() + 1));
            }
        }
    }
    None
}

/// Returns the length of the token that `rest` starts with, or `None` if it is wrong for no reason that is known here.
fn token(before: &str, rest: &str) -> Result<Option<usize>, String> {
    let Some(first) = rest.chars().next() else { return Ok(None) };
    let habit = match first {
        ' ' | '\t' | '\r' | '\n' | '{' | '}' | '[' | ']' | ',' | ':' => return Ok(Some(1)),
        '#' => return Ok(rest.find('\n')),
        '/' if rest.starts_with("//") => return Ok(rest.find('\n')),
        '/' if rest.starts_with("/*") => return Ok(rest.find("*/").map(|end| end + 2)),
        '"' => return string(rest),
        '0'..='9' | '-' | '+' | '.' => return number(rest),
        '_' | '$' | 'a'..='z' | 'A'..='Z' => return word(before, rest),
        '\'' | '`' => r#"single quotes; write text in double quotes, such as "sgd""#,
        '(' | ')' => "a Python tuple or call; write a list in square brackets, such as [0.9, 0.999]",
        '=' => r#"`=`; put a colon after a field's name, as in "epochs": 1"#,
        '*' | '/' if before.trim_end().ends_with(|c: char| c.is_ascii_digit()) => "arithmetic; write its result",
        '−' | '–' | '—' => "a typographic dash; write a plain `-`",
        '，' | '：' | '｛' | '｝' | '［' | '］' => "full-width punctuation; type it again in plain ASCII",
        '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}' => "an invisible zero-width space; delete it",
        _ if CURLY_QUOTES.contains(&first) => CURLY,
        _ if first.is_whitespace() => "a non-breaking or other special space; replace each with a plain space",
        _ => return Ok(None),
    };
    Err(habit.into())
}

const CURLY: &str = "curly quotes, as a word processor types them; replace each with a straight \"";

fn string(rest: &str) -> Result<Option<usize>, String> {
    let mut is_escaped = false;
    let end = rest.char_indices().skip(1).find(|&(_, c)| {
        let is_end = !is_escaped && matches!(c, '"' | '\n');
        is_escaped = !is_escaped && c == '\\';
        is_end
    });
    let (text, after) = rest.split_at(end.map_or(rest.len(), |(at, _)| at + 1));
    // Curly quotes may stand in a name. One that was meant to close the text leaves it running on to the next quote.
    match text.ends_with('"') && after.trim_start().starts_with([',', ':', '}', ']', '/', '#']) {
        false if text.contains(CURLY_QUOTES) => Err(format!("text that ends in {CURLY}")),
        _ => Ok((text.len() > 1 && text.ends_with('"')).then_some(text.len())),
    }
}

fn number(rest: &str) -> Result<Option<usize>, String> {
    let text = rest.split(|c: char| !c.is_ascii_digit() && !"+-._eE".contains(c)).next().unwrap_or_default();
    let after = &rest[text.len()..];
    if text.starts_with("...") {
        return Err("`...`; write out what it stands for".into());
    }
    if after.starts_with('%') {
        return Err("a percentage; write a fraction, such as 0.98".into());
    }
    if after.starts_with(['−', '–', '—']) || serde_json::from_str::<f64>(text).is_ok() {
        return Ok(Some(text.len()));
    }
    match text.replace('_', "").parse::<f64>() {
        Ok(meant) if meant.is_finite() => {
            Err(format!("`{}`, a number as Python writes it; write {}", excerpt(text), excerpt(&meant.to_string())))
        }
        _ => Ok(None),
    }
}

fn word(before: &str, rest: &str) -> Result<Option<usize>, String> {
    let word = rest.split(|c: char| !c.is_alphanumeric() && !"_$.".contains(c)).next().unwrap_or_default();
    let next = rest[word.len()..].trim_start().chars().next();
    let is_outside = !before.contains(['{', '[']);
    let shown = excerpt(word);
    Err(match (word, next) {
        ("true" | "false" | "null", _) => return Ok(Some(word.len())),
        ("True" | "False", _) => format!("Python's `{word}`; write `{}`", word.to_lowercase()),
        ("None", _) => "Python's `None`; write `null`, or leave the field out".into(),
        ("NaN" | "nan" | "Infinity" | "inf", _) => format!("`{word}`; write a finite number"),
        (_, Some('(')) => format!(r#"a Python call, `{shown}(…)`; write an object, such as {{"type": "relu"}}"#),
        (_, Some(':')) if is_outside && !rest.trim_end().ends_with('}') => {
            "YAML; write the spec as JSON, in braces and with double quotes".into()
        }
        _ if is_outside => format!("`{shown}` outside the spec; keep only the text from its first {{ to its last }}"),
        (_, Some('=')) => format!(r#"`{shown}=`, as in Python; write "{shown}": instead"#),
        _ => format!(r#"`{shown}` without quotes; write "{shown}""#),
    })
}
