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

/// Reads one number, or a list of several.
pub(crate) fn typed_numbers(text: &str) -> Value {
    // "0,4 0,5" has decimal commas, and "0.4,0.5" has none.
    let parts = text.split(|c| c == ' ' || c == ';' || c == ',' && text.contains('.'));
    let mut numbers: Vec<_> =
        parts.map(|part| typed_number(part.trim_matches(['[', ']', ',']))).filter(|number| !number.is_null()).collect();
    if numbers.len() > 1 { numbers.into() } else { numbers.pop().unwrap_or_default() }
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
    fn a_list_of_numbers_may_have_decimal_commas() {
        let typed = ["0,5", "0,4 0,5", "0.4,0.5", "[0.4, 0.5]", "1, 2", "0.4, ", ""].map(typed_numbers);
        assert_eq!(Value::from(typed.to_vec()), json!([0.5, [0.4, 0.5], [0.4, 0.5], [0.4, 0.5], [1, 2], 0.4, null]));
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
