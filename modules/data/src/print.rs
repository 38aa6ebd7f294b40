//! Values as Python prints them: `Display` is `str()`, and `repr` is `repr()`.

use std::fmt::{self, Write};

use crate::{Kind, Value};

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            Kind::Null => out.write_str("None"),
            Kind::Bool(flag) => out.write_str(if *flag { "True" } else { "False" }),
            Kind::Int(number) => write!(out, "{number}"),
            Kind::Float(number) => write_float(*number, out),
            Kind::Str(text) | Kind::Date(text) | Kind::Sealed(text) => out.write_str(text),
            Kind::Bytes(bytes) => out.write_str(&String::from_utf8_lossy(bytes)),
            Kind::Omit => out.write_str("<<Omit>>"),
            Kind::List(items) => {
                let items: Vec<_> = items.iter().map(Self::repr).collect();
                write!(out, "[{}]", items.join(", "))
            }
            Kind::Map(map) => {
                let entry =
                    |(key, item): (&Self, &Self)| format!("{}: {}", key.repr(), item.repr());
                write!(
                    out,
                    "{{{}}}",
                    map.iter().map(entry).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

impl Value {
    pub fn repr(&self) -> String {
        match self.kind() {
            Kind::Str(_) | Kind::Bytes(_) | Kind::Date(_) | Kind::Sealed(_) => {
                quoted(&self.to_string())
            }
            _ => self.to_string(),
        }
    }
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let mut out = String::from(quote);
    for letter in text.chars() {
        match letter {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if letter == quote || letter == '\\' => out.extend(['\\', letter]),
            _ if letter.is_control() || letter == '\u{a0}' => {
                let _ = write!(out, "\\x{:02x}", u32::from(letter));
            }
            _ => out.push(letter),
        }
    }
    out.push(quote);
    out
}

fn write_float(number: f64, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    if number.is_nan() {
        return out.write_str("nan");
    }
    // Rust's shortest form turns to an exponent where Python's does, but spells it `1e20`.
    let shortest = format!("{number:?}");
    match shortest
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => write!(out, "{digits}e{power:+03}"),
        None => out.write_str(&shortest),
    }
}

#[cfg(test)]
mod tests {
    use crate::Value;

    #[test]
    fn values_print_as_in_python() {
        let value =
            Value::from(serde_json::json!([2.0, 1e20, 1e-5, null, true, "it's", {"k": "a\n"}]));
        assert_eq!(
            value.to_string(),
            r#"[2.0, 1e+20, 1e-05, None, True, "it's", {'k': 'a\n'}]"#
        );
    }
}
