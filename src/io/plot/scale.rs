//! From values to colours, and round numbers along a scale.

use crate::{Error, Result};

/// A logarithmic scale reaches this far down by default; below it lies mostly rounding.
const MOST_DECADES: f64 = 8.0;
/// The weaker sign must reach this share of the stronger to earn a diverging map.
const BOTH_SIGNS: f64 = 0.02;

/// Viridis, or blue to red about zero for values of both signs.
pub struct ColourScale {
    /// The values at the two ends, or their logarithms.
    ends: [f64; 2],
    /// Whether the scale is of log₁₀|value|.
    pub logarithmic: bool,
}

impl ColourScale {
    /// The scale that spans `range`, or else the finite `values`.
    pub fn new(values: &[f64], range: Option<[f64; 2]>, logarithmic: bool) -> Result<Self> {
        let scaled = |value: f64| if logarithmic { value.abs().log10() } else { value };
        if let Some([low, high]) = range {
            if !(low < high && (high - low).is_finite()) || (logarithmic && low <= 0.0) {
                let rule = "MIN must be less than MAX, and above zero with --log";
                return Err(Error::Input(format!("--range: {rule}")));
            }
            return Ok(Self { ends: [low, high].map(scaled), logarithmic });
        }
        let finite = values.iter().map(|&value| scaled(value)).filter(|value| value.is_finite());
        let (low, high) = finite.fold((f64::MAX, f64::MIN), |(a, b), x| (a.min(x), b.max(x)));
        let largest = low.abs().max(high.abs());
        let ends = if low > high || largest == 0.0 {
            [-1.0, 1.0]
        } else if high - low <= 1e-12 * largest {
            [low - 0.1 * largest, high + 0.1 * largest]
        } else if logarithmic {
            [low.max(high - MOST_DECADES), high]
        } else if (-low).min(high) > BOTH_SIGNS * largest {
            [-largest, largest]
        } else {
            [low, high]
        };
        Ok(Self { ends, logarithmic })
    }

    /// The colour of a value; grey where there is none.
    pub fn colour(&self, value: f64) -> [u8; 3] {
        match value.is_nan() {
            true => [217; 3],
            false if self.logarithmic => self.colour_at(self.share(value.abs().log10())),
            false => self.colour_at(self.share(value)),
        }
    }

    /// The colour at a share of the way along the bar.
    pub fn colour_at(&self, share: f64) -> [u8; 3] {
        match self.is_diverging() {
            true => colorous::RED_BLUE.eval_continuous(1.0 - share).into_array(),
            false => colorous::VIRIDIS.eval_continuous(share).into_array(),
        }
    }

    /// The colour of a line drawn over `colour`: dark on the pale map, light on the dark one.
    pub fn line_over(&self, colour: [u8; 3]) -> [u8; 3] {
        let ink = if self.is_diverging() { 0.0 } else { 255.0 };
        colour.map(|channel| (0.55 * f64::from(channel) + 0.45 * ink) as u8)
    }

    /// Round values, each with its share of the way along the bar.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let [low, high] = self.ends;
        if !self.logarithmic {
            ticks(self.ends, most).into_iter().map(|x| (self.share(x), short(x))).collect()
        } else if high - low < 1.0 {
            let values = ticks(self.ends.map(|end| 10_f64.powf(end)), most.min(5));
            values.into_iter().map(|x| (self.share(x.log10()), short(x))).collect()
        } else if high - low < 2.5 {
            let values = (low.floor() as i32..=high as i32).flat_map(|n| [1.0, 2.0, 5.0].map(|x| x * 10_f64.powi(n)));
            let shown = values.filter(|x| (low - 1e-9..=high + 1e-9).contains(&x.log10()));
            shown.map(|x| (self.share(x.log10()), short(x))).collect()
        } else {
            let decades = ticks(self.ends, most + 2).into_iter().filter(|x| x.fract() == 0.0);
            decades.map(|x| (self.share(x), format!("1e{}", x as i32))).collect()
        }
    }

    fn is_diverging(&self) -> bool {
        !self.logarithmic && self.ends[0] == -self.ends[1]
    }

    fn share(&self, scaled: f64) -> f64 {
        ((scaled - self.ends[0]) / (self.ends[1] - self.ends[0])).clamp(0.0, 1.0)
    }
}

/// The multiples, within a span, of the least step of 1, 2 or 5 × 10ⁿ that cuts it in at most
/// `most` parts.
pub fn ticks([from, to]: [f64; 2], most: usize) -> Vec<f64> {
    let least = (to - from) / most as f64;
    let decade = 10_f64.powf(least.log10().floor());
    let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * decade >= least);
    let step = factor.unwrap_or(10.0) * decade;
    let multiples = (from / step - 1e-9).ceil() as i64..=(to / step + 1e-9).floor() as i64;
    multiples.take(most + 1).map(|multiple| multiple as f64 * step).collect()
}

/// A number without the noise in its last digits.
pub fn short(x: f64) -> String {
    let x: f64 = format!("{x:.11e}").parse().unwrap_or(x);
    match x.abs() {
        0.0 => "0".to_owned(),
        1e-3..1e6 => format!("{x}"),
        _ => format!("{x:e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64], logarithmic: bool) -> Vec<String> {
        let scale = ColourScale::new(values, None, logarithmic).unwrap();
        scale.ticks(5).into_iter().map(|tick| tick.1).collect()
    }

    #[test]
    fn scales_are_round_at_any_size() {
        assert_eq!(labels(&[0.05, 0.42, f64::NAN], false), ["0.1", "0.2", "0.3", "0.4"]);
        assert_eq!(labels(&[-1e19, 2.2e19], false), ["-2e19", "-1e19", "0", "1e19", "2e19"]);
        assert_eq!(labels(&[0.0, 1e-30, -100.0], true), ["1e-6", "1e-4", "1e-2", "1e0", "1e2"]);
        assert_eq!(labels(&[0.5, 30.0], true), ["0.5", "1", "2", "5", "10", "20"]);
        assert_eq!(labels(&[0.0, 0.0], false), ["-1", "-0.5", "0", "0.5", "1"]);
        assert_eq!(labels(&[1.0, 1.0], false), ["0.9", "0.95", "1", "1.05", "1.1"]);
    }
}
