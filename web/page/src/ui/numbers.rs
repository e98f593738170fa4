//! Reads numbers as people type them.

use serde_json::Value;

/// Reads what was typed into a number's box. Text that is no number stays text, for the spec's own message to quote.
pub(crate) fn typed_number(text: &str) -> Value {
    let plain: String = text.chars().filter(|c| !c.is_whitespace() && *c != '_').collect();
    // In "10,000" the comma groups digits, and in "0,001" it is a decimal mark.
    let is_grouped = !plain.starts_with(['0', ',']) && plain.split(',').skip(1).all(|group| group.len() == 3);
    match plain.replace(',', if is_grouped { "" } else { "." }).parse::<f64>() {
        _ if plain.is_empty() => Value::Null,
        Ok(number) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).into(),
        Ok(number) if number.is_finite() => number.into(),
        _ => text.into(),
    }
}

/// Reads a whole number in the same way, except that the dot of "10.000" can only group digits.
pub(crate) fn typed_count(text: &str) -> Value {
    let is_group = |group: &str| group.len() == 3 && group.bytes().all(|digit| digit.is_ascii_digit());
    let is_grouped = !text.trim().starts_with(['0', '.']) && text.trim().split('.').skip(1).all(is_group);
    match typed_number(&text.replace('.', "")) {
        Value::Number(count) if is_grouped => count.into(),
        _ => typed_number(text),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_are_read_as_people_type_them() {
        let typed = ["0,001", "10,000", "1 000", "1,5", "3e-4", "", "ten", "inf"].map(typed_number);
        assert_eq!(Value::from(typed.to_vec()), json!([0.001, 10_000, 1000, 1.5, 0.0003, null, "ten", "inf"]));
    }

    #[test]
    fn a_dot_groups_the_digits_of_a_count() {
        let typed = ["10.000", "1.000.000", "10,000", "10.0", "1.5", "0.001", "1.5e3", "x.000", ""].map(typed_count);
        assert_eq!(
            Value::from(typed.to_vec()),
            json!([10_000, 1_000_000, 10_000, 10, 1.5, 0.001, 1500, "x.000", null])
        );
    }
}
