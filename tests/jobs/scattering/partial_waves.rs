//! The exact field of the plane wave exp(ikx) in a radial medium.

use num_complex::Complex64;
use std::f64::consts::{FRAC_PI_4, PI};

/// The contrast `strength` · (1 − r²/`radius`²)^`power` in a ball, and none outside it.
#[derive(Clone, Copy, Debug)]
pub struct Ball {
    pub dim: usize,
    pub wavenumber: f64,
    pub strength: Complex64,
    pub radius: f64,
    pub power: usize,
}

/// One angular order: its amplitudes inside the ball and outside.
struct Order {
    inside: Complex64,
    outgoing: Complex64,
}

pub struct PartialWaves {
    ball: Ball,
    orders: Vec<Order>,
}

impl Ball {
    pub fn expression(&self) -> String {
        let square = ["x^2", "y^2", "z^2"][..self.dim].join(" + ");
        let shape = format!("max(1 - ({square})/{}^2, 0)^{}", self.radius, self.power);
        match self.strength {
            Complex64 { re, im: 0.0 } => format!("{re}*{shape}"),
            Complex64 { re, im } => format!("({re} + {im}*i)*{shape}"),
        }
    }

    /// The regular solution of order m, and t times its slope, at t = r/radius. With no strength it
    /// is Bessel's. It is tᵐy: y comes from its series in t² while that is mild, then by Runge–Kutta.
    fn regular(&self, m: usize, strength: Complex64, end: f64) -> [Complex64; 2] {
        let (phase, drag, start) = (self.wavenumber * self.radius, (2 * m + self.dim - 1) as f64, end.min(0.4));
        let mut medium = vec![strength];
        (0..self.power).for_each(|n| medium.push(-medium[n] * (self.power - n) as f64 / (n + 1) as f64));
        medium[0] += 1.0;
        let mut series = vec![Complex64::from((1..=m).map(|n| phase / (2 * n + self.dim - 2) as f64).product::<f64>())];
        let mut y = [series[0], Complex64::ZERO];
        for power in (2..120).step_by(2) {
            let product: Complex64 = medium.iter().zip(series.iter().rev()).map(|(a, b)| a * b).sum();
            let term = -product * phase.powi(2) / (f64::from(power) * (f64::from(power - 1) + drag));
            y = [y[0] + term * start.powi(power), y[1] + term * f64::from(power) * start.powi(power - 1)];
            series.push(term);
        }
        let slope = |t: f64, [y, dy]: [Complex64; 2]| {
            [dy, -drag / t * dy - phase.powi(2) * (1.0 + strength * (1.0 - t * t).powi(self.power as i32)) * y]
        };
        let steps = ((end - start) * 3000.0).ceil();
        for (t, h) in
            (0..steps as usize).map(|step| (step as f64, (end - start) / steps)).map(|(n, h)| (start + n * h, h))
        {
            let along = |by: f64, rates: [Complex64; 2]| slope(t + by, [0, 1].map(|at| y[at] + by * rates[at]));
            let first = slope(t, y);
            let second = along(h / 2.0, first);
            let third = along(h / 2.0, second);
            let fourth = along(h, third);
            y = [0, 1].map(|at| y[at] + h / 6.0 * (first[at] + 2.0 * (second[at] + third[at]) + fourth[at]));
        }
        [y[0], m as f64 * y[0] + end * y[1]].map(|value| value * end.powi(m as i32))
    }

    /// Hankel's functions of the orders 0 to `last`: cylindrical or spherical.
    fn hankel(&self, z: f64, last: usize) -> Vec<Complex64> {
        let mut values = match self.dim {
            2 => vec![Complex64::new(libm::j0(z), libm::y0(z)), Complex64::new(libm::j1(z), libm::y1(z))],
            _ => vec![-Complex64::I * Complex64::cis(z) / z, -Complex64::new(z, 1.0) * Complex64::cis(z) / (z * z)],
        };
        (1..last).for_each(|m| values.push(values[m] * (2 * m + self.dim - 2) as f64 / z - values[m - 1]));
        values
    }

    /// Matches each order's value and slope at the ball's surface.
    pub fn solve(self) -> PartialWaves {
        let phase = self.wavenumber * self.radius;
        let count = phase as usize + 30;
        let hankel = self.hankel(phase, count);
        let order = |m: usize| {
            let [[f, df], [j, dj]] = [self.strength, Complex64::ZERO].map(|strength| self.regular(m, strength, 1.0));
            let (h, dh) = (hankel[m], hankel[m] * m as f64 - hankel[m + 1] * phase);
            Order { inside: (j * dh - dj * h) / (f * dh - df * h), outgoing: (df * j - f * dj) / (f * dh - df * h) }
        };
        PartialWaves { ball: self, orders: (0..count).map(order).collect() }
    }
}

impl PartialWaves {
    /// Σ termₘ times the plane wave's weight and angular function of order m.
    fn sum(&self, cosine: f64, term: impl Fn(usize, &Order) -> Complex64) -> Complex64 {
        let (mut sum, mut previous, mut current) = (Complex64::ZERO, cosine, 1.0);
        for (m, order) in self.orders.iter().enumerate() {
            let n = m as f64;
            let (weight, next) = match self.ball.dim {
                2 => (if m == 0 { 1.0 } else { 2.0 }, 2.0 * cosine * current - previous),
                _ => (2.0 * n + 1.0, ((2.0 * n + 1.0) * cosine * current - n * previous) / (n + 1.0)),
            };
            sum += weight * current * term(m, order);
            (previous, current) = (current, next);
        }
        sum
    }

    pub fn scattered(&self, point: &[f64]) -> Complex64 {
        let (Ball { wavenumber, radius, .. }, r) = (self.ball, point.iter().fold(0.0, |r, x| x.hypot(r)));
        let (cosine, t) = (point[0] / r.max(f64::MIN_POSITIVE), r / radius);
        if t > 1.0 {
            let hankel = self.ball.hankel(wavenumber * r, self.orders.len());
            return self.sum(cosine, |m, order| Complex64::I.powu(m as u32) * order.outgoing * hankel[m]);
        }
        let inside = |m: usize, order: &Order| {
            Complex64::I.powu(m as u32) * order.inside * self.ball.regular(m, self.ball.strength, t)[0]
        };
        self.sum(cosine, inside) - Complex64::cis(wavenumber * point[0])
    }

    pub fn pattern(&self, direction: &[f64]) -> Complex64 {
        let factor = match self.ball.dim {
            2 => Complex64::cis(-FRAC_PI_4) * (2.0 / (PI * self.ball.wavenumber)).sqrt(),
            _ => -Complex64::I / self.ball.wavenumber,
        };
        factor * self.sum(direction[0], |_, order| order.outgoing)
    }
}
