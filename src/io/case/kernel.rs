//! The `[kernel]` table.

use super::Document;
use crate::Result;
use crate::io::data::Number;
use crate::kernel::Equation;
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KernelTable {
    name: Name,
    pub scale: Option<Number>,
    #[serde(default)]
    pub dipole: bool,
    lambda: Option<Number>,
    wavenumber: Option<Wavenumber>,
    b: Option<Number>,
    c: Option<Number>,
    viscosity: Option<Number>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Name {
    Laplace,
    Yukawa,
    Helmholtz,
    CahnHilliard,
    Stokes,
    BiotSavart,
}

impl KernelTable {
    /// The equation, if it has all of its own parameters and none of another's.
    pub fn equation(&self, document: &Document) -> Result<Equation> {
        let name = crate::io::word(&self.name);
        for (key, is_given, owner) in [
            ("kernel.lambda", self.lambda.is_some(), Name::Yukawa),
            ("kernel.wavenumber", self.wavenumber.is_some(), Name::Helmholtz),
            ("kernel.b", self.b.is_some(), Name::CahnHilliard),
            ("kernel.c", self.c.is_some(), Name::CahnHilliard),
            ("kernel.viscosity", self.viscosity.is_some(), Name::Stokes),
        ] {
            if is_given && owner != self.name {
                let owner = crate::io::word(&owner);
                return Err(document.error(key, &format!("belongs to {owner}, not to {name}")));
            }
        }
        let missing = |key: &str| document.error("kernel", &format!("{name} needs `{key}`"));
        let needed = |key, value: Option<Number>| value.map(|n| n.0).ok_or_else(|| missing(key));
        Ok(match self.name {
            Name::Laplace => Equation::Laplace,
            Name::Yukawa => Equation::Yukawa { lambda: needed("lambda", self.lambda)? },
            Name::Helmholtz => {
                Equation::Helmholtz { wavenumber: self.wavenumber.ok_or_else(|| missing("wavenumber"))?.0 }
            }
            Name::CahnHilliard => Equation::CahnHilliard { b: needed("b", self.b)?, c: needed("c", self.c)? },
            Name::Stokes => Equation::Stokes { viscosity: self.viscosity.map_or(1.0, |n| n.0) },
            Name::BiotSavart => Equation::BiotSavart,
        })
    }
}

/// `k` or `[re, im]`.
#[derive(Clone, Copy)]
struct Wavenumber([f64; 2]);

impl<'de> Deserialize<'de> for Wavenumber {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let parts = match toml::Value::deserialize(deserializer)? {
            toml::Value::Array(parts) => parts,
            real => vec![real, 0.into()],
        };
        let numbers = Vec::<Number>::deserialize(toml::Value::Array(parts));
        match numbers.map_err(|error| de::Error::custom(error.message()))?[..] {
            [re, im] => Ok(Self([re.0, im.0])),
            _ => Err(de::Error::custom("expected a number, or [re, im]")),
        }
    }
}
