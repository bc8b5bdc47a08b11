//! What to solve, and how well.

use crate::boundary::{Boundary, End, Ends};
use crate::cell::Cell;
use crate::kernel::{Equation, Field, Green};
use crate::math::real::Precision;
use crate::region::{Point, Region};
use crate::{Error, Result};
use serde::Serialize;

/// The integral u = scale · G ∗ f, less the source f.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The box outside which f is zero, or one period.
    pub domain: Region,
    /// Whether the box repeats along every axis.
    pub periodic: bool,
    /// Otherwise, what holds at the lower and at the upper face along each axis.
    pub ends: [[End; 2]; 3],
    /// A skewed period, which takes the place of the box. [`Problem::in_cell`] sets it.
    pub cell: Option<Cell>,
    /// Whether a uniform background may cancel the source's mean, where every axis is periodic or between Neumann walls.
    pub neutralize: bool,
    /// The Green's function.
    pub equation: Equation,
    /// The factor in front of the integral.
    pub scale: f64,
    /// Whether f is a dipole density: u = ∫ f(y)·∇ᵧG(x − y) dy, with one more axis on f.
    pub dipole: bool,
    /// The fields to compute.
    pub fields: Vec<Field>,
    /// Whether the fields must keep the tolerance at the nodes, and not at targets alone.
    pub volume: bool,
}

/// The accuracy that is asked for, and limits on the tree.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Settings {
    /// From 1e-2 to 1e-12.
    pub tolerance: f64,
    /// Nodes per leaf and axis; by default chosen from the tolerance.
    pub order: Option<usize>,
    /// The level of the coarsest leaves.
    pub min_level: u32,
    /// The level of the finest leaves.
    pub max_level: u32,
    /// That of a tree's operator. Its arguments and results are doubles either way.
    pub precision: Precision,
    /// Whether the operator will be applied many times, which pays for tables that take longer to prepare.
    #[serde(skip)]
    pub(crate) reused: bool,
    /// Whether the tree must resolve the source everywhere, since it will serve other densities or unknown targets.
    #[serde(skip)]
    pub(crate) everywhere: bool,
    /// Whether the gradient feeds another solve, and so must do better than the promise's floor.
    #[serde(skip)]
    pub(crate) feeds_boundary: bool,
}

/// A set of targets, known to every rank.
pub trait TargetPoints: Sync {
    fn count(&self) -> usize;
    fn point(&self, index: usize) -> Point;
}

/// At most so many points of each set, at even steps through it.
pub fn sample_targets<'a>(sets: &'a [&dyn TargetPoints], most: usize) -> impl Iterator<Item = Point> + 'a {
    let of_set = move |set: &'a &dyn TargetPoints| {
        (0..set.count()).step_by(set.count().div_ceil(most).max(1)).map(|index| set.point(index))
    };
    sets.iter().flat_map(of_set)
}

impl TargetPoints for &[Point] {
    fn count(&self) -> usize {
        self.len()
    }

    fn point(&self, index: usize) -> Point {
        self[index]
    }
}

/// Rounding allows no less.
pub const LEAST_TOLERANCE: f64 = 1e-12;
pub const MOST_TOLERANCE: f64 = 1e-2;
const LEAST_SINGLE_TOLERANCE: f64 = 1e-5;

/// A target may lie this far from the box, in the case's units and in the box's. Squares of greater distances,
/// times the widths of the kernel's Gaussians, overflow.
const MOST_DISTANCE: f64 = 1e120;

/// The same beside walls or periods, in the box's sizes.
const MOST_BOUNDED_DISTANCE: f64 = 1e20;

/// A point that is past a wall by no more than so many gaps between numbers lies on it.
const WALL_GRAINS: f64 = 8.0;

/// The highest order of the leaves.
pub const MOST_ORDER: usize = 24;

/// The deepest level: about where a leaf's nodes stop being distinct numbers.
pub const MOST_LEVEL: u32 = 40;

/// The most wavelengths along the domain's longest side, in 2D and in 3D.
const MOST_WAVELENGTHS: [f64; 2] = [400.0, 24.0];

/// The most decay lengths along the domain's longest side.
const MOST_DECAY_LENGTHS: f64 = 1e5;

/// Lengths, and products of a rate with the domain's size, must lie within this factor of one.
const MOST_SCALE: f64 = 1e50;

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Input(message())) }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tolerance: 1e-6,
            order: None,
            min_level: 0,
            max_level: 30,
            precision: Precision::Double,
            reused: false,
            everywhere: false,
            feeds_boundary: false,
        }
    }
}

impl Settings {
    /// Whether the user has fixed the tree, so that the tolerance governs the operator alone.
    pub(crate) fn is_pinned(&self) -> bool {
        self.order.is_some() && self.min_level == self.max_level
    }

    /// The relative error that a field may have.
    pub(crate) fn allowed_error(&self, field: Field) -> f64 {
        field.allowed_error(self.tolerance).min(if self.feeds_boundary { 20.0 * self.tolerance } else { f64::MAX })
    }

    /// Refuses single precision for something that has no tree of densities.
    pub(crate) fn require_double(&self, what: &str) -> Result<()> {
        require(self.precision == Precision::Double, || {
            format!("solver.precision is single, which is not supported for {what}; leave it out")
        })
    }

    /// Whether nothing is set that only a tree of densities has.
    pub(crate) fn leaves_tree_open(&self) -> bool {
        *self == Self { tolerance: self.tolerance, reused: self.reused, ..Self::default() }
    }

    fn validate(&self) -> Result<()> {
        let Self { tolerance, order, min_level, max_level, .. } = *self;
        if 0.0 < tolerance && tolerance < LEAST_TOLERANCE {
            return Err(Error::Refused(format!(
                "solver.tolerance is {tolerance:e}, past what rounding allows; the least is 1e-12"
            )));
        }
        if self.precision == Precision::Single && 0.0 < tolerance && tolerance < LEAST_SINGLE_TOLERANCE {
            return Err(Error::Refused(format!(
                "solver.tolerance is {tolerance:e}, past what single precision allows; loosen it to 1e-5, or set \
                 solver.precision = \"double\""
            )));
        }
        require((LEAST_TOLERANCE..=MOST_TOLERANCE).contains(&tolerance), || {
            format!("solver.tolerance is {tolerance:e}, but must be from 1e-12 to 1e-2")
        })?;
        require(order.is_none_or(|order| (2..=MOST_ORDER).contains(&order)), || {
            format!("solver.order must be from 2 to {MOST_ORDER}")
        })?;
        require(max_level <= MOST_LEVEL, || {
            format!("solver.max-level is {max_level}, but must be at most {MOST_LEVEL}")
        })?;
        require(min_level <= max_level, || {
            format!("solver.min-level is {min_level}, above solver.max-level, {max_level}")
        })
    }
}

impl Problem {
    /// The equation's potential or velocity in free space, with a scale of one.
    pub fn new(equation: Equation, domain: Region) -> Self {
        let fields = vec![equation.field()];
        Self {
            domain,
            periodic: false,
            ends: Default::default(),
            cell: None,
            neutralize: false,
            equation,
            scale: 1.0,
            dipole: false,
            fields,
            volume: true,
        }
    }

    pub(crate) fn boundary(&self) -> Boundary {
        if self.periodic { true.into() } else { Boundary::new(self.ends, self.domain.dim) }
    }

    /// The volume of the box, or of the cell.
    pub(crate) fn measure(&self) -> f64 {
        self.cell.map_or(self.domain.volume(), |cell| cell.volume())
    }

    /// Refuses a skewed cell for something that needs a box.
    pub(crate) fn require_box(&self, what: &str) -> Result<()> {
        require(self.cell.is_none(), || {
            format!("domain.cell: {what} needs a box along the axes, and no skewed or rotated cell")
        })
    }

    /// Refuses a point that lies beyond a wall. `what` is its name.
    pub(crate) fn require_within_walls(&self, what: &str, point: &Point) -> Result<()> {
        let (domain, boundary) = (&self.domain, self.boundary());
        for (axis, end) in (0..domain.dim).flat_map(|axis| [(axis, 0), (axis, 1)]) {
            let (face, outwards) = [(domain.lower[axis], -1.0), (domain.upper[axis], 1.0)][end];
            let is_beyond = || outwards * (point[axis] - face) > WALL_GRAINS * domain.grain(axis);
            require(boundary.0[axis].wall(end).is_none() || !is_beyond(), || {
                format!(
                    "{what} {:?} lies beyond the wall at {} = {face:?}",
                    &point[..domain.dim],
                    ["x", "y", "z"][axis]
                )
            })?;
        }
        Ok(())
    }

    /// Checks every range and combination that does not need the source's values.
    pub(crate) fn validate(&self, settings: &Settings, source_components: usize) -> Result<()> {
        self.validate_domain()?;
        self.validate_kernel()?;
        let (main, wanted) = (self.equation.field(), self.green(self.equation.field()).inputs.len());
        require(!self.fields.is_empty(), || "output.fields is empty".into())?;
        for field in &self.fields {
            let pressure = self.equation.pressure(self.domain.dim).is_some();
            require(*field == main || field.derivatives() > 0 || (*field == Field::Pressure && pressure), || {
                let others = if pressure { ", pressure" } else { "" };
                format!("output.fields has {field:?}, but this kernel gives {main:?}{others}, gradient and hessian")
                    .to_lowercase()
            })?;
        }
        require(source_components == wanted, || {
            format!("source has {source_components} components, but this kernel in {}D takes {wanted}", self.domain.dim)
        })?;
        settings.validate()
    }

    /// Refuses a target that is not finite, or too far off for its field to be computed.
    pub(crate) fn validate_target(&self, point: &Point) -> Result<()> {
        let (domain, coordinates) = (&self.domain, &point[..self.domain.dim]);
        require(point.iter().all(|x| x.is_finite()), || format!("the point {point:?} is not finite"))?;
        let distance = coordinates.iter().zip(domain.lower).map(|(x, lower)| (x - lower).abs()).fold(0.0, f64::max);
        let mut most = MOST_DISTANCE * domain.size().min(1.0);
        if !self.periodic && !self.boundary().is_free() {
            self.require_within_walls("the target", point)?;
            most = most.min(MOST_BOUNDED_DISTANCE * domain.size());
        }
        require(distance <= most, || {
            format!("the target {coordinates:?} is too far from the box; remove it if it stands for missing data")
        })
    }

    /// The field of an operator, which gives one.
    pub(crate) fn only_field(&self) -> Result<Field> {
        let [field] = self.fields[..] else {
            return Err(Error::Input(format!("an operator gives one field, but problem.fields is {:?}", self.fields)));
        };
        Ok(field)
    }

    /// How many components the kernel takes.
    pub(crate) fn source_components(&self) -> Result<usize> {
        self.validate_domain().and_then(|()| self.validate_kernel())?;
        Ok(self.green(self.equation.field()).inputs.len())
    }

    /// The lengths of the axes of the density at a point, and of a field.
    pub(crate) fn shapes(&self, field: Field) -> [Vec<usize>; 2] {
        let (green, axes) =
            (self.underived(field), |components: usize| Some(components).filter(|count| *count > 1).into_iter());
        let slopes = std::iter::repeat_n(self.domain.dim, field.derivatives());
        [axes(green.inputs.len()).collect(), axes(green.outputs.len()).chain(slopes).collect()]
    }

    /// The Green's function of a field, or of the field that it is the gradient of.
    pub(crate) fn green(&self, field: Field) -> Green {
        if field == Field::Hessian { self.underived(field).gradient() } else { self.underived(field) }
    }

    /// The Green's function whose outputs are the field's entries, with the scale.
    pub(crate) fn field_kernel(&self, field: Field) -> Green {
        let mut green = if field.derivatives() > 0 { self.green(field).gradient() } else { self.green(field) };
        for term in &mut green.terms {
            (term.factor, term.logarithm) = (self.scale * term.factor, self.scale * term.logarithm);
        }
        green
    }

    /// Refuses a field that has more derivatives than the kernel gives back to a density on a tree.
    pub(crate) fn validate_for_density(&self) -> Result<()> {
        self.fields.iter().try_for_each(|&field| {
            require(self.underived(field).smoothing() >= field.derivatives() as i32, || {
                let owner = if self.dipole { "dipole" } else { "kernel" };
                format!(
                    "output.fields: this {owner}'s {field:?} is as rough as the source's own derivative, and is not \
                     supported for a density; `points` and `prisms` have it"
                )
                .to_lowercase()
            })
        })
    }

    /// The Green's function of the potential, the velocity or the pressure that a field is, or is a derivative of.
    pub(crate) fn underived(&self, field: Field) -> Green {
        let pressure = self.equation.pressure(self.domain.dim).filter(|_| field == Field::Pressure);
        let green = pressure.unwrap_or_else(|| self.equation.green(self.domain.dim));
        if self.dipole { green.dipole() } else { green }
    }

    fn validate_domain(&self) -> Result<()> {
        let domain = &self.domain;
        require((2..=3).contains(&domain.dim), || "domain must have two or three dimensions".into())?;
        for axis in 0..domain.dim {
            let (side, name) = (domain.side(axis), ["x", "y", "z"][axis]);
            require(side > 0.0, || format!("domain.upper must lie above domain.lower, but along {name} it does not"))?;
            require((1.0 / MOST_SCALE..=MOST_SCALE).contains(&side), || {
                format!("domain is {side:e} long along {name}; use units in which that is from 1e-50 to 1e50")
            })?;
        }
        self.validate_boundary()
    }

    fn validate_boundary(&self) -> Result<()> {
        let boundary = self.boundary();
        let is_paired = |ends: Ends| ends.is_periodic() || !ends.0.contains(&End::Periodic);
        require(boundary.0.into_iter().all(is_paired), || {
            "domain.boundary: an axis is periodic at both ends or at neither".into()
        })?;
        require(!self.periodic || !Boundary::new(self.ends, self.domain.dim).has_walls(), || {
            "problem.periodic is set, but problem.ends has walls".into()
        })?;
        let has_images =
            matches!(self.equation, Equation::Laplace | Equation::Yukawa { .. } | Equation::CahnHilliard { .. });
        require(has_images || !boundary.has_walls(), || {
            "domain.boundary: dirichlet and neumann walls serve laplace, yukawa and cahn-hilliard, and not this kernel"
                .into()
        })?;
        self.cell.map_or(Ok(()), |cell| cell.validate(self.domain.dim, boundary))?;
        require(boundary.is_closed() || !self.neutralize, || {
            "domain.background needs domain.boundary = \"periodic\", or every axis periodic or between neumann walls"
                .into()
        })
    }

    fn validate_kernel(&self) -> Result<()> {
        require(self.scale.is_finite(), || "kernel.scale must be finite".into())?;
        let positive = |name: &str, value: f64| {
            require(value > 0.0 && value.is_finite(), || format!("kernel.{name} is {value}, but must be positive"))
        };
        let (name, slowest, fastest) = match self.equation {
            Equation::Laplace | Equation::BiotSavart => return Ok(()),
            Equation::Stokes { viscosity } => return positive("viscosity", viscosity),
            Equation::Yukawa { lambda } => positive("lambda", lambda).map(|()| ("lambda", lambda, lambda))?,
            Equation::CahnHilliard { b, c } => {
                positive("b", b).and(positive("c", c))?;
                require(b * b > 4.0 * c, || {
                    format!("kernel.b and kernel.c must have b² > 4c, but b² = {} and 4c = {}", b * b, 4.0 * c)
                })?;
                ("b", (c / b).sqrt(), b.sqrt())
            }
            Equation::Helmholtz { wavenumber: [re, im] } => {
                require(re >= 0.0 && im >= 0.0 && (re + im).is_finite() && re + im > 0.0, || {
                    format!("kernel.wavenumber is [{re}, {im}], but both parts must be at least 0, and not both 0")
                })?;
                self.validate_waves(re, re.hypot(im))?;
                ("wavenumber", re.hypot(im), im)
            }
        };
        require(slowest * self.domain.size() >= 1.0 / MOST_SCALE, || {
            format!("kernel.{name} times the domain's size must be at least 1e-50")
        })?;
        match fastest * self.domain.size() {
            lengths if lengths > MOST_DECAY_LENGTHS => Err(Error::Refused(format!(
                "kernel.{name} puts {lengths:.1e} decay lengths across the domain, past the limit of {MOST_DECAY_LENGTHS:e}; shrink the domain"
            ))),
            _ => Ok(()),
        }
    }

    fn validate_waves(&self, real_part: f64, modulus: f64) -> Result<()> {
        let (waves, most) =
            (modulus * self.domain.size() / std::f64::consts::TAU, MOST_WAVELENGTHS[self.domain.dim - 2]);
        let message = match real_part > 0.0 {
            true if !self.boundary().is_free() => {
                "domain.boundary = \"periodic\" is not supported for helmholtz; use \"free\"".into()
            }
            true if waves > most && self.equation.green(self.domain.dim).cut.is_some() => format!(
                "kernel.wavenumber puts {waves:.0} wavelengths across the domain, past the limit of {most} in {}D; lower it or shrink the domain",
                self.domain.dim
            ),
            _ => return Ok(()),
        };
        Err(Error::Refused(message))
    }
}
