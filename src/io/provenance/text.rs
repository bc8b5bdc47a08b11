//! A record in words. It may come from any version's file, so a missing key is passed over.

use serde_json::Value;
use std::fmt::Write;

/// The parts of a job's seconds, which add up to its total.
pub const PHASES: [&str; 13] = [
    "start",
    "input",
    "tree",
    "tables",
    "plan",
    "compile",
    "solve",
    "estimates",
    "probes",
    "bench",
    "targets",
    "write",
    "other",
];

/// So many pieces of a boundary get a line each.
const MOST_PIECES: usize = 8;

/// The few lines that end a run: size, error, integrals and seconds.
pub fn summary(record: &Value) -> Vec<String> {
    let number = |value: &Value| value.as_f64().unwrap_or(f64::NAN);
    let mut lines = vec![
        format!("{} leaves of order {}, {} nodes", record["leaves"], record["order"], record["nodes"]),
        format!(
            "estimated error {:.1e}, tolerance {:e}",
            number(&record["estimated-error"]),
            number(&record["tolerance"])
        ),
    ];
    if let Some(parts) = record["method"]["apart"].as_array() {
        let parts =
            format!("{} straight to the targets", Vec::from_iter(parts.iter().filter_map(Value::as_str)).join(" and "));
        lines[0] = if record["method"]["mesh"] == "none" { parts } else { format!("{}; {parts}", lines[0]) };
    }
    if let Some(error) = record["probe-error"].as_f64() {
        lines.push(format!("measured error {error:.1e} at {} probe points", record["probe-points"]));
    }
    if let integrals @ Value::Object(_) = &record["integrals"] {
        let energy = integrals["energy"].as_f64().map(|energy| format!("energy {energy:.10e}"));
        let source = integrals["source"].as_f64().map(|source| format!("integral of the source {source:.10e}"));
        lines.push(source.into_iter().chain(energy).collect::<Vec<_>>().join(", "));
    }
    if let Some(waves) = record["scattering"]["incident-fields"].as_array() {
        let iterations: usize = waves.iter().filter_map(|wave| wave["history"].as_array()).map(Vec::len).sum();
        let residual = waves.iter().map(|wave| number(&wave["residual"])).fold(0.0, f64::max);
        let allowed = number(&record["scattering"]["allowed-error"]);
        lines[1] += &format!(", which allows a scattering field {allowed:.1e}");
        lines.push(match waves.len() {
            1 => format!("GMRES: {iterations} iterations, true residual {residual:.1e}"),
            count => format!(
                "GMRES: {iterations} iterations for {count} incident fields, largest true residual {residual:.1e}"
            ),
        });
    }
    if let Some(iterations) = record["medium"]["iterations"].as_array() {
        let medium = &record["medium"];
        lines[1] += &format!(", which allows a field in a medium {:.1e}", number(&medium["allowed-error"]));
        lines.extend(
            medium["reaction-field-energy"].as_f64().map(|energy| format!("reaction-field energy {energy:.10e}")),
        );
        lines.push(format!(
            "GMRES: {} iterations{}, true residual {:.1e}",
            Vec::from_iter(iterations.iter().map(Value::to_string)).join(" + "),
            medium["newton-steps"].as_u64().map(|steps| format!(" in {steps} of Newton's steps")).unwrap_or_default(),
            number(&medium["residual"])
        ));
    }
    add_boundary(record, &mut lines);
    let seconds = |names: &[&str]| {
        let timed = names
            .iter()
            .filter_map(|name| Some((name, record["seconds"][name].as_f64().filter(|seconds| *seconds > 0.0)?)));
        Vec::from_iter(timed.map(|(name, seconds)| format!("{name} {}", time(seconds)))).join(", ")
    };
    lines.push(format!("seconds: {}", seconds(&[&PHASES[..], &["total"]].concat())));
    lines.extend(
        Some(seconds(&["first-call", "warm-median"]))
            .filter(|calls| !calls.is_empty())
            .map(|calls| format!("seconds of the operator: {calls}")),
    );
    lines
}

fn add_boundary(record: &Value, lines: &mut Vec<String>) {
    let boundary = &record["boundary"];
    let (Some(pieces), Some(iterations)) = (boundary["pieces"].as_array(), boundary["iterations"].as_array()) else {
        return;
    };
    let number = |value: &Value| value.as_f64().unwrap_or(f64::NAN);
    let own = format!(
        "boundary: {} patches of order {}, {} nodes",
        boundary["patches"], boundary["order"], boundary["nodes"]
    );
    lines[0] = if record["parameters"]["output"]["volume"] == true { format!("{own}; {}", lines[0]) } else { own };
    if record["medium"].is_null() {
        lines[1] += &format!(", which allows a field in a region {:.1e}", number(&boundary["allowed-error"]));
        let iterations = Vec::from_iter(iterations.iter().map(Value::to_string)).join(" + ");
        lines.push(format!("GMRES: {iterations} iterations, true residual {:.1e}", number(&boundary["residual"])));
    }
    for (index, piece) in pieces.iter().enumerate().take(MOST_PIECES) {
        let centre =
            Vec::from_iter(piece["centre"].as_array().into_iter().flatten().map(|x| format!("{:.3e}", number(x))));
        let flux = match &piece["flux"] {
            Value::Array(_) => format!("{:.10e}{:+.10e}i", number(&piece["flux"][0]), number(&piece["flux"][1])),
            real => format!("{:.10e}", number(real)),
        };
        lines.push(format!(
            "piece {index}, round ({}): area {:.6e}, flux {flux}",
            centre.join(", "),
            number(&piece["area"])
        ));
    }
    lines.extend((pieces.len() > MOST_PIECES).then(|| format!("and {} more pieces", pieces.len() - MOST_PIECES)));
}

/// Seconds, to three digits or to the microsecond.
pub fn time(seconds: f64) -> String {
    let decimals = if seconds > 0.0 { (2.0 - seconds.log10().floor()).clamp(0.0, 6.0) } else { 0.0 };
    format!("{seconds:.*}", decimals as usize)
}

/// Every key with a value, a line each, indented by depth.
pub fn outline(value: &Value) -> String {
    let mut text = String::new();
    write_outline(&mut text, value, 0);
    text
}

fn write_outline(text: &mut String, value: &Value, indent: usize) {
    let entries: Vec<(String, &Value)> = match value {
        Value::Object(keys) => keys.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, v)| (at.to_string(), v)).collect(),
        _ => Vec::new(),
    };
    for (key, value) in entries {
        let line = match value {
            // An environment variable that was unset is a fact worth a line.
            Value::Null if key.starts_with(char::is_uppercase) => "unset".to_owned(),
            Value::Null => continue,
            Value::String(words) => words.replace(char::is_control, " "),
            Value::Array(items) if items.is_empty() => continue,
            Value::Array(items) if !items.iter().any(is_long) => value.to_string(),
            Value::Array(_) | Value::Object(_) => {
                let _ = writeln!(text, "{:indent$}{key}:", "");
                write_outline(text, value, indent + 2);
                continue;
            }
            _ => value.to_string(),
        };
        let _ = writeln!(text, "{:indent$}{key}: {line}", "");
    }
}

fn is_long(item: &Value) -> bool {
    item.is_object() || item.as_str().is_some_and(|words| words.contains(' '))
}
