//! `$VAR`, `${VAR}` and `${VAR:-default}` in a case's strings.

/// Defaults may hold variables with defaults of their own, to this depth.
const DEEPEST: usize = 16;

/// Replaces each variable by its value, which is not scanned again. As in a shell, a default also
/// stands in for an empty value. `$$`, or a `$` before no name, is a dollar sign.
pub fn substitute(text: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut done = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        done += before;
        let (value, tail) = if let Some(braced) = after.strip_prefix('{') {
            let (inside, tail) = split_at_closing_brace(braced)?;
            (braced_value(inside, lookup)?, tail)
        } else {
            match after.split_at(name_length(after)) {
                ("", tail) => ("$".to_owned(), tail.strip_prefix('$').unwrap_or(tail)),
                (name, tail) => (lookup(name).ok_or_else(|| unset(name))?, tail),
            }
        };
        done += &value;
        rest = tail;
    }
    Ok(done + rest)
}

fn braced_value(inside: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    let (name, rest) = inside.split_at(name_length(inside));
    match rest.strip_prefix(":-") {
        None if !name.is_empty() && rest.is_empty() => lookup(name).ok_or_else(|| unset(name)),
        Some(default) if !name.is_empty() => match lookup(name) {
            Some(value) if !value.is_empty() => Ok(value),
            _ => substitute(default, lookup),
        },
        _ => Err(format!("`${{{inside}}}` is neither ${{NAME}} nor ${{NAME:-default}}")),
    }
}

fn split_at_closing_brace(text: &str) -> Result<(&str, &str), String> {
    let mut depth = 0;
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            b'{' if depth == DEEPEST => return Err(format!("over {DEEPEST} nested defaults")),
            b'{' => depth += 1,
            b'}' if depth == 0 => return Ok((&text[..index], &text[index + 1..])),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    Err("`${` has no closing `}`; write $$ for a dollar sign".to_owned())
}

fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

fn unset(name: &str) -> String {
    format!("the environment variable {name} is not set; set it, or write ${{{name}:-default}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> Result<String, String> {
        let variables = [("GPU", "1"), ("EMPTY", ""), ("PRICE", "$GPU")];
        substitute(text, &|name| variables.iter().find(|v| v.0 == name).map(|v| v.1.to_owned()))
    }

    #[test]
    fn every_form_is_replaced() {
        for (text, expected) in [
            ("$GPU/é${GPU}x", "1/é1x"),
            ("${GPU:-$UNSET}", "1"),
            ("${UNSET:-local-rank}", "local-rank"),
            ("${EMPTY:-0}${EMPTY}", "0"),
            ("${UNSET:-${OTHER:-${GPU}}}!", "1!"),
            ("$$GPU $$$GPU", "$GPU $1"),
            ("5$ $1 $", "5$ $1 $"),
            ("$PRICE", "$GPU"),
        ] {
            assert_eq!(expand(text).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn faults_name_their_cause() {
        let deep = "${A:-".repeat(100_000);
        for (text, cause) in [
            ("$GPU_1", "GPU_1 is not set"),
            ("${UNSET}", "UNSET is not set"),
            ("${GPU", "no closing"),
            ("${GPU:=1}", "neither"),
            ("${}", "neither"),
            (&deep, "nested"),
        ] {
            assert!(expand(text).unwrap_err().contains(cause), "{cause}");
        }
    }

    #[test]
    fn any_text_survives_when_its_dollars_are_doubled() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["$", "{", "}", ":-", "GPU", "é", "1", " "];
        for _ in 0..20_000 {
            let text: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(expand(&text.replace('$', "$$")).as_ref(), Ok(&text));
            assert!(expand(&text).is_ok() || text.contains('$'));
        }
    }
}
