//! Named columns of numbers.

pub fn read(_: &std::path::Path, _: &[&str]) -> crate::Result<Vec<f64>> {
    Err(crate::Error::Input("files of points are not read yet".into()))
}
